"""`halo`: a Poisson likelihood on the observed patterns and their neighbours.

A pattern with an observed neighbour is in the halo whatever its own count, so its Poisson
score is unbiased. An observed pattern without one is there only because it was seen, and
gets the zero-truncated score; or none if the rows have sampling weights, since a sum of weights
does not tell how often it was seen. Each stratum's intercept is profiled out.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.budget import budget
from lpsdsl.compiler.blankets import MoveCurvature, move_gram, row_scores
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Objective
from lpsdsl.inference.design import Parts
from lpsdsl.inference.strata import add_segment_sums, segment_maxima
from lpsdsl.patterns import Rows
from lpsdsl.solvers.problem import Point

_MOST_LISTED_CELLS = 1 << 25
_NEGLIGIBLE = -70.0


class Halo(Objective):
    """Σ (μ - count · log μ) / n over the halo, where μ = exp(ψ + its stratum's intercept).

    A lone pattern adds log(1 - exp(-μ)) for its truncation. `far` are more patterns of count zero, with their strata.
    """

    def __init__(self, neighbourhood: Neighbourhood, far: tuple[Rows, Ints] | None = None) -> None:
        super().__init__(sample := neighbourhood.sample)
        kernels, rows = self.kernels, sample.patterns.rows
        self.neighbourhood, self.far = neighbourhood, far
        self.lone = np.flatnonzero(~neighbourhood.has_neighbour)
        # A hidden sum costs more than a look-up, so there each neighbour is listed once, not reached many times.
        listed_cells = neighbourhood.unobserved_count * kernels.columns.count
        self.by_moves = kernels.linear or not budget().can_keep(listed_cells, _MOST_LISTED_CELLS)
        unobserved = ([] if self.by_moves else [neighbourhood.unobserved()]) + ([far] if far else [])
        self.batch, self.stratum = sample.batch, sample.strata.of_row
        if unobserved:
            states = np.concatenate([rows.states, *(more.states for more, _ in unobserved)])
            self.batch = kernels.psi.on(Rows(states, rows.reals))
            self.stratum = np.concatenate([self.stratum, *(stratum for _, stratum in unobserved)])
        self.counts = np.pad(sample.patterns.counts, (0, len(self.stratum) - len(rows)))
        self.strata_count = sample.strata.count
        self.truncated = self.lone
        if sample.patterns.design:
            self.counts[self.lone], self.truncated = 0.0, self.lone[:0]
        # A lone pattern's first sighting says nothing about the intercept.
        lone_counts = np.bincount(self.stratum[self.truncated], minlength=self.strata_count)
        self.excess = self.sums(self.counts) - lone_counts
        self.convex = kernels.linear
        if kernels.linear:
            self.dense = kernels.size <= 400 or (kernels.size <= 1_500 and kernels.size**2 * len(rows) <= 2e9)
        else:
            self.dense = kernels.size <= (60 if self.by_moves else 400)

    def sums(self, by_row: Floats) -> Floats:
        """Sums within strata, over the first rows of the batch."""
        if self.strata_count == 1:
            return by_row.sum(keepdims=True, dtype=float)
        return sums_by(self.stratum[: len(by_row)], by_row, self.strata_count)

    def at(self, theta: Floats) -> HaloPoint:
        return HaloPoint(self, theta)

    def scores(self, theta: Floats) -> Parts:
        means, counted = self.at(theta).stratum_means(), self.neighbourhood.has_neighbour
        for part, jacobian in self.sample.batch.at(theta).jacobian():
            yield part, (jacobian - means[:, self.stratum[part]]) * counted[part]

    def leverage(self, point: Point) -> Floats:
        assert isinstance(point, HaloPoint)
        return point.variances[: len(self.sample.patterns)] / self.sample.n


def _truncated_mean(rates: Floats) -> Floats:
    return rates / -np.expm1(-rates)


def _multipliers(halo: Halo, masses: Floats, lone_weights: Floats) -> Floats:
    """exp(intercept) for each stratum: the root t of t · mass + Σ (truncated mean - 1) = excess.

    The left side is convex in t, so Newton's method falls to the root from an upper bound.
    """
    stratum, count = halo.stratum[halo.truncated], halo.strata_count
    informed = halo.excess > 0
    # Rules can leave a stratum's patterns without any neighbour, and so without mass.
    reach = masses + np.bincount(stratum, lone_weights, count) / 2
    multipliers = np.where(informed, halo.excess, 1e-30) / np.where(reach > 0, reach, 1.0)
    for _ in range(100 if len(stratum) else 0):
        rates = multipliers[stratum] * lone_weights
        means = _truncated_mean(rates)
        surplus = multipliers * masses + np.bincount(stratum, means - 1, count) - halo.excess
        slope = multipliers * masses + np.bincount(stratum, means * (1 + rates - means), count)
        fall = np.divide(surplus, slope, out=np.zeros(count), where=informed)
        multipliers *= 1 - fall
        if np.abs(fall).max() < 1e-9:
            break
    return multipliers


class HaloPoint(Point):
    def __init__(self, halo: Halo, theta: Floats) -> None:
        self.theta, self._halo = theta, halo
        sample, stratum, lone = halo.sample, halo.stratum, halo.truncated
        self._observed = observed = slice(len(sample.patterns))
        self._psi = halo.batch.at(theta)
        self._changes = sample.moves.at(theta) if halo.by_moves else None
        psi = self._psi.values
        reached = self._changes.compute() if self._changes else np.zeros((0, observed.stop))
        peaks = psi.copy()
        peaks[observed] += reached.max(axis=0, initial=0.0)
        top = segment_maxima(peaks, stratum, halo.strata_count)
        logs = psi - top[stratum]
        weights = np.exp(np.maximum(logs, -300.0))
        if self._changes:
            reached += logs[observed]
            np.exp(np.maximum(reached, _NEGLIGIBLE, out=reached), out=reached)
            reached *= halo.neighbourhood.shares
        around = np.zeros(len(psi))
        around[observed] = reached.sum(axis=0)
        in_halo = weights + around
        in_halo[halo.lone] = around[halo.lone]
        multipliers = _multipliers(halo, halo.sums(in_halo), weights[lone])
        self.intercepts = np.log(multipliers) - top
        by_row = multipliers[stratum]
        rates, log_rates = by_row * weights, psi + self.intercepts[stratum]
        lone_means = _truncated_mean(rates[lone])
        truncation = (log_rates[lone] + rates[lone] - np.log(lone_means)).sum()
        self.value = float(by_row @ in_halo + truncation - halo.counts @ log_rates) / sample.n
        means, variances = rates, rates.copy()
        lone_variances = lone_means * (1 + rates[lone] - lone_means)
        means[halo.lone] = variances[halo.lone] = 0.0
        variances[lone] = lone_variances
        means[lone], self.variances = lone_means, variances
        # Derivatives by each row's ψ, which moves its neighbours too, and by each Δ.
        self._slopes = (means + by_row * around - halo.counts) / sample.n
        self._bends = (variances + by_row * around) / sample.n
        self._reached = np.multiply(reached, by_row[observed] / sample.n, out=reached)

    @cached_property
    def gradient(self) -> Floats:
        gradient = self._psi.pull(self._slopes)
        return gradient + self._changes.pull(self._reached) if self._changes else gradient

    @cached_property
    def _rough_reached(self) -> Floats:
        return self._reached.astype(np.float32)

    @cached_property
    def _intercept_bends(self) -> Floats:
        return np.maximum(self._halo.sums(self._bends), 1e-300)

    def stratum_means(self) -> Floats:
        """Of ∇ψ over each stratum's halo, as (θ, strata)."""
        means = np.zeros((len(self.theta), self._halo.strata_count))
        for stratum, mean in enumerate(means.T):
            members = self._halo.stratum == stratum
            mean += self._psi.pull(self._bends * members)
            if self._changes:
                mean += self._changes.pull(self._reached * members[self._observed])
        return means / self._intercept_bends

    def product(self, direction: Floats) -> Floats:
        halo, observed, dtype = self._halo, self._observed, direction.dtype
        reached = self._rough_reached if dtype == np.float32 else self._reached
        change = self._psi.push(direction)
        through_moves = np.zeros(len(change))
        if self._changes:
            by_move = self._changes.push(direction)
            through_moves[observed] = np.einsum("jr,jr->r", reached, by_move)
        change = change - (halo.sums(self._bends * change + through_moves) / self._intercept_bends)[halo.stratum]
        product = self._psi.pull((self._bends * change + through_moves).astype(dtype))
        product += self._psi.curvature(self._slopes, direction)
        if self._changes:
            by_move += change[observed].astype(dtype)
            by_move *= reached
            product += self._changes.pull(by_move) + self._changes.curvature(self._reached, direction)
        return product

    def hessian(self) -> Floats:
        halo, sample = self._halo, self._halo.sample
        if self._changes and not halo.kernels.linear:
            return super().hessian()
        size = len(self.theta)
        hessian, with_intercepts = np.zeros((size, size)), np.zeros((size, halo.strata_count))
        roots = np.sqrt(np.maximum(self._bends, 0.0))
        for part, jacobian in self._psi.jacobian():
            scaled = jacobian * roots[part]
            hessian += scaled @ scaled.T
            add_segment_sums(jacobian, self._bends[part], halo.stratum[part], with_intercepts)
            observed = slice(part.start, min(part.stop, self._observed.stop))
            if self._changes and observed.stop > observed.start:
                scores = row_scores(sample.moves, self._reached, observed)
                add_segment_sums(scores, np.ones(scores.shape[1]), halo.stratum[observed], with_intercepts)
                cross = scores @ jacobian[:, : scores.shape[1]].T
                hessian += cross + cross.T
        hessian -= (with_intercepts / self._intercept_bends) @ with_intercepts.T
        if self._changes:
            return hessian + move_gram(sample.moves, halo.kernels.blankets, MoveCurvature(self._reached))
        return hessian + self._psi.curvature_matrix(self._slopes)
