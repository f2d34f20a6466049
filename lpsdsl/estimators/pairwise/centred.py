"""Pseudo-likelihood with normal priors, in coordinates that suit L-BFGS.

A coupling moves its variables' mean fields as a main effect does, and that is what makes the problem stiff. So here
the coordinate of a main effect is its variable's field at the *mean* of the predictors. The couplings are themselves.
A MISSING cell is left out: it is neither predicted nor a predictor.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.predictors import Predictors
from lpsdsl.compiler.tiles import Tile, Tiles
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.regressions import Bits, Levels, Regressions, targets
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Operator, Point

# Correlated predictors make the curvature larger than its diagonal, so a whole first step would overshoot.
_FIRST_STEP = 0.3
# Whitening the predictors takes a few products of square matrices, which must cost less than a pass over the rows.
_MOST_WHITENED, _ROWS_PER_WHITENED = 400, 4
# The shares of a column's variance that stand for its curvature in the couplings and in its main effect. They suit
# tables whose variables nearly determine each other, which are the slow ones.
_UNEXPLAINED, _MAIN_SHARE = 0.7, 0.1
_ROWS_AT_ONCE = 4096


class _Evaluated(Point):
    def __init__(self, theta: Floats, value: float, gradient: Floats) -> None:
        self.theta, self.value, self._gradient = theta, value, gradient

    @property
    def gradient(self) -> Floats:
        return self._gradient

    def product(self, direction: Floats) -> Floats:
        raise TypeError("only values and gradients are known in these coordinates")


class _TileLoss:
    """One tile's part of the risk, as a function of its matrix of weights."""

    def __init__(self, tile: Tile, sample: Sample, pieces: list[tuple[slice, Predictors]], dtype: Any) -> None:
        self.tile, groups = tile, [coding for coding, _ in tile.groups]
        # From a variable's fields to the log odds of its states.
        self._steps = [(coding.table[1:] - coding.table[0]).astype(dtype) for coding in groups]
        stops = np.cumsum([len(coding.variables) * (len(coding.table) - 1) for coding in groups]).tolist()
        self._spans = [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]
        states, shares = sample.patterns.rows.states, sample.shares.astype(dtype)

        def predicted(rows: slice) -> list[Bits | Levels]:
            return [targets(states[rows, coding.variables].T, len(coding.table) - 1, shares[rows]) for coding in groups]

        self._regressions = Regressions([(rows, predictors, predicted(rows)) for rows, predictors in pieces])

    def at(self, matrix: Floats) -> tuple[float, Floats]:
        """The loss, and its derivative by each entry of `matrix`."""
        by_state = _mapped(matrix, [span for _, span in self.tile.groups], [steps.T for steps in self._steps])
        losses, slopes = self._regressions.at(by_state)
        return float(losses.sum()), _mapped(slopes, self._spans, self._steps)


