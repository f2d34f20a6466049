"""Rows of cells as a matrix of small codes, which is what every source is turned into."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.data.cells import Cell, cell_of
from lpsdsl.patterns import state_dtype

# A code is a small number that stands for a cell's text within one column; the legend gives the text back.
Legend = Mapping[int, Cell]
Column = tuple[Ints, Legend]
Merger = Callable[[Ints, Any], tuple[Ints, Floats | None]]

UNMERGED_CELLS = 1 << 22

# Whole numbers in a range of this width, and a code for a gap, fit into a signed byte.
_NARROW = 126


class NumberLegend(Mapping[int, Cell]):
    """The legend of an array's distinct numbers. It spells them on demand, as weights are only wanted as numbers."""

    def __init__(self, numbers: NDArray[Any]) -> None:
        self.numbers = numbers

    def __getitem__(self, code: int) -> Cell:
        if not 0 <= code < len(self.numbers):
            raise KeyError(code)
        return cell_of(self.numbers[code])

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.numbers)))

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True, eq=False)
class Block:
    """`codes` is rows × columns. `legends[j]` gives the cell of each code that occurs in column j, and of no other.

    `codes` may be the user's own array, so it is never written to.
    """

    codes: Ints
    legends: Sequence[Legend]

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Flags | Ints) -> Block:
        codes = self.codes[rows] if rows.dtype == bool else self.codes.take(rows, axis=0)
        used = zip(self.legends, codes_in_use(codes), strict=True)
        return Block(codes, [{code: legend[code] for code in used_codes} for legend, used_codes in used])

    def with_cell(self, rows: Flags, columns: Sequence[int], cell: Cell) -> Block:
        """This block with `cell` in those rows of those columns."""
        code = 1 + max(max(self.legends[j], default=0) for j in columns)
        codes = self.codes.astype(np.promote_types(self.codes.dtype, state_dtype(code + 1)))
        legends = list(self.legends)
        for j in columns:
            codes[rows, j] = code
            legends[j] = {used: legends[j].get(used, cell) for used in np.unique(codes[:, j]).tolist()}
        return Block(codes, legends)

    def renamed(self, names: Mapping[Any, Cell]) -> Block:
        """This block with other cells in the place of those in `names`."""
        legends = [{code: names.get(cell, cell) for code, cell in legend.items()} for legend in self.legends]
        return Block(self.codes, legends)

    def column(self, j: int) -> Column:
        return self.codes[:, j], self.legends[j]

    def holds(self, j: int, test: Callable[[Cell], object]) -> Flags:
        """The rows whose cell in column j passes the test."""
        return np.isin(self.codes[:, j], [code for code, cell in self.legends[j].items() if test(cell)])

    def cells(self, rows: int | None = None) -> list[list[Cell]]:
        """Those of each column, or of its first rows."""
        pairs = zip(self.legends, self.codes[:rows].T.tolist(), strict=True)
        return [[legend[code] for code in codes] for legend, codes in pairs]

    def columns(self, which: slice) -> Block:
        return Block(self.codes[:, which], self.legends[which])

    def beside(self, columns: Sequence[Column]) -> Block:
        """This block with further columns on its right."""
        more = Block.of_columns(columns, len(self))
        return Block(np.hstack([self.codes, more.codes]), [*self.legends, *more.legends])

    @classmethod
    def of_columns(cls, columns: Sequence[Column], rows: int) -> Block:
        largest = max((max(legend, default=0) for _, legend in columns), default=0)
        codes = np.empty((len(columns), rows), state_dtype(largest + 1))
        for target, (column, _) in zip(codes, columns, strict=True):
            target[:] = column
        return cls(codes.T, [legend for _, legend in columns])

    @classmethod
    def of_codes(cls, codes: Ints, legend: Legend) -> Block:
        """A block whose columns share one legend."""
        used = codes_in_use(codes)
        legends = {used_codes: {code: legend[code] for code in used_codes} for used_codes in set(used)}
        return cls(codes, [legends[used_codes] for used_codes in used])


