"""Finds the couplings that the pattern of missing cells leaves open, as a skipped question does.

The Hessian misses them where it is sampled, or where the model's form ties them loosely to other weights.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.estimation import Estimate, Flatness
from lpsdsl.patterns import MISSING, Patterns


def with_unobserved(fitted: Estimate, flatness: Flatness) -> Flatness:
    """Marks those couplings, and the main effects that follow them, as not identified."""
    sample, unpenalised = fitted.sample, ~fitted.penalty.covers
    if not (unpenalised.any() and sample.has_gaps and (unseen := _never_varied_together(sample)).any()):
        return flatness
    statistics = sample.kernels.statistics

    def has_unseen_pair(scopes: Ints) -> Flags:
        return np.asarray(unseen[scopes[:, :, None], scopes[:, None, :]].any(axis=(1, 2)))

    couplings = unpenalised & statistics.every_product(has_unseen_pair)
    ends = np.setdiff1d(statistics.scopes(couplings), -1)
    mains = unpenalised & statistics.every_product(
        lambda scopes: np.isin(scopes[:, 0], ends) & (scopes[:, 1:] < 0).all(axis=1)
    )
    opened, lost = couplings | mains, max(flatness.lost_rank, int(couplings.sum()))
    return replace(flatness, aliased=flatness.aliased | opened, infinite=flatness.infinite & ~opened, lost_rank=lost)


def _never_varied_together(sample: Sample) -> Flags:
    """By pair of variables, with a last row and column for -1: one varies, but not where the other is known."""
    rows, sums, squares = sample.patterns.summed(_moments_where_known)
    constant = rows * squares - sums**2 < 0.5
    varies = ~constant.diagonal()
    return np.pad((constant | constant.T) & np.outer(varies, varies), (0, 1))


def _moments_where_known(patterns: Patterns) -> Floats:
    """Of the state of one variable in the patterns that show another: their number, sum and sum of squares."""
    states = patterns.rows.states
    moments = np.zeros((3, states.shape[1], states.shape[1]))
    for part in chunks(*states.shape):
        known = (states[part] != MISSING).astype(float)
        values = states[part] * known
        moments += known.T @ known, values.T @ known, (values**2).T @ known
    return moments
