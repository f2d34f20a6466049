"""Counts each file or partition where it is read. If their rows are many they stay there, and become shards.

The caller then gets only their legends, and decides what the cells mean as it does for any table. Each part maps
its codes to states, and deals its rows out by their hashes, so that equal rows meet in one shard.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.data.blocks import Block, recode
from lpsdsl.data.counting import FrequencyTable, count_rows, stacked
from lpsdsl.data.design import design_by_row
from lpsdsl.data.packing import PackedRows, merge_weighted, packed_rows
from lpsdsl.data.request import Request
from lpsdsl.data.sources.formats import PartitionedTable
from lpsdsl.data.sources.memory import ArrayTable, ColumnTable, table_in_memory
from lpsdsl.data.states import StateReader, spread
from lpsdsl.data.table import faults_as
from lpsdsl.errors import DataError, FitError
from lpsdsl.parallel.long_patterns import LongPatterns, shard_count
from lpsdsl.parallel.packed import Layout, Shard, hashes, joined, merged
from lpsdsl.parallel.shards import LocalShards, Shards
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Design, Patterns

if TYPE_CHECKING:
    from lpsdsl.parallel.cluster import Cluster

_ROWS_IN_BATCH, _ROWS_SHOWN = 1 << 17, 1 << 10

# The frequency table of each file or partition: on a cluster, or here.
Parts = Shards | list[FrequencyTable]


def count_tables(requests: Sequence[Request], mapper: Mapper) -> tuple[FrequencyTable, LongParts | None]:
    """If the rows are many, the frequency table has all their legends but only a few of them."""
    first, cluster = requests[0], getattr(mapper, "cluster", None)
    counted_in_order = partial(mapper if requests[1:] else map, partial(count_rows, alone=not requests[1:]), requests)
    if not first.may_shard:
        return stacked(counted_in_order(), first), None
    if isinstance(first.table, PartitionedTable):
        try:
            with faults_as(first.table.name, "a table"):
                return _gathered(_count_partitions(first, first.table.frame, cluster), first)
        except DataError as error:
            if isinstance(error.__context__, FitError):
                raise error.__context__ from None
            # Only a pass in order can tell the number of the faulty row.
    elif cluster and not isinstance(first.table, ArrayTable | ColumnTable):
        from lpsdsl.parallel.cluster_shards import ClusterShards

        try:
            return _gathered(ClusterShards.made_by(cluster, count_rows, requests), first)
        except DataError:
            # A lone file need not be where the workers can see it.
            if requests[1:]:
                raise
    return _gathered(list(counted_in_order()), first)


def _count_partitions(request: Request, frame: Any, cluster: Cluster | None) -> Parts:
    """On the cluster, or else on the caller's own, or else here."""
    import dask

    from lpsdsl.parallel.cluster import default_cluster
    from lpsdsl.parallel.cluster_shards import ClusterShards

    request.require_named_columns("a Dask frame")
    # Workers get the request without the whole frame's graph, and inside the callable, or Dask would take it apart.
    count = partial(_count_partition, replace(request, table=table_in_memory({})))
    tasks = [dask.delayed(count)(partition) for partition in frame.to_delayed()]
    if cluster := cluster or (default_cluster() if find_spec("distributed") else None):
        return ClusterShards(cluster, cluster.client.compute(tasks))
    return list(dask.compute(*tasks))


def _count_partition(request: Request, partition: Any) -> FrequencyTable:
    return count_rows(replace(request, table=table_in_memory(partition)))


def _gathered(parts: Parts, request: Request) -> tuple[FrequencyTable, LongParts | None]:
    def of_each(function: Callable[[FrequencyTable], Any]) -> list[Any]:
        return list(map(function, parts) if isinstance(parts, list) else parts.map(function))

    if (size := sum(of_each(len))) <= request.most_rows:
        return stacked(of_each(copy), request), None
    firsts, margins = zip(*of_each(partial(_summary, len(request.columns))), strict=True)
    # The few rows need no merging, and have no design.
    return stacked(firsts, replace(request, compact=False), condense=False), LongParts(parts, size, firsts, margins)


def _all_packed(part: FrequencyTable, width: int) -> list[PackedRows]:
    return [*part.packed, *packed_rows(part.block.codes, part.counts, width)]


def _summary(width: int, part: FrequencyTable) -> tuple[FrequencyTable, FrequencyTable]:
    """A part's first rows under all its legends; and its margin over a survey's strata and clusters."""
    packed, legends = _all_packed(part, width), part.block.legends
    codes = packed[0].layout.unpack(packed[0].words[:, :_ROWS_SHOWN]) if packed else part.block.codes[:, :width]
    margin = FrequencyTable(Block(part.block.codes[:0, width:], legends[width:]))
    if sums := [_group_sums(p.groups, p.counts) for p in packed if p.counts is not None and p.counts.ndim == 2]:
        groups, totals = _group_sums(*map(np.concatenate, zip(*sums, strict=True)))
        margin = FrequencyTable(Block(groups, legends[width:]), totals)
    return replace(part, block=Block(codes, legends[:width]), counts=None, packed=[]), margin


