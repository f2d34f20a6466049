"""Many logistic regressions at once, each of one 0/1 variable on some of the others."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints

# A Newton step that gains less than this per row is the last: what remains after it is about its square.
_LAST_GAIN = 2e-5
_MOST_STEPS = 60
_MOST_EXCHANGES = 200
_BOLD_EXCHANGES = 5
# Coefficients whose gradient is this near to the penalty take part in a step.
_NEAR = 0.7
# Keeps the equations solvable where two columns are equal.
_DAMPING = 1e-6
_MOST_PRODUCTS = 1 << 22
_MOST_CELLS = 1 << 20
_CELLS_IN_CACHE = 1 << 15
# Up to here, single precision gives a deviance to a tenth or better.
_MOST_ROWS_IN_SINGLE = 100_000


class Logistic:
    """The regressions of the rows of `table` on those of `predictors`; both are (variables, patterns).

    Coefficients are (problems, variables + 1), with the intercept last. Losses are means over the counted rows.
    """

    def __init__(self, table: Flags, predictors: Floats, counts: Floats) -> None:
        dtype = np.float32 if counts.sum() <= _MOST_ROWS_IN_SINGLE * min(1.0, counts.min()) else np.float64
        self.design = np.ones((len(predictors) + 1, len(counts)), dtype)
        self.design[:-1] = predictors
        self._shares: Floats = (counts / counts.sum()).astype(dtype)
        self._against: Any = 1 - 2 * table.astype(dtype, order="C")
        # Then every Hessian is one row of a single matrix product, and costs no less on fewer coefficients.
        self.is_small = len(self.design) ** 2 * len(counts) <= 2 * _MOST_PRODUCTS

    def at(self, targets: Ints | slice, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """The losses, their gradients, and each pattern's share in their curvature."""
        coefficients, count = coefficients.astype(self.design.dtype), len(coefficients)
        losses, gradients = np.zeros(count), np.zeros(coefficients.shape)
        curvatures = np.empty((count, len(self._shares)), self.design.dtype)
        step = max(256, _CELLS_IN_CACHE // max(count, 1))
        for first in range(0, len(self._shares), step):
            part = slice(first, first + step)
            design, against, shares = self.design[:, part], self._against[targets, part], self._shares[part]
            odds = coefficients @ design
            odds *= against
            np.exp(odds.clip(-30, 80, out=odds), out=odds)
            totals = odds + 1
            odds /= totals
            odds *= shares
            np.divide(odds, totals, out=curvatures[:, part])
            odds *= against
            gradients += odds @ design.T
            losses += np.log(totals, out=totals) @ shares
        return losses, gradients, curvatures

    @cached_property
    def _products(self) -> tuple[Floats, Ints]:
        """The product of every two rows of the design, and where each pair's stands."""
        first, second = np.triu_indices(len(self.design))
        places = np.zeros((len(self.design),) * 2, np.intp)
        places[first, second] = places[second, first] = np.arange(len(first))
        return self.design[first] * self.design[second], places

    def hessians(self, curvatures: Floats, working: Flags) -> tuple[Any, Floats]:
        """An index that picks at least the `working` coefficients of each problem, and the Hessians on those."""
        if self.is_small:
            products, places = self._products
            return slice(None), (curvatures @ products.T).astype(float).take(places, axis=1)
        sizes = working.sum(axis=1)
        columns = np.argsort(~working, axis=1, kind="stable")[:, : sizes.max()]
        hessians = np.zeros((*columns.shape, columns.shape[1]))
        for hessian, roots, own, size in zip(hessians, np.sqrt(curvatures), columns, sizes, strict=True):
            weighted = self.design[own[:size]]
            weighted *= roots
            hessian[:size, :size] = weighted @ weighted.T
        return (np.arange(len(columns))[:, None], columns), hessians


class LogisticLassos:
    """Lasso regressions of variables on the standardised others. `allowed[i, j]` lets j predict i; none is constant."""

    def __init__(self, table: Flags, counts: Floats, allowed: Flags) -> None:
        shares = counts / counts.sum()
        self.means: Floats = table @ shares
        self.spreads: Floats = np.sqrt(self.means * (1 - self.means))
        standardised = (table - self.means[:, None]) / self.spreads[:, None]
        self._logistic = Logistic(table, standardised, counts)
        self._allowed = np.column_stack([allowed, np.ones(len(table), bool)])
        correlations = (standardised * shares) @ standardised.T
        self.largest_penalties: Floats = np.abs(correlations * allowed).max(axis=1) * self.spreads
        self.converged = True

    def empty(self) -> tuple[Floats, Floats]:
        """Each variable's coefficients and mean loss without any predictor."""
        coefficients, means = np.zeros(self._allowed.shape), self.means
        coefficients[:, -1] = np.log(means / (1 - means))
        return coefficients, -means * np.log(means) - (1 - means) * np.log1p(-means)

    def solve(self, targets: Ints, penalties: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """The coefficients that minimise the mean loss + penalty · Σ|coefficient|, and that mean loss."""
        coefficients, losses = starts.copy(), np.zeros(len(targets))
        size = max(1, _MOST_CELLS // max(self._logistic.design.shape[1], starts.shape[1] ** 2))
        for first in range(0, len(targets), size):
            part = slice(first, first + size)
            self._newton(targets[part], penalties[part], coefficients[part], losses[part])
        return coefficients, losses

    def _newton(self, targets: Ints, penalties: Floats, coefficients: Floats, losses: Floats) -> None:
        """Works in place. A problem leaves the batch once it is solved."""
        left, accepted, values = np.arange(len(targets)), coefficients.copy(), np.full(len(targets), np.inf)
        for _ in range(_MOST_STEPS):
            now, penalty = coefficients[left], penalties[left]
            loss, gradient, curvatures = self._logistic.at(targets[left], now)
            value = loss + penalty * np.abs(now[:, :-1]).sum(axis=1)
            after, change, gain = self._step(now, gradient, curvatures, penalty, self._allowed[targets[left]])
            worse = value > values[left] + 1e-6
            if worse.any():
                after[worse] = (now[worse] + accepted[left[worse]]) / 2
                now[worse], value[worse] = accepted[left[worse]], values[left[worse]]
            accepted[left], values[left], coefficients[left], losses[left] = now, value, after, loss + change
            left = left[worse | ~(gain < _LAST_GAIN)]
            if not len(left):
                return
        self.converged = False

    def _step(
        self, now: Floats, gradient: Floats, curvatures: Floats, penalties: Floats, allowed: Flags
    ) -> tuple[Floats, Floats, Floats]:
        """The minimum of the quadratic model, the change in the loss that it predicts, and the step's size."""
        working = allowed & ((now != 0) | (np.abs(gradient) > _NEAR * penalties[:, None]))
        working[:, -1] = True
        rates = np.where(working, penalties[:, None], 1e9)
        rates[:, -1] = 0.0
        own, hessians = self._logistic.hessians(curvatures, working)
        hessians.reshape(len(now), -1)[:, :: hessians.shape[1] + 1] += _DAMPING
        start, slopes = now[own], gradient[own]
        found = _quadratic_lassos(hessians, _times(hessians, start) - slopes, rates[own], np.sign(start))
        after, step = np.zeros_like(now), found - start
        after[own] = found
        gains = (step * _times(hessians, step)).sum(axis=1) / 2
        return after, (slopes * step).sum(axis=1) + gains, gains


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]


def _quadratic_lassos(matrices: Floats, pulls: Floats, rates: Floats, signs: Floats) -> Floats:
    """Each x that minimises xᵀ · matrix · x / 2 - pull · x + rate · |x|, by correcting a guess of its signs.

    Correcting all wrong signs at once is quick, but can go round in a circle. Correcting the first alone cannot.
    """
    found, left, identity = np.zeros_like(pulls), np.arange(len(pulls)), np.eye(pulls.shape[1])
    for count in range(_MOST_EXCHANGES):
        free = (signs != 0) | (rates == 0)
        systems = np.where(free[:, :, None] & free[:, None], matrices, identity)
        found[left] = x = np.linalg.solve(systems, ((pulls - rates * signs) * free)[:, :, None])[:, :, 0]
        rest = pulls - _times(matrices, x)
        wrong = np.where(free, x * signs * rates < 0, np.abs(rest) > rates * (1 + 1e-9))
        unsolved = wrong.any(axis=1)
        if not unsolved.any():
            break
        if count >= _BOLD_EXCHANGES:
            wrong &= wrong.cumsum(axis=1) == 1
        signs = np.where(wrong, np.sign(rest) * ~free, signs)
        left = left[unsolved]
        matrices, pulls, rates, signs = (a[unsolved] for a in (matrices, pulls, rates, signs))
    return found
