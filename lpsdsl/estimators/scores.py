"""The covariance of a risk's scores, and the sandwich that it is the middle of (White 1982; Binder 1983)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Objective, Sample, Scorer
from lpsdsl.inference.design import Parts, centred, cluster_sums
from lpsdsl.parallel.long_patterns import LongPatterns, blocks
from lpsdsl.parallel.packed import Shard
from lpsdsl.parallel.shards import added
from lpsdsl.solvers.symmetric import BAND, LARGE, Gram, between, times

# The clusters' totals, or the patterns' scores, are kept at once only up to so many numbers.
_MOST_KEPT = 1 << 21


@dataclass(frozen=True, eq=False)
class _OuterProducts:
    """How scores are summed: times `transform`, if there is one; into a matrix, or only its diagonal."""

    size: int
    transform: Any
    whole: bool
    dtype: Any

    def transformed(self, parts: Parts) -> Parts:
        for which, scores in parts:
            yield which, scores if self.transform is None else self.transform @ scores.astype(self.dtype, copy=False)

    def of(self, sample: Sample, parts: Parts) -> tuple[Floats, Floats | None]:
        if design := sample.patterns.design:
            return cluster_sums(design, self.transformed(parts), self.size, self.whole, self.dtype)
        gram = Gram(self.size, self.whole, self.dtype)
        for which, scores in self.transformed(parts):
            gram.add(scores, sample.patterns.counts[which])
        return gram.total(), None


def score_covariance(
    objective: Objective, theta: Floats, transform: Any = None, whole: bool = True, dtype: Any = float
) -> Floats:
    """Var(Σ over rows of transform · score) / n, under the sample's design; only its diagonal, unless `whole`."""
    products = _OuterProducts(len(theta), transform, whole, dtype)
    if scorer := objective.scorer(theta):
        return _covariance(objective.sample, _by_blocks(objective.sample, scorer, products))
    return _covariance(objective.sample, products.of(objective.sample, objective.scores(theta)))


def total_variances(sample: Sample, scorer: Scorer, size: int) -> Floats:
    """The same for `size` other figures of each pattern, whose means are 0. It gives the diagonal."""
    return _covariance(sample, _by_blocks(sample, scorer, _OuterProducts(size, None, False, float)))


def _covariance(sample: Sample, sums: tuple[Floats, Floats | None]) -> Floats:
    design, (squares, by_stratum) = sample.patterns.design, sums
    covariance = centred(design, squares, by_stratum) if design and by_stratum is not None else squares
    covariance /= sample.n
    return covariance


def _by_blocks(sample: Sample, scorer: Scorer, products: _OuterProducts) -> tuple[Floats, Floats | None]:
    """A cluster's total is squared, so a block must hold whole clusters."""
    patterns, design = sample.patterns, sample.patterns.design
    if not (design and design.clustered) or design.replicates:
        return sample.summed(_of_block, scorer, products)
    if not sample.is_long and min(len(patterns), design.held.sum()) * products.size <= _MOST_KEPT:
        return _of_block(sample, scorer, products)
    long = patterns if isinstance(patterns, LongPatterns) else LongPatterns(None, patterns)
    return added(long.by_cluster.map(_of_clusters, sample.kernels, scorer, products, long.block_rows(products.size)))


def _of_block(block: Sample, scorer: Scorer, products: _OuterProducts) -> Any:
    return products.of(block, scorer(block))


def _of_clusters(shard: Shard, kernels: Kernels, scorer: Scorer, products: _OuterProducts, rows: int) -> Any:
    """The shard is cut only between clusters. One that is longer than a block is scored block by block."""
    assert shard.design and shard.design.cluster is not None
    clusters = shard.design.cluster
    cuts = np.unique(np.append(np.searchsorted(clusters, clusters[::rows]), len(shard))).tolist()

    def scores(some: Shard) -> Iterator[tuple[Any, Floats]]:
        for part, block in blocks(some, 2 * rows):
            for which, values in scorer(Sample.of_block(kernels, block)):
                yield np.arange(part.start, part.stop)[which], values

    def sums(some: Shard) -> tuple[Floats, Floats]:
        assert some.design
        return cluster_sums(
            some.design, products.transformed(scores(some)), products.size, products.whole, products.dtype
        )

    return added(sums(shard.part(slice(start, stop))) for start, stop in pairwise(cuts))


def sandwich(objective: Objective, theta: Floats, inverse: Floats, precision: Floats) -> tuple[Floats, float]:
    """inverse · (V + diag(precision)) · inverse for the `score_covariance` V; and under a design, trace(inverse · V).

    The prior is a source of information too, as it is in the inverse Hessian. The precision is that of `inverse`.
    """
    size, patterns = len(theta), objective.sample.patterns
    if not has_few_rows(size, len(patterns)) or patterns.design:
        middle = score_covariance(objective, theta, dtype=inverse.dtype)
        trace = float(np.einsum("ij,ij->", inverse, middle, dtype=float)) if patterns.design else np.nan
        middle.flat[:: size + 1] += precision
        return between(inverse, middle), trace
    gram = Gram(size, dtype=inverse.dtype)
    for which, scores in objective.scores(theta):
        gram.add(times(inverse, scores.astype(inverse.dtype, copy=False)), objective.sample.shares[which])
    for band in chunks(len(held := np.flatnonzero(precision)), 1, BAND):
        gram.add(inverse[:, held[band]], precision[held[band]])
    return gram.total(), np.nan


def has_few_rows(size: int, rows: int) -> bool:
    """Then it is cheaper to multiply each row's score by the inverse than to multiply their sum of squares."""
    return size >= LARGE and 2 * rows <= 3 * size
