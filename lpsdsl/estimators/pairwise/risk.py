"""The pseudo-likelihood of a plain Ising network, with its derivatives from those of the regressions."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.ising import Ising
from lpsdsl.estimators.pairwise.logistic import LogisticRisk
from lpsdsl.estimators.pairwise.ordinal import OrdinalNetwork, OrdinalRisk
from lpsdsl.estimators.pairwise.regressions import BitRegressions, is_small
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.solvers.newton import MOST_DENSE
from lpsdsl.solvers.problem import Operator


def pseudo_likelihood(sample: Sample, dtype: Any = np.float64) -> PseudoLikelihood:
    """By regressions where the model is an Ising or ordinal network with many of its pairs. Only they heed `dtype`."""
    ising = Ising.if_plain(sample.kernels)
    if ising and 8 * sample.kernels.size >= ising.count**2 and not sample.has_gaps:
        return IsingRisk(sample, ising, dtype)
    if sample.kernels.size <= MOST_DENSE and OrdinalNetwork.suits(sample):
        return OrdinalRisk(sample, OrdinalNetwork.of(sample.kernels), dtype)
    return PseudoLikelihood(sample)


class IsingRisk(LogisticRisk):
    """Coordinate k multiplies scales[k] · (xᵢ - centresᵢ) · (xⱼ - centresⱼ), or one such factor. By default it is θ."""

    def __init__(
        self, sample: Sample, ising: Ising, dtype: Any, centres: Floats | float = 0.0, scales: Floats | None = None
    ) -> None:
        self.ising, self._low, self.scales = ising, ising.low - centres, ising.coefficient if scales is None else scales
        super().__init__(sample, dtype, ising.places, self.scales[ising.places] * ising.steps_where_present)

    def regressions_in(self, dtype: Any) -> BitRegressions:
        table = self.sample.patterns.rows.states.T.astype(bool, order="C")
        return BitRegressions.on_each_other(table, self._low, self.ising.step, self.sample.shares, dtype)

    @property
    def products_are_cheap(self) -> bool:
        return not is_small(self.ising.count + 1, len(self.sample.patterns))

    def preconditioner(self, curvatures: Floats, precision: Floats) -> Operator:
        """It takes every regression to see one covariance C of its predictors, times a curvature w of its own.

        The Hessian then maps the matrix of pairs J to w·J·C + C·J·w, which one eigendecomposition inverts.
        """
        ising, values, present = self.ising, self.rough_regressions.design[:-1], self.factors[:, :-1] != 0
        precision = ising.matrix(precision / self.scales**2 + 1e-12)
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
            matrix = ising.matrix(gradient / self.scales)
            absorbed = means * matrix[:, -1:]
            pairs = axes @ (axes.T @ ((matrix[:, :-1] - absorbed - absorbed.T) * present) @ axes / sizes) @ axes.T
            pairs *= present
            matrix[:, -1], matrix[:, :-1] = matrix[:, -1] / bends - (means * pairs).sum(axis=1), pairs
            return matrix[ising.first, ising.second] / self.scales

        return inverse
