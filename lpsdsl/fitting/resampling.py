"""Draws folds, subsamples and bootstrap samples as counts, so that their cost does not grow with the rows.

A draw holds a number of rows for each entry: the entries are a survey design's, or else the patterns. Where the design
has clusters, they are drawn whole.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Sample
from lpsdsl.patterns import Design, Patterns, Replicates

FOLDS = 5
_MOST_ROWS = float(1 << 53)
_MOST_ROWS_TO_BALANCE = 10**9


def entry_rows(patterns: Patterns) -> Floats:
    """The draw that takes every row once."""
    return patterns.design.rows if patterns.design else patterns.counts


def require_rows(patterns: Patterns, option: str, fewest: int) -> None:
    if not patterns.whole_counts or patterns.total > _MOST_ROWS:
        raise FitError(
            f"{option} draws rows, so the counts must be whole numbers (with a sum below 2^53). "
            "If they are sampling weights, give them with --weights"
        )
    design = patterns.design
    count, unit = (design.held.sum(), "clusters") if design and design.clustered else (patterns.total, "rows")
    if count < fewest:
        raise FitError(f"{option} needs at least {fewest} {unit}, and there are {count:g}")


def with_counts(sample: Sample, counts: Floats | Ints) -> Sample:
    """The sample of a draw. Its entries are those with a positive count, in their order."""
    patterns, seen = sample.patterns, counts > 0
    if not seen.any():
        raise FitError("no cluster with rows was drawn")
    if (design := patterns.design) is None:
        return Sample(sample.kernels, Patterns(patterns.rows.take(seen), counts[seen].astype(float)))
    return Sample(sample.kernels, Patterns.weighted(patterns.rows, design.redrawn(counts)))


def split(patterns: Patterns, rng: np.random.Generator, counts: Ints | None = None) -> Ints:
    """Each fold's draw, as (folds, entries), out of all rows or out of the draw `counts`."""
    left = entry_rows(patterns).astype(np.int64) if counts is None else counts
    if (clusters := _clusters(patterns)) is not None:
        present, place = np.unique(clusters[left > 0], return_inverse=True)
        fold_of = np.zeros(len(left), np.intp)
        fold_of[left > 0] = rng.permutation(len(present))[place] % FOLDS
        return left * (fold_of == np.arange(FOLDS)[:, None])
    if patterns.total >= _MOST_ROWS_TO_BALANCE:
        return rng.multinomial(left, np.full(FOLDS, 1 / FOLDS)).T
    folds = np.empty((FOLDS, len(left)), np.int64)
    for fold in range(FOLDS):
        folds[fold] = rng.multivariate_hypergeometric(left, int(left.sum()) // (FOLDS - fold))
        left = left - folds[fold]
    return folds


def subsampled(patterns: Patterns, share: float, rng: np.random.Generator) -> Ints:
    """That share of the rows or clusters, drawn without replacement."""
    rows = entry_rows(patterns).astype(np.int64)
    if (clusters := _clusters(patterns)) is not None:
        count = clusters.max() + 1
        return rows * (rng.permutation(count)[clusters] < max(1, round(share * count)))
    if patterns.total >= _MOST_ROWS_TO_BALANCE:
        return rng.binomial(rows, share)
    return rng.multivariate_hypergeometric(rows, max(1, round(share * rows.sum())))


def resampled(
    patterns: Patterns, rng: np.random.Generator, folds: Ints | None = None, reach: float = 1.0
) -> np.ndarray:
    """A bootstrap sample, as (1, entries) or as (folds, entries).

    Every copy of a row stays in its fold, or it would be both fitted and held out. Under a design the draw
    goes only the share `reach` of the way from the data.
    """
    parts = entry_rows(patterns)[None] if folds is None else folds
    if (design := patterns.design) and design.replicates and design.factors is not None:
        mixture = _mixture(design.replicates, design.factors.shape[1], rng, reach)
        return (parts * (1 + (design.factors @ mixture - mixture.sum()))).clip(min=0.0)
    if design:
        return parts + reach * np.sqrt(design.unsampled)[design.stratum] * (_redrawn(design, parts, rng) - parts)
    return np.array([rng.multinomial(int(part.sum()), part / part.sum()) for part in parts], float)


def _mixture(replicates: Replicates, count: int, rng: np.random.Generator, reach: float) -> Floats:
    """Random multiples of the replicates' deviations. Their sum has the replicates' covariance, times `reach`."""
    size = reach * np.sqrt(replicates.scale)
    if replicates.method == "jk1" or reach < 1:
        return size * rng.choice([-1, 1], count)
    sign = 1 if replicates.method == "bootstrap" else rng.choice([-1, 1])
    return size * sign * np.sqrt(count) * (np.arange(count) == rng.integers(count))


def _clusters(patterns: Patterns) -> Ints | None:
    """Each entry's cluster, numbered without gaps."""
    if patterns.design is None or patterns.design.cluster is None:
        return None
    return np.unique(patterns.design.cluster, return_inverse=True)[1]


def _redrawn(design: Design, parts: Floats | Ints, rng: np.random.Generator) -> Floats:
    """Rao and Wu's bootstrap: k - 1 draws from the k clusters of each stratum, each of which counts k/(k - 1)."""
    if design.cluster is None:
        members, stratum = parts.ravel(), np.tile(design.stratum, len(parts))
    else:
        _, first, place = np.unique(design.cluster, return_index=True, return_inverse=True)
        members, stratum = np.ones(len(first)), design.stratum[first]
    drawn, order = np.zeros(len(members)), np.argsort(stratum, kind="stable")
    present, starts = np.unique(stratum[order], return_index=True)
    for size, within in zip(design.sizes[present].tolist(), np.split(order, starts[1:]), strict=True):
        # The last outcome is a cluster that has no entry.
        drawn[within] = rng.multinomial(size - 1, np.append(members[within] / size, 0.0))[:-1] * size / (size - 1)
    return drawn.reshape(parts.shape) if design.cluster is None else parts * drawn[place]
