"""Weighted sums over rows of the product of every pair of basis columns: the curvature of a pairwise model."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.symbolic.ragged import fan_out

# A sparse product takes as long for one entry as BLAS does for this many.
_SPARSE_COST = 12


def pair_places(width: int) -> Ints:
    """Where the pair of any two of `width` things stands in a list of the upper triangle, row by row."""
    places = np.arange(width)
    first = np.minimum(places, places[:, None])
    return first * width - first * (first - 1) // 2 + np.abs(places - places[:, None])


def pair_work(values: Floats) -> float:
    """What `pair_sums` costs for each row of its weights, in BLAS's multiplications."""
    return min(_sparse_work(values), len(values) ** 2 * values.shape[1] / 2)


def _sparse_work(values: Floats) -> float:
    return _SPARSE_COST * float((np.count_nonzero(values, axis=0).astype(float) ** 2).sum()) / 2


def pair_sums(values: Floats, weights: Floats) -> Floats:
    """(columns, rows) and (k, rows) → (k, pairs of columns), in the order of `pair_places`."""
    width, places = len(values), pair_places(len(values))
    starts = np.append(places.diagonal(), places[-1, -1] + 1)
    sums = np.zeros((starts[-1], len(weights)))
    if (work := _sparse_work(values)) < starts[-1] * values.shape[1]:
        for part in chunks(values.shape[1], int(work / _SPARSE_COST / values.shape[1])):
            sums += _sparse_pairs(values[:, part], places) @ np.ascontiguousarray(weights[:, part].T)
        return np.ascontiguousarray(sums.T)
    parts = list(chunks(values.shape[1], starts[-1], max(1 << 16, 256 * starts[-1])))
    buffer = np.empty((starts[-1], parts[0].stop), values.dtype)
    for part in parts:
        piece, pairs = np.ascontiguousarray(values[:, part]), buffer[:, : part.stop - part.start]
        for first in range(width):
            np.multiply(piece[first:], piece[first], out=pairs[starts[first] : starts[first + 1]])
        sums += pairs @ weights[:, part].T
    return np.ascontiguousarray(sums.T)


def _sparse_pairs(values: Floats, places: Ints) -> Floats:
    from scipy.sparse import csc_array

    row, column = np.nonzero(values.T)
    counts, entries = np.bincount(row, minlength=values.shape[1]), values[column, row]
    first, offset = fan_out(np.cumsum(counts)[row] - np.arange(len(row)))
    second, starts = first + offset, np.append(0, np.cumsum(counts * (counts + 1) // 2))
    pairs = entries[first] * entries[second], places[column[first], column[second]], starts
    return csc_array(pairs, (places[-1, -1] + 1, values.shape[1]))
