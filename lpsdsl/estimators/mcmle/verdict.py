"""The stopping rule: how far θ is from the maximum, by chains that had no part in finding it.

Two independent gradients g₁ and g₂ give n·g₁ᵀH⁻¹g₂ / m. Their noise does not add to its mean, which is the
squared distance from the maximum, in standard errors per weight.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.mcmle.curvature import Covariance, Curvature, local_inverse
from lpsdsl.estimators.mcmle.draws import KeptDraws, Runner, going_on
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.estimators.mcmle.search import free_slopes
from lpsdsl.progress import task
from lpsdsl.sampling.allocation import Allocation
from lpsdsl.sampling.settling import Settled

TOLERANCE = 0.3
# An average over many weights can hide one large error, such as a mode with the wrong mass. So the margins too
# must be right: to within this part of their standard errors, or that part of their standard deviation.
_MARGIN_ERRORS, _MARGIN_TOLERANCE = 0.6, 0.03
_CURVATURE_ROWS, _CURVATURE_CELLS = 1 << 13, 1 << 23
_DOUBLINGS = 3


@dataclass(frozen=True, eq=False)
class Verdict:
    """`squared` is the distance, and `margins` is over 1 if those are off. Each has a standard error.

    So has the `gain`: the total log-likelihood at the maximum, less that at θ.
    """

    theta: Floats
    squared: float
    error: float
    margins: float
    margins_error: float
    gain: float
    gain_error: float
    mixed: bool

    @property
    def distance(self) -> float:
        return math.sqrt(max(self.squared, 0.0))

    @property
    def near(self) -> bool:
        return self.squared + 1.5 * self.error <= TOLERANCE**2

    @property
    def passed(self) -> bool:
        return self.mixed and self.near and self.margins + self.margins_error / 2 <= 1

    @property
    def undecided(self) -> bool:
        """Whether more draws may well let it pass."""
        near = self.squared - self.error <= TOLERANCE**2
        return self.mixed and not self.passed and near and self.margins - self.margins_error / 2 <= 1


def judge(target: Target, chains: Equilibrium, runner: Runner, rng: np.random.Generator) -> Verdict:
    kernels, sample, theta, model, gaps = target.kernels, target.sample, chains.theta, chains.model, chains.gaps
    size = max(len(theta), 1)
    rows = max(_CURVATURE_ROWS, min(8 * size, 8 * int(sample.n), _CURVATURE_CELLS // kernels.columns.count))
    # Few weights make the distance noisy, and so call for more draws.
    draws = max(sample.n * (1 + 60 / math.sqrt(size)) / 1.5, rows / 2)
    ridge = target.penalty.precision + sample.scale**2 / (4 * max(rows, 10 * sample.n))
    inverse = local_inverse(target, theta, ridge, gaps.near if gaps else None, rng)
    gradients, spent, curvature = np.zeros((2, len(theta))), 0.0, None

    def both(settled: Settled, shares: Allocation, draws: float, jumps: bool) -> tuple[Floats, KeptDraws]:
        return runner([settled.near, settled.far], shares, draws, going_on(settled, jumps), rows / 2)

    with task("checking the fit") as advance:
        for _ in range(_DOUBLINGS + 1):
            more = max(draws, spent)
            means, kept = both(model, target.model, more, True)
            fills: Floats = np.zeros(2)
            filled = None
            if gaps and target.gaps:
                fills, filled = both(gaps, target.gaps, more, target.gaps_jump)
            gradients += (target.gradient(theta, means, fills.reshape(2, -1)) - gradients) * more / (spent + more)
            spent += more
            if curvature is None:
                covariances = Covariance(kernels, theta, kept), Covariance(kernels, theta, filled) if filled else None
                curvature = Curvature(*covariances, ridge, inverse, max(0.02, size / (size + len(kept)) / 2))
            verdict = _weigh(target, chains, gradients, spent, curvature)
            advance(1)
            if not verdict.undecided:
                break
    return verdict


def _weigh(target: Target, chains: Equilibrium, gradients: Floats, draws: float, curvature: Curvature) -> Verdict:
    theta, n, size = chains.theta, target.sample.n, max(len(chains.theta), 1)
    free, kink = free_slopes(target, theta, gradients.mean(axis=0))
    slopes = (gradients + kink) * free
    steps = np.array([curvature.solve(slope, free, 0.02, 60) for slope in slopes])
    squared, error = _unbiased(n * slopes @ steps.T / size, n / draws, size)
    shifts = _margin_shifts(target, curvature.model, steps) / max(_MARGIN_ERRORS / math.sqrt(n), _MARGIN_TOLERANCE)
    # At worst all margins move together, and so count as one.
    margins = _unbiased(shifts @ shifts.T / max(shifts.shape[1], 1), 0.0, 1)
    # The posterior rises by half the squared distance. The likelihood also gains whatever the prior loses.
    penalty = target.penalty
    by_prior = -n * steps @ (penalty.precision * (theta - penalty.centre) + kink * free)
    gain = squared * size / 2 + by_prior.mean() + n * (steps[0] * penalty.precision) @ steps[1] / 2
    gain_error = math.hypot(error * size / 2, (by_prior[0] - by_prior[1]) / 2)
    return Verdict(theta, squared, error, *margins, float(gain), gain_error, chains.mixed)


def _unbiased(products: Floats, least_noise: float, dimension: int) -> tuple[float, float]:
    """A mean square and its standard error, from the 2 × 2 products of two noisy copies of a vector."""
    square = float(products[0, 1] + products[1, 0]) / 2
    noise = max(float(products.trace()) / 2 - square, least_noise)
    return square, math.sqrt((noise**2 + 2 * noise * max(square, 0.0)) / dimension)


def _margin_shifts(target: Target, covariance: Covariance, steps: Floats) -> Floats:
    """How far each remaining step would move each visible column, in its standard deviations."""
    columns = covariance.values[target.kernels.columns.of(target.kernels.visible)]
    weights = (covariance.weights / covariance.weights.sum()).ravel().astype(columns.dtype)
    spreads = np.sqrt((columns - (columns @ weights)[:, None]) ** 2 @ weights + 1e-3)
    return np.array([columns @ covariance.deviations(step).astype(columns.dtype) for step in steps]) / spreads
