"""A Dask frame, counted one partition at a time on whatever scheduler is in use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.data.blocks import Block
from lpsdsl.data.counting import CountedRows, count_rows, count_to_send, merge
from lpsdsl.data.request import Request
from lpsdsl.data.sources.memory import header_of, order_of, table_in_memory
from lpsdsl.data.table import LevelOrder, Places, Table, faults_as
from lpsdsl.errors import DataError


class PartitionedTable(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__("the Dask frame", header_of(list(frame.columns)))
        self.frame = frame

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        done = 0
        for partition in self.frame.partitions:
            with faults_as(self.name, "a table"):
                frame = partition.compute()
            for block, _ in table_in_memory(frame, self.name).blocks(columns):
                yield block, range(done + 1, done + len(block) + 1)
                done += len(block)

    def level_order(self, column: int) -> LevelOrder | None:
        return order_of(self.frame.dtypes.iloc[column])


def count_partitions(request: Request) -> CountedRows:
    import dask

    assert isinstance(request.table, PartitionedTable)
    request.require_named_columns("a Dask frame")
    # Workers get the request without the whole frame's graph.
    light = replace(request, table=table_in_memory({}))
    tasks = [dask.delayed(_Counter(light))(partition) for partition in request.table.frame.to_delayed()]
    with faults_as(request.table.name, "a table"):
        tallies = dask.compute(*tasks)
    if any(tally is None for tally in tallies):
        # Only a pass in order can tell the number of the faulty row.
        return count_rows(request)
    return merge(tallies, request)


class _Counter:
    """A callable, since Dask would take a dataclass argument apart."""

    def __init__(self, request: Request) -> None:
        self.request = request

    def __call__(self, partition: Any) -> CountedRows | None:
        try:
            return count_to_send(replace(self.request, table=table_in_memory(partition)))
        except DataError:
            return None
