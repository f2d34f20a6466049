"""A lasso path over the candidates on one sample, and the refit of each support on it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.estimation import DEFAULT_MAX_ITER
from lpsdsl.fitting.methods.minimising import Minimising, minimising
from lpsdsl.fitting.selection.candidates import Candidates, restricted
from lpsdsl.solvers.groups import GroupSolver
from lpsdsl.solvers.problem import Point

RATIO = 0.8
_MOST_POINTS = 60
# In units of log-likelihood: a criterion is compared in steps of log n, so finer solutions would be wasted.
_TOLERANCE = 0.05
# A normal prior this wide on every η keeps separated weights finite, and barely moves the others.
GUARD_WIDTH = 3.0
# A Laplace prior's kink is rounded over this much of a weight's effect. The final fit has the true one.
_ROUNDED_OVER = 0.05
_FEWEST_TO_SCREEN = 250


class Standardised:
    """A method's risk and the model's priors, as a function of η."""

    def __init__(self, sample: Sample, method: Minimising, candidates: Candidates) -> None:
        self.sample, self.method, self.candidates = sample, method, candidates
        self.objective, self.penalty = method.objective(sample), Penalty.of(sample)
        self.convex, self.has_prior = self.objective.convex, bool(self.penalty.covers.any())
        self.guard = 1 / (GUARD_WIDTH**2 * sample.resolution)

    def at(self, theta: Floats) -> StandardisedPoint:
        return StandardisedPoint(self, theta)

    def prior(self, theta: Floats) -> tuple[float, Floats | float, Floats]:
        """Its value, gradient and curvature."""
        if not self.has_prior:
            return 0.0, 0.0, self.penalty.precision
        precision, rate, offset = self.penalty.precision, self.penalty.rate, theta - self.penalty.centre
        width = _ROUNDED_OVER / self.sample.scale
        size = np.hypot(offset, width)
        value = float(precision @ offset**2 / 2 + rate @ size)
        return value, (precision + rate / size) * offset, precision + rate * width**2 / size**3

    def hessian(self, point: Point, wanted: Flags) -> tuple[Flags, Floats]:
        assert isinstance(point, StandardisedPoint)
        candidates, risk, transform = self.candidates, point.risk, self.candidates.from_gradient
        held = np.ones(len(wanted), bool)
        if len(wanted) >= _FEWEST_TO_SCREEN and wanted.mean() < 0.9:
            held = candidates.support(wanted | (point.theta != 0))[candidates.groups.of]
            smaller = Sample(restricted(self.sample.kernels, held), self.sample.patterns)
            risk, transform = self.method.objective(smaller).at(risk.theta[held]), transform[held][:, held]
        hessian = risk.hessian()
        hessian.flat[:: len(hessian) + 1] += point.prior_curvature[held]
        hessian = transform @ (transform @ hessian).T
        hessian.flat[:: len(hessian) + 1] += self.guard
        return held, hessian


class StandardisedPoint(Point):
    """`theta` is η, and `risk` is the method's own point at the model's θ."""

    def __init__(self, problem: Standardised, eta: Floats) -> None:
        self.theta, self._problem = eta, problem
        self.risk = problem.objective.at(problem.candidates.to_theta @ eta)
        prior, self._prior_gradient, self.prior_curvature = problem.prior(self.risk.theta)
        self.value = self.risk.value + prior + problem.guard * float(eta @ eta) / 2

    @cached_property
    def gradient(self) -> Floats:
        gradient = self._problem.candidates.from_gradient @ (self.risk.gradient + self._prior_gradient)
        return gradient + self._problem.guard * self.theta

    def product(self, direction: Floats) -> Floats:
        along = self._problem.candidates.to_theta @ direction
        image = self.risk.product(along) + self.prior_curvature * along
        return self._problem.candidates.from_gradient @ image + self._problem.guard * direction


@dataclass(frozen=True, eq=False)
class Refit:
    """The fit without the lasso on the groups `kept`, and its risk."""

    kept: Flags
    eta: Floats
    risk: float


@dataclass(frozen=True, eq=False)
class Stop:
    """One point of a path: the lasso's η, and the refit of its support."""

    eta: Floats
    refit: Refit


class LassoPath:
    """`judge` is the risk of the refits: the method's own, or pseudo-likelihood for other losses on conditionals."""

    def __init__(self, sample: Sample, method: Minimising, candidates: Candidates) -> None:
        self.sample, self.candidates = sample, candidates
        self.problem = self.judge = Standardised(sample, method, candidates)
        options = method.options
        if method.conditional and not method.likelihood:
            self.judge = Standardised(sample, minimising("pl", options), candidates)
        groups, tol = candidates.groups, _TOLERANCE / sample.resolution
        self._lasso = GroupSolver(self.problem, groups, tol, options.max_iter or DEFAULT_MAX_ITER)
        self._refitter = GroupSolver(self.judge, groups, tol, options.max_iter or DEFAULT_MAX_ITER)
        self._rates = np.append(np.sqrt(groups.sizes[:-1]), 0.0)
        self._refits: dict[bytes, Refit] = {}

    @property
    def converged(self) -> bool:
        return self._lasso.converged and self._refitter.converged

    def refit(self, kept: Flags, start: Floats) -> Refit:
        if kept.tobytes() not in self._refits:
            point = self._refitter.refit(self.judge.at(start * kept[self.candidates.groups.of]), kept)
            assert isinstance(point, StandardisedPoint)
            self._refits[kept.tobytes()] = Refit(kept, point.theta, point.risk.value)
        return self._refits[kept.tobytes()]

    def grid(self, start: Floats) -> tuple[Floats, Floats]:
        """The λs in the order in which to follow them, and the η to follow them from.

        A hidden unit without edges is a stationary point that no λ would leave, so with hidden
        variables the path runs from the full fit, `start`, towards the empty one.
        """
        faint = 0.05 / math.sqrt(self.sample.resolution)
        if not self.sample.kernels.linear:
            return 4 * faint / RATIO ** np.arange(_MOST_POINTS), start
        empty = self._lasso.refit(self.problem.at(start * ~self.candidates.flags), self._rates == 0)
        largest = float((self.candidates.groups.norms(empty.gradient)[:-1] / self._rates[:-1]).max())
        penalties = max(largest * 1.0001, faint) * RATIO ** np.arange(_MOST_POINTS)
        return penalties[: max(2, int((penalties >= faint).sum()))], empty.theta

    def follow(self, penalties: Floats, start: Floats) -> Iterator[Stop]:
        """The stops, one by one, each started from the last."""
        point: Point = self.problem.at(start)
        last: Refit | None = None
        for penalty in penalties.tolist():
            point = self._lasso.lasso(point, penalty * self._rates)
            last = self.refit(self.candidates.support(point.theta), point.theta if last is None else last.eta)
            yield Stop(point.theta, last)
