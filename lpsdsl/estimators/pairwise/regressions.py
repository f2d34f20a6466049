"""Logistic regressions of several variables on the same predictors, in pieces of rows that fit the cache.

With predictors X as (columns, rows) and coefficients B as (columns, odds), the log odds are BᵀX. A variable's loss is
-Σ share · log p(its state), and the gradient is X · Rᵀ for the residuals R = share · (p - observed).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.compiler.pair_sums import pair_places
from lpsdsl.compiler.predictors import Predictors
from lpsdsl.estimators.objective import Sample
from lpsdsl.parallel.threads import on_threads, thread_count
from lpsdsl.patterns import MISSING

ALL = slice(None)
# Within these log odds, single precision neither overflows nor meets its slow denormal numbers.
_PLAIN_ODDS = 50.0
# Smaller pieces are no quicker, and threads would wait for each other between their many short calls.
_CELLS_IN_CACHE = 1 << 18
_MOST_PRODUCTS = 1 << 23
# Up to here, single precision gives a deviance to a tenth or better.
_MOST_ROWS_IN_SINGLE = 100_000


class Bits:
    """Two-state variables on some rows. Each has one log odds, of its second state."""

    def __init__(self, table: Flags, shares: Floats) -> None:
        """`table` is (variables, rows), and the `shares` set the precision."""
        self.width, self._shares = len(table), shares
        self._against = table.astype(shares.dtype, order="C")
        self._against *= -2
        self._against += 1

    def losses(self, odds: Floats, which: Ints | slice, curvatures: Floats | None) -> Floats:
        """Each variable's. `odds` become the residuals, and `curvatures` take share · p · (1 - p)."""
        against, shares, beyond = self._against[which], self._shares, 0.0
        odds *= against
        if odds.max(initial=0) > _PLAIN_ODDS or odds.min(initial=0) < -_PLAIN_ODDS:
            beyond = np.maximum(odds - _PLAIN_ODDS, 0) @ shares
            odds.clip(-_PLAIN_ODDS, _PLAIN_ODDS, out=odds)
        totals = np.exp(odds, out=odds) + 1
        odds /= totals
        odds *= shares
        if curvatures is not None:
            np.divide(odds, totals, out=curvatures)
        odds *= against
        return np.log(totals, out=totals) @ shares + beyond


class Levels:
    """Variables that have `each` log odds against their first state. One that is MISSING is not predicted."""

    def __init__(self, states: Ints, each: int, shares: Floats) -> None:
        count, rows = states.shape
        self.width, self._shape = count * each, (count, each, rows)
        self._shares = shares * (states != MISSING) if states.min() == MISSING else shares[None]
        variable, row = np.nonzero(states > 0)
        self._observed = (variable * each + states[variable, row] - 1) * rows + row
        self._observed_shares = shares[row]

    def losses(self, odds: Floats, which: Ints | slice, curvatures: Floats | None) -> float:
        """Of all the variables together. `odds` become the residuals. There is no choice of `which`, nor curvature."""
        flat, odds = odds.reshape(-1), odds.reshape(self._shape)
        loss, first = -_sum(flat[self._observed] * self._observed_shares), 1.0
        if flat.max() > _PLAIN_ODDS or flat.min() < -_PLAIN_ODDS:
            top = np.maximum(odds.max(axis=1), 0)
            np.maximum(odds - top[:, None], -_PLAIN_ODDS, out=odds)
            loss, first = loss + _sum(top * self._shares), np.exp(-top)
        totals = np.exp(odds, out=odds).sum(axis=1)
        totals += first
        odds *= (self._shares / totals)[:, None]
        flat[self._observed] -= self._observed_shares
        return loss + _sum(np.log(totals, out=totals) * self._shares)


def _sum(terms: Floats) -> float:
    return float(terms.sum(dtype=float))


def targets(states: Ints, each: int, shares: Floats) -> Bits | Levels:
    """`states` is (variables, rows)."""
    return Bits(states > 0, shares) if each == 1 and states.min() > MISSING else Levels(states, each, shares)


