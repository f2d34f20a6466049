"""The pseudo-likelihood of a plain Ising network, with its derivatives from those of the regressions."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, sums_by
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.ising import Ising
from lpsdsl.estimators.pairwise.ordinal import OrdinalNetwork, OrdinalRisk
from lpsdsl.estimators.pairwise.regressions import BitRegressions, is_small
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.solvers.newton import MOST_DENSE
from lpsdsl.solvers.problem import Operator, Point


def pseudo_likelihood(sample: Sample, dtype: Any = np.float64) -> PseudoLikelihood:
    """By regressions where the model is an Ising or ordinal network with many of its pairs. Only they heed `dtype`."""
    ising = Ising.if_plain(sample.kernels)
    if ising and 8 * sample.kernels.size >= ising.count**2 and not sample.has_gaps:
        return IsingRisk(sample, ising, dtype)
    if sample.kernels.size <= MOST_DENSE and OrdinalNetwork.suits(sample):
        return OrdinalRisk(sample, OrdinalNetwork.of(sample.kernels), dtype)
    return PseudoLikelihood(sample)


class IsingRisk(PseudoLikelihood):
    """Coordinate k multiplies scales[k] · (xᵢ - centresᵢ) · (xⱼ - centresⱼ), or one such factor. By default it is θ."""

    def __init__(
        self, sample: Sample, ising: Ising, dtype: Any, centres: Floats | float = 0.0, scales: Floats | None = None
    ) -> None:
        super().__init__(sample)
        self.ising, self.dtype, self._low, self.on_block = ising, dtype, ising.low - centres, PseudoLikelihood
        self.scales = ising.coefficient if scales is None else scales
        # Row i holds the factor between each coefficient of variable i's regression and the coordinate behind it.
        self.factors = self.scales[ising.places] * ising.steps_where_present

    @cached_property
    def regressions(self) -> BitRegressions:
        return self._regressions(self.dtype)

    def _regressions(self, dtype: Any) -> BitRegressions:
        table = self.sample.patterns.rows.states.T.astype(bool, order="C")
        return BitRegressions(table, self._low, self.ising.step, self.sample.shares, dtype)

    @cached_property
    def rough_regressions(self) -> BitRegressions:
        return self.regressions if self.dtype == np.float32 else self._regressions(np.float32)

    @property
    def products_are_cheap(self) -> bool:
        return not is_small(self.ising.count, len(self.sample.patterns))

    def push(self, coordinates: Floats, dtype: Any) -> Floats:
        """The regressions' coefficients."""
        return (coordinates[self.ising.places] * self.factors).astype(dtype).T

    def pull(self, by_coefficient: Floats) -> Floats:
        """The transpose of `push`."""
        return sums_by(self.ising.places.ravel(), (self.factors * by_coefficient.T).ravel(), len(self.scales))

    def at(self, theta: Floats) -> IsingPoint:
        return IsingPoint(self, theta)

    def value_and_gradient(self, theta: Floats) -> Floats:
        losses, slopes = self.regressions.at(self.push(theta, self.dtype))
        return np.append(losses.sum(), self.pull(slopes))


class IsingPoint(Point):
    def __init__(self, risk: IsingRisk, theta: Floats) -> None:
        self.theta, self._risk, self.rounding = theta, risk, 50 * float(np.finfo(risk.dtype).eps)
        self._curvatures = np.empty((risk.ising.count, len(risk.sample.shares)), risk.dtype)
        losses, self._slopes = risk.regressions.at(risk.push(theta, risk.dtype), curvatures=self._curvatures)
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
        risk, places = self._risk, self._risk.ising.places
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
        """About the inverse of the Hessian plus diag(precision).

        It takes every regression to see one covariance C of its predictors, times a curvature w of its own. The
        Hessian then maps the matrix of pairs J to w·J·C + C·J·w, which one eigendecomposition inverts.
        """
        risk, curvatures = self._risk, self._rough_curvatures
        ising, values, present = risk.ising, risk.rough_regressions.design[:-1], risk.factors[:, :-1] != 0
        precision = ising.matrix(precision / risk.scales**2 + 1e-12)
        bends = curvatures.sum(axis=1) * ising.step**2 + precision[:, -1]
        means = curvatures @ values.T * (ising.step**2 / bends)[:, None]
        shares = curvatures.sum(axis=0)
        shares /= shares.sum()
        centred = (values - (values @ shares)[:, None]) * np.sqrt(shares)
        # The prior adds to C. Divided by a w near 0, as a constant variable has, it would pass for a huge curvature.
        covariance = centred @ centred.T + np.diag(precision[:, :-1].mean(axis=1) / np.maximum(bends, bends.mean()) / 2)
        roots = bends**-0.5
        sizes, axes = np.linalg.eigh(covariance * roots * roots[:, None])
        axes, sizes = axes * roots[:, None], np.abs(sizes + sizes[:, None])

        def inverse(gradient: Floats) -> Floats:
            matrix = ising.matrix(gradient / risk.scales)
            absorbed = means * matrix[:, -1:]
            pairs = axes @ (axes.T @ ((matrix[:, :-1] - absorbed - absorbed.T) * present) @ axes / sizes) @ axes.T
            pairs *= present
            matrix[:, -1], matrix[:, :-1] = matrix[:, -1] / bends - (means * pairs).sum(axis=1), pairs
            return matrix[ising.first, ising.second] / risk.scales

        return inverse
