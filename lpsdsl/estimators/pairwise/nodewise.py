"""The nodewise estimator of van Borkulo et al. (2014): a lasso path for each 0/1 variable, cut by the extended BIC."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.lassos import LogisticLassos

# The grid is glmnet's: so many penalties, down to this share of the largest (with more rows than predictors, or not).
POINTS, _FEWEST_POINTS = 100, 5
_SMALLEST, _SMALLEST_IF_WIDE = 1e-4, 1e-2
# It ends once a step gains less than this share of the empty model's deviance, or so little of that is left.
_LEAST_GAIN, _LEAST_LEFT = 1e-5, 1e-3
FEWEST_IN_A_STATE = 2
_FIRST_POINTS = (14, 30, 52, POINTS - 1)


@dataclass(frozen=True, eq=False)
class Regressions:
    """Row i of `slopes` predicts variable i, in 0/1 coding. A variable with too rare a state has none, either way."""

    intercepts: Floats
    slopes: Floats
    criterion: float
    converged: bool

    def edges(self, both: bool) -> Floats:
        """The mean of each pair's two slopes. With `both`, it is zero unless both are kept."""
        means = (self.slopes + self.slopes.T) / 2
        return means * (self.slopes * self.slopes.T != 0) if both else means


def rows_by_state(sample: Sample) -> Floats:
    """As (2, variables). Where counts are fractions, the least of them is one row."""
    return (np.array(sample.state_shares).T * sample.resolution).round(6)


def regressions(sample: Sample, allowed: Flags, gamma: float, n: float) -> Regressions:
    """`allowed` marks the pairs that may be edges. The criterion counts n rows.

    The intercept of a constant variable is infinite.
    """
    zeros, ones = rows_by_state(sample)
    usable = np.minimum(zeros, ones) >= FEWEST_IN_A_STATE
    with np.errstate(divide="ignore"):
        intercepts, slopes = np.log(ones / zeros), np.zeros(allowed.shape)
    if not usable.any():
        return Regressions(intercepts, slopes, 0.0, True)
    block = np.ix_(usable, usable)
    lassos = LogisticLassos(sample, np.flatnonzero(usable), allowed[block])
    coefficients, criteria = _Paths(lassos, allowed[block].sum(axis=1), gamma, n).best()
    slopes[block] = coefficients[:, :-1] / lassos.spreads
    intercepts[usable] = coefficients[:, -1] - slopes[block] @ lassos.means
    return Regressions(intercepts, slopes, float(criteria.sum()), lassos.converged)


class _Paths:
    """Finds each path's best point by halving the gaps that could hold a better one. Arrays are (variables, points)."""

    def __init__(self, lassos: LogisticLassos, predictors: Ints, gamma: float, n: float) -> None:
        self._lassos, self._n = lassos, n
        self._prices = math.log(n) + 2 * gamma * np.log(np.maximum(predictors, 1))
        smallest = np.where(n < predictors, _SMALLEST_IF_WIDE, _SMALLEST)
        self._penalties = lassos.largest_penalties[:, None] * smallest[:, None] ** np.linspace(0, 1, POINTS)
        self._coefficients = np.zeros((len(predictors), POINTS, len(predictors) + 1))
        # Infinite at the points not yet visited.
        self._deviances, self._criteria = np.full((2, len(predictors), POINTS), np.inf)
        self._note(np.arange(len(predictors)), 0, *lassos.empty())

    def best(self) -> tuple[Floats, Floats]:
        """Each variable's coefficients and criterion at its best point."""
        variables: Ints = np.flatnonzero(self._penalties[:, 0] > 1e-9)
        with progress.task("Selecting") as advance:
            for last, point in pairwise((0, *_FIRST_POINTS)):
                self._visit(variables, point, self._coefficients[variables, last])
                advance(1)
            while len((gaps := self._promising_gaps())[0]):
                variables, before, after = gaps
                starts = (self._coefficients[variables, before] + self._coefficients[variables, after]) / 2
                self._visit(variables, (before + after) // 2, starts)
                advance(1)
        chosen = np.arange(len(self._prices)), self._criteria.argmin(axis=1)
        return self._coefficients[chosen], self._criteria[chosen]

    def _visit(self, variables: Ints, points: Ints | int, starts: Floats) -> None:
        self._note(variables, points, *self._lassos.solve(variables, self._penalties[variables, points], starts))

    def _note(self, variables: Ints, points: Ints | int, coefficients: Floats, losses: Floats) -> None:
        at, sizes = (variables, points), (coefficients[:, :-1] != 0).sum(axis=1)
        self._coefficients[at], self._deviances[at] = coefficients, 2 * self._n * losses
        self._criteria[at] = self._deviances[at] + sizes * self._prices[variables]

    def _promising_gaps(self) -> tuple[Ints, Ints, Ints]:
        """Their variables, and the visited points at their two ends. Points past a path's end are forgotten."""
        variables, points = np.nonzero(self._deviances < np.inf)
        follows = points[1:] > 0
        variables, before, after = variables[1:][follows], points[:-1][follows], points[1:][follows]
        deviances, empty = self._deviances[variables, after], self._deviances[variables, 0]
        gains = (self._deviances[variables, before] - deviances) / (after - before)
        ended = ((gains < _LEAST_GAIN * empty) | (deviances < _LEAST_LEFT * empty)) & (after >= _FEWEST_POINTS - 1)
        ends = np.full(len(self._prices), POINTS)
        np.minimum.at(ends, variables[ended], after[ended])
        past = np.arange(POINTS) > ends[:, None]
        self._deviances[past] = self._criteria[past] = np.inf
        # Within a gap the deviance only falls, and a predictor with one sign at both ends is taken to stay.
        staying = (self._coefficients[variables, before, :-1] * self._coefficients[variables, after, :-1] > 0).sum(1)
        promising = deviances + staying * self._prices[variables] < self._criteria.min(axis=1)[variables]
        # If the best point is the last, the true end may lie in either of the two gaps before it.
        last = ended & (after == self._criteria.argmin(axis=1)[variables])
        promising |= last | (np.roll(last & (before > 0), -1))
        promising &= (after - before > 1) & (after <= ends[variables])
        return variables[promising], before[promising], after[promising]