def _mapped(matrix: Floats, spans: list[slice], tables: list[Floats]) -> Floats:
    """Each variable's run of columns, times the table of its group."""
    parts = [
        (matrix[:, span].reshape(-1, len(table)) @ table).reshape(len(matrix), -1)
        for span, table in zip(spans, tables, strict=True)
    ]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _tile_losses(sample: Sample, tiles: Tiles, dtype: Any) -> list[_TileLoss]:
    rows = sample.patterns.rows
    parts = chunks(len(rows), 1, -(-len(rows) // -(-len(rows) // budget().at_once(_ROWS_AT_ONCE))))
    pieces = [(part, Predictors.of(sample.kernels.columns, rows.take(part), dtype)) for part in parts]
    return [_TileLoss(tile, sample, pieces, dtype) for tile in tiles.all]


class CentredProblem:
    """The penalised risk of a model that `has_tiles`, in `dtype`. `mapper` runs the tiles."""

    def __init__(self, sample: Sample, penalty: Penalty, dtype: Any, mapper: Mapper = map) -> None:
        self._sample, self._penalty, self._dtype, self._mapper = sample, penalty, dtype, mapper
        self._tiles, self._size = Tiles(sample.kernels), sample.kernels.size
        self._losses = _tile_losses(sample, self._tiles, dtype)
        # With half a row added, no state is impossible.
        self._shares = [(sample.n * shares + 0.5) / (sample.n + 0.5 * len(shares)) for shares in sample.state_shares]
        means, self._squares = self._column_moments(1), self._column_moments(2)
        self._variances = np.maximum(self._squares - means**2, 1e-12 * self._squares)
        self._means = np.append(means[:-1], 0).astype(dtype)
        # The prior of the main effects is taken tile by tile, where their own values are known.
        self._precision = penalty.precision.astype(dtype)
        self._precision[np.concatenate([self._mains(tile)[1] for tile in self._tiles.all])] = 0
        self._centre = penalty.centre.astype(dtype) if penalty.centre.any() else None

    def _mains(self, tile: Tile) -> tuple[Ints, Ints]:
        """The tile's columns that have a free main effect, and where in θ those stand."""
        with_main = np.flatnonzero(tile.indices[-1] < self._size)
        return with_main, tile.indices[-1, with_main]

    def _column_moments(self, power: int) -> Floats:
        columns, sample = self._sample.kernels.columns, self._sample
        moments = np.ones(columns.count + 1)
        for coding in columns.codings:
            moments[coding.columns] = np.array([self._shares[v] for v in coding.variables]) @ coding.table**power
        if columns.discrete_count < columns.count:
            real = slice(columns.discrete_count, columns.count)
            parts = chunks(len(sample.patterns), columns.count)
            values = ((columns.evaluate(sample.patterns.rows.take(part))[real], sample.shares[part]) for part in parts)
            moments[real] = sum(each**power @ shares for each, shares in values)
        return moments

    def start(self) -> Floats:
        """The fit of the one-way margins."""
        start = self._penalty.centre.astype(self._dtype)
        for tile in self._tiles.all:
            effects = []
            for coding, _ in tile.groups:
                logs = np.log([self._shares[v] for v in coding.variables])
                effects.append(logs @ np.linalg.pinv(coding.table - coding.table.mean(axis=0), 1e-10).T)
            with_main, mains = self._mains(tile)
            start[mains] = np.concatenate(effects, axis=None)[with_main]
        return start

    def shifted(self, coordinates: Floats, sign: int) -> Floats:
        """From θ to these coordinates with `sign` 1, and back with -1."""
        result = coordinates.astype(self._dtype)
        padded = self._tiles.padded(result)
        for tile in self._tiles.all:
            with_main, mains = self._mains(tile)
            result[mains] += sign * (self._means @ padded.take(tile.indices))[with_main]
        return result

    def at(self, theta: Floats) -> Point:
        results = self._mapper(partial(self._tile_at, self._tiles.padded(theta)), self._losses)
        gradient, value = np.zeros(self._tiles.padded_size, self._dtype), 0.0
        for part in chunks(self._size, 1, 1 << 16):
            offset = theta[part] if self._centre is None else theta[part] - self._centre[part]
            value += float(np.multiply(self._precision[part], offset, out=gradient[part]) @ offset) / 2
        # The tiles are added in their order, so the sum does not depend on the threads.
        for tile, (loss, slopes) in zip(self._tiles.all, results, strict=True):
            np.add.at(gradient, tile.indices.ravel(), slopes.ravel())
            value += loss
        return _Evaluated(theta, value, gradient[: self._size])

    def _tile_at(self, padded: Floats, risk: _TileLoss) -> tuple[float, Floats]:
        matrix, (with_main, mains) = padded.take(risk.tile.indices), self._mains(risk.tile)
        matrix[-1, with_main] -= (self._means @ matrix)[with_main]
        loss, slopes = risk.at(matrix)
        offset = matrix[-1, with_main] - self._penalty.centre[mains]
        pull = self._penalty.precision[mains] * offset
        slopes[-1, with_main] += pull
        by_main = np.zeros(slopes.shape[1], self._dtype)
        by_main[with_main] = slopes[-1, with_main]
        slopes -= np.multiply(self._means[:, None], by_main, out=matrix)
        return loss + float(pull @ offset) / 2, slopes

    def gap(self, point: Point) -> float:
        """The most that the couplings can still lower the value, since their prior alone curves it this much."""
        total = 0.0
        for part in chunks(self._size, 1, 1 << 16):
            has_prior = self._precision[part] > 0
            total += float((point.gradient[part][has_prior] ** 2 / self._precision[part][has_prior]).sum()) / 2
        return total

    def preconditioner(self, point: Point, rough: bool) -> Operator:
        if self._sample.kernels.columns.count <= min(_MOST_WHITENED, len(self._sample.patterns) // _ROWS_PER_WHITENED):
            return self._whitening
        return self._by_diagonal()

    @cached_property
    def _whitening(self) -> Operator:
        """Allows for correlated predictors.

        If every column had the variance d given the others, the Hessian would take the symmetric matrix of couplings J
        to d·(C·J + J·C), where C is the columns' covariance. In the basis of C's eigenvectors that is a diagonal.
        """
        sample, count, size = self._sample, self._sample.kernels.columns.count, self._size
        moments = np.zeros((count + 1, count + 1))
        for part in chunks(len(sample.patterns), count):
            values = Predictors.of(sample.kernels.columns, sample.patterns.rows.take(part), self._dtype)
            moments += values.pull(values.times(np.eye(count + 1)) * sample.shares[part])
        spreads, basis = np.linalg.eigh((moments - np.outer(moments[-1], moments[-1]))[:-1, :-1])
        spreads = _UNEXPLAINED * self._variances[:-1].mean() * np.maximum(spreads, 0)
        curvatures = spreads + spreads[:, None] + 2 * float(self._precision.max()) + 1e-12
        indices, by_main = np.full((count, count), size), np.zeros(size, self._dtype)
        for tile in self._tiles.all:
            indices[:, tile.columns] = np.minimum(tile.indices[:-1], size)
            with_main, mains = self._mains(tile)
            by_main[mains] = 1 / (
                _MAIN_SHARE * self._variances[tile.columns[with_main]] + self._penalty.precision[mains]
            )
        indices = np.minimum(indices, indices.T)
        cells = np.flatnonzero(np.triu(indices < size))

        def inverse(gradient: Floats) -> Floats:
            matrix, step = np.append(gradient, 0)[indices], gradient * by_main
            step[indices.flat[cells]] = (basis @ (basis.T @ matrix @ basis / curvatures) @ basis.T).flat[cells]
            return _FIRST_STEP * step

        return inverse

    def _by_diagonal(self) -> Operator:
        """The inverse of the diagonal that the Hessian has where the variables are independent."""
        diagonal = np.zeros(self._tiles.padded_size, self._dtype)
        diagonal[: self._size] = self._penalty.precision
        spreads = np.append(self._variances[:-1], 1.0).astype(self._dtype)
        for tile in self._tiles.all:
            by_predictor = np.where(tile.indices[-1] < self._size, spreads[:, None], self._squares[:, None])
            cells = (by_predictor * self._variances[tile.columns]).astype(self._dtype)
            np.add.at(diagonal, tile.indices.ravel(), cells.ravel())
        inverse = np.divide(_FIRST_STEP, diagonal[: self._size], out=diagonal[: self._size])
        return lambda gradient: gradient * inverse
