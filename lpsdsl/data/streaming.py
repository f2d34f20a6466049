"""Rows in their order, a block at a time, for answers to each row of a table of any length.

The table is read twice. The first reading keeps only the legends, so every fault and remark is known before any answer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.arrays import Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.data.blocks import recode
from lpsdsl.data.cells import Cell
from lpsdsl.data.counting import block_tallies
from lpsdsl.data.states import StateReader, spread
from lpsdsl.data.writing import beside
from lpsdsl.patterns import Rows


@dataclass(frozen=True, eq=False)
class RowStream:
    """`reader` has made the first reading, which found `count` rows and gave a few of them as `first`."""

    reader: StateReader
    first: Rows
    count: int

    @property
    def open_variables(self) -> Ints:
        """Those that are MISSING in some row."""
        return np.flatnonzero(self.reader.state_ranges()[0] < 0)

    def __iter__(self) -> Iterator[Rows]:
        reader = self.reader
        for request in reader.requests:
            for tally, _ in block_tallies(request):
                maps = reader.maps_for(tally.block.legends)
                for part in chunks(len(tally.block), 1, budget().long_patterns):
                    states = spread(recode(tally.block.codes[part], maps), reader.read, len(reader.variables))
                    yield Rows(states, self.first.reals)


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
