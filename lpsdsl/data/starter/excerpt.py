"""The first rows of a table, in which `init` looks for how columns go together."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.data.blocks import Pile, lookup_table
from lpsdsl.data.cells import Cell, Key, code_of, is_among, key
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import selected

_MOST_ROWS, _MOST_COLUMNS = 20_000, 1_000


class Excerpt:
    """It has no rows for a table of counts, whose rows are no sample, or for a very wide one."""

    def __init__(self, request: Request) -> None:
        width = len(request.table.header.names)
        pile, self.rows, self.missing = Pile(width), 0, request.missing
        if request.counts is None and width <= _MOST_COLUMNS:
            for block, _, _ in selected(request, range(width)):
                pile.add(block.take(np.arange(min(len(block), _MOST_ROWS - self.rows))), None)
                self.rows = min(self.rows + len(block), _MOST_ROWS)
                if self.rows == _MOST_ROWS:
                    break
        self._block = pile.total()[0]
        self.values = cache(self._values)

    def cells(self, column: int) -> Collection[Cell]:
        return self._block.legends[column].values()

    def mapped(self, column: int, numbers: Sequence[float]) -> Floats:
        """Each row's number, given one for each of `cells`."""
        return lookup_table(self._block.legends[column], numbers)[self._block.codes[:, column]]

    def _values(self, column: int) -> Ints:
        """The rows' values, numbered from 0 so that two spellings of one value are equal."""
        numbering: dict[Key, int] = {}
        places = [numbering.setdefault(key(cell or ""), len(numbering)) for cell in self.cells(column)]
        return self.mapped(column, places).astype(np.intp)

    def numbers(self, column: int) -> Floats:
        """NaN for a cell that is none. A label stands for its code."""
        keys = (key(code_of(cell or "")) for cell in self.cells(column))
        return self.mapped(column, [np.nan if isinstance(each, str) else float(each) for each in keys])

    def holds(self, column: int, values: Collection[Key]) -> Flags:
        return self._block.holds(column, lambda cell: is_among(cell, values))

    def distinct(self, *columns: int) -> int:
        return len(distinct_rows(np.column_stack([self.values(j) for j in columns]))[0])
