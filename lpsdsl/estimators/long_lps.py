"""The localized pseudo-spherical risk on long data without given variables.

It is Σ factor · L(a), where L(a) = log Σ exp(a · log p̃ + (1 - a) · ψ). Each sum, and its derivatives, adds up over
blocks once it is divided by a common constant: at first the pilot's estimate of exp L(a), and then exp L(a) itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.marginal import LogWeights
from lpsdsl.compiler.pair_tables import LookedUp, PairTables
from lpsdsl.estimators.blockwise import Blockwise, BlockwisePoint
from lpsdsl.estimators.lps import Exponents, LocalizedPS
from lpsdsl.estimators.objective import Sample, Scorer
from lpsdsl.inference.design import Parts

_SHORT_STEP = 1e-4


class LongLocalizedPS(Blockwise):
    pilot: LocalizedPS

    def __init__(self, sample: Sample, exponents: Exponents) -> None:
        super().__init__(sample, partial(LocalizedPS, exponents=exponents))
        self.exponents, self.kappa = exponents, exponents.kappa
        self.powers, factors = np.array(exponents.terms).T
        self.factors = factors / self.kappa
        # The θ, `logs` and `means` of the last pass. A guided copy shares the list.
        self.evaluated: list[tuple[Floats, Floats, Floats]] = []

    def at(self, theta: Floats) -> _Point:
        return _Point(self, theta)

    def scorer(self, theta: Floats) -> Scorer:
        point = self.at(theta)
        return partial(_scores, terms=point.terms, factors=self.factors, means=point.means)

    def reference_hessian(self) -> Floats:
        return self.at(np.zeros(self.kernels.size)).hessian()

    def localized_log_z(self, theta: Floats) -> float:
        """The solver's last pass is one short step from its estimate, over which the sums are linear."""
        near = next((each for each in self.evaluated if np.abs(theta - each[0]).max() < _SHORT_STEP), None)
        logs = near[1] + (1 - self.powers) * (near[2] @ (theta - near[0])) if near else self.at(theta).logs
        first, second = logs[:2]
        return float(second - first) / (self.exponents.alpha - self.exponents.alpha_prime)


@dataclass(frozen=True, eq=False)
class _Terms:
    """exp(a · log p̃ + (1 - a) · ψ - shift) for each of the `powers` a."""

    theta: Floats
    n: float
    powers: Floats
    shifts: Floats

    def of(self, block: Sample, psi: Floats) -> Floats:
        """As (powers, patterns)."""
        log_shares = np.log(block.patterns.counts / self.n)
        logs = np.stack(
            [a * log_shares + (1 - a) * psi - shift for a, shift in zip(self.powers, self.shifts, strict=True)]
        )
        return np.exp(logs.clip(-600, 600, out=logs), out=logs)

    def on(self, block: Sample) -> tuple[LogWeights, Floats]:
        psi = block.batch.at(self.theta)
        return psi, self.of(block, psi.values)


def log_weights(block: Sample, theta: Floats) -> LogWeights | LookedUp:
    tables = PairTables.of(block.kernels)
    return tables.at(block.patterns.rows, theta) if tables else block.batch.at(theta)


class _Point(BlockwisePoint):
    _objective: LongLocalizedPS

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        objective = self._objective
        shifts = np.concatenate(objective.pilot.at(self.theta).logs)
        totals, pulled = objective.sample.summed(
            _moments, _Terms(self.theta, objective.sample.n, objective.powers, shifts)
        )
        objective.evaluated[:] = [(self.theta, shifts + np.log(totals), pulled / totals[:, None])]
        return objective.evaluated[0][1:]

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
    psi = log_weights(block, terms.theta)
    weights = terms.of(block, psi.values)
    return weights.sum(axis=1), np.array([psi.pull(each) for each in weights])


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
