"""Where the rows of a dataset came from. Counting forgets their places, so a row is found by reading again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags
from lpsdsl.data.alignments.table import AlignmentTable
from lpsdsl.data.columns import Binding
from lpsdsl.data.counting import block_tallies
from lpsdsl.data.request import Request
from lpsdsl.data.states import StateReader
from lpsdsl.data.table import Places, Remarks
from lpsdsl.patterns import Rows


@dataclass(frozen=True, eq=False)
class Origin:
    """`bindings` hold the completed variables."""

    requests: Sequence[Request]
    bindings: Sequence[Binding]

    def first_where(self, chosen: Callable[[Rows], Flags]) -> tuple[str, Rows] | None:
        """The place, as in "votes.csv, line 4", and the states of the first chosen row that counts."""
        for request in self.requests:
            for rows, counts, places in self._blocks(request):
                if len(hits := np.flatnonzero(chosen(rows) & counts)):
                    return f"{request.table.name}, {request.table.unit} {places[hits[0]]}", rows.take(hits[:1])
        return None

    def _blocks(self, request: Request) -> Iterator[tuple[Rows, Flags | bool, Places]]:
        if isinstance(request.table, AlignmentTable):
            yield request.table.rows(self.bindings, Remarks(), in_order=True)[1], True, request.table.alignment.lines
            return
        variables = [variable for variable, _ in self.bindings]
        read = [i for i, (_, column) in enumerate(self.bindings) if column is not None]
        for tally, places in block_tallies(request):
            if len(tally.block):
                counts = np.ones(len(places)) if tally.counts is None else tally.counts
                # A survey's sums start with the rows and their weight. Any replicate may give the row a weight of 0.
                has_weight = counts.reshape(len(places), -1)[:, :2].min(axis=1) > 0
                reader = StateReader(variables, read, tally, [request], Remarks())
                yield reader.rows(range(len(variables)))[1], has_weight, places
