"""A pseudo-likelihood that is a sum of logistic regressions, whose coefficients are multiples of the coordinates."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, sums_by
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.regressions import BitRegressions
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.solvers.newton import MOST_DENSE
from lpsdsl.solvers.problem import Operator, Point


class LogisticRisk(PseudoLikelihood):
    """Regression i has the coefficients `factors[i]` · coordinates[`places[i]`] + `fixed[i]`."""

    def __init__(self, sample: Sample, dtype: Any, places: Ints, factors: Floats, fixed: Floats | float = 0.0) -> None:
        super().__init__(sample)
        self.dtype, self.on_block = dtype, PseudoLikelihood
        self.places, self.factors, self.fixed = places, factors, fixed

    @abstractmethod
    def regressions_in(self, dtype: Any) -> BitRegressions: ...

    @abstractmethod
    def preconditioner(self, curvatures: Floats, precision: Floats) -> Operator:
        """About the inverse of the Hessian plus diag(precision). `curvatures` is (regressions, patterns)."""

    @cached_property
    def regressions(self) -> BitRegressions:
        return self.regressions_in(self.dtype)

    @cached_property
    def rough_regressions(self) -> BitRegressions:
        return self.regressions if self.dtype == np.float32 else self.regressions_in(np.float32)

    def push(self, coordinates: Floats, dtype: Any, fixed: Floats | float = 0.0) -> Floats:
        """The coefficients, as (predictors, regressions)."""
        return (coordinates[self.places] * self.factors + fixed).astype(dtype).T

    def pull(self, by_coefficient: Floats) -> Floats:
        """The transpose of `push`."""
        return sums_by(self.places.ravel(), (self.factors * by_coefficient.T).ravel(), self.kernels.size)

    def at(self, theta: Floats) -> LogisticPoint:
        return LogisticPoint(self, theta)

    def value_and_gradient(self, theta: Floats) -> Floats:
        losses, slopes = self.regressions.at(self.push(theta, self.dtype, self.fixed))
        return np.append(losses.sum(), self.pull(slopes))


class LogisticPoint(Point):
    def __init__(self, risk: LogisticRisk, theta: Floats) -> None:
        self.theta, self._risk, self.rounding = theta, risk, 50 * float(np.finfo(risk.dtype).eps)
        self._curvatures = np.empty((len(risk.places), len(risk.sample.shares)), risk.dtype)
        coefficients = risk.push(theta, risk.dtype, risk.fixed)
        losses, self._slopes = risk.regressions.at(coefficients, curvatures=self._curvatures)
        self.value = float(losses.sum())

    @cached_property
    def gradient(self) -> Floats:
        return self._risk.pull(self._slopes)

    @cached_property
    def _rough_curvatures(self) -> Floats:
        return self._curvatures.astype(np.float32, copy=False)

    def product(self, direction: Floats) -> Floats:
        risk = self._risk
        if direction.dtype == np.float32:
            return risk.pull(risk.rough_regressions.product(risk.push(direction, np.float32), self._rough_curvatures))
        return risk.pull(risk.regressions.product(risk.push(direction, risk.dtype), self._curvatures))

    def hessian(self) -> Floats:
        return self.hessian_on(np.ones(len(self.theta), bool))[1]

    def hessian_on(self, wanted: Flags) -> tuple[Flags, Floats]:
        """Some coordinates that include the wanted ones, and the Hessian on them."""
        risk, places = self._risk, self._risk.places
        held = np.ones(len(wanted), bool) if risk.regressions.is_small else wanted
        working, size = held[places] & (risk.factors != 0), int(held.sum())
        chosen, blocks = risk.regressions.hessians(self._curvatures, working)
        factors, places = (risk.factors * working)[chosen], ((np.cumsum(held) - 1)[places] * working)[chosen]
        blocks *= factors[:, :, None] * factors[:, None]
        cells = (places[:, :, None] * size + places[:, None]).ravel()
        if size <= MOST_DENSE:
            return held, sums_by(cells, blocks.ravel(), size * size).reshape(size, size)
        # One this large is only ever inverted, and is kept in no more precision than it has.
        hessian = np.zeros(size * size, risk.dtype)
        np.add.at(hessian, cells, blocks.ravel().astype(risk.dtype))
        return held, hessian.reshape(size, size)

    def preconditioner(self, precision: Floats) -> Operator:
        return self._risk.preconditioner(self._rough_curvatures, precision)
