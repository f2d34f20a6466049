"""The figures of a hidden Markov model that follow its states through time."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Sample
from lpsdsl.inference.evidence import given_only
from lpsdsl.inference.markov import Occasions, answered, is_start
from lpsdsl.patterns import Patterns


class Occupancy:
    """The mean over the answered occasions of p(state), which the transitions give without any answer."""

    def __init__(self, sample: Sample) -> None:
        kernels, rows = sample.kernels, sample.patterns.rows
        self._occasions = Occasions(kernels, given_only(kernels, rows))
        weights = sample.shares * answered(kernels, rows)
        self._shares = weights / weights.sum()

    def at(self, thetas: Floats) -> Floats:
        """(θs, states)."""
        return np.array([self._shares @ self._occasions.at(theta).recursion.filtered for theta in thetas])

    def gradient(self, theta: Floats) -> Floats:
        """(θ, states). Without answers, ∇ log p(state at t) is the mean of ∇ log M along the paths that end there."""
        smoothed = self._occasions.at(theta)
        chances = smoothed.recursion.filtered * self._shares[:, None]
        return np.sum([np.einsum("tk,tkm->mk", chances[s.part], s.after) for s in smoothed.stretches()], axis=0)


def origins(sample: Sample) -> list[Patterns]:
    """For `start` and then each state: the given values at which it comes before an occasion."""
    kernels, patterns = sample.kernels, sample.patterns
    first, rows = is_start(kernels, patterns.rows), given_only(kernels, patterns.rows)
    starts = Patterns.of(rows.take(first), patterns.counts[first])
    later = Patterns.of(rows.take(~first), patterns.counts[~first]) if not first.all() else starts
    each = [later.take(np.arange(len(later))) for _ in range(sample.occasions.states)]
    for state, strata in enumerate(each):
        strata.rows.states[:, kernels.structure.hidden_lag] = state
    return [starts, *each]
