"""The likelihood of a hidden Markov model."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.inference.design import Parts
from lpsdsl.solvers.problem import Point


class MarkovLikelihood(Objective):
    """-Σ share · log p(an occasion's answers | the earlier ones). The sample's patterns are its occasions, in order."""

    convex, dense, has_classes = False, True, True

    def at(self, theta: Floats) -> MarkovPoint:
        return MarkovPoint(self.sample, theta)

    def scores(self, theta: Floats) -> Parts:
        return ((stretch.part, stretch.scores.T) for stretch in self.sample.occasions.at(theta).stretches())

    def complete_information(self, theta: Floats) -> Floats:
        smoothed = self.sample.occasions.at(theta)
        return smoothed.complete_information(smoothed.expected(self.sample.shares))


class MarkovPoint(Point):
    def __init__(self, sample: Sample, theta: Floats) -> None:
        self.theta, self._shares, self._smoothed = theta, sample.shares, sample.occasions.at(theta)
        self.value = -float(self._shares @ self._smoothed.values)

    @cached_property
    def gradient(self) -> Floats:
        return -self._smoothed.gradient(self._smoothed.expected(self._shares))

    def product(self, direction: Floats) -> Floats:
        return self._hessian @ direction

    def hessian(self) -> Floats:
        return self._hessian.copy()

    @cached_property
    def _hessian(self) -> Floats:
        return self._smoothed.information(self._shares)


def staying(sample: Sample) -> Floats:
    """A step in θ that makes each state about e² times as likely to follow itself, as states in time mostly do."""
    kernels, count = sample.kernels, sample.occasions.states
    rows = sample.patterns.rows.take(np.zeros(count * count, np.intp))
    rows.states[:, kernels.visible] = 0
    rows.states[:, kernels.structure.hidden_lag], rows.states[:, kernels.hidden[0]] = np.divmod(
        np.arange(len(rows)), count
    )
    features = kernels.joint.on(rows).at(np.zeros(kernels.size)).whole_jacobian().T.reshape(count, count, -1)
    features = (features - features.mean(axis=1, keepdims=True)).reshape(len(rows), -1)
    features *= kernels.statistics.degrees(kernels.visible) == 0
    return np.linalg.lstsq(features, 2 * (np.eye(count) - 1 / count).ravel())[0]
