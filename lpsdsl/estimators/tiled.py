"""Pseudo-likelihood's value and gradient in one pass over the tiles of a pairwise model.

Here a MISSING cell is left out: it is neither predicted nor a predictor.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.predictors import Predictors
from lpsdsl.compiler.tiles import Tile, Tiles
from lpsdsl.estimators.objective import Sample
from lpsdsl.schema import MISSING

_ROWS_AT_ONCE = 4096
# Within these log odds, single precision neither overflows nor meets its slow denormal numbers.
_PLAIN_ODDS = 50.0


class _Targets:
    """The states of kindred variables on some rows, to be predicted from log odds against state 0."""

    def __init__(self, states: Ints, each: int, shares: Floats) -> None:
        count, rows = states.shape
        self.shape = (count, each, rows)
        self.shares = shares * (states != MISSING) if states.min() == MISSING else shares[None]
        variable, row = np.nonzero(states > 0)
        self._observed = (variable * each + states[variable, row] - 1) * rows + row
        self._observed_shares = shares[row]

    def loss(self, odds: Floats) -> float:
        """-Σ share · log p(state). `odds` become the derivatives by them."""
        flat, odds = odds.reshape(-1), odds.reshape(self.shape)
        loss, first = -_sum(flat[self._observed] * self._observed_shares), 1.0
        if flat.max() > _PLAIN_ODDS or flat.min() < -_PLAIN_ODDS:
            top = np.maximum(odds.max(axis=1), 0)
            np.maximum(odds - top[:, None], -_PLAIN_ODDS, out=odds)
            loss, first = loss + _sum(top * self.shares), np.exp(-top)
        totals = np.exp(odds, out=odds).sum(axis=1)
        totals += first
        odds *= (self.shares / totals)[:, None]
        flat[self._observed] -= self._observed_shares
        return loss + _sum(np.log(totals, out=totals) * self.shares)


def _sum(terms: Floats) -> float:
    return float(terms.sum(dtype=float))


class TileLoss:
    """One tile's part of the risk, as a function of its matrix of weights."""

    def __init__(self, tile: Tile, sample: Sample, batches: list[tuple[slice, Predictors]], dtype: Any) -> None:
        self.tile = tile
        # From a variable's fields to the log odds of its states.
        self._steps = [(kin.table[1:] - kin.table[0]).astype(dtype) for kin, _ in tile.groups]
        stops = np.cumsum([len(kin.variables) * (len(kin.table) - 1) for kin, _ in tile.groups]).tolist()
        self._spans = [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]
        states, shares = sample.patterns.rows.states, sample.shares.astype(dtype)
        self._batches = [
            (x, [_Targets(states[part, kin.variables].T, len(kin.table) - 1, shares[part]) for kin, _ in tile.groups])
            for part, x in batches
        ]

    def at(self, matrix: Floats) -> tuple[float, Floats]:
        """The loss, and its derivative by each entry of `matrix`."""
        by_state = _mapped(matrix, [span for _, span in self.tile.groups], [steps.T for steps in self._steps])
        loss, slopes = 0.0, None
        for predictors, targets in self._batches:
            odds = predictors.times(by_state)
            loss += sum(each.loss(odds[span]) for each, span in zip(targets, self._spans, strict=True))
            slopes = predictors.pull(odds) if slopes is None else np.add(slopes, predictors.pull(odds), out=slopes)
        assert slopes is not None
        return loss, _mapped(slopes, self._spans, self._steps)


def _mapped(matrix: Floats, spans: list[slice], tables: list[Floats]) -> Floats:
    """Each variable's run of columns, times the table of its group."""
    parts = [
        (matrix[:, span].reshape(-1, len(table)) @ table).reshape(len(matrix), -1)
        for span, table in zip(spans, tables, strict=True)
    ]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def tile_losses(sample: Sample, tiles: Tiles, dtype: Any) -> list[TileLoss]:
    rows = sample.patterns.rows
    step = -(-len(rows) // -(-len(rows) // _ROWS_AT_ONCE))
    batches = [
        (part, Predictors(sample.kernels.columns, rows.take(part), dtype)) for part in chunks(len(rows), 1, step)
    ]
    return [TileLoss(tile, sample, batches, dtype) for tile in tiles.all]
