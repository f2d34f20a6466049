"""The localized pseudo-spherical divergence (Takenouchi and Kanamori 2015, equation 6)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.inference.design import Parts
from lpsdsl.patterns import Subsample
from lpsdsl.solvers.problem import Point

_LARGEST_DENSE = 2_500


@dataclass(frozen=True)
class Exponents:
    alpha: float
    alpha_prime: float
    gamma: float

    @classmethod
    def of(cls, alpha: float | None, alpha_prime: float | None, gamma: float | None) -> Exponents:
        """Fill in the defaults, whose γ makes β = 1, and check that the risk is defined."""
        alpha, alpha_prime = 1.01 if alpha is None else alpha, 0.01 if alpha_prime is None else alpha_prime
        if not alpha > alpha_prime:
            raise FitError(f"alpha ({alpha:g}) must be greater than alpha-prime ({alpha_prime:g})")
        if gamma is None and not alpha > 1 > alpha_prime:
            raise FitError(f"the default gamma needs alpha > 1 > alpha-prime, not {alpha:g} and {alpha_prime:g}")
        exponents = cls(alpha, alpha_prime, (alpha - 1) / (1 - alpha_prime) if gamma is None else gamma)
        if not exponents.gamma > 0:
            raise FitError(f"gamma must be positive, not {exponents.gamma:g}")
        if 0 in (alpha, alpha_prime, exponents.beta):
            raise FitError("none of alpha, alpha-prime and alpha + gamma · alpha-prime may be 0")
        return exponents

    @property
    def beta(self) -> float:
        beta = (self.alpha + self.gamma * self.alpha_prime) / (1 + self.gamma)
        return 1.0 if math.isclose(beta, 1.0, rel_tol=1e-14) else beta

    @property
    def kappa(self) -> float:
        """The Hessian at the truth over the Fisher information."""
        return self.gamma * (self.alpha - self.alpha_prime) ** 2 / (1 + self.gamma) ** 2

    @property
    def terms(self) -> list[tuple[float, float]]:
        """The risk is Σ factor · L(a) over these (a, factor). L(1) is 0."""
        terms = [(self.alpha, 1 / (1 + self.gamma)), (self.alpha_prime, self.gamma / (1 + self.gamma))]
        return terms if self.beta == 1 else [*terms, (self.beta, -1.0)]


class LocalizedPS(Objective):
    def __init__(self, sample: Sample, exponents: Exponents) -> None:
        super().__init__(sample)
        self.exponents, self.kappa = exponents, exponents.kappa
        self.convex = self.kernels.linear and exponents.beta == 1
        self.dense = self.kernels.size <= (_LARGEST_DENSE if self.kernels.linear else 400)
        self.stratum_shares = sample.stratum_shares
        # In a subsample each pattern stands for several of its kind.
        self.log_multiplicity = np.log(sample.patterns.multiplicity) if isinstance(sample.patterns, Subsample) else 0.0
        self.log_frequencies = np.log(sample.shares / sample.strata.spread(self.stratum_shares)) - self.log_multiplicity

    def at(self, theta: Floats) -> _LpsPoint:
        return _LpsPoint(self, theta)

    def leverage(self, point: Point) -> Floats:
        assert isinstance(point, _LpsPoint)
        return np.abs(point.bends)

    def scores(self, theta: Floats) -> Parts:
        return self.at(theta).scores()

    def localized_log_z(self, theta: Floats) -> float | None:
        """Equation 10. It sees only the observed patterns, so it is too low on sparse data."""
        if len(self.kernels.given):
            return None
        first, second = self.at(theta).logs[:2]
        return float(self.stratum_shares @ (second - first)) / (self.exponents.alpha - self.exponents.alpha_prime)


class _LpsPoint(Point):
    def __init__(self, objective: LocalizedPS, theta: Floats) -> None:
        self.theta, self._objective, self._strata = theta, objective, objective.sample.strata
        self._psi = objective.sample.batch.at(theta)
        self._by_row = self._strata.spread(objective.stratum_shares)
        self.value = 0.0
        self.logs: list[Floats] = []
        # For each term: the factor of Cov[∇ψ] in the Hessian, and the distribution r_a.
        self._spreads: list[tuple[float, Floats]] = []
        self._slopes = np.zeros(len(self._psi.values))
        for a, factor in objective.exponents.terms:
            terms = a * objective.log_frequencies + objective.log_multiplicity + (1 - a) * self._psi.values
            logs, softmax = self._strata.softmax(terms)
            factor /= objective.kappa
            self.value += factor * float(objective.stratum_shares @ logs)
            self._slopes += factor * (1 - a) * self._by_row * softmax
            self._spreads.append((factor * (1 - a) ** 2, softmax))
            self.logs.append(logs)

    @cached_property
    def gradient(self) -> Floats:
        return self._psi.pull(self._slopes)

    def product(self, direction: Floats) -> Floats:
        change = self._psi.push(direction)
        weights = np.zeros(len(change))
        for factor, softmax in self._spreads:
            weights += factor * softmax * (change - self._strata.spread(self._strata.sums(softmax * change)))
        weights *= self._by_row
        return self._psi.pull(weights.astype(direction.dtype)) + self._psi.curvature(self._slopes, direction)

    @property
    def bends(self) -> Floats:
        return self._by_row * sum(factor * softmax for factor, softmax in self._spreads)

    def _mean(self, softmax: Floats) -> Floats:
        """Of ∇ψ in each stratum, as (θ, strata)."""
        if self._strata.count == 1:
            return self._psi.pull(softmax)[:, None]
        mean = np.zeros((len(self.theta), self._strata.count))
        for part, jacobian in self._psi.jacobian():
            self._strata.add_column_sums(jacobian, softmax[part], part, mean)
        return mean

    def hessian(self) -> Floats:
        hessian = self._psi.gram(self.bends)
        for factor, softmax in self._spreads:
            mean = self._mean(softmax)
            hessian -= (factor * self._objective.stratum_shares * mean) @ mean.T
        return hessian + self._psi.curvature_matrix(self._slopes)

    def scores(self) -> Parts:
        """A pattern's share moves its stratum's, and moves r_a by a · r_a / share."""
        objective = self._objective
        terms = [
            (factor / (1 - a), a * softmax / np.exp(objective.log_frequencies), self._mean(softmax))
            for (a, _), (factor, softmax) in zip(objective.exponents.terms, self._spreads, strict=True)
        ]
        for part, jacobian in self._psi.jacobian():
            scores = np.zeros(jacobian.shape)
            for factor, ratios, means in terms:
                mean = means[:, self._strata.of_row[part]]
                scores += factor * (mean + ratios[part] * (jacobian - mean))
            yield part, scores
