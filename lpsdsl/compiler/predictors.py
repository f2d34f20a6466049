"""The basis columns on some rows, as a matrix to multiply by: dense if they are few, and otherwise in factors.

A row of many-levelled variables is mostly zeros, and mostly agrees with the commonest row. So the factors are
which other states each row has, and what each such state changes in the columns. Only frequent states are held dense.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.columns import Columns
from lpsdsl.patterns import MISSING, Rows

# BLAS multiplies a whole column in the time that a sparse product takes for this share of its entries.
_DENSE_SHARE = 0.07
# With fewer columns than this beyond one for each variable, the factors cost more than they save.
_FEWEST_TO_FACTOR = 80


class Predictors:
    """X, as (rows, columns + 1) with ones in the last column. The columns of a MISSING state are zero."""

    def __init__(self, dense: Floats, sparse: Any = None, changes: Any = None) -> None:
        """Xᵀ itself, or the factors that `_factors` describes."""
        self._dense, self._sparse, self._changes = dense, sparse, changes

    @classmethod
    def of(cls, columns: Columns, rows: Rows, dtype: Any) -> Predictors:
        if columns.discrete_count == columns.count > _FEWEST_TO_FACTOR + len(columns.basis.variables):
            return cls(*_factors(columns, rows.states, dtype))
        dense = columns.evaluate(rows, dtype)
        if rows.states.min() == MISSING:
            dense[:-1] *= rows.states.T[columns.owners] != MISSING
        return cls(dense)

    def times(self, matrix: Floats) -> Floats:
        """(columns + 1, k) → (X · matrix)ᵀ, as a new (k, rows) array."""
        if self._changes is None:
            return matrix.T @ self._dense
        by_cell, common = self._changes @ matrix, len(self._dense)
        product = by_cell[:common].T @ self._dense
        product += (self._sparse @ by_cell[common:]).T
        return product

    def pull(self, by_row: Floats) -> Floats:
        """The transpose of `times`: (k, rows) → (columns + 1, k)."""
        if self._changes is None:
            return self._dense @ by_row.T
        turned = np.ascontiguousarray(by_row.T)
        return self._changes.T @ np.concatenate([self._dense @ turned, self._sparse.T @ turned])


def _factors(columns: Columns, states: Ints, dtype: Any) -> tuple[Floats, Any, Any]:
    """(common cells, rows), (rows, rare cells) and (cells, columns + 1).

    A cell is a state that occurs and is not its variable's commonest. One more, in every row, is the commonest row.
    """
    from scipy.sparse import csr_array

    modes = np.array([np.bincount(column - MISSING).argmax() + MISSING for column in states.T.astype(int)])
    uncommon = np.column_stack([states != modes, np.ones(len(states), bool)])
    stride = int(states.max()) + 1 - MISSING
    codes = np.column_stack([states, np.zeros(len(states), np.int32)]) - MISSING
    codes += stride * np.arange(codes.shape[1], dtype=np.int32)
    counts = np.bincount(codes[uncommon])
    cells = np.flatnonzero(counts)
    cell = (np.cumsum(counts > 0, dtype=np.int32) - 1)[codes[uncommon]]
    starts = np.append(0, np.cumsum(uncommon.sum(axis=1))).astype(np.int32)
    by_row = csr_array((np.ones(len(cell), dtype), cell, starts), (len(states), len(cells)))
    is_common = counts[cells] > _DENSE_SHARE * len(states)
    common, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common)
    changes = _changes(columns, *np.divmod(cells[:-1], stride), modes).astype(dtype)
    return by_row[:, common].T.toarray("C"), by_row[:, rare], changes[np.append(common, rare)]


def _changes(columns: Columns, variable: Ints, state: Ints, modes: Ints) -> Any:
    """What each cell changes in the commonest row's columns, and then that row itself. States count from MISSING."""
    from scipy.sparse import csr_array

    last = len(variable)
    entries = [(np.array([last]), np.array([columns.count]), np.ones(1))]
    for coding in columns.codings:
        table = np.pad(coding.table, ((0, 1), (0, 0)))
        members = np.flatnonzero(np.isin(variable, coding.variables))
        changes = table[state[members] + MISSING] - table[modes[variable[members]]]
        which, place = np.nonzero(changes)
        member = np.searchsorted(coding.variables, variable[members])
        entries.append((members[which], coding.columns[member[which], place], changes[which, place]))
        commonest = table[modes[coding.variables]]
        used = commonest != 0
        entries.append((np.full(used.sum(), last), coding.columns[used], commonest[used]))
    row, column, value = (np.concatenate(each) for each in zip(*entries, strict=True))
    return csr_array((value, (row, column)), (last + 1, columns.count + 1))
