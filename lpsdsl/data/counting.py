"""One table's rows, selected and counted. Counting is pure, and tallies merge afterwards."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.data.blocks import Block, Column, Merger, Pile, lookup_table
from lpsdsl.data.numbers import BadCell, read_numbers
from lpsdsl.data.packing import merge_rows, merge_weighted
from lpsdsl.data.places import located
from lpsdsl.data.replicates import cluster_column
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import selected
from lpsdsl.data.table import Places, Remarks
from lpsdsl.errors import DataError
from lpsdsl.schema import MAX_LEVELS

# A level may be spelt in several ways, so the limit on levels proper is applied later.
MAX_SPELLINGS = 4 * MAX_LEVELS
_HEAD_ROWS, _HEAD_CELLS = 1 << 14, 1 << 21


@dataclass(frozen=True, eq=False)
class CountedRows:
    """Rows with their counts (None: once each). Equal rows may or may not have been merged.

    `design` describes the columns and counts of a survey's tally.
    Reading stops early at a column with too many values; `overflow` is then its place.
    `head` holds the codes of the first rows in their order, which merging loses.
    """

    block: Block
    counts: Floats | None = None
    rows_read: int = 0
    rows_selected: int = 0
    remarks: Remarks = field(default_factory=Remarks)
    overflow: int | None = None
    head: Ints | None = None


def count_rows(request: Request) -> CountedRows:
    return merge((tally for tally, _ in block_tallies(request)), request)


def merger_for(request: Request) -> Merger | None:
    if request.in_time:
        return None
    if request.enough:
        return partial(_first_rows, request.enough)
    if request.has_design:
        return partial(merge_weighted, clustered="cluster" in request.groups)
    return merge_rows if request.compact else None


def _first_rows(count: int, codes: Ints, counts: Any) -> tuple[Ints, Any]:
    return codes[:count].copy(), None if counts is None else counts[:count].copy()


def merge(tallies: Iterable[CountedRows], request: Request, merger: Merger | None = None) -> CountedRows:
    """The tallies as one. Memory follows the distinct rows if the request is `compact`."""
    width, unbounded = len(request.columns), request.unbounded
    pile = Pile(width + len(request.groups) * request.has_design, merger or merger_for(request))
    remarks, read, kept, overflow = Remarks(), 0, 0, None
    head = None
    for tally in tallies:
        if not kept:
            rows = min(_HEAD_ROWS, _HEAD_CELLS // max(width, 1))
            head = tally.block.codes[:rows, :width].copy() if tally.head is None else tally.head
        pile.add(tally.block, tally.counts)
        remarks.extend(tally.remarks)
        read, kept = read + tally.rows_read, kept + tally.rows_selected
        crowded = (
            j for j, size in enumerate(pile.sizes()) if size > MAX_SPELLINGS and j < width and j not in unbounded
        )
        if (overflow := next(crowded, tally.overflow)) is not None:
            break
    return CountedRows(*pile.total(), read, kept, remarks, overflow, head)


def block_tallies(request: Request) -> Iterator[tuple[CountedRows, Places]]:
    """Each block's selected rows, not merged, with their places."""
    table, read = request.table, 0
    design = {"weights": request.weights, **request.groups} if request.has_design else {}
    replicates = request.replicates if request.has_design else ()
    wanted = {option: given for option, given in {"counts": request.counts, **design}.items() if given is not None}
    named_columns = {option: column for option, column in wanted.items() if isinstance(column, int)}
    arrays: dict[str, Any] = {option: given for option, given in wanted.items() if option not in named_columns}
    spelt = {
        *request.columns,
        *(named_columns[role] for role in request.groups if role in named_columns),
        *dict(request.where),
    }
    spelt.update(column for boxes in request.boxes for column, _ in boxes.tests)
    table.amounts = frozenset([*named_columns.values(), *replicates]) - spelt
    for block, places, kept in selected(request, [*request.columns, *named_columns.values(), *replicates]):
        size = len(block) if kept is None else len(kept)
        remarks, width = Remarks(), len(request.columns)
        remarks.extend(table.remarks)
        values_of: dict[str, Any] = {}
        for j, (option, place) in enumerate(named_columns.items(), width):
            values_of[option] = block.column(j)
            if option not in request.groups:
                values_of[option] = _amounts_in(block.column(j), option, place, request, remarks)
        for option, given in arrays.items():
            rows = np.arange(read, read + size)
            values_of[option] = _part(given, rows if kept is None else rows[kept])
        read += size
        replicated = [
            _amounts_in(block.column(j), "replicate weights", place, request, remarks)
            for j, place in enumerate(replicates, width + len(named_columns))
        ]
        if replicated:
            values_of["cluster"] = cluster_column(values_of["weights"], np.column_stack(replicated))
        block, counts = block.first_columns(width), values_of.get("counts")
        if request.has_design:
            counts, weights = np.ones(len(block)) if counts is None else counts, values_of.get("weights", 1.0)
            counts = np.column_stack(
                [counts, counts * weights, counts * weights**2, *(counts * each for each in replicated)]
            )
            block = block.beside([values_of[role] for role in request.groups])
        yield CountedRows(block, counts, size, len(block), remarks), places
    for option, given in sorted(arrays.items()):
        size, noun = (len(given[0]), "values") if isinstance(given, tuple) else (len(given), "numbers")
        if size != read:
            raise DataError(f"`{option}` has {size:,} {noun}, but {table.name} has {read:,} rows")


def _part(given: Any, rows: Ints) -> Floats | Column:
    """These rows of an array that the caller passed. One of the wrong length is refused once the table has ended."""
    values = given[0] if isinstance(given, tuple) else given
    values = values.take(rows, mode="clip") if len(values) else np.zeros(len(rows), values.dtype)
    if not isinstance(given, tuple):
        return values
    return values, {code: given[1].get(code) for code in np.unique(values).tolist()}


def _amounts_in(column: Column, option: str, place: int, request: Request, remarks: Remarks) -> Floats:
    """The number in each row of the column at `place`, which `option` names. Only replicate weights may be negative."""
    (codes, legend), header = column, request.table.header
    try:
        numbers = read_numbers(legend, request.missing, header.separator, header.names[place], remarks)
        if not (good := ((numbers >= 0) | (option == "replicate weights")) & (abs(numbers) < 1e150)).all():
            # A hidden Markov model would refuse one row of weight 0.
            mend = "give the row its unit's weight" if request.in_time else "to leave a row out, give it the weight 0"
            problem = f"is not a {option.removesuffix('s')}; expected a number that is 0 or more"
            raise BadCell(
                [legend[code] for code in compress(legend, ~good)], problem, mend if option == "weights" else None
            )
    except BadCell as bad:
        raise located(bad, [(request, place)]) from None
    return lookup_table(legend, numbers)[codes]
