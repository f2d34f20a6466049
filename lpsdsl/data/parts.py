"""Counts the tables of a reading, here or on workers, and brings their rows together if they are few."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from lpsdsl.budget import budget
from lpsdsl.data.counting import CountedRows, count_rows, merge
from lpsdsl.data.partitions import PartitionedTable, count_partitions
from lpsdsl.data.request import Request
from lpsdsl.data.sharding import Outline, Part, can_shard, count_part, outline
from lpsdsl.data.sources.memory import ArrayTable, ColumnTable
from lpsdsl.data.table import faults_as
from lpsdsl.errors import DataError, FitError
from lpsdsl.parallel.shards import Shards
from lpsdsl.parallel.tasks import Mapper


@dataclass(frozen=True, eq=False)
class Counted:
    """If the rows are many, they stay in the `parts`, and the `tally` has all their legends but only a few rows."""

    tally: CountedRows
    parts: Shards | list[Part] | None = None
    outlines: Sequence[Outline] = ()


def count_tables(requests: Sequence[Request], mapper: Mapper) -> Counted:
    first = requests[0]
    if not can_shard(first):
        return Counted(merge((mapper if requests[1:] else map)(count_rows, requests), first))
    count, cluster = partial(count_part, most_rows=budget().long_patterns), getattr(mapper, "cluster", None)
    if isinstance(first.table, PartitionedTable):
        try:
            with faults_as(first.table.name, "a table"):
                return _together(count_partitions(first, cluster), first)
        except DataError as error:
            if isinstance(error.__context__, FitError):
                raise error.__context__ from None
            # Only a pass in order can tell the number of the faulty row.
    elif cluster and not isinstance(first.table, ArrayTable | ColumnTable):
        from lpsdsl.parallel.cluster_shards import ClusterShards

        try:
            return _together(ClusterShards.made_by(cluster, count, requests), first)
        except DataError:
            # A lone file need not be where the workers can see it.
            if requests[1:]:
                raise
    return _together(list((mapper if requests[1:] else map)(count, requests)), first)


def _together(parts: Shards | list[Part], request: Request) -> Counted:
    sizes = list(map(len, parts) if isinstance(parts, list) else parts.map(len))
    if sum(sizes) <= budget().long_patterns:
        tallies = map(_tally, parts) if isinstance(parts, list) else parts.map(_tally)
        return Counted(merge(tallies, request))
    outlines = list(map(outline, parts) if isinstance(parts, list) else parts.map(outline))
    # The few rows need no merging, and have no design.
    return Counted(merge((each.shown for each in outlines), replace(request, compact=False)), parts, outlines)


def _tally(part: Part) -> CountedRows:
    return part.tally
