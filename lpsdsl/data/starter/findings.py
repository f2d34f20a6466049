"""What each column of a table holds, for proposing a model."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from lpsdsl.data.cells import Cell, Key, fold, is_number, key
from lpsdsl.data.numbers import BadCell
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import selected
from lpsdsl.data.table import IDENTIFIER_NAME
from lpsdsl.data.values import discover_levels, read_two_states
from lpsdsl.schema import Domain

MOST_LEVELS = 20
_SPELLINGS_KEPT = 200


@dataclass(frozen=True)
class Finding:
    """The domain that suits a column, and the reason if it is better left out."""

    column: int
    name: str
    domain: Domain | None
    objection: str | None = None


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
    names = first.table.header.names
    return [_finding(j, names[j], cells, first.missing, most) for j, cells in zip(first.columns, seen, strict=True)]


def _finding(column: int, name: str, cells: Collection[Cell], missing: Collection[Key], most: int) -> Finding:
    legend = dict(enumerate(sorted(cell for cell in cells if cell is not None and key(cell) not in missing)))
    keys = {key(cell) for cell in legend.values()}
    found = Finding(column, name, None)
    if not keys:
        return replace(found, domain=Domain("binary"), objection="is empty")
    if IDENTIFIER_NAME.fullmatch(fold(name)) and len(keys) > 2:
        return replace(found, objection="is an identifier")
    if len(keys) > most or len(cells) > _SPELLINGS_KEPT:
        if all(map(is_number, legend.values())):
            return replace(found, domain=Domain("real"), objection="holds many different numbers")
        return replace(found, objection="is free text or an identifier")
    levels = discover_levels(legend, missing, lambda: np.ones(len(legend))).domain.levels
    domain = Domain("spin" if Decimal(-1) in keys else "binary")
    try:
        read_two_states(legend, domain, missing)
    except BadCell:
        domain = _domain_of(levels)
    if len(levels) == 1:
        return replace(found, domain=None if domain.levels else domain, objection="never varies")
    return replace(found, domain=domain)


def _domain_of(levels: tuple[str, ...]) -> Domain:
    if len(levels) == 2:
        return Domain("binary", levels)
    if all(level.isascii() and level.removeprefix("-").isdigit() and len(level) < 4 for level in levels):
        run = tuple(map(str, range(int(levels[0]), int(levels[-1]) + 1)))
        if levels == run:
            return Domain("integer", run)
    return Domain("categorical", levels)
