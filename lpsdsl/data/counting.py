"""A table's selected rows as a frequency table. Each table is counted alone, and the results are stacked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.data.blocks import Block, Column, Merger, Pile, lookup_table
from lpsdsl.data.numbers import BadCell, read_numbers
from lpsdsl.data.packing import PackedRows, merge_rows, merge_weighted, packed_rows
from lpsdsl.data.replicates import cluster_column
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import locating, selected
from lpsdsl.data.table import Places, Remarks
from lpsdsl.errors import DataError
from lpsdsl.schema import MAX_LEVELS

# A level may be spelt in several ways, so the limit on levels proper is applied later.
MAX_SPELLINGS = 4 * MAX_LEVELS
_HEAD_ROWS, _HEAD_CELLS = 1 << 14, 1 << 21


@dataclass(frozen=True, eq=False)
class FrequencyTable:
    """Rows of codes with their counts (None: once each). Equal rows may or may not have been merged.

    For a survey, `data.design` describes the columns and counts. The legends of `block` are those of all the
    `rows_selected`, also where these are `packed` or were let go. `head` has the codes of the first rows in their
    order, which merging loses.
    """

    block: Block
    counts: Floats | None = None
    rows_selected: int = 0
    remarks: Remarks = field(default_factory=Remarks)
    head: Ints | None = None
    packed: list[PackedRows] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.block) + sum(map(len, self.packed))

    def __sizeof__(self) -> int:
        """Dask takes work to the data by this."""
        return self.block.codes.nbytes + sum(rows.words.nbytes for rows in self.packed)


def count_rows(request: Request, alone: bool = False) -> FrequencyTable:
    blocks = (FrequencyTable(block, counts, len(block)) for block, counts, _ in counted_blocks(request))
    frequencies = stacked(blocks, request)
    block, counts, packed = frequencies.block, frequencies.counts, frequencies.packed
    # Whether the data is long goes by its distinct rows. Unless the table is `alone`, those of others add to them.
    if request.may_shard and (packed or len(block) > request.most_rows // (1 if alone else 16)):
        codes, counts = _condensed(request, packed, block.codes, counts)
        block = Block(codes, block.legends)
    return replace(frequencies, block=block, counts=counts, remarks=request.table.remarks)


def stacked(parts: Iterable[FrequencyTable], request: Request, condense: bool = True) -> FrequencyTable:
    """Under one legend for each column. It ends early at a column with too many values."""
    width, packed = len(request.columns), list[PackedRows]()
    condense &= not request.in_time and (request.compact or request.most_rows > 0)
    condensed = partial(_condensed, request, packed) if condense else None
    pile = Pile(width + len(request.groups) * request.has_design, condensed)
    remarks, rows, head = Remarks(), 0, None
    for part in parts:
        if not rows:
            first = slice(min(_HEAD_ROWS, _HEAD_CELLS // max(width, 1)))
            head = part.block.codes[first, :width].copy() if part.head is None else part.head
        pile.add(part.block, part.counts)
        remarks.extend(part.remarks)
        rows += part.rows_selected
        if crowded_column(pile.sizes(), request) is not None:
            break
    return FrequencyTable(*pile.total(), rows, remarks, head, packed)


def crowded_column(sizes: Iterable[int], request: Request) -> int | None:
    """The place of the first variable with too many spellings, from the size of each legend."""
    pairs = zip(range(len(request.columns)), sizes, strict=False)
    return next((j for j, size in pairs if size > MAX_SPELLINGS and j not in request.unbounded), None)


def _condensed(
    request: Request, packed: list[PackedRows], codes: Ints, counts: Floats | None
) -> tuple[Ints, Floats | None]:
    """Equal rows are merged until over `most_rows` differ. From then on all go to `packed`.

    Of rows in their order only the first are kept, since they can be read again.
    """

    def first(count: int) -> tuple[Ints, Floats | None]:
        return codes[:count].copy(), None if counts is None else counts[:count].copy()

    most = request.most_rows
    if not request.compact:
        return first(most)
    clustered = "cluster" in request.groups
    merge: Merger = partial(merge_weighted, clustered=clustered) if request.has_design else merge_rows
    if not request.may_shard:
        return merge(codes, counts)
    # The first rows of a long array may already show that it has too many patterns.
    if not packed and (len(codes) <= 8 * most or len(merge(*first(2 * most))[0]) <= most):
        codes, counts = merge(codes, counts)
        if len(codes) <= most:
            return codes, counts
    packed += packed_rows(codes, counts, len(request.columns))
    return first(0)


def counted_blocks(request: Request) -> Iterator[tuple[Block, Floats | None, Places]]:
    """Each block's selected rows in their order, with their counts and their places."""
    table, width, read = request.table, len(request.columns), 0
    groups, replicates = (request.groups, request.replicates) if request.has_design else ({}, ())
    given = {"counts": request.counts, "weights": request.weights if request.has_design else None, **groups}
    named = {option: column for option, column in given.items() if isinstance(column, int)}
    arrays = {option: values for option, values in given.items() if not (values is None or isinstance(values, int))}
    spelt = {*request.columns, *request.tested, *(named[role] for role in groups if role in named)}
    table.amounts = frozenset([*named.values(), *replicates]) - spelt
    for block, places, kept in selected(request, [*request.columns, *named.values(), *replicates]):
        values = {option: _of_rows(array, read + np.flatnonzero(kept)) for option, array in arrays.items()}
        read += len(kept)
        for j, (option, column) in enumerate(named.items(), width):
            values[option] = block.column(j) if option in groups else _amounts(block.column(j), option, request, column)
        replicated = [
            _amounts(block.column(j), "replicate weights", request, column)
            for j, column in enumerate(replicates, width + len(named))
        ]
        if replicated:
            values["cluster"] = cluster_column(values["weights"], np.column_stack(replicated))
        block, counts = block.columns(slice(width)), values.get("counts")
        if request.has_design:
            counts, weights = np.ones(len(block)) if counts is None else counts, values.get("weights", 1.0)
            counts = np.column_stack([counts * each for each in (1.0, weights, weights**2, *replicated)])
            block = block.beside([values[role] for role in groups])
        yield block, counts, places
    for option, array in sorted(arrays.items()):
        size, noun = (len(array[0]), "values") if isinstance(array, tuple) else (len(array), "numbers")
        if size != read:
            raise DataError(f"`{option}` has {size:,} {noun}, but {table.name} has {read:,} rows")


