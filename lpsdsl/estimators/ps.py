"""The plain pseudo-spherical or γ-divergence (Fujisawa and Eguchi 2008), which is robust to outliers.

With t = ψ - log Σ q^(1+γ) / (1+γ), normalised within each stratum, the risk is -log Σ p̃ exp(γt) / γ.
One outer sum over all strata keeps it consistent even where every stratum is a single row.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import describe_cost
from lpsdsl.compiler.marginal import Batch
from lpsdsl.errors import FitError
from lpsdsl.estimators.mle import require_exact
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.inference.completions import Completions
from lpsdsl.inference.design import Parts
from lpsdsl.inference.strata import segment_softmax
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.solvers.problem import Point

DEFAULT_GAMMA = 0.1


def require_normaliser(sample: Sample) -> None:
    states = sample.kernels.cells * sample.strata.count
    if sample.kernels.linear:
        require_exact(sample, "ps")
    elif states > budget().listed_rows:
        raise FitError(
            f"`ps` lists every visible state of a model with hidden variables: {describe_cost(states)} here, "
            f"and the limit is {describe_cost(budget().listed_rows)}. Use `--method auto`"
        )


class PseudoSpherical(Objective):
    convex = False

    def __init__(self, sample: Sample, gamma: float) -> None:
        super().__init__(sample)
        if not gamma > 0:
            raise FitError(f"gamma must be positive, not {gamma:g}")
        self.gamma, self.dense = gamma, self.kernels.size <= 1_000
        self.normaliser = self._normaliser()

    def _normaliser(self) -> Batch | Completions:
        kernels, strata = self.kernels, self.sample.strata
        require_normaliser(self.sample)
        if kernels.linear:
            return kernels.partition.on(strata.rows)
        # The power of a sum over hidden states does not factor, so the visible states are listed.
        blank = strata.rows.states.copy()
        blank[:, kernels.visible] = MISSING
        return Completions(kernels, Rows(blank, strata.rows.reals))

    def at(self, theta: Floats) -> _PsPoint:
        return _PsPoint(self, theta)

    def scores(self, theta: Floats) -> Parts:
        point = self.at(theta)
        return ((part, slopes * (point.weights / self.sample.shares)[part]) for part, slopes in point.slopes())


class _PsPoint(Point):
    def __init__(self, objective: PseudoSpherical, theta: Floats) -> None:
        sample, gamma = objective.sample, objective.gamma
        self.theta, self._gamma, self._strata = theta, gamma, sample.strata
        self._psi, self._norm = sample.batch.at(theta), objective.normaliser.at(theta, 1 + gamma)
        logs = np.log(sample.shares) + gamma * (self._psi.values - self._strata.spread(self._norm.values))
        total, self.weights = segment_softmax(logs, self._strata.of_row, 1)
        self.value = -float(total[0]) / gamma

    def _pull(self, weights: Floats) -> Floats:
        return self._psi.pull(weights) - self._norm.pull(self._strata.sums(weights))

    @cached_property
    def gradient(self) -> Floats:
        return -self._pull(self.weights)

    def product(self, direction: Floats) -> Floats:
        change = self._psi.push(direction) - self._strata.spread(self._norm.push(direction))
        product = -self._gamma * self._pull(self.weights * (change - self.weights @ change))
        product += self._norm.curvature(self._strata.sums(self.weights), direction)
        return product - self._psi.curvature(self.weights, direction)

    def slopes(self) -> Parts:
        """∇t of each pattern."""
        means = self._norm.whole_jacobian()
        return ((part, jacobian - means[:, self._strata.of_row[part]]) for part, jacobian in self._psi.jacobian())

    def gram(self, weights: Floats) -> Floats:
        """Σ weight · ∇t ∇tᵀ."""
        total = np.zeros((len(self.theta), len(self.theta)))
        for part, slopes in self.slopes():
            total += (slopes * weights[part]) @ slopes.T
        return total

    def hessian(self) -> Floats:
        spread = self.gram(self.weights) - np.outer(self.gradient, self.gradient)
        bend = self._norm.curvature_matrix(self._strata.sums(self.weights)) - self._psi.curvature_matrix(self.weights)
        return bend - self._gamma * spread
