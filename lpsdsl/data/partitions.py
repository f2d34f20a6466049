"""A Dask frame, counted one partition at a time on whatever scheduler is in use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from lpsdsl.budget import budget
from lpsdsl.data.blocks import Block
from lpsdsl.data.request import Request
from lpsdsl.data.sharding import Part, count_part
from lpsdsl.data.sources.memory import header_of, order_of, table_in_memory
from lpsdsl.data.table import LevelOrder, Places, Table, faults_as
from lpsdsl.parallel.shards import Shards

if TYPE_CHECKING:
    from lpsdsl.parallel.cluster import Cluster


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


def count_partitions(request: Request, cluster: Cluster | None) -> Shards | list[Part]:
    """On the cluster, or else on the caller's own, or else here."""
    import dask

    from lpsdsl.parallel.cluster import default_cluster
    from lpsdsl.parallel.cluster_shards import ClusterShards

    assert isinstance(request.table, PartitionedTable)
    request.require_named_columns("a Dask frame")
    # Workers get the request without the whole frame's graph, and inside the callable, or Dask would take it apart.
    count = partial(_count, replace(request, table=table_in_memory({})), budget().long_patterns)
    tasks = [dask.delayed(count)(partition) for partition in request.table.frame.to_delayed()]
    with faults_as(request.table.name, "a table"):
        if cluster := cluster or (default_cluster() if find_spec("distributed") else None):
            return ClusterShards(cluster, cluster.client.compute(tasks))
        return list(dask.compute(*tasks))


def _count(request: Request, most_rows: int, partition: Any) -> Part:
    return count_part(replace(request, table=table_in_memory(partition)), most_rows)