class Pile:
    """Blocks under one legend per column. A lone block is handed back untouched."""

    def __init__(self, width: int, merger: Merger | None = None) -> None:
        self.width = width
        self.merger = merger
        self.lone: tuple[Block, Floats | None] | None = None
        self.numberings: list[dict[Cell, int]] = []
        self.parts: list[tuple[Ints, Floats | None]] = []

    def sizes(self) -> Iterator[int]:
        return map(len, self.lone[0].legends if self.lone else self.numberings)

    def add(self, block: Block, counts: Floats | None) -> None:
        if self.lone is None and not self.parts:
            self.lone = block, counts
            return
        if self.lone is not None:
            self.numberings = [{} for _ in range(self.width)]
            self._append(*self.lone)
            self.lone = None
        self._append(block, counts)
        # Merging only once the pile has doubled keeps the total work in step with the rows.
        rows = sum(len(codes) for codes, _ in self.parts)
        if self.merger and rows > max(2 * len(self.parts[0][0]), UNMERGED_CELLS // (self.width + 8)):
            self.parts = [self.merger(*self._joined())]

    def _append(self, block: Block, counts: Floats | None) -> None:
        maps = [
            {code: numbering.setdefault(cell, len(numbering)) for code, cell in legend.items()}
            for numbering, legend in zip(self.numberings, block.legends, strict=True)
        ]
        self.parts.append((recode(block.codes, maps), counts))

    def _joined(self) -> tuple[Ints, Floats | None]:
        parts = [part for part in self.parts if len(part[0])] or self.parts[:1]
        codes = np.concatenate([codes for codes, _ in parts])
        if all(counts is None for _, counts in parts):
            return codes, None
        return codes, np.concatenate([np.ones(len(c)) if n is None else n for c, n in parts])

    def total(self) -> tuple[Block, Floats | None]:
        if self.lone is not None:
            return self.lone
        if not self.parts:
            return Block(np.zeros((0, self.width), np.int8), [{}] * self.width), None
        codes, counts = self._joined()
        self.parts = [(codes, counts)]
        return Block(codes, [dict(enumerate(numbering)) for numbering in self.numberings]), counts


def codes_in_use(codes: Ints) -> list[tuple[int, ...]]:
    """The codes that occur in each column, found without sorting."""
    rows, width = codes.shape
    if codes.size == 0:
        return [()] * width
    low, high = int(codes.min()), int(codes.max())
    if high - low >= 64:
        return [tuple(np.flatnonzero(np.bincount(column)).tolist()) for column in codes.T]
    one = np.min_scalar_type(1 << (high - low)).type(1)
    masks = np.zeros(width, one.dtype)
    for part in chunks(rows, width):
        masks |= _or_of_rows(one << (codes[part] - low).astype(one.dtype))
    listed = masks.tolist()
    by_mask = {mask: tuple(low + i for i in range(high - low + 1) if mask >> i & 1) for mask in set(listed)}
    return [by_mask[mask] for mask in listed]


def _or_of_rows(bits: Ints) -> Ints:
    # Halving runs in long vector loops; reducing along axis 0 would take one short loop per row.
    while len(bits) > 1:
        half = len(bits) // 2
        bits[:half] |= bits[-half:]
        bits = bits[: len(bits) - half]
    return bits[0]


def recode(codes: Ints, maps: Sequence[Mapping[int, int]]) -> Ints:
    """The codes of each column, sent through that column's map. The result may be `codes` itself."""
    dtype = state_dtype(1 + max((max(each.values(), default=0) for each in maps), default=0))
    shifts = {new - old for each in maps for old, new in each.items()}
    if shifts <= {0}:
        return codes.astype(dtype, copy=False)
    if len(shifts) == 1 and codes.dtype == dtype and abs(shift := shifts.pop()) <= _NARROW:
        return codes + dtype.type(shift)
    if dtype == np.int8 and len(codes) > 256 and all(0 < len(each) <= 2 for each in maps):
        # Two states per column need a comparison only, which is much faster than a look-up.
        last = np.array([max(each) for each in maps], codes.dtype)
        start, end = (np.array([each[pick(each)] for each in maps], dtype) for pick in (min, max))
        return (codes == last).view(dtype) * (end - start) + start
    joint = {old: new for each in maps for old, new in each.items()}
    shared = all(each.items() <= joint.items() for each in maps)
    tables = [lookup_table(each, list(each.values()), dtype) for each in ([joint] if shared else maps)]
    table, starts = np.concatenate(tables), np.cumsum([0, *map(len, tables[:-1])])
    result = np.empty(codes.shape, dtype)
    for part in chunks(len(codes), len(maps), 1 << 16):
        result[part] = table.take(codes[part] if shared else codes[part] + starts)
    return result


def lookup_table(codes: Collection[int], values: ArrayLike, dtype: DTypeLike = float) -> NDArray[Any]:
    """An array that has each of the values at its code."""
    places = np.fromiter(codes, np.intp, len(codes))
    table = np.zeros(places.max(initial=0) + 1, dtype)
    table[places] = values
    return table


def encode_cells(cells: Sequence[Cell]) -> Column:
    numbering = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(numbering.__getitem__, cells), state_dtype(len(numbering)), len(cells))
    return codes, dict(enumerate(numbering))


