"""The localized pseudo-spherical divergence (Takenouchi and Kanamori 2015, equation 6)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, sums_by
from lpsdsl.compiler.pair_tables import PairTables
from lpsdsl.errors import FitError
from lpsdsl.estimators.blockwise import MOST_DENSE_BY_BLOCKS, ROUNDING_BY_BLOCKS
from lpsdsl.estimators.objective import Objective, Sample, Scorer
from lpsdsl.inference.design import Parts
from lpsdsl.inference.strata import add_segment_sums, segment_softmax
from lpsdsl.patterns import Rows, Subsample
from lpsdsl.solvers.problem import Point

_LARGEST_DENSE = 2_500
_SHORT_STEP = 1e-4


@dataclass(frozen=True)
class Exponents:
    alpha: float
    alpha_prime: float
    gamma: float

    @classmethod
    def of(cls, alpha: float | None, alpha_prime: float | None, gamma: float | None) -> Exponents:
        """Fill in the defaults, whose γ makes β = 1, and check that the risk is defined."""
        alpha, alpha_prime = 1.01 if alpha is None else alpha, 0.01 if alpha_prime is None else alpha_prime
        if not alpha > alpha_prime:
            raise FitError(f"alpha ({alpha:g}) must be greater than alpha-prime ({alpha_prime:g})")
        if gamma is None and not alpha > 1 > alpha_prime:
            raise FitError(f"the default gamma needs alpha > 1 > alpha-prime, not {alpha:g} and {alpha_prime:g}")
        exponents = cls(alpha, alpha_prime, (alpha - 1) / (1 - alpha_prime) if gamma is None else gamma)
        if not exponents.gamma > 0:
            raise FitError(f"gamma must be positive, not {exponents.gamma:g}")
        if 0 in (alpha, alpha_prime, exponents.beta):
            raise FitError("none of alpha, alpha-prime and alpha + gamma · alpha-prime may be 0")
        return exponents

    @property
    def beta(self) -> float:
        beta = (self.alpha + self.gamma * self.alpha_prime) / (1 + self.gamma)
        return 1.0 if math.isclose(beta, 1.0, rel_tol=1e-14) else beta

    @property
    def kappa(self) -> float:
        """The Hessian at the truth over the Fisher information."""
        return self.gamma * (self.alpha - self.alpha_prime) ** 2 / (1 + self.gamma) ** 2

    @property
    def terms(self) -> list[tuple[float, float]]:
        """The risk is Σ factor · L(a) over these (a, factor). L(1) is 0."""
        terms = [(self.alpha, 1 / (1 + self.gamma)), (self.alpha_prime, self.gamma / (1 + self.gamma))]
        return terms if self.beta == 1 else [*terms, (self.beta, -1.0)]


class LocalizedPS(Objective):
    """Σ over strata of share · Σ factor · L(a) / κ, for the `Exponents.terms`.

    L(a) = log Σ p̃ᵃ · exp((1 - a) · ψ) over a stratum's observed patterns, whose frequencies in it are p̃. With r_a for
    each term's share of that sum, ∇L = (1 - a) · E[∇ψ] and ∇²L = (1 - a)² · Cov[∇ψ] + (1 - a) · E[∇²ψ] under r_a.
    """

    def __init__(self, sample: Sample, exponents: Exponents) -> None:
        super().__init__(sample)
        self.exponents, self.kappa = exponents, exponents.kappa
        self.convex = self.kernels.linear and exponents.beta == 1
        most = _LARGEST_DENSE if self.kernels.linear else 400
        self.dense = self.kernels.size <= (min(most, MOST_DENSE_BY_BLOCKS) if sample.is_long else most)
        self.pilot = LocalizedPS(sample.pilot, exponents) if sample.is_long else None
        powers, factors = np.array(exponents.terms).T[:, :, None]
        # As (powers, strata): the factors of L(a), and those of the mean and the covariance in its derivatives.
        self.powers, self.factors = powers, factors / self.kappa * sample.stratum_shares
        self.slopes, self.bends = self.factors * (1 - powers), self.factors * (1 - powers) ** 2
        self.last_pass: tuple[Floats, _Sums] | None = None

    def at(self, theta: Floats) -> _LpsPoint:
        return _LpsPoint(self, theta)

    def leverage(self, point: Point) -> Floats:
        assert isinstance(point, _LpsPoint)
        return np.abs(point.terms.weighted(self.bends))

    def scores(self, theta: Floats) -> Parts:
        return self.scorer(theta)(self.sample)

    def scorer(self, theta: Floats) -> Scorer:
        point, shares = self.at(theta), self.sample.stratum_shares
        return point.for_blocks(_Terms.scores, self.slopes / shares, point.sums.means, self.sample.n * shares)

    def localized_log_z(self, theta: Floats) -> float | None:
        """Equation 10. It sees only the observed patterns, so it is too low on sparse data."""
        if len(self.kernels.given):
            return None
        if self.last_pass and np.abs(step := theta - self.last_pass[0]).max(initial=0) < _SHORT_STEP:
            # The solver ends one short step from its last pass, and over that the sums are linear.
            logs = self.last_pass[1].logs + (1 - self.powers) * (step @ self.last_pass[1].means)
        else:
            logs = self.at(theta).logs
        first, second = (logs - self.powers * math.log(self.sample.n))[:2, 0].tolist()
        return (second - first) / (self.exponents.alpha - self.exponents.alpha_prime)


def log_weights(block: Sample, theta: Floats) -> Any:
    """ψ and its `pull` on a block that is seen once, for which look-ups are quicker than matrix products."""
    tables = PairTables.of(block.kernels)
    return tables.at(block.patterns.rows, theta) if tables else block.batch.at(theta)


@dataclass(eq=False)
class _Sums:
    """`logs` of Σ countᵃ · exp((1 - a) · ψ), as (powers, strata); and the `means` of ∇ψ, as (powers, θ, strata)."""

    logs: Floats
    means: Floats

    def __iadd__(self, other: _Sums) -> _Sums:
        logs = np.logaddexp(self.logs, other.logs)
        return _Sums(logs, self.means + np.exp(other.logs - logs)[:, None] * (other.means - self.means))


class _Terms:
    """The r_a of a block's patterns, as `shares`. If the `logs` of all blocks are not given, it takes its own."""

    def __init__(self, block: Sample, psi: Any, powers: Floats, strata: Rows, logs: Floats | None = None) -> None:
        self.psi, self._powers, self._counts = psi, powers, block.patterns.counts
        self._stratum, self._count, self._size = block.stratum_among(strata), len(strata), block.kernels.size
        # In a subsample each pattern stands for several of its kind.
        standing_for = np.log(block.patterns.multiplicity) if isinstance(block.patterns, Subsample) else 0.0
        terms = [a * block.log_counts + (1 - a) * (psi.values + standing_for) for a in powers[:, 0].tolist()]
        if logs is None:
            with np.errstate(divide="ignore"):
                block_logs, shares = zip(*(segment_softmax(t, self._stratum, self._count) for t in terms), strict=True)
            # A stratum that this block lacks gets a finite stand-in for log 0.
            self.logs, self.shares = np.maximum(block_logs, -1e300), np.array(shares)
        else:
            self.logs, self.shares = logs, np.exp(np.maximum(terms - logs[:, self._stratum], -300.0))

    def weighted(self, factors: Floats) -> Floats:
        """Σ over powers of factor · r_a, for each pattern. `factors` is (powers, strata)."""
        if self._count == 1:
            return factors[:, 0] @ self.shares
        return (factors[:, self._stratum] * self.shares).sum(axis=0)

    def sums(self) -> _Sums:
        if self._count == 1:
            return _Sums(self.logs, np.array([self.psi.pull(shares) for shares in self.shares])[:, :, None])
        means = np.zeros((len(self.shares), self._size, self._count))
        for part, jacobian in self.psi.jacobian():
            for shares, total in zip(self.shares, means, strict=True):
                add_segment_sums(jacobian, shares[part], self._stratum[part], total)
        return _Sums(self.logs, means)

    def product(self, slopes: Floats, bends: Floats, direction: Floats, centres: Any = None) -> Floats:
        """The `centres` are the means of ∇ψ · direction under each r_a. A lone block takes its own."""
        change = self.psi.push(direction)
        if centres is None:
            centres = [sums_by(self._stratum, shares * change, self._count) for shares in self.shares]
        changes = (self.weighted(bends) * change - self.weighted(bends * centres)).astype(direction.dtype)
        return np.add(self.psi.pull(changes), self.psi.curvature(self.weighted(slopes), direction), dtype=float)

    def hessian(self, slopes: Floats, bends: Floats) -> Floats:
        """With the second moments about 0, so that blocks add up."""
        return self.psi.gram(self.weighted(bends)) + self.psi.curvature_matrix(self.weighted(slopes))

    def scores(self, slopes: Floats, means: Floats, stratum_rows: Floats) -> Parts:
        """A pattern's share moves its stratum's, and moves r_a by a · r_a / p̃."""
        ratios = self._powers * self.shares * stratum_rows[self._stratum] / self._counts
        for part, jacobian in self.psi.jacobian():
            stratum, scores = self._stratum[part], np.zeros(jacobian.shape)
            for slope, ratio, mean in zip(slopes[:, 0], ratios[:, part], means, strict=True):
                scores += slope * (ratio * jacobian + (1 - ratio) * mean[:, stratum])
            yield part, scores


