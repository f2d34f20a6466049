"""What each column of a table holds, for proposing a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.data import column_names as named
from lpsdsl.data.amounts import MOST_LEVELS
from lpsdsl.data.cells import Cell, Key, code_of, fold, is_among, is_number, key, shown
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import selected
from lpsdsl.data.starter.domains import propose, scores, sentinels, tick_box, whole_numbers
from lpsdsl.data.values import discover_levels
from lpsdsl.errors import some_of
from lpsdsl.schema import Domain

EMPTY = "is empty"
_SPELLINGS_KEPT = 200


@dataclass(frozen=True)
class Finding:
    """The domain that suits a column, and the reason if it is better left out.

    `remark` says what was guessed, and `doubt` what may be wrong. `sentinels` are the codes that the domain takes for
    missing cells, and `values` are the keys of all the others.
    """

    column: int
    name: str
    domain: Domain | None
    objection: str | None = None
    remark: str | None = None
    doubt: str | None = None
    sentinels: tuple[int, ...] = ()
    values: frozenset[Key] = frozenset()


def survey(requests: Sequence[Request]) -> list[Finding]:
    """Every row is looked at, since a rare level may come last."""
    first = requests[0]
    seen: list[set[Cell]] = [set() for _ in first.columns]
    rows = 0
    for request in requests:
        for block, _, _ in selected(request, request.columns):
            rows += len(block)
            for cells, legend in zip(seen, block.legends, strict=True):
                if len(cells) <= _SPELLINGS_KEPT:
                    cells.update(legend.values())
    # In a table of counts, a level may well have one row only.
    most = MOST_LEVELS if first.counts is not None or rows < 8 else min(MOST_LEVELS, rows * 3 // 4)
    return _with_holes_filled([_finding(first, j, cells, most) for j, cells in zip(first.columns, seen, strict=True)])


def _finding(request: Request, column: int, cells: Collection[Cell], most: int) -> Finding:
    name = request.table.header.names[column]
    present = sorted(cell for cell in cells if cell is not None and not is_among(cell, request.missing))
    finding = Finding(column, name, None, values=frozenset(key(code_of(cell)) for cell in present))
    if not present:
        return replace(finding, domain=Domain("binary"), objection=EMPTY)
    if named.IDENTIFIER.fullmatch(fold(name)) and len(finding.values) > 2:
        return replace(finding, objection="is an identifier")
    codes = sentinels(present)
    kept = [cell for cell in present if key(code_of(cell)) not in codes]
    values = frozenset(key(code_of(cell)) for cell in kept)
    numeric = all(is_number(code_of(cell)) for cell in kept)
    fractional = numeric and not whole_numbers(kept) and request.counts is None
    if len(values) > (min(most, 4) if fractional else most) or len(cells) > _SPELLINGS_KEPT:
        if numeric:
            return replace(finding, domain=Domain("real"), objection="holds many different numbers")
        return replace(finding, objection="is free text or an identifier")
    if numeric and len(values) > 2 and named.TOTAL_SCORE.fullmatch(fold(name)):
        return replace(finding, domain=Domain("real"), objection="looks like a sum of other columns")
    coding = discover_levels(dict(enumerate(kept)), (), lambda: np.ones(len(kept)))
    levels = coding.domain.levels
    words = [level for level in levels if not is_number(level)]
    if not numeric and len(words) <= 2 <= len(levels) - len(words):
        doubt = f"holds numbers and {some_of(map(shown, words))}. If that marks a missing cell, run init with --na."
        finding = replace(finding, doubt=doubt)
    elif coding.doubt and len(levels) == len(kept):
        finding = replace(finding, doubt=f"{coding.doubt[1]}.")
    if len(levels) > 1:
        proposal = propose(name, levels, kept, request.table.level_order(column))
    elif (ticks := tick_box(levels[0], set(cells) - set(present))) is not None:
        proposal = ticks
    else:
        lone = Domain("binary") if key(levels[0]) in (0, 1) else Domain("categorical", levels)
        return replace(finding, domain=lone, objection="never varies")
    return replace(finding, domain=proposal.domain, remark=proposal.remark, sentinels=tuple(codes), values=values)


def _with_holes_filled(findings: list[Finding]) -> list[Finding]:
    """A column that holds 1, 2 and 4 is a score too, if other columns are scored on a range that covers these."""
    ranges = Counter(
        f.domain.values for f in findings if f.domain and f.domain.kind == "integer" and not f.domain.words
    )

    def filled(finding: Finding) -> Finding:
        domain = finding.domain
        if not domain or domain.kind != "categorical" or finding.remark or finding.objection:
            return finding
        numbers = whole_numbers(domain.levels)
        if numbers and sum(count for run, count in ranges.items() if set(numbers) <= set(run)) > 1:
            return replace(finding, domain=scores(numbers[0], numbers[-1]))
        return finding

    return list(map(filled, findings))
