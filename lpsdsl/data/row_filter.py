"""The rows that `--where` keeps, with the cells that `missing` and `--na COLUMN=VALUE` name made missing.

Counting forgets where a row was. So the place of a bad cell or row is found by going through the rows again.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags
from lpsdsl.data.blocks import Block, Legend
from lpsdsl.data.cells import Key, Marked, code_of, is_among, is_number, key, labels_of, marked, shown, tidy
from lpsdsl.data.numbers import BadCell
from lpsdsl.data.request import Boxes, Condition, Request, names_of
from lpsdsl.data.table import Places, Remarks
from lpsdsl.data.words import is_non_answer
from lpsdsl.errors import DataError, some_of

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def selected(request: Request, columns: Sequence[int]) -> Iterator[tuple[Block, Places, Flags]]:
    """These columns of the rows that `where` keeps, and which rows of each block those are."""
    read = [*columns, *(j for j in request.tested if j not in columns)]
    for block, places in request.table.blocks(read):
        for column, legend in zip(read, block.legends, strict=True) if request.table.has_labels else ():
            _refuse_two_readings(request, column, legend)
        kept = np.ones(len(block), bool)
        for condition in request.where:
            codes, legend = block.column(read.index(condition.column))
            kept &= np.isin(codes, _passing(request, condition, legend))
        for boxes, skipped in [(boxes, _unanswered(block, read, boxes)) for boxes in request.boxes]:
            block = block.with_cell(skipped, [j for j, c in enumerate(read) if c in boxes.columns], marked("(skipped)"))
        block = block.columns(slice(len(columns)))
        if request.where:
            block, places = block.take(kept), np.asarray(places)[kept]
        if request.missing_in:
            pairs = zip(block.legends, map(request.missing_in.get, columns), strict=True)
            block = Block(block.codes, [_marked(legend, keys) if keys else legend for legend, keys in pairs])
        yield block, places, kept


def _unanswered(block: Block, read: list[int], boxes: Boxes) -> Flags:
    def holds(column: int, values: Collection[Key]) -> Flags:
        return block.holds(read.index(column), lambda cell: is_among(cell, values))

    passed = np.any([np.zeros(len(block), bool), *(holds(*test) for test in boxes.tests)], axis=0)
    return passed & np.all([holds(column, boxes.unticked) for column in boxes.columns], axis=0)


def _refuse_two_readings(request: Request, column: int, legend: Legend) -> None:
    """A value that an option or `missing` names must not be one cell's label and another's code."""
    labels = labels_of(legend.values())
    compared = (value for condition in request.where if condition.column == column for value in condition.values)
    named = {*request.missing, *request.missing_in.get(column, ()), *map(key, compared)}
    codes = {key(code_of(cell)): cell for cell in legend.values() if cell}
    codes |= {key(code): label for code, label in labels.items()}
    for code, label in labels.items():
        if key(label) in named and key(label) in codes and key(label) != key(code):
            raise DataError(
                f"{request.table.name}, column {shown(request.table.header.names[column])}: {shown(label)} is the "
                f"label of the code {code}, and also a code itself\n  name a value by its label and its code: "
                f"{shown(f'{label} ({code})')} or {shown(f'{codes[key(label)]} ({label})')}"
            )


def _marked(legend: Legend, missing: Collection[Key]) -> Legend:
    return {code: marked(cell or "") if is_among(cell, missing) else cell for code, cell in legend.items()}


def _matching(legend: Legend, wanted: Sequence[str], remarks: Remarks) -> list[int]:
    keys = {key(text) for text in wanted}
    matched_cells = {code: tidy(cell or "") for code, cell in legend.items() if is_among(cell, keys)}
    words = sorted({cell for cell in matched_cells.values() if not is_number(cell)})
    if len(words) > len(set(map(key, words))) and not set(words) <= set(wanted):
        remarks.warn("similar-levels", f"--where ignores letter case, and selected {some_of(map(shown, words))}")
    return list(matched_cells)


def _passing(request: Request, condition: Condition, legend: Legend) -> list[int]:
    """A missing cell passes no comparison. A labelled one is ordered by its code, unless its label is a number."""
    if condition.operator == "=":
        return _matching(legend, condition.values, request.table.remarks)
    column, (value,) = condition.column, condition.values
    missing, name = request.missing.union(request.missing_in.get(column, ())), request.table.header.names[column]
    cells = {code: cell for code, cell in legend.items() if cell and not is_among(cell, missing)}
    if condition.operator == "!=":
        return [code for code, cell in cells.items() if not is_among(cell, {key(value)})]
    cells = {code: cell for code, cell in cells.items() if not is_non_answer(cell)}
    keys: dict[int, Any] = {code: key(cell if is_number(cell) else code_of(cell)) for code, cell in cells.items()}
    if stray := [cells[code] for code in cells if type(keys[code]) is not type(key(value))]:
        raise DataError(
            f"{request.table.name}, column {shown(name)}: {shown(stray[0])} cannot be compared with {shown(value)}\n"
            "  if it marks a missing cell, name it with --na"
        )
    return [code for code in cells if _ORDERS[condition.operator](keys[code], key(value))]


def nothing_selected(requests: Sequence[Request]) -> DataError:
    request = requests[0]
    table = request.table
    lines = [f"no row of {names_of(requests)} is selected by --where"]
    for condition in request.where:
        blocks = table.blocks([condition.column])
        cells = {cell or "" for block, _ in blocks for cell in list(block.legends[0].values())[:50]}
        asked, held = (some_of(map(shown, values)) for values in (condition.values, sorted(cells)))
        how = "" if condition.operator == "=" else f"{condition.operator} "
        lines.append(f"  {shown(table.header.names[condition.column])} should be {how}{asked}, and holds {held}")
    return DataError("\n".join(lines))


def place_of(requests: Sequence[Request], row: int) -> str:
    """Of a selected row, counted from 0 over all the tables: "votes.csv, line 4"."""
    for request in requests:
        for _, places, _ in selected(request, request.columns):
            if row < len(places):
                return request.table.place(places[row])
            row -= len(places)
    raise DataError(f"{requests[0].table.name} changed while it was read")


@contextmanager
def locating(columns: Iterable[tuple[Request, int]]) -> Iterator[None]:
    """Turns a bad cell of these columns into an error that starts with its first place."""
    try:
        yield
    except BadCell as bad:
        lines = _first_place(bad, columns) + bad.problem, bad.declared, bad.mend and f"  {bad.mend}"
        raise DataError("\n".join(filter(None, lines))) from None


def _first_place(bad: BadCell, columns: Iterable[tuple[Request, int]]) -> str:
    # An empty cell is "" or None, as the way of splitting has it, and one column alone may be split in another way.
    wanted = {cell or "" for cell in bad.cells}
    for request, column in columns:
        table = request.table
        name = shown(table.header.names[column]) if table.header.named else column + 1
        for block, places, _ in selected(request, [column]):
            for row in np.flatnonzero(block.holds(0, lambda cell: (cell or "") in wanted))[:1].tolist():
                cell = block.legends[0][int(block.codes[row, 0])]
                value = shown(cell) if tidy(cell or "") else "an empty cell"
                value = f"{shown(cell.text)}, which is named as missing," if isinstance(cell, Marked) else value
                return f"{table.place(places[row])}, column {name}: {value} "
    return f"{shown(next(iter(bad.cells)))} "