def _of_rows(array: Floats | Ints | Column, rows: Ints) -> Any:
    """These rows of an array that the caller passed. One of the wrong length is refused once the table has ended."""
    if isinstance(array, tuple):
        codes = _of_rows(array[0], rows)
        return codes, {code: array[1].get(code) for code in np.unique(codes).tolist()}
    return array.take(rows, mode="clip") if len(array) else np.zeros(len(rows), array.dtype)


def _amounts(cells: Column, option: str, request: Request, column: int) -> Floats:
    """The number in each row of the column that `option` names. Only replicate weights may be negative."""
    (codes, legend), table = cells, request.table
    with locating([(request, column)]):
        numbers = read_numbers(
            legend, request.missing, table.header.separator, table.header.names[column], table.remarks
        )
        if not (good := ((numbers >= 0) | (option == "replicate weights")) & (abs(numbers) < 1e150)).all():
            # A hidden Markov model would refuse one row of weight 0.
            mend = "give the row its unit's weight" if request.in_time else "to leave a row out, give it the weight 0"
            problem = f"is not a {option.removesuffix('s')}; expected a number that is 0 or more"
            bad = [legend[code] for code in compress(legend, ~good)]
            raise BadCell(bad, problem, mend if option == "weights" else None)
    return lookup_table(legend, numbers)[codes]
