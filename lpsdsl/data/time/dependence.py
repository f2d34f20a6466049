"""Dependence between rows that follow each other: seeing it, and choosing clusters that contain it."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.patterns import MISSING, Series

# An autocorrelation of 0.1 widens an error by a tenth. It must also lie this many standard errors above 0.
_PLAIN_CORRELATION, _PLAIN_Z = 0.1, 4.5
_SORTED_ASYMMETRY = 0.35
ENOUGH_UNITS = 30
_FEWEST_BLOCKS = 12
# Blocks this many autocorrelation times long leave about 3% of the variance out.
_TIMES_IN_A_BLOCK = 15
_MOST_COLUMNS = 64


def autocorrelations(codes: Ints) -> Floats:
    """For (rows, columns) in the file's order: each column's correlation with the row before, or 0 unless it is plain.

    It is 1 - (changes from one row to the next) / (changes over a fiftieth of the rows). The second count is what
    chance would give nearby, so a drift, or a sorting by group, age or score, yields nothing.
    Nor does a sorting by the columns themselves, which the checks below tell.
    """
    correlations = _plain(codes, [])
    if np.count_nonzero(correlations) < 2:
        return np.zeros_like(correlations)
    dependent = np.argsort(-correlations, kind="stable")[: np.count_nonzero(correlations)]
    runs = codes[np.append(True, (codes[1:] != codes[:-1]).any(axis=1))]
    by_one_key = not _plain(codes, [dependent[0]]).any()
    by_several = _is_sorted(codes[:, dependent[:2]]) or _is_sorted(codes[:, dependent])
    # Where no pattern ever comes back, equal rows may only have been listed together.
    by_pattern = len(distinct_rows(runs)[0]) == len(runs) and not _plain(runs, []).any()
    return correlations * (not (by_one_key or by_several or by_pattern))


def _plain(codes: Ints, held: list[int]) -> Floats:
    """Among the pairs of rows that agree in the `held` columns."""
    rows = len(codes)
    apart = max(rows // 50, min(20, rows // 10), 1)
    changes = [codes[: rows - apart] != codes[step : rows - apart + step] for step in (1, apart)]
    changes = [each[~each[:, held].any(axis=1)] for each in changes] if held else changes
    pairs = min(map(len, changes))
    near, far = (np.count_nonzero(each, axis=0) * pairs / max(len(each), 1) for each in changes)
    plain = (far - near > _PLAIN_CORRELATION * far) & (far - near > _PLAIN_Z * np.sqrt(far + near))
    return np.where(plain, 1 - near / np.maximum(far, 1), 0.0)


def _is_sorted(codes: Ints) -> bool:
    """In time a column goes from a to b about as often as back. Sorted, the first key that changes does not."""
    changes = codes[1:] != codes[:-1]
    keys, rows = np.argsort(changes.sum(axis=0), kind="stable"), np.flatnonzero(changes.any(axis=1))
    column = keys[changes[rows][:, keys].argmax(axis=1)]
    before, after = codes[rows, column].astype(np.intp), codes[rows + 1, column].astype(np.intp)
    kind = distinct_rows(np.column_stack([column, np.minimum(before, after), np.maximum(before, after)]))[1]
    surplus = np.abs(np.bincount(kind, np.sign(after - before)))
    return bool(np.maximum(surplus - np.sqrt(np.bincount(kind)) + 1, 0).sum() > _SORTED_ASYMMETRY * len(rows))


def clusters_in_time(series: Series, states: Ints) -> tuple[Ints, int | None]:
    """Each row's cluster, and the length of the blocks; None where the units themselves are the clusters.

    With few units, blocks double in length until they are many times the autocorrelation time of every column of
    `states`, which the variance of their means gives (the method of batch means).
    """
    lengths, order = np.bincount(series.unit), series.order
    if len(lengths) >= ENOUGH_UNITS:
        return series.unit, None
    columns = np.unique(np.linspace(0, states.shape[1] - 1, _MOST_COLUMNS).astype(np.intp))
    values = states[:, columns][order].astype(np.float32)
    known = values != MISSING
    values = (values - (values * known).sum(axis=0, dtype=float) / np.maximum(known.sum(axis=0), 1)) * known
    squares, unit = np.maximum((values**2).sum(axis=0), 1e-9), series.unit[order]
    rank = np.arange(len(unit)) - (np.cumsum(lengths) - lengths)[unit]

    def blocks(length: int) -> Ints:
        counts = np.maximum(np.rint(lengths / length).astype(np.intp), 1)
        return (np.cumsum(counts) - counts)[unit] + rank * counts[unit] // lengths[unit]

    length, block = 1, blocks(1)
    while block[-1] >= len(lengths) and (longer := blocks(2 * length))[-1] + 1 >= _FEWEST_BLOCKS:
        length, block = 2 * length, longer
        if length >= _TIMES_IN_A_BLOCK:
            totals = np.add.reduceat(values, np.flatnonzero(np.diff(block, prepend=-1)))
            if length >= _TIMES_IN_A_BLOCK * ((totals**2).sum(axis=0) / squares).max():
                break
    cluster = np.empty_like(block)
    cluster[order] = block
    return cluster, length if block[-1] >= len(lengths) else None
