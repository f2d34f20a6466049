"""Patterns too many to work on at once. They are packed in shards, and what is asked of them is a sum over blocks.

The shards, the blocks and the order of the sum follow from the data alone, so no result depends on the workers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.parallel.packed import Layout, Shard, compact, hashes, joined, merged
from lpsdsl.parallel.shards import LocalShards, Shards, added
from lpsdsl.parallel.summary import Summary
from lpsdsl.patterns import MISSING, Design, Patterns, Rows, Subsample

if TYPE_CHECKING:
    from lpsdsl.parallel.cluster import Cluster

MOST_SHARDS = 256
_MOST_ENTRIES_GATHERED = 1 << 21
_CELLS_IN_BLOCK, _FEWEST_ROWS_IN_BLOCK = 1 << 20, 1 << 10


def shard_count(rows: int) -> int:
    return int(np.clip(-(-rows // budget().long_patterns), 1, MOST_SHARDS))


def blocks(shard: Shard, rows: int) -> Iterator[tuple[slice, Patterns]]:
    """Of about equal lengths, up to `rows`."""
    for part in chunks(len(shard), 1, -(-len(shard) // max(1, -(-len(shard) // rows)))):
        yield part, shard.part(part).unpacked()


def as_long(patterns: Patterns) -> Patterns:
    """These patterns; as `LongPatterns`, if they are many."""
    return patterns if patterns.is_long or len(patterns) <= budget().long_patterns else LongPatterns(None, patterns)


class LongPatterns(Patterns):
    """Asking for `rows`, `counts` or the entries of the `design` gathers all the shards into this process."""

    is_long = True

    def __new__(cls, *_: Any, **fields: Any) -> Any:
        # `dataclasses.replace` passes the gathered fields by name.
        return Patterns(**fields) if fields else super().__new__(cls)

    def __init__(self, shards: Shards | None, gathered: Patterns | None = None) -> None:
        """From shards in which no pattern occurs twice, or from the patterns in memory."""
        vars(self).update({"shards": shards} if gathered is None else {"gathered": gathered})

    def __reduce__(self) -> tuple[Any, ...]:
        return LongPatterns, (LocalShards(list(self.shards.map(itself))),)

    def __repr__(self) -> str:
        return f"LongPatterns({len(self):,})"

    @cached_property
    def shards(self) -> Shards:
        whole = Shard.of(Layout.of(self.gathered.rows), self.gathered)
        return LocalShards(
            [whole.part(part) for part in chunks(len(whole), 1, -(-len(whole) // shard_count(len(whole))))]
        )

    @cached_property
    def gathered(self) -> Patterns:
        whole = joined(list(self.shards.map(itself)))
        patterns = whole.in_order(distinct_rows(whole.layout.unpack(whole.words))[0]).unpacked()
        return replace(patterns, rows=Rows(np.ascontiguousarray(patterns.rows.states), patterns.rows.reals))

    @cached_property
    def summary(self) -> Summary:
        return Summary.joined(list(self.shards.map(Summary.of)))

    rows = property(lambda self: self.gathered.rows)
    counts = property(lambda self: self.gathered.counts)
    layout = property(lambda self: self.summary.layout)
    smallest_count = property(lambda self: self.summary.smallest_count)
    whole_counts = property(lambda self: self.summary.whole_counts)

    @cached_property
    def design(self) -> Design | None:
        return self.summary.design and _LongDesign(self)

    def __len__(self) -> int:
        return len(self.gathered) if "gathered" in vars(self) else self.summary.patterns

    @property
    def total(self) -> float:
        summary = self.summary
        return (
            float(round(summary.total))
            if summary.design and abs(summary.total / summary.rows - 1) < 1e-9
            else summary.total
        )

    @property
    def effective_total(self) -> float:
        return self.total**2 / self.summary.square if self.design else self.total

    def sent_to(self, cluster: Cluster) -> LongPatterns:
        """With the shards on that cluster, unless they are on one already."""
        from lpsdsl.parallel.cluster_shards import ClusterShards

        if not isinstance(self.shards, LocalShards):
            return self
        return LongPatterns(ClusterShards.made_by(cluster, itself, list(self.shards.map(itself))))

    @property
    def some(self) -> Patterns:
        """A few of the patterns, as they are."""
        drawn = self.shards.map(_drawn, 0.0, _FEWEST_ROWS_IN_BLOCK / len(self), 0, True)
        return joined(list(drawn)).unpacked()

    def may_lack(self, variables: Ints) -> bool:
        return bool((self.layout.low[variables] == MISSING).any())

    def block_rows(self, width: int = 0) -> int:
        """So many rows of `width` numbers, or else of one for each variable, stay in the cache."""
        rows = max(_CELLS_IN_BLOCK // max(width, len(self.layout.low)), _FEWEST_ROWS_IN_BLOCK)
        return min(rows, budget().long_patterns // 2)

    def summed(self, function: Callable[..., Any], *arguments: Any, width: int = 0) -> Any:
        return added(self.shards.map(_summed, function, self.block_rows(width), *arguments))

    def where(self, keep: Callable[[Rows], Flags]) -> Patterns:
        return LongPatterns(self.shards.derived(_kept, keep, self.block_rows())).rescaled()

    def changed(self, function: Callable[..., Patterns], layout: Layout, *arguments: Any) -> LongPatterns:
        """With function(block, *arguments) in the place of each block. Its rows must fit the `layout`."""
        shards, count = self.shards.derived(_changed, function, layout, self.block_rows(), *arguments), len(self.shards)
        return LongPatterns(shards.shuffled(Shard.dealt_by_hash, merged, count, [count] * count))

    def rescaled(self) -> Patterns:
        """With any sampling weights scaled to a mean of 1; and as plain patterns, if they are few."""
        summary, patterns = self.summary, self
        if summary.design and summary.patterns and summary.total != summary.rows:
            patterns = LongPatterns(self.shards.derived(_scaled, summary.rows / summary.total))
        is_long = summary.patterns > budget().long_patterns or summary.entries > _MOST_ENTRIES_GATHERED
        return patterns if is_long else patterns.gathered

    def margin(self, variables: Ints, most: float = np.inf) -> Patterns | None:
        width = len(self.layout.low)
        if len(variables) == 0:
            return Patterns(Rows(np.full((1, width), MISSING, np.int8), self.layout.reals), np.array([self.total]))
        if len(self) > most and set(np.flatnonzero(self.layout.high > MISSING)) <= set(variables):
            return None
        pile: list[Shard] = []
        for shard in self.shards.map(_margin, variables, self.block_rows(), most):
            if shard is not None:
                pile.append(shard)
            # Merging only once the pile has doubled keeps the work in step with the rows.
            if shard is not None and sum(map(len, pile)) > 2 * len(pile[0]):
                pile = [merged(pile)]
            if shard is None or len(pile[0]) > most:
                return None
        margin = merged(pile).unpacked()
        states = np.full((len(margin), width), MISSING, margin.rows.states.dtype)
        states[:, variables] = margin.rows.states
        return Patterns.of(Rows(states, self.layout.reals), margin.counts) if len(margin) <= most else None

    def subsample(self, size: int, seed: int = 0) -> Subsample:
        """About so many of the patterns: half drawn by their counts, and half all alike (Poisson sampling)."""
        rates = size / 2 / self.total, size / 2 / len(self)
        drawn = joined(list(self.shards.map(_drawn, *rates, seed))).unpacked()
        order = distinct_rows(drawn.rows.states)[0]
        multiplicity = 1 / np.minimum(rates[0] * drawn.counts[order] + rates[1], 1.0)
        counts = drawn.counts[order] * multiplicity
        return Subsample(drawn.rows.take(order), counts * (len(counts) / counts.sum()), None, multiplicity)

    @cached_property
    def pilot(self) -> Patterns:
        return self.subsample(budget().long_patterns // 2)

    @cached_property
    def by_cluster(self) -> Shards:
        """A row for each entry of the design, with whole clusters in each shard, and those in their order."""
        return self.shards.shuffled(
            _dealt_by_cluster, _sorted_by_cluster, len(self.shards), [len(self.shards)] * len(self.shards)
        )


class _LongDesign(Design):
    """What is known of a design without gathering its entries."""

    def __new__(cls, *_: Any, **fields: Any) -> Any:
        return Design(**fields) if fields else super().__new__(cls)

    def __init__(self, patterns: LongPatterns) -> None:
        summary = patterns.summary
        assert summary.design
        vars(self).update(sizes=summary.design.sizes, held=summary.held, clustered=summary.design.clustered)
        vars(self).update(population=summary.design.population, replicates=summary.design.replicates)
        vars(self)["_patterns"] = patterns

    factor_products = property(lambda self: self._patterns.summary.factor_products)
    # A field with a default would never reach `__getattr__`.
    factors = property(lambda self: self.replicates and self._patterns.gathered.design.factors)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_patterns"].gathered.design, name)


def itself(shard: Any) -> Any:
    return shard


def _summed(shard: Shard, function: Callable[..., Any], rows: int, *arguments: Any) -> Any:
    return added(function(block, *arguments) for _, block in blocks(shard, rows))


def _kept(shard: Shard, keep: Callable[[Rows], Flags], rows: int) -> Shard:
    return shard.take(np.concatenate([np.zeros(0, bool), *(keep(block.rows) for _, block in blocks(shard, rows))]))


def _changed(shard: Shard, function: Callable[..., Patterns], layout: Layout, rows: int, *arguments: Any) -> Shard:
    none = Shard.of(layout, shard.part(slice(0, 0)).unpacked())
    return joined([none, *(Shard.of(layout, function(block, *arguments)) for _, block in blocks(shard, rows))])


def _scaled(shard: Shard, factor: float) -> Shard:
    assert shard.design
    return replace(shard, counts=shard.counts * factor, design=shard.design.scaled(factor))


def _margin(shard: Shard, variables: Ints, rows: int, most: float) -> Shard | None:
    layout = Layout(shard.layout.low[variables], shard.layout.high[variables])
    words = [layout.pack(block.rows.states[:, variables]) for _, block in blocks(shard, rows)]
    margin = merged([Shard(layout, np.hstack([layout.pack(np.zeros((0, len(variables)), int)), *words]), shard.counts)])
    return margin if len(margin) <= most else None


def _drawn(shard: Shard, rate: float, floor: float, seed: int, with_design: bool = False) -> Shard:
    """A pattern's own hash decides, so it does not matter which shard holds it."""
    chances: Floats = rate * shard.counts + floor
    return (shard if with_design else replace(shard, design=None)).take(
        hashes(shard.words, seed + 1) < chances * 2.0**64
    )


def _dealt_by_cluster(shard: Shard, count: int) -> list[Shard]:
    entries = shard.entry_by_entry()
    assert entries.design and entries.design.cluster is not None
    return entries.dealt(entries.design.cluster, count)


def _sorted_by_cluster(pieces: list[Shard]) -> Shard:
    whole = joined(pieces)
    assert whole.design and whole.design.cluster is not None
    return replace(
        whole.in_order(order := np.argsort(whole.design.cluster, kind="stable")), counts=compact(whole.counts[order])
    )
