"""Draws folds and bootstrap samples as counts of patterns, so that their cost does not grow with the rows."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Sample
from lpsdsl.schema import Patterns

FOLDS = 5
_MOST_ROWS = float(1 << 53)
_MOST_ROWS_TO_BALANCE = 10**9


def require_rows(patterns: Patterns, option: str, fewest: int) -> None:
    if (patterns.counts % 1 != 0).any() or patterns.total > _MOST_ROWS:
        raise FitError(f"{option} draws rows, so the counts must be whole numbers (with a sum below 2^53)")
    if patterns.total < fewest:
        raise FitError(f"{option} needs at least {fewest} rows, and there are {patterns.total:g}")


def with_counts(sample: Sample, counts: Ints) -> Sample:
    seen = counts > 0
    return Sample(sample.kernels, Patterns(sample.patterns.rows.take(seen), counts[seen].astype(float)))


def split(patterns: Patterns, rng: np.random.Generator) -> Ints:
    """The counts of each fold, as (folds, patterns)."""
    left = patterns.counts.astype(np.int64)
    if patterns.total >= _MOST_ROWS_TO_BALANCE:
        return rng.multinomial(left, np.full(FOLDS, 1 / FOLDS)).T
    folds = np.empty((FOLDS, len(left)), np.int64)
    for fold in range(FOLDS):
        folds[fold] = rng.multivariate_hypergeometric(left, int(left.sum()) // (FOLDS - fold))
        left = left - folds[fold]
    return folds


def resampled(counts: Ints | Floats, rng: np.random.Generator) -> Ints:
    """As many rows again, drawn with replacement."""
    return rng.multinomial(int(counts.sum()), counts / counts.sum())
