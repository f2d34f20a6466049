"""The stopping rule: how far θ is from the maximum, by chains that had no part in finding it.

Two independent gradients g₁ and g₂ give n·g₁ᵀH⁻¹g₂ / m. Their noise does not add to its mean, which is the
squared distance from the maximum, in standard errors per weight.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.mcmle.curvature import Covariance, Curvature, local_inverse
from lpsdsl.estimators.mcmle.draws import ChainBatches, KeptDraws, going_on
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.parallel.threads import on_threads
from lpsdsl.sampling.chains import Chains

TOLERANCE = 0.3
# An average over many weights can hide one large error, such as a mode with the wrong mass. So the margins too
# must be right: to within this part of their standard errors, or that part of their standard deviation.
_MARGIN_ERRORS, _MARGIN_TOLERANCE = 0.6, 0.03
_CURVATURE_ROWS, _CURVATURE_CELLS = 1 << 13, 1 << 23
_DOUBLINGS = 3

# From a gradient and its free weights to the Newton step, and to how far that moves each visible column's mean, in
# its standard deviations.
NewtonStep = Callable[[Floats, Flags | bool], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Convergence:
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


def check_convergence(
    target: Target, chains: Equilibrium, rng: np.random.Generator, least_draws: float = 0.0
) -> Convergence:
    """More draws than the check needs make its `gain` more precise."""
    kernels, sample, theta, model, gaps = target.kernels, target.sample, chains.theta, chains.model, chains.gaps
    size, first_order = max(len(theta), 1.0), target.first_order
    rows = max(_CURVATURE_ROWS, min(8 * size, 8 * int(sample.n), _CURVATURE_CELLS // kernels.columns.count))
    # Few weights make the distance noisy, and so call for more draws.
    draws = max(sample.n * (1 + 60 / math.sqrt(size)) / 1.5, rows / 2, least_draws)
    batches = [ChainBatches([model.near, model.far], target.model, rng).follow(theta, going_on(model))]
    if gaps and target.gaps:
        batches.append(
            ChainBatches([gaps.near, gaps.far], target.gaps, rng).follow(theta, going_on(gaps, target.gaps_jump))
        )
    gradients, spent, imputed = np.zeros((2, len(theta)), theta.dtype), 0.0, gaps.near if gaps else None
    for _ in range(_DOUBLINGS + 1):
        more = max(draws, spent)
        means, kept = zip(
            *(each.measure(more, 0 if spent or first_order else rows / 2, target.leverage) for each in batches),
            strict=True,
        )
        gradients += (target.gradient(theta, means[0] - sum(means[1:])) - gradients) * (more / (spent + more))
        if not spent:
            newton_step, size = (
                _by_whitening(target, theta, imputed, rng)
                if first_order
                else _by_curvature(target, theta, kept, imputed, rng)
            )
        spent += more
        convergence = _distance(target, chains, gradients, spent, newton_step, size)
        if not convergence.undecided:
            break
    return convergence


def _by_curvature(
    target: Target, theta: Floats, kept: Sequence[KeptDraws], imputed: Chains | None, rng: np.random.Generator
) -> tuple[NewtonStep, float]:
    sample, size, (model, *gaps) = target.sample, len(theta), (Covariance(target.kernels, theta, each) for each in kept)
    ridge = target.penalty.precision + sample.scale**2 / (4 * max(len(model), 10 * sample.n))
    inverse, smoothing = local_inverse(target, theta, ridge, imputed, rng), max(0.02, size / (size + len(model)) / 2)
    curvature = Curvature(model, gaps[0] if gaps else None, ridge, inverse, smoothing)
    columns = np.hstack([batch.values[target.kernels.columns.of(target.kernels.visible)] for batch in model.batches])
    spreads = _spreads(columns, (model.weights / model.weights.sum()).ravel())

    def newton_step(slope: Floats, free: Flags | bool) -> tuple[Floats, Floats]:
        step = curvature.solve(slope, free, 0.02, 60)
        return step, columns @ model.deviations(step).astype(columns.dtype) / spreads

    return newton_step, max(size, 1)


def _by_whitening(
    target: Target, theta: Floats, imputed: Chains | None, rng: np.random.Generator
) -> tuple[NewtonStep, float]:
    """A step to the maximum would move a column's mean by the gradient of its main effect.

    Most weights of such a model stay near their prior, so the distance is shared only among those that do not.
    """
    inverse = target.whitening(theta, imputed, rng)
    shown = target.kernels.columns.of(target.kernels.visible) & (inverse.mains >= 0)
    spreads = np.sqrt(inverse.spreads[shown] + 1e-3)
    return (lambda slope, _: (inverse(slope), slope[inverse.mains[shown]] / spreads)), max(inverse.effective, 1.0)


def _spreads(columns: Floats, weights: Floats) -> Floats:
    weights = weights.astype(columns.dtype)
    return np.sqrt((columns - (columns @ weights)[:, None]) ** 2 @ weights + 1e-3)


def _distance(
    target: Target, chains: Equilibrium, gradients: Floats, draws: float, newton_step: NewtonStep, size: float
) -> Convergence:
    theta, n = chains.theta, target.sample.n
    free, kink = target.free_slopes(theta, gradients.mean(axis=0))
    slopes = (gradients + kink) * free if target.penalty.lasso else gradients
    steps, shifts = map(np.array, zip(*on_threads(lambda slope: newton_step(slope, free), slopes), strict=True))
    squared, error = _unbiased(n * (slopes @ steps.T) / size, n / draws * (not target.first_order), size)
    shifts /= max(_MARGIN_ERRORS / math.sqrt(n), _MARGIN_TOLERANCE)
    # At worst all margins move together, and so count as one.
    margins = _unbiased(shifts @ shifts.T / max(shifts.shape[1], 1), 0.0, 1)
    # The posterior rises by half the squared distance. The likelihood also gains whatever the prior loses.
    by_prior = -n * (steps @ (target.prior_slope(theta) + kink * free))
    gain = squared * size / 2 + by_prior.mean() + n * ((steps[0] * target.precision) @ steps[1]) / 2
    gain_error = math.hypot(error * size / 2, (by_prior[0] - by_prior[1]) / 2)
    return Convergence(theta, squared, error, *margins, float(gain), gain_error, chains.mixed)


def _unbiased(products: Floats, least_noise: float, dimension: float) -> tuple[float, float]:
    """A mean square and its standard error, from the 2 × 2 products of two noisy copies of a vector."""
    square = float(products[0, 1] + products[1, 0]) / 2
    noise = max(float(products.trace()) / 2 - square, least_noise)
    return square, math.sqrt((noise**2 + 2 * noise * max(square, 0.0)) / dimension)
