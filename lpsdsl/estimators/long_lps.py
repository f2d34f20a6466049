"""The localized pseudo-spherical risk on long data without given variables.

It is Σ factor · L(a), where L(a) = log Σ exp(a · log p̃ + (1 - a) · ψ). Each sum, and its derivatives, adds up over
blocks once it is divided by a common constant: at first the pilot's estimate of exp L(a), and then exp L(a) itself.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.marginal import Batch, LogWeights
from lpsdsl.estimators.blockwise import Blockwise, BlockwisePoint
from lpsdsl.estimators.lps import Exponents, LocalizedPS
from lpsdsl.estimators.objective import Sample, Scorer
from lpsdsl.inference.design import Parts


class LongLocalizedPS(Blockwise):
    pilot: LocalizedPS

    def __init__(self, sample: Sample, exponents: Exponents) -> None:
        super().__init__(sample, partial(LocalizedPS, exponents=exponents))
        self.exponents, self.kappa = exponents, exponents.kappa
        self.powers, factors = np.array(exponents.terms).T
        self.factors = factors / self.kappa

    def at(self, theta: Floats) -> _Point:
        return _Point(self, theta)

    def scorer(self, theta: Floats) -> Scorer:
        point = self.at(theta)
        return partial(_scores, terms=point.terms, factors=self.factors, means=point.means)

    def reference_hessian(self) -> Floats:
        return self.at(np.zeros(self.kernels.size)).hessian()

    def localized_log_z(self, theta: Floats) -> float:
        first, second = self.at(theta).logs[:2]
        return float(second - first) / (self.exponents.alpha - self.exponents.alpha_prime)


class _Terms:
    """exp(a · log p̃ + (1 - a) · ψ - shift) for each of the `powers` a."""

    def __init__(self, theta: Floats, n: float, powers: Floats, shifts: Floats, dtype: Any = np.float64) -> None:
        self.theta, self.n, self.powers, self.shifts, self.dtype = theta, n, powers, shifts, dtype

    def on(self, block: Sample) -> tuple[LogWeights, Floats]:
        """ψ, and the terms as (powers, patterns)."""
        kernels, rows = block.kernels, block.patterns.rows
        psi = Batch(kernels.psi, rows, kernels.columns.evaluate(rows, self.dtype)).at(self.theta)
        powers, log_shares = self.powers[:, None], np.log(block.patterns.counts / self.n)
        return psi, np.exp((powers * log_shares + (1 - powers) * psi.values - self.shifts[:, None]).clip(-600, 600))


class _Point(BlockwisePoint):
    _objective: LongLocalizedPS

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        objective = self._objective
        shifts = np.concatenate(objective.pilot.at(self.theta).logs)
        dtype = np.float32 if objective.is_rough and objective.kernels.linear else np.float64
        terms = _Terms(self.theta, objective.sample.n, objective.powers, shifts, dtype)
        totals, pulled = objective.sample.summed(_moments, terms)
        return shifts + np.log(totals), pulled / totals[:, None]

    logs = property(lambda self: self._sums[0], doc="Each L(a).")
    means = property(lambda self: self._sums[1], doc="Of ∇ψ under each a's terms, as (powers, θ).")

    @property
    def terms(self) -> _Terms:
        return _Terms(self.theta, self._objective.sample.n, self._objective.powers, self.logs)

    @property
    def _slopes(self) -> Floats:
        return self._objective.factors * (1 - self._objective.powers)

    @property
    def _bends(self) -> Floats:
        return self._slopes * (1 - self._objective.powers)

    @cached_property
    def _value_and_gradient(self) -> Floats:
        return np.append(self._objective.factors @ self.logs, self._slopes @ self.means)

    def exact_product(self, direction: Floats) -> Floats:
        product = self._objective.sample.summed(
            _product, self.terms, self._slopes, self._bends, direction.astype(float)
        )
        return product - (self._bends * (self.means @ direction)) @ self.means

    def exact_hessian(self) -> Floats:
        hessian = self._objective.sample.summed(_hessian, self.terms, self._slopes, self._bends)
        return hessian - (self.means.T * self._bends) @ self.means


def _moments(block: Sample, terms: _Terms) -> tuple[Floats, Floats]:
    psi, weights = terms.on(block)
    totals = weights.sum(axis=1)
    # Shares of a block are safe in single precision.
    shares = np.maximum(weights / totals[:, None], 1e-30).astype(terms.dtype)
    return totals, np.array([psi.pull(each) for each in shares]) * totals[:, None]


def _product(block: Sample, terms: _Terms, slopes: Floats, bends: Floats, direction: Floats) -> Floats:
    psi, weights = terms.on(block)
    return psi.pull(bends @ weights * psi.push(direction)) + psi.curvature(slopes @ weights, direction)


def _hessian(block: Sample, terms: _Terms, slopes: Floats, bends: Floats) -> Floats:
    psi, weights = terms.on(block)
    return psi.gram(bends @ weights) + psi.curvature_matrix(slopes @ weights)


def _scores(block: Sample, terms: _Terms, factors: Floats, means: Floats) -> Parts:
    """As `LocalizedPS.scores`."""
    psi, weights = terms.on(block)
    slopes = factors * (1 - terms.powers)
    ratios = (slopes * terms.powers)[:, None] * weights * (terms.n / block.patterns.counts)
    for part, jacobian in psi.jacobian():
        yield part, (slopes @ means)[:, None] + jacobian * ratios[:, part].sum(axis=0) - means.T @ ratios[:, part]
