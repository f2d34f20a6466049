"""The likelihood of two-state variables that are independent given the others: logistic regressions, side by side.

The kinetic Ising model is one. Its likelihood is its pseudo-likelihood, which needs no log Z for each row.
"""

from __future__ import annotations

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.compiler.columns import left_packed, products
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.logistic import LogisticRisk
from lpsdsl.estimators.pairwise.regressions import BitRegressions
from lpsdsl.solvers.problem import Operator

# With fewer weights the general likelihood is as quick.
_FEWEST_WEIGHTS = 200


class _Layout:
    """Monomial m is the basis column `responses[variable[m]]` times the cofactor `predictors[predictor[m]]`.

    Predictor 0 is the constant.
    """

    def __init__(self, kernels: Kernels) -> None:
        monomials = kernels.columns.monomials
        visible = kernels.columns.of(kernels.visible)[monomials]
        self.responses, self.variable = np.unique(monomials[visible], return_inverse=True)
        cofactors = np.pad(left_packed(monomials, ~visible), ((1, 0), (0, 0)), constant_values=-1)
        first, rank = distinct_rows(cofactors)
        self.predictors, self.predictor = cofactors[first], rank[1:]
        self.shape = len(self.responses), len(first)


_layout_of = lru_cache(maxsize=4)(_Layout)


def are_regressions(sample: Sample) -> bool:
    """Whether each weight is one slope of one variable, and the slopes fill a fair part of their matrix."""
    kernels, columns = sample.kernels, sample.kernels.columns
    if (
        not budget().pays(kernels.size, _FEWEST_WEIGHTS)
        or not kernels.linear
        or kernels.psi.total_factors
        or not kernels.psi.weights.plain
    ):
        return False
    return (
        bool((columns.of(kernels.visible)[columns.monomials].sum(axis=1) == 1).all())
        and all(group.flips for group in columns.codings_of(kernels.visible))
        and math.prod(_layout_of(kernels).shape) <= 4 * kernels.size
        and not sample.has_gaps
    )


class KineticRisk(LogisticRisk):
    """-Σ share · Σᵢ log p(xᵢ | given), with the log odds of xᵢ linear in the `_Layout`'s predictors."""

    def __init__(self, sample: Sample) -> None:
        kernels, self._layout = sample.kernels, (layout := _layout_of(sample.kernels))
        weights, slope = kernels.psi.weights, (layout.variable, layout.predictor)
        # What a monomial gains from state 0 to state 1 of its variable.
        rise = np.diff([kernels.columns.tables[column] for column in layout.responses])[layout.variable, 0]
        owner, coefficient = weights.sole_weight
        places, (factors, fixed) = np.zeros(layout.shape, np.intp), np.zeros((2, *layout.shape))
        places[slope], factors[slope] = owner.clip(min=0), rise * coefficient * (owner >= 0)
        fixed[slope] = rise * weights.offset
        super().__init__(sample, np.float64, places, factors, fixed)
        self.dense = False

    def regressions_in(self, dtype: Any) -> BitRegressions:
        columns, rows = self.kernels.columns, self.sample.patterns.rows
        table = rows.states[:, columns.owners[self._layout.responses]].T > 0
        design = products(columns.evaluate(rows, dtype), self._layout.predictors)
        return BitRegressions(table, design, self.sample.shares)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """Of the covariance of the predictors other than the constant."""
        values, shares = self.rough_regressions.design[1:], self.sample.shares.astype(np.float32)
        centred = (values - (values @ shares)[:, None]) * np.sqrt(shares)
        sizes, axes = np.linalg.eigh((centred @ centred.T).astype(float))
        return np.maximum(sizes, 1e-7 * sizes.max(initial=0)), axes

    def preconditioner(self, curvatures: Floats, precision: Floats) -> Operator:
        """Each variable weighs the predictors' means by its own curvatures, but all share one covariance."""
        sums = (curvatures @ self.rough_regressions.design.T).astype(float)
        inverse_factors = np.divide(1, self.factors, out=np.zeros_like(self.factors), where=self.factors != 0)
        ridge = precision[self.places] * inverse_factors**2
        totals = sums[:, :1] + ridge[:, :1] + 1e-12
        means, (sizes, axes) = sums[:, 1:] / totals, self._spectrum
        stiffness = sums[:, :1] * sizes + ridge[:, 1:].max(axis=1, keepdims=True, initial=1e-12)

        def inverse(gradient: Floats) -> Floats:
            by_slope = gradient[self.places] * inverse_factors
            centred = ((by_slope[:, 1:] - means * by_slope[:, :1]) @ axes / stiffness) @ axes.T
            intercepts = by_slope[:, :1] / totals - (means * centred).sum(axis=1, keepdims=True)
            return self.pull((np.hstack([intercepts, centred]) * inverse_factors**2).T)

        return inverse
