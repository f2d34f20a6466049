"""One table's rows, selected and counted. Counting is pure, and tallies merge afterwards."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.data.blocks import Block, Legend, recode
from lpsdsl.data.cells import Cell, Key, is_number, key, shown, tidy
from lpsdsl.data.numbers import BadCell, read_numbers
from lpsdsl.data.packing import merge_rows
from lpsdsl.data.table import Places, Remarks, Table
from lpsdsl.errors import DataError, some_of
from lpsdsl.schema import MAX_LEVELS

# A level may be spelt in several ways, so the limit on levels proper is applied later.
MAX_SPELLINGS = 4 * MAX_LEVELS
UNMERGED_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Request:
    """What to read from one table. Columns are positions in its header.

    `counts` is a column or a number for each row. `where` pairs a column with the values that keep a row. `compact`
    lets equal rows be merged; without it they keep their order.
    """

    table: Table
    columns: tuple[int, ...]
    missing: frozenset[Key]
    counts: int | Floats | None = None
    where: tuple[tuple[int, tuple[str, ...]], ...] = ()
    unbounded: frozenset[int] = frozenset()  # places in `columns` that may hold any number of values
    compact: bool = True


@dataclass(frozen=True, eq=False)
class Tally:
    """Rows with their counts (None: once each). Equal rows may or may not have been merged.

    Reading stops early at a column with too many values; `overflow` is then its place.
    """

    block: Block
    counts: Floats | None = None
    rows_read: int = 0
    rows_selected: int = 0
    remarks: Remarks = field(default_factory=Remarks)
    overflow: int | None = None


def count_rows(request: Request) -> Tally:
    return merge(_tallies(request), len(request.columns), request.unbounded, request.compact)


def count_to_send(request: Request) -> Tally:
    """Like `count_rows`, with equal rows merged in any case, so that little travels between processes."""
    tally = count_rows(request)
    if not request.compact:
        return tally
    codes, counts = merge_rows(tally.block.codes, tally.counts)
    return replace(tally, block=Block(codes, tally.block.legends), counts=counts)


def merge(tallies: Iterable[Tally], width: int, unbounded: frozenset[int], compact: bool) -> Tally:
    """The tallies as one. Memory follows the distinct rows if `compact` is set."""
    pile = Pile(width, compact)
    remarks, read, kept, overflow = Remarks(), 0, 0, None
    for tally in tallies:
        pile.add(tally.block, tally.counts)
        remarks.extend(tally.remarks)
        read, kept = read + tally.rows_read, kept + tally.rows_selected
        crowded = (j for j, size in enumerate(pile.sizes()) if size > MAX_SPELLINGS and j not in unbounded)
        if (overflow := next(crowded, tally.overflow)) is not None:
            break
    return Tally(*pile.total(), read, kept, remarks, overflow)


class Pile:
    """Blocks under one legend per column. A lone block is handed back untouched."""

    def __init__(self, width: int, compact: bool) -> None:
        self.width = width
        self.compact = compact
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
        if self.compact and rows > max(2 * len(self.parts[0][0]), UNMERGED_CELLS // (self.width + 8)):
            self.parts = [merge_rows(*self._joined())]

    def _append(self, block: Block, counts: Floats | None) -> None:
        maps = [
            {code: numbering.setdefault(cell, len(numbering)) for code, cell in legend.items()}
            for numbering, legend in zip(self.numberings, block.legends, strict=True)
        ]
        self.parts.append((recode(block.codes, maps), counts))

    def _joined(self) -> tuple[Ints, Floats | None]:
        codes = np.concatenate([codes for codes, _ in self.parts])
        if all(counts is None for _, counts in self.parts):
            return codes, None
        return codes, np.concatenate([np.ones(len(c)) if n is None else n for c, n in self.parts])

    def total(self) -> tuple[Block, Floats | None]:
        if self.lone is not None:
            return self.lone
        if not self.parts:
            return Block(np.zeros((0, self.width), np.int8), [{}] * self.width), None
        codes, counts = self._joined()
        self.parts = [(codes, counts)]
        return Block(codes, [dict(enumerate(numbering)) for numbering in self.numberings]), counts


def _tallies(request: Request) -> Iterator[Tally]:
    table, width = request.table, len(request.columns)
    extra = [request.counts] if isinstance(request.counts, int) else []
    read = 0
    for block, _, kept in selected(request, [*request.columns, *extra]):
        rows = len(block) if kept is None else len(kept)
        remarks, counts = Remarks(), None
        remarks.extend(table.remarks)
        if isinstance(request.counts, int):
            try:
                counts = _counts_in(block.codes[:, width], block.legends[width], request, remarks)
            except BadCell as bad:
                raise DataError(describe(bad, [(request, request.counts)])) from None
        elif request.counts is not None and read + rows <= len(request.counts):
            counts = request.counts[read : read + rows][slice(None) if kept is None else kept]
        read += rows
        yield Tally(block.first_columns(width), counts, rows, len(block), remarks)
    if isinstance(request.counts, np.ndarray) and read != len(request.counts):
        raise DataError(f"`counts` has {len(request.counts):,} numbers, but {table.name} has {read:,} rows")


def _counts_in(codes: Ints, legend: Legend, request: Request, remarks: Remarks) -> Floats:
    assert isinstance(request.counts, int)
    header = request.table.header
    numbers = read_numbers(legend, request.missing, header.separator, header.names[request.counts], remarks)
    if bad := [legend[code] for code, number in numbers.items() if not number >= 0]:
        raise BadCell(bad, "is not a count; expected a number that is 0 or more")
    table = np.zeros(max(numbers, default=0) + 1)
    table[list(numbers)] = list(numbers.values())
    return table[codes]


def selected(request: Request, columns: Sequence[int]) -> Iterator[tuple[Block, Places, Flags | None]]:
    """These columns of the rows that `where` keeps, and which rows of each block those are."""
    for block, places in request.table.blocks([*columns, *(column for column, _ in request.where)]):
        if not request.where:
            yield block, places, None
            continue
        kept = np.ones(len(block), bool)
        for j, (_, wanted) in enumerate(request.where, len(columns)):
            kept &= np.isin(block.codes[:, j], _matching(block.legends[j], wanted, request.table.remarks))
        yield block.first_columns(len(columns)).take(kept), np.asarray(places)[kept], kept


def _matching(legend: Legend, wanted: Sequence[str], remarks: Remarks) -> list[int]:
    keys = {key(text) for text in wanted}
    found = {code: tidy(cell or "") for code, cell in legend.items() if key(cell or "") in keys}
    words = sorted({cell for cell in found.values() if not is_number(cell)})
    if len(words) > len(set(map(key, words))) and not set(words) <= set(wanted):
        remarks.warn("similar-levels", f"--where ignores letter case, and selected {some_of(map(shown, words))}")
    return list(found)


def describe(bad: BadCell, columns: Iterable[tuple[Request, int]], *more: str | None) -> str:
    """A message that starts at the first place of a bad cell.

    The tables are read again to find it, so that counting need not keep track of places.
    """
    return "\n".join([_first_place(bad, columns) + bad.problem, *filter(None, [*more, _indent(bad.mend)])])


def _indent(text: str | None) -> str | None:
    return text and f"  {text}"


def _first_place(bad: BadCell, columns: Iterable[tuple[Request, int]]) -> str:
    for request, column in columns:
        table = request.table
        name = shown(table.header.names[column]) if table.header.named else column + 1
        for block, places, _ in selected(request, [column]):
            legend = block.legends[0]
            if codes := [code for code, cell in legend.items() if cell in bad.cells]:
                row = int(np.isin(block.codes[:, 0], codes).argmax())
                cell = legend[int(block.codes[row, 0])]
                value = shown(cell) if tidy(cell or "") else "an empty cell"
                return f"{table.name}, {table.unit} {places[row]}, column {name}: {value} "
    return f"{shown(next(iter(bad.cells)))} "