def encode_values(values: Iterable[object]) -> Column:
    return encode_cells([value if type(value) is str else cell_of(value) for value in values])


def encode_array(column: NDArray[Any]) -> Column:
    if column.dtype.kind not in "biufmM":
        return encode_values(column.tolist())
    if column.dtype.kind not in "mM" and (block := _encode_whole_numbers(column[:, None])) is not None:
        return block.column(0)
    values, codes = np.unique(column, return_inverse=True)
    if values.dtype == np.float64 or values.dtype.kind in "iu":
        return codes, NumberLegend(values)
    return codes, dict(enumerate(map(cell_of, values)))


def encode_matrix(matrix: NDArray[Any], columns: Sequence[int]) -> Block:
    matrix = matrix if list(columns) == list(range(matrix.shape[1])) else matrix[:, list(columns)]
    block = _encode_whole_numbers(matrix) if matrix.dtype.kind in "biuf" else None
    return Block.of_columns([encode_array(column) for column in matrix.T], len(matrix)) if block is None else block


def _encode_whole_numbers(matrix: NDArray[Any]) -> Block | None:
    """All columns at once, if the matrix holds only NaN and whole numbers from a narrow range."""
    if matrix.dtype.kind == "b":
        return Block.of_codes(matrix.astype(np.int8), {0: "false", 1: "true"})
    if matrix.size == 0:
        return Block.of_codes(np.zeros(matrix.shape, np.int8), {})
    ends = np.fmin.reduce(matrix, axis=None).item(), np.fmax.reduce(matrix, axis=None).item()
    if not (ends[1] - ends[0] < _NARROW and abs(ends[0]) < 1 << 10):
        return None
    low = int(np.floor(ends[0]))
    gap = int(np.ceil(ends[1])) - low + 1
    legend: dict[int, Cell] = {code: str(low + code) for code in range(gap)} | {gap: None}
    if matrix.dtype == np.int8 and low == 0:
        return Block.of_codes(matrix, legend)
    codes = np.empty(matrix.shape, np.int8)
    for part in chunks(len(matrix), matrix.shape[1], 1 << 16):
        values = matrix[part]
        if matrix.dtype.kind == "f":
            # Whole numbers are checked before the shift, which could round a tiny fraction away.
            whole = np.rint(values)
            odd = whole != values
            if odd.any():
                if not np.isnan(values[odd]).all():
                    return None
                whole[odd] = low + gap
            values = whole
        np.subtract(values, low, out=codes[part], casting="unsafe")
    return Block.of_codes(codes, legend)