class Regressions:
    """Each of `pieces` has some rows' place, their predictors, and the groups of variables to predict in turn."""

    def __init__(self, pieces: Sequence[tuple[slice, Predictors, Sequence[Bits | Levels]]]) -> None:
        self.pieces = pieces

    def at(
        self, coefficients: Floats, which: Ints | slice = ALL, curvatures: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The losses, and their gradient in the shape of the coefficients.

        A lone group of `Bits` gives each variable's loss apart. It can be narrowed to the variables `which`, and can
        fill in `curvatures` as (variables, rows).
        """
        losses: Any = 0.0
        gradient = None
        for rows, predictors, groups in self.pieces:
            odds, first = predictors.times(coefficients), 0
            for group in groups:
                span = ALL if len(groups) == 1 else slice(first, first := first + group.width)
                loss = group.losses(odds[span], which, None if curvatures is None else curvatures[:, rows])
                losses = np.add(losses, loss if len(groups) == 1 else np.sum(loss), dtype=float)
            pulled = predictors.pull(odds)
            gradient = pulled if gradient is None else np.add(gradient, pulled, out=gradient)
        assert gradient is not None
        return losses, gradient


def precision_for(sample: Sample) -> Any:
    """The type that is enough to compare deviances."""
    return np.float32 if sample.resolution <= _MOST_ROWS_IN_SINGLE else np.float64


def is_small(predictors: int, patterns: int) -> bool:
    """Then every Hessian is one row of a single matrix product, and costs no less on fewer coefficients."""
    return predictors**2 * patterns <= _MOST_PRODUCTS


def working_places(working: Flags) -> tuple[Ints, Ints]:
    """An index that picks each row's flagged entries, and then others, up to the most that any row has."""
    columns = np.argsort(~working, axis=1, kind="stable")[:, : working.sum(axis=1).max()]
    return np.arange(len(working))[:, None], columns


class BitRegressions(Regressions):
    """Of each row of `table` (variables, patterns) on the `design` (predictors, patterns), in the latter's precision.

    Coefficients are (predictors, regressions).
    """

    def __init__(self, table: Flags, design: Floats, shares: Floats) -> None:
        self.design, self.is_small, shares = design, is_small(*design.shape), shares.astype(design.dtype)
        parts = chunks(len(shares), 1, max(256, _CELLS_IN_CACHE // max(len(table), len(design))))
        super().__init__([(p, Predictors(design[:, p]), [Bits(table[:, p], shares[p])]) for p in parts])

    @classmethod
    def on_each_other(cls, table: Flags, low: Floats, step: Floats, shares: Floats, dtype: Any) -> BitRegressions:
        """As a predictor a variable is `low`, or `low + step`. The last predictor is the constant."""
        design = np.empty((len(table) + 1, len(shares)), dtype)
        design[:-1], design[-1] = table, 1
        if low.any() or (step != 1).any():
            design[:-1] *= step[:, None].astype(dtype)
            design[:-1] += low[:, None].astype(dtype)
        return cls(table, design, shares)

    def product(self, directions: Floats, curvatures: Floats) -> Floats:
        """Each regression's Hessian times its column of `directions`."""
        total = np.zeros(directions.shape, directions.dtype)
        for rows, predictors, _ in self.pieces:
            changes = predictors.times(directions)
            total += predictors.pull(np.multiply(changes, curvatures[:, rows], out=changes))
        return total

    @cached_property
    def _products(self) -> Floats:
        """Of each pair of predictors, in the order of `np.triu_indices`."""
        count, rows = self.design.shape
        products = np.empty((count * (count + 1) // 2, rows), self.design.dtype)
        for i, block in enumerate(np.split(products, np.cumsum(range(count, 1, -1)))):
            np.multiply(self.design[i], self.design[i:], out=block)
        return products

    def hessians(self, curvatures: Floats, working: Flags) -> tuple[Any, Floats]:
        """X · diag(curvatures[i]) · Xᵀ for each regression i, on at least the coefficients `working[i]`.

        With them comes an index that picks those coefficients from a (regressions, predictors) array.
        """
        if self.is_small:
            return ALL, (curvatures @ self._products.T).astype(float).take(pair_places(len(self.design)), axis=1)
        return working_places(working), self.working_hessians(curvatures, working)

    def working_hessians(self, curvatures: Floats, working: Flags) -> Floats:
        """The same on the `working_places` alone, whatever the number of rows."""
        sizes, (_, columns) = working.sum(axis=1), working_places(working)
        hessians = np.zeros((*columns.shape, columns.shape[1]))

        def add_up(regressions: slice) -> None:
            for rows in chunks(self.design.shape[1], sizes.max(), 2 * _CELLS_IN_CACHE):
                design = np.ascontiguousarray(self.design[:, rows])
                for i, roots in enumerate(np.sqrt(curvatures[regressions, rows]), regressions.start):
                    weighted = design[columns[i, : sizes[i]]]
                    weighted *= roots
                    hessians[i, : sizes[i], : sizes[i]] += weighted @ weighted.T

        on_threads(add_up, chunks(len(sizes), 1, -(-len(sizes) // thread_count())))
        return hessians
