"""The pseudo-likelihood of a plain Ising network, directly in the candidates' coordinates η.

A selection asks for hundreds of values and dozens of Hessians on changing sets of edges. Here each variable's
conditional is a logistic regression on the centred others, which single precision serves well.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, sums_by
from lpsdsl.estimators.ising import Ising
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.selection.candidates import Candidates
from lpsdsl.solvers.logistic import Logistic
from lpsdsl.solvers.problem import Point

_LAST_STEPS, _SETTLED = 6, 3e-3


class IsingRisk:
    """The candidates must leave the thresholds alone, so that those absorb all that centring moves."""

    convex = True

    def __init__(self, sample: Sample, ising: Ising, candidates: Candidates) -> None:
        self.ising, table = ising, sample.patterns.rows.states.T > 0
        centred = table * ising.step[:, None] + (ising.low - candidates.means[: ising.count])[:, None]
        self.logistic = Logistic(table, centred, sample.patterns.counts)
        # Row i holds the entry of η behind each coefficient of variable i's regression, and the factor between them.
        self.places = ising.matrix(np.arange(len(ising.first)))
        self.factors = ising.matrix(ising.coefficient * candidates.to_theta.diagonal()) * ising.step[:, None]

    def pull(self, by_coefficient: Floats) -> Floats:
        return sums_by(self.places.ravel(), (self.factors * by_coefficient).ravel(), len(self.ising.first))

    def at(self, eta: Floats) -> IsingPoint:
        return IsingPoint(self, eta)

    def hessian(self, point: Point, wanted: Flags) -> tuple[Flags, Floats]:
        assert isinstance(point, IsingPoint)
        held = np.ones(len(wanted), bool) if self.logistic.is_small else wanted
        working, size = held[self.places] & (self.factors != 0), int(held.sum())
        own, blocks = self.logistic.hessians(point.curvatures, working)
        factors, places = (self.factors * working)[own], ((np.cumsum(held) - 1)[self.places] * working)[own]
        blocks *= factors[:, :, None] * factors[:, None]
        cells = places[:, :, None] * size + places[:, None]
        return held, sums_by(cells.ravel(), blocks.ravel(), size * size).reshape(size, size)

    def minimum(self, eta: Floats, kept: Flags) -> Floats | None:
        """On the entries `kept`, from nearby. None if the steps do not die down, as where a weight is infinite."""
        eta = eta.copy()
        for _ in range(_LAST_STEPS):
            point = self.at(eta)
            held, hessian = self.hessian(point, kept)
            try:
                step = np.linalg.solve(hessian[kept[held]][:, kept[held]], point.gradient[kept])
            except np.linalg.LinAlgError:
                return None
            eta[kept] -= step
            if np.abs(step).max() < _SETTLED:
                return eta
        return None


class IsingPoint(Point):
    def __init__(self, risk: IsingRisk, eta: Floats) -> None:
        self.theta, self._risk = eta, risk
        losses, self._slopes, self.curvatures = risk.logistic.at(slice(None), eta[risk.places] * risk.factors)
        self.value = float(losses.sum())

    @cached_property
    def gradient(self) -> Floats:
        return self._risk.pull(self._slopes)

    def product(self, direction: Floats) -> Floats:
        risk, design = self._risk, self._risk.logistic.design
        along = (direction[risk.places] * risk.factors).astype(design.dtype) @ design
        return risk.pull(along * self.curvatures @ design.T)