def _sums_of(block: Sample, theta: Floats, powers: Floats, strata: Rows) -> _Sums:
    return _Terms(block, log_weights(block, theta), powers, strata).sums()


def _of_terms(method: Callable[..., Any], arguments: Any, theta: Floats, whole: Any, block: Sample) -> Any:
    return method(_Terms(block, block.batch.at(theta), *whole), *arguments)


class _LpsPoint(Point):
    """On short data it keeps its `terms`. On long data each figure is a pass, and the first gives the gradient too."""

    def __init__(self, objective: LocalizedPS, theta: Floats) -> None:
        self.theta, self._objective, sample = theta, objective, objective.sample
        if sample.is_long:
            self.sums = sample.summed(_sums_of, theta, objective.powers, sample.strata.rows)
            self.logs, self.rounding, objective.last_pass = self.sums.logs, ROUNDING_BY_BLOCKS, (theta, self.sums)
        else:
            self.terms = _Terms(sample, sample.batch.at(theta), objective.powers, sample.strata.rows)
            self.logs = self.terms.logs
        log_rows = np.log(sample.n * sample.stratum_shares)
        self.value = float(np.vdot(objective.factors, self.logs - objective.powers * log_rows))

    def for_blocks(self, method: Callable[..., Any], *arguments: Any) -> Callable[[Sample], Any]:
        """That method of any block's terms, which can be pickled."""
        whole = self._objective.powers, self._objective.sample.strata.rows, self.logs
        return partial(_of_terms, method, arguments, self.theta, whole)

    def _summed(self, method: Callable[..., Any], *arguments: Any) -> Any:
        sample = self._objective.sample
        return sample.summed(self.for_blocks(method, *arguments)) if sample.is_long else method(self.terms, *arguments)

    @cached_property
    def sums(self) -> _Sums:
        return self.terms.sums()

    @cached_property
    def gradient(self) -> Floats:
        if self._objective.sample.is_long:
            return np.einsum("ams,as->m", self.sums.means, self._objective.slopes)
        return self.terms.psi.pull(self.terms.weighted(self._objective.slopes))

    def product(self, direction: Floats) -> Floats:
        centres = direction @ self.sums.means if self._objective.sample.is_long else None
        return self._summed(_Terms.product, self._objective.slopes, self._objective.bends, direction, centres)

    def hessian(self) -> Floats:
        slopes, bends, means = self._objective.slopes, self._objective.bends, self.sums.means
        about_zero = self._summed(_Terms.hessian, slopes, bends)
        return about_zero - np.tensordot(means * bends[:, None], means, ([0, 2], [0, 2]))
