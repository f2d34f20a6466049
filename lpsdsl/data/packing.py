"""Two ways to keep rows in less memory: equal ones merged, or each packed into a few bits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.parallel.packed import Layout, compact
from lpsdsl.patterns import Rows

_EXACT_IN_FLOAT32, _EXACT_IN_FLOAT64 = 1 << 24, 1 << 53
_CELLS_PACKED_TOGETHER = 1 << 22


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
    return _digits(keys, low, base, width, rows.dtype), merged.astype(float)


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


def _digits(keys: Ints, low: int, base: int, width: int, dtype: np.dtype[np.integer]) -> Ints:
    """The rows that these keys stand for."""
    columns = np.empty((width, len(keys)), dtype)
    for column in columns[::-1]:
        higher = keys // base
        column[:], keys = keys - higher * base + low, higher
    return np.ascontiguousarray(columns.T)


@dataclass(frozen=True, eq=False)
class PackedRows:
    """`words` hold the codes of the variables, and `groups` those of a survey's strata and clusters."""

    layout: Layout
    words: Ints
    groups: Ints
    counts: Floats | None

    def __len__(self) -> int:
        return len(self.groups)


def packed_rows(codes: Ints, counts: Floats | None, width: int) -> Iterator[PackedRows]:
    """The first `width` columns are the variables'."""
    for rows in chunks(len(codes), width, _CELLS_PACKED_TOGETHER):
        cells = np.ascontiguousarray(codes[rows, :width].T).T
        layout, amounts = Layout.of(Rows(cells)), None if counts is None else compact(counts[rows].copy())
        yield PackedRows(layout, layout.pack(cells), codes[rows, width:].copy(), amounts)
