"""A Dask frame, counted one partition at a time on whatever scheduler is in use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.data.blocks import Block
from lpsdsl.data.counting import Request, Tally, count_rows, count_to_send, merge
from lpsdsl.data.sources.memory import header_of, table_in_memory
from lpsdsl.data.table import Places, Table
from lpsdsl.errors import DataError


class PartitionedTable(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__("the Dask frame", header_of(list(frame.columns)))
        self.frame = frame

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        done = 0
        for partition in self.frame.partitions:
            for block, _ in table_in_memory(partition.compute(), self.name).blocks(columns):
                yield block, range(done + 1, done + len(block) + 1)
                done += len(block)


def count_partitions(request: Request) -> Tally:
    import dask

    assert isinstance(request.table, PartitionedTable)
    if not (request.counts is None or isinstance(request.counts, int)):
        raise DataError("with a Dask frame, `counts` must name a column")
    # Workers get the request without the whole frame's graph.
    light = replace(request, table=table_in_memory({}))
    tasks = [dask.delayed(_Counter(light))(partition) for partition in request.table.frame.to_delayed()]
    tallies = dask.compute(*tasks)
    if any(tally is None for tally in tallies):
        # Only a pass in order can tell the number of the faulty row.
        return count_rows(request)
    return merge(tallies, len(request.columns), request.unbounded, request.compact)


class _Counter:
    """A callable, since Dask would take a dataclass argument apart."""

    def __init__(self, request: Request) -> None:
        self.request = request

    def __call__(self, partition: Any) -> Tally | None:
        try:
            return count_to_send(replace(self.request, table=table_in_memory(partition)))
        except DataError:
            return None
