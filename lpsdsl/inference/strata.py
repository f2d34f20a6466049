"""Strata: the rows that agree on every given variable."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.patterns import Rows


class Strata:
    """`of_row` numbers each row's stratum, and `rows` holds one row of each. Without given variables there is one."""

    def __init__(self, kernels: Kernels, rows: Rows) -> None:
        self.first, self.of_row = distinct_rows(rows.states[:, kernels.given])
        self.rows = rows.take(self.first)
        self.count = len(self.first)

    def sums(self, by_row: Floats) -> Floats:
        return by_row.sum(keepdims=True) if self.count == 1 else sums_by(self.of_row, by_row, self.count)

    def spread(self, by_stratum: Floats) -> Floats:
        """Each row's stratum's value, or one value that broadcasts."""
        return by_stratum if self.count == 1 else by_stratum[self.of_row]


def segment_maxima(values: Floats, segment: Ints, count: int) -> Floats:
    if count == 1:
        return values.max(keepdims=True)
    maxima = np.full(count, -np.inf)
    np.maximum.at(maxima, segment, values)
    return maxima


def segment_softmax(logs: Floats, segment: Ints, count: int) -> tuple[Floats, Floats]:
    """log Σ exp within each segment, and each entry's share of its segment's sum."""
    top = segment_maxima(logs, segment, count)
    shares = np.exp(np.maximum(logs - (top if count == 1 else top[segment]), -300.0))
    totals = shares.sum(keepdims=True) if count == 1 else sums_by(segment, shares, count)
    shares /= totals if count == 1 else totals[segment]
    return top + np.log(totals), shares


def add_segment_sums(columns: Floats, weights: Floats, segment: Ints, total: Floats) -> None:
    if total.shape[1] == 1:
        total[:, 0] += columns @ weights
        return
    order = np.argsort(segment, kind="stable")
    present, starts = np.unique(segment[order], return_index=True)
    total[:, present] += np.add.reduceat((columns * weights)[:, order], starts, axis=1)
