"""Equal rows merged, quickly where a whole row fits into one number."""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows

_EXACT_IN_FLOAT32, _EXACT_IN_FLOAT64 = 1 << 24, 1 << 53


def merge_rows(rows: Ints, counts: Floats | None) -> tuple[Ints, Floats]:
    """The distinct rows in lexicographic order, with their summed counts. None counts each row once."""
    width = rows.shape[1]
    low = int(rows.min(initial=0))
    base = int(rows.max(initial=0)) - low + 1
    if not rows.size or width > 53 or base**width > _EXACT_IN_FLOAT64:
        first, rank = distinct_rows(rows)
        return rows[first], np.bincount(rank, counts, len(first)).astype(float)
    keys = _keys(rows, low, base)
    if counts is None:
        keys, merged = np.unique(keys, return_counts=True)
    elif base**width <= 8 * len(rows):
        merged = np.bincount(keys, counts)
        keys = np.flatnonzero((merged if counts.all() else np.bincount(keys)) > 0).astype(keys.dtype)
        merged = merged[keys]
    else:
        keys, rank = np.unique(keys, return_inverse=True)
        merged = np.bincount(rank, counts)
    return _rows(keys, low, base, width, rows.dtype), merged.astype(float)


def merge_weighted(rows: Ints, sums: Floats, clustered: bool) -> tuple[Ints, Floats]:
    """`merge_rows` for a survey, whose `sums` hold each entry's rows, total weight and total squared weight.

    Rows of weight 0 stay apart. Without clusters so do rows of different weights, as each row is then a cluster.
    """
    rank = distinct_rows(rows)[1] if rows.size else np.zeros(len(rows), np.intp)
    apart = sums[:, 1] > 0 if clustered else sums[:, 1] / np.where(sums[:, 0] > 0, sums[:, 0], 1)
    kinds, kind = np.unique(apart, return_inverse=True)
    _, first, entry = np.unique(rank.astype(np.int64) * len(kinds) + kind, return_index=True, return_inverse=True)
    return rows[first], np.column_stack([np.bincount(entry, column, len(first)) for column in sums.T])


def _keys(rows: Ints, low: int, base: int) -> Ints:
    """Each row read as the digits of a number. The product is in floats, as BLAS has none for integers."""
    count, width = rows.shape
    small = base**width <= _EXACT_IN_FLOAT32
    places = np.array([base**j for j in reversed(range(width))], np.float32 if small else np.float64)
    keys: Ints = np.empty(count, np.int32 if small else np.int64)
    for part in chunks(count, width, 1 << 16):
        digits = rows[part].astype(places.dtype)
        if low:
            digits -= low
        keys[part] = digits @ places
    return keys


def _rows(keys: Ints, low: int, base: int, width: int, dtype: np.dtype[np.integer]) -> Ints:
    """The rows that these keys stand for. Several digits at a time are looked up in a table."""
    step = max(1, min(width, int(math.log(1100, max(2, base)))))
    table = (np.arange(base**step)[:, None] // base ** np.arange(step - 1, -1, -1) % base + low).astype(dtype)
    groups = -(-width // step)
    rows = np.empty((len(keys), width), dtype)
    for part in chunks(len(keys), width, 1 << 18):
        rest = keys[part]
        entries = np.empty((len(rest), groups), np.intp)
        for j in reversed(range(groups)):
            higher = rest // len(table)
            entries[:, j] = rest - higher * len(table)
            rest = higher
        rows[part] = table.take(entries, axis=0).reshape(len(entries), -1)[:, -width:]
    return rows
