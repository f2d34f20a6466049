"""The rows of a reading in their order, a block at a time, for tables of any length.

The first reading has kept the legends, so every fault and remark is known before these rows are read again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.data.cells import Cell
from lpsdsl.data.counting import counted_blocks
from lpsdsl.data.request import Request
from lpsdsl.data.states import StateReader
from lpsdsl.data.writing import beside
from lpsdsl.patterns import Rows


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a dataset came from. `states` has all of its rows in their order, or else reads them again."""

    requests: Sequence[Request]
    states: Rows | StateReader

    def first_where(self, chosen: Callable[[Rows], Flags]) -> tuple[str, Rows] | None:
        """The place, as in "votes.csv, line 4", and the states of the first chosen row that counts."""
        states, done = self.states, 0
        for request in self.requests:
            for block, counts, places in counted_blocks(request):
                rows = states.take(slice(done, done + len(block))) if isinstance(states, Rows) else states.rows(block)
                hits, done = np.flatnonzero(chosen(rows)), done + len(block)
                if counts is not None:
                    # A survey's sums start with the rows and their weight.
                    hits = hits[(counts[:, 1] if counts.ndim == 2 else counts)[hits] > 0]
                if len(hits):
                    return request.table.place(places[hits[0]]), rows.take(hits[:1])
        return None


@dataclass(frozen=True, eq=False)
class RowStream:
    """All `count` rows of the tables that `reader` has read."""

    reader: StateReader
    count: int

    @property
    def open_variables(self) -> Ints:
        """Those that are MISSING in some row."""
        return np.flatnonzero(self.reader.state_ranges()[0] < 0)

    def __iter__(self) -> Iterator[Rows]:
        for request in self.reader.requests:
            for block, _, _ in counted_blocks(request):
                yield from map(self.reader.rows(block).take, chunks(len(block), 1, budget().long_patterns))


class KeptColumns:
    """Cells to copy beside the answers. Each of `blocks` has a list of cells for each name."""

    def __init__(self, names: Sequence[str], blocks: Iterator[list[list[Cell]]]) -> None:
        self._waiting: dict[str, list[Cell]] = {name: [] for name in names}
        self._blocks = blocks

    def beside(self, frame: Any) -> Any:
        """The frame with the cells of the next rows on its left."""
        while any(len(cells) < len(frame) for cells in self._waiting.values()):
            for cells, more in zip(self._waiting.values(), next(self._blocks), strict=True):
                cells += more
        taken = {name: cells[: len(frame)] for name, cells in self._waiting.items()}
        self._waiting = {name: cells[len(frame) :] for name, cells in self._waiting.items()}
        return beside(taken, frame)
