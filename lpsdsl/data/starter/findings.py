"""What each column of a table holds, for proposing a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.data import column_names as named
from lpsdsl.data.amounts import MOST_LEVELS
from lpsdsl.data.cells import Cell, code_of, fold, is_among, is_number, key, labels_of, plain, shown, tidy
from lpsdsl.data.request import Request, typed
from lpsdsl.data.row_filter import selected
from lpsdsl.data.starter.domains import non_answers, propose, scores, tick_box, whole_numbers
from lpsdsl.data.values import discover_levels, is_code_among_codes
from lpsdsl.data.words import is_non_answer
from lpsdsl.schema import Domain

EMPTY = "is empty"
_SPELLINGS_KEPT = 200


@dataclass(frozen=True)
class Finding:
    """The domain that suits a column, and the reason if it is better left out.

    `remark` says what was guessed, and `caveat` what may be wrong. `missing` and `missing_if` are the model's
    clauses. Of the `missing` values, the `guessed` ones may be answers after all.
    """

    column: int
    name: str
    domain: Domain | None
    objection: str | None = None
    remark: str | None = None
    caveat: str | None = None
    missing: tuple[str, ...] = ()
    guessed: tuple[str, ...] = ()
    missing_if: tuple[tuple[str, str], ...] = ()
    is_tick_box: bool = False
    is_status: bool = False


def examine_columns(requests: Sequence[Request]) -> list[Finding]:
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
    has_na = is_code_among_codes(cells)
    missing = request.missing - {"na"} if has_na else request.missing
    present = sorted(cell for cell in cells if cell is not None and not is_among(cell, missing))
    finding = Finding(column, name, None)
    if not present:
        return replace(finding, domain=Domain("binary"), objection=EMPTY)
    if named.IDENTIFIER.fullmatch(fold(name)) and len(set(map(key, present))) > 2:
        return replace(finding, objection="is an identifier")
    sure, guessed = non_answers(present) if len(cells) <= _SPELLINGS_KEPT and not has_na else ([], [])
    kept = [cell for cell in present if cell not in sure and cell not in guessed]
    values = {key(code_of(cell)) for cell in kept}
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
    if coding.caveat and len(levels) == len(kept):
        finding = replace(finding, caveat=f"{coding.caveat[1]}.")
    if has_na:
        option = f"--na {typed(f'{name}=NA')}"
        caveat = f"has `NA` among other two-letter codes, so it is a level. If it is none, add {option} to init."
        finding = replace(finding, caveat=caveat)
    if len(levels) > 1:
        proposal = propose(name, levels, kept, request.table.level_order(column))
    elif (ticks := tick_box(levels[0], set(cells) - set(present))) is not None:
        proposal, finding = ticks, replace(finding, is_tick_box=True)
    else:
        lone = Domain("binary") if key(levels[0]) in (0, 1) else Domain("categorical", levels)
        finding = replace(finding, missing=_spelt([*sure, *guessed]))
        return replace(finding, domain=lone, objection="never varies")
    if (
        proposal.domain.kind == "categorical"
        and not proposal.remark
        and (caveat_of_scale := _stray_value(name, levels))
    ):
        finding = replace(finding, caveat=caveat_of_scale)
    # New data may have a labelled non-answer that these rows lack.
    unused = [label for label in labels_of(present[:1]).values() if is_non_answer(label)]
    finding = replace(finding, missing=_spelt([*sure, *guessed, *unused]), guessed=_spelt(guessed))
    return replace(finding, domain=proposal.domain, remark=proposal.remark)


def _stray_value(name: str, levels: Sequence[str]) -> str | None:
    """One value that keeps a run of whole numbers from being read as scores."""
    for stray in levels:
        run = whole_numbers([level for level in levels if level != stray]) or []
        if len(run) > 2 and run[-1] - run[0] < len(run) and not _is_near(stray, run):
            return (
                f"has {shown(stray)} beside the numbers {run[0]} to {run[-1]}, so its values were read as "
                f"unordered. If that is no answer, run init again with --na {typed(f'{name}={stray}')}; if it is "
                "a slip or a row of totals, mend the file."
            )
    return None


def _is_near(cell: str, run: Sequence[int]) -> bool:
    return any(run[0] - len(run) < number < run[-1] + len(run) for number in whole_numbers([cell]) or ())


def _spelt(cells: Collection[str]) -> tuple[str, ...]:
    return tuple({key(cell): plain(tidy(cell)) for cell in cells}.values())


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
