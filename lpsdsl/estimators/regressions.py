"""The likelihood of two-state variables that are independent given the others: logistic regressions, side by side.

The kinetic Ising model is one. With predictors C (predictors, rows) and slopes W (variables, predictors), all log odds
are the one product W·C. The general likelihood would sum log Z for each row.
"""

from __future__ import annotations

import math
from functools import cached_property, lru_cache

import numpy as np

from lpsdsl.arrays import Floats, chunks, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.compiler.columns import left_packed, products
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.mle import MaximumLikelihood
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.inference.design import Parts
from lpsdsl.solvers.problem import Operator, Point

# With fewer weights the general likelihood is as quick.
_FEWEST_WEIGHTS = 200
# A product of this many numbers up to 2 cannot overflow.
_FACTORS = 1_000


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
    """Whether each weight is one slope of one variable, and the slopes fill a fair part of W."""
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


class Regressions(Objective):
    """Σ share · Σ over variables of (log(1 + exp η) - y·η), where y is the state and η = W·C."""

    convex, dense = True, False

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        columns, rows = self.kernels.columns, sample.patterns.rows
        self.on_block, self.layout, self.weights = Regressions, _layout_of(self.kernels), self.kernels.psi.weights
        # What a monomial gains from state 0 to state 1 of its variable.
        self.rise = np.diff([columns.tables[column] for column in self.layout.responses])[self.layout.variable, 0]
        self.single = products(columns.evaluate(rows, np.float32), self.layout.predictors)
        exact = columns.count == columns.discrete_count and np.abs(self.single).max() < 1 << 24
        self.predictors = self.single if exact else products(columns.evaluate(rows), self.layout.predictors)
        self.states = np.ascontiguousarray(rows.states[:, columns.owners[self.layout.responses]].T)
        self.parts = list(chunks(len(rows), max(self.layout.shape), 1 << 16))

    def as_slopes(self, coefficients: Floats) -> Floats:
        slopes = np.zeros(self.layout.shape)
        slopes[self.layout.variable, self.layout.predictor] = coefficients * self.rise
        return slopes

    def by_weight(self, by_slope: Floats) -> Floats:
        return self.weights.pull(by_slope[self.layout.variable, self.layout.predictor] * self.rise)

    def at(self, theta: Floats) -> Point:
        return _RegressionsPoint(self, theta)

    @cached_property
    def covariance_spectrum(self) -> tuple[Floats, Floats]:
        """Of the predictors other than the constant."""
        shares = self.sample.shares
        centred = self.predictors[1:] - (self.predictors[1:] @ shares).astype(self.predictors.dtype)[:, None]
        centred *= np.sqrt(shares).astype(centred.dtype)
        values, vectors = np.linalg.eigh((centred @ centred.T).astype(float))
        return np.maximum(values, 1e-7 * values.max(initial=0)), vectors

    def scores(self, theta: Floats) -> Parts:
        return MaximumLikelihood(self.sample).scores(theta)


class _RegressionsPoint(Point):
    def __init__(self, risk: Regressions, theta: Floats) -> None:
        self.theta, self._risk, self.value = theta, risk, 0.0
        slopes, moments = risk.as_slopes(risk.weights.coefficients(theta)), np.zeros(risk.layout.shape)
        # For each part of the rows: share · p · (1 - p), as (variables, rows).
        self._variances: list[Floats] = []
        for part in risk.parts:
            predictors, shares = risk.predictors[:, part].astype(float, copy=False), risk.sample.shares[part]
            signs = 1 - 2 * risk.states[:, part].astype(np.int8)
            # The log odds against the state that was seen.
            against = slopes @ predictors
            against *= signs
            small = np.exp(-np.abs(against))
            total = 1 + small
            logs = sum(np.log(total[some].prod(axis=0)) for some in chunks(len(total), 1, _FACTORS))
            self.value += float((logs + np.maximum(against, 0).sum(axis=0)) @ shares)
            likelier = np.divide(shares, total)
            residuals = np.maximum(small, against > 0) * likelier
            residuals *= signs
            moments += residuals @ predictors.T
            self._variances.append(small * likelier / total)
        self._gradient = risk.by_weight(moments)

    @property
    def gradient(self) -> Floats:
        return self._gradient

    @cached_property
    def _single(self) -> list[Floats]:
        return [variances.astype(np.float32) for variances in self._variances]

    def product(self, direction: Floats) -> Floats:
        risk, dtype = self._risk, direction.dtype
        slopes, moments = risk.as_slopes(risk.weights.push(direction)).astype(dtype), np.zeros(risk.layout.shape)
        source, all_variances = (
            (risk.single, self._single) if dtype == np.float32 else (risk.predictors, self._variances)
        )
        for part, variances in zip(risk.parts, all_variances, strict=True):
            predictors = source[:, part].astype(dtype, copy=False)
            change = slopes @ predictors
            change *= variances
            moments += change @ predictors.T
        return risk.by_weight(moments)

    def hessian(self) -> Floats:
        risk, (weights, coefficients) = self._risk, self._risk.weights.sole_weight
        hessian = np.zeros((len(self.theta), len(self.theta)))
        for variable in range(risk.layout.shape[0]):
            terms = np.flatnonzero((risk.layout.variable == variable) & (weights >= 0))
            scaled = risk.predictors[risk.layout.predictor[terms]] * (coefficients * risk.rise)[terms, None]
            scaled *= np.sqrt(np.concatenate([variances[variable] for variances in self._variances]))
            hessian[np.ix_(weights[terms], weights[terms])] = scaled @ scaled.T
        return hessian

    def preconditioner(self, precision: Floats) -> Operator:
        """Each variable weighs the predictors' means by its own variances, but all share one covariance."""
        risk, (weights, coefficients) = self._risk, self._risk.weights.sole_weight
        pairs = zip(risk.parts, self._single, strict=True)
        sums = np.sum([variances @ risk.single[:, part].T for part, variances in pairs], 0, float)
        free = weights >= 0
        slope = risk.layout.variable[free], risk.layout.predictor[free]
        weights, scale = weights[free], (coefficients * risk.rise)[free]
        ridge = np.zeros(risk.layout.shape)
        ridge[slope] = precision[weights] / scale**2
        totals = sums[:, :1] + ridge[:, :1] + 1e-12
        means, (values, vectors) = sums[:, 1:] / totals, risk.covariance_spectrum
        stiffness = sums[:, :1] * values + ridge[:, 1:].max(axis=1, keepdims=True, initial=1e-12)

        def inverse_times(residual: Floats) -> Floats:
            by_slope, step = np.zeros(risk.layout.shape), np.empty(len(residual))
            by_slope[slope] = residual[weights] / scale
            centred = ((by_slope[:, 1:] - means * by_slope[:, :1]) @ vectors / stiffness) @ vectors.T
            intercepts = by_slope[:, :1] / totals - (means * centred).sum(axis=1, keepdims=True)
            step[weights] = np.hstack([intercepts, centred])[slope] / scale
            return step

        return inverse_times
