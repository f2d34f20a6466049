"""The folds of long data for cross-validation. Each shard deals out its own rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, sums_by
from lpsdsl.parallel.long_patterns import LongPatterns
from lpsdsl.parallel.packed import Shard, compact, hashes


def long_folds(patterns: LongPatterns, count: int, seed: int) -> Iterator[tuple[LongPatterns, LongPatterns]]:
    """For each fold, the other rows and its own. Each row, or each whole cluster, falls into one at random."""
    fold_of = None
    if (clusters := patterns.summary.clusters) is not None:
        fold_of = np.zeros(clusters.max() + 1, np.int8)
        fold_of[clusters] = np.random.default_rng(seed).permutation(len(clusters)) % count
    dealt = patterns.shards.derived(_in_folds, count, seed, fold_of)
    for is_own in np.eye(count, dtype=bool):
        yield LongPatterns(dealt.derived(_side, ~is_own)), LongPatterns(dealt.derived(_side, is_own))


def _in_folds(shard: Shard, count: int, seed: int, fold_of: Ints | None) -> tuple[Shard, Floats]:
    """With the rows that each pattern, or each entry of a design, has in each fold."""
    rows = shard.design.rows if shard.design else shard.counts
    if shard.design and fold_of is not None:
        return shard, compact(rows[:, None] * (fold_of[shard.design.cluster, None] == np.arange(count)))
    rng = np.random.default_rng([seed, *hashes(shard.words[:, :1]).tolist()])
    return shard, compact(rng.multinomial(rows.astype(np.int64), np.full(count, 1 / count)).astype(float))


def _side(dealt: tuple[Shard, Floats], folds: Flags) -> Shard:
    shard, rows = dealt[0], dealt[1][:, folds].sum(axis=1, dtype=float)
    design = shard.design and shard.design.redrawn(rows)
    counts = sums_by(design.pattern, design.weight, len(shard)) if design else rows
    return replace(shard, counts=compact(counts), design=design).take(counts > 0)
