"""What a lasso path minimises: a method's risk and the model's priors, in the candidates' coordinates η."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.budget import budget
from lpsdsl.estimators.blockwise import SubsampledHessian
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.pairwise.ising import Ising
from lpsdsl.estimators.pairwise.logistic import LogisticPoint
from lpsdsl.estimators.pairwise.ordinal import OrdinalNetwork, OrdinalPoint, OrdinalRisk
from lpsdsl.estimators.pairwise.regressions import precision_for
from lpsdsl.estimators.pairwise.risk import IsingRisk
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.methods.minimising import Minimising
from lpsdsl.fitting.selection.candidates import Candidates, restricted
from lpsdsl.solvers.problem import Point

# A normal prior this wide on every η keeps separated weights finite, and barely moves the others.
GUARD_WIDTH = 3.0
# A Laplace prior's kink is rounded over this much of a weight's effect. The final fit has the true one.
_ROUNDED_OVER = 0.05
_FEWEST_TO_SCREEN = 250


def _subsampled(objective: Objective) -> Objective:
    """Hessians only steer a path, so on long data a subsample's will do."""
    return SubsampledHessian(objective) if objective.pilot else objective


class _AnyRisk:
    """A method's own objective, as a function of η."""

    def __init__(self, sample: Sample, method: Minimising, candidates: Candidates) -> None:
        self.sample, self.method, self.candidates = sample, method, candidates
        self.objective = _subsampled(method.objective(sample))
        self.convex = self.objective.convex

    def at(self, eta: Floats) -> _AnyPoint:
        return _AnyPoint(self, eta)


class _AnyPoint(Point):
    def __init__(self, risk: _AnyRisk, eta: Floats) -> None:
        self.theta, self._risk, self._candidates = eta, risk, risk.candidates
        self._in_theta = risk.objective.at(risk.candidates.to_theta @ eta)
        self.value, self.rounding = self._in_theta.value, self._in_theta.rounding

    @cached_property
    def gradient(self) -> Floats:
        return self._candidates.from_gradient @ self._in_theta.gradient

    def product(self, direction: Floats) -> Floats:
        return self._candidates.from_gradient @ self._in_theta.product(self._candidates.to_theta @ direction)

    def hessian_on(self, wanted: Flags) -> tuple[Flags, Floats]:
        """Where few weights are wanted, it is that of the model without the others."""
        candidates, sample, point = self._candidates, self._risk.sample, self._in_theta
        held, transform = np.ones(len(wanted), bool), candidates.from_gradient
        if budget().pays(len(wanted), _FEWEST_TO_SCREEN) and wanted.mean() < 0.9:
            held = candidates.support(wanted | (self.theta != 0))[candidates.groups.of]
            smaller = Sample(restricted(sample.kernels.structure, held), sample.patterns)
            point = _subsampled(self._risk.method.objective(smaller)).at(point.theta[held])
            transform = transform[held][:, held]
        return held, transform @ (transform @ point.hessian()).T


def _risk(sample: Sample, method: Minimising, candidates: Candidates) -> IsingRisk | OrdinalRisk | _AnyRisk:
    """An Ising network's regressions take η as it is, if the thresholds are no candidates and absorb the centring."""
    ising = Ising.if_plain(sample.kernels) if method.conditional and method.likelihood and not sample.is_long else None
    if ising and ising.is_pair[candidates.flags].all():
        centres, scales = candidates.means[: ising.count], ising.coefficient * candidates.to_theta.diagonal()
        return IsingRisk(sample, ising, precision_for(sample), centres, scales)
    if method.conditional and method.likelihood and OrdinalNetwork.suits(sample):
        return OrdinalRisk(sample, OrdinalNetwork.of(sample.kernels, candidates), precision_for(sample))
    return _AnyRisk(sample, method, candidates)


class Standardised:
    """The risk, the priors and the guard together."""

    def __init__(self, sample: Sample, method: Minimising, candidates: Candidates, guarded: bool = True) -> None:
        self.sample, self.method, self.candidates = sample, method, candidates
        self.risk, self.penalty = _risk(sample, method, candidates), Penalty.of(sample)
        self.convex, self.has_prior = self.risk.convex, bool(self.penalty.covers.any())
        self.guard = guarded / (GUARD_WIDTH**2 * sample.resolution)

    def at(self, theta: Floats) -> StandardisedPoint:
        return StandardisedPoint(self, theta)

    def preconditioner(self, point: Point, rough: bool) -> None:
        """The coordinates are of unit curvature already."""

    def penalty_value(self, eta: Floats) -> float:
        """What the priors and the guard add to the risk."""
        return (self.prior(eta)[0] if self.has_prior else 0.0) + self.guard * float(eta @ eta) / 2

    def prior(self, eta: Floats) -> tuple[float, Floats, Floats]:
        """Its value, its gradient by η, and its curvature by θ."""
        precision, rate = self.penalty.precision, self.penalty.rate
        offset, width = self.candidates.to_theta @ eta - self.penalty.centre, _ROUNDED_OVER / self.sample.scale
        size = np.hypot(offset, width)
        gradient = self.candidates.from_gradient @ ((precision + rate / size) * offset)
        return float(precision @ offset**2 / 2 + rate @ size), gradient, precision + rate * width**2 / size**3

    def hessian(self, point: Point, wanted: Flags) -> tuple[Flags, Floats]:
        assert isinstance(point, StandardisedPoint)
        assert isinstance(point.risk, LogisticPoint | OrdinalPoint | _AnyPoint)
        held, hessian = point.risk.hessian_on(wanted)
        if point.prior_curvature is not None:
            transform = self.candidates.from_gradient[np.flatnonzero(held)]
            hessian += (transform.multiply(point.prior_curvature) @ transform.T).toarray()
        hessian.flat[:: len(hessian) + 1] += self.guard
        return held, hessian


class StandardisedPoint(Point):
    """`theta` is η, and `risk` is the point of the method's risk alone."""

    def __init__(self, problem: Standardised, eta: Floats) -> None:
        self.theta, self._problem, self.risk = eta, problem, problem.risk.at(eta)
        self.rounding = self.risk.rounding
        terms: tuple[float, Floats | float, Floats | None] = problem.prior(eta) if problem.has_prior else (0, 0, None)
        prior, self._prior_gradient, self.prior_curvature = terms
        self.value = self.risk.value + prior + problem.guard * float(eta @ eta) / 2

    @cached_property
    def gradient(self) -> Floats:
        return self.risk.gradient + self._prior_gradient + self._problem.guard * self.theta

    def product(self, direction: Floats) -> Floats:
        image, candidates = self.risk.product(direction) + self._problem.guard * direction, self._problem.candidates
        if self.prior_curvature is not None:
            image += candidates.from_gradient @ (self.prior_curvature * (candidates.to_theta @ direction))
        return image
