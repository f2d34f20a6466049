"""Priors as a penalty on the risk, and the penalised problem that a solver sees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.pl import PseudoLikelihoodPoint
from lpsdsl.estimators.preconditioner import preconditioner
from lpsdsl.patterns import Patterns
from lpsdsl.solvers.groups import Lasso
from lpsdsl.solvers.problem import Operator, Point


@dataclass(frozen=True, eq=False)
class Penalty:
    """Σ precision/2 · (θ - centre)² + rate · |θ - centre|, per row."""

    centre: Floats
    precision: Floats
    rate: Floats

    @classmethod
    def of(cls, sample: Sample) -> Penalty:
        """-log prior / n."""
        structure = sample.kernels.structure
        centre, precision, rate = np.zeros((3, sample.kernels.size))
        for family in structure.families:
            if prior := family.prior:
                span = slice(*np.searchsorted(structure.free, [family.start, family.stop]))
                centre[span] = prior.centre
                if prior.kind == "normal":
                    precision[span] = 1 / (prior.scale**2 * sample.n)
                else:
                    rate[span] = 1 / (prior.scale * sample.n)
        return cls(centre, precision, rate)

    def value(self, theta: Floats) -> float:
        offset = theta - self.centre
        return float(self.precision @ offset**2 / 2 + self.rate @ np.abs(offset))

    @property
    def covers(self) -> Flags:
        return (self.precision > 0) | (self.rate > 0)

    @property
    def lasso(self) -> Lasso | None:
        return Lasso.plain(self.rate, self.centre) if self.rate.any() else None

    def softened(self, sample: Sample) -> Penalty:
        """With a wide normal prior on every weight that has none, so that a starting value is always finite."""
        return replace(self, precision=np.where(self.covers, self.precision, sample.scale**2 / 25 / sample.resolution))


class Penalised:
    """An objective plus the smooth part of a penalty."""

    def __init__(self, objective: Objective, penalty: Penalty) -> None:
        self.objective, self.penalty = objective, penalty

    def at(self, theta: Floats) -> PenalisedPoint:
        return PenalisedPoint(self.objective.at(theta), self.penalty)

    def preconditioner(self, point: Point, rough: bool) -> Operator | None:
        sample = self.objective.sample
        risk = point.risk if isinstance(point, PenalisedPoint) else point
        if rough and (cheap := risk.preconditioner(self.penalty.precision)):
            return cheap
        if sample.has_gaps:
            return None
        if not sample.kernels.linear:
            whole = _with_hidden_drawn(sample.pilot, point.theta)
            # A hidden state that few rows were drawn into still needs a curvature.
            precision = self.penalty.precision + sample.scale**2 / sample.pilot.resolution
            return preconditioner(PseudoLikelihoodPoint(whole, point.theta), precision, rough)
        if sample.is_long:
            precision = self.penalty.precision + sample.scale**2 / sample.pilot.n
            return preconditioner(PseudoLikelihoodPoint(sample.pilot, point.theta), precision, rough)
        if not isinstance(risk, PseudoLikelihoodPoint):
            risk = PseudoLikelihoodPoint(sample, point.theta, self.objective.leverage(risk))
        return preconditioner(risk, self.penalty.precision, rough)


def _with_hidden_drawn(sample: Sample, theta: Floats) -> Sample:
    """The patterns with one posterior draw of the hidden variables, under the model in which those are visible."""
    rows = sample.batch.at(theta).draw(np.random.default_rng(0))
    return Sample(sample.kernels.all_visible, Patterns(rows, sample.patterns.counts))


class PenalisedPoint(Point):
    def __init__(self, risk: Point, penalty: Penalty) -> None:
        self.risk, self.theta, self._precision = risk, risk.theta, penalty.precision
        self.rounding, self._offset = risk.rounding, risk.theta - penalty.centre
        self.value = risk.value + float(self._precision @ self._offset**2) / 2

    @cached_property
    def gradient(self) -> Floats:
        return self.risk.gradient + self._precision * self._offset

    def product(self, direction: Floats) -> Floats:
        return self.risk.product(direction) + self._precision * direction

    def hessian(self) -> Floats:
        hessian = self.risk.hessian()
        hessian.flat[:: len(hessian) + 1] += self._precision
        return hessian