def _group_sums(groups: Ints, sums: Floats) -> tuple[Ints, Floats]:
    """With the mean of any replicate weights in the place of them all. It is enough to check them."""
    means = [sums[:, 3:].mean(axis=1)] if sums.shape[1] > 3 else []
    return merge_weighted(groups, np.column_stack([sums[:, :3], *means]), clustered=True)


@dataclass(frozen=True, eq=False)
class LongParts:
    """`size` rows that stay in their `parts`, with the `_summary` of each part."""

    parts: Parts
    size: int
    firsts: Sequence[FrequencyTable]
    margins: Sequence[FrequencyTable]

    def patterns(self, reader: StateReader) -> Patterns:
        """`reader` has read the `firsts`."""
        low, high = reader.state_ranges()
        request, count = reader.requests[0], shard_count(self.size)
        layout, replicates = Layout(low, high, reader.reals), len(request.replicates)
        dealers = [
            _Dealer(layout, reader.read, reader.maps_for(first.block.legends), count, replicates)
            for first in self.firsts
        ]
        if request.has_design:
            margins = stacked(self.margins, replace(request, columns=()), condense=False)
            design, start = replace(design_by_row(margins, reader.requests, reader.remarks), factors=None), 0
            for place, margin in enumerate(self.margins):
                entries = design.entries((design.pattern >= start) & (design.pattern < start + len(margin)))
                groups = margin.block.codes[entries.pattern - start]
                dealers[place] = replace(dealers[place], groups=groups, design=entries)
                start += len(margin)
        shards = self.parts
        if isinstance(shards, list):
            shards, dealers = _in_batches(shards, dealers)
        return LongPatterns(shards.shuffled(_dealt, merged, count, dealers)).rescaled()


def _in_batches(parts: list[FrequencyTable], dealers: Sequence[_Dealer]) -> tuple[Shards, list[_Dealer]]:
    """Batches let threads share the work. They are taken out of `parts`, so that each is freed once it is dealt."""
    batches, batch_dealers = [], []
    for dealer in dealers:
        packed = _all_packed(parts.pop(0), len(dealer.read))
        for some in chunks(len(packed), max(map(len, packed), default=1), _ROWS_IN_BATCH):
            batches.append(FrequencyTable(Block.of_columns([], 0), packed=packed[some]))
            batch_dealers.append(dealer)
    return LocalShards(batches, passing=True), batch_dealers


@dataclass(frozen=True, eq=False)
class _Dealer:
    """What one part's codes mean. Row k of `groups` has the stratum and the cluster of entry k of the `design`."""

    layout: Layout
    read: Sequence[int]
    states: Sequence[Mapping[int, int]]
    shard_count: int
    replicates: int
    groups: Ints | None = None
    design: Design | None = None


def _dealt(part: FrequencyTable, dealer: _Dealer) -> list[Shard]:
    shards = [_in_states(rows, dealer) for rows in _all_packed(part, len(dealer.read))]
    if not shards:
        layout, design = dealer.layout, dealer.design
        design = design and replace(design, factors=np.zeros((0, dealer.replicates)) if dealer.replicates else None)
        shards = [Shard(layout, layout.pack(np.zeros((0, len(layout.low)), int)), np.zeros(0), design)]
    return joined(shards).dealt_by_hash(dealer.shard_count)


def _in_states(packed: PackedRows, dealer: _Dealer) -> Shard:
    layout, design = dealer.layout, dealer.design
    states = spread(recode(packed.layout.unpack(packed.words), dealer.states), dealer.read, len(layout.low))
    words, counts = layout.pack(states), np.ones(len(packed), np.uint8) if packed.counts is None else packed.counts
    if design is None or dealer.groups is None:
        return Shard(layout, words, counts)
    weighed = counts[:, 1] > 0
    rows, weight, square = counts[weighed, :3].T.astype(float)
    known, wanted = (_key(codes) for codes in (dealer.groups, packed.groups[weighed]))
    order = np.argsort(known)
    design = design.entries(order[np.searchsorted(known[order], wanted)])
    design = replace(design, pattern=np.arange(len(rows)), rows=rows, weight=weight, square=square)
    design = replace(design, factors=counts[weighed, 3:] / weight[:, None]) if design.replicates else design
    return Shard(layout, words[:, weighed], weight, design)


def _key(codes: Ints) -> Ints:
    """One number for each row of a few codes."""
    return hashes(np.ascontiguousarray(codes.T, np.int64).view(np.uint64))
