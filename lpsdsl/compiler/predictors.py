"""The basis columns on some rows, as a matrix to multiply by: dense if they are few, and otherwise sparse.

A row of many-levelled variables is mostly zeros, and mostly agrees with the commonest row. So the sparse form is a
product of two factors: which uncommon states each row has, and what each such state changes in the columns.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.columns import Columns
from lpsdsl.schema import MISSING, Rows

# A sparse product takes as long for one entry of a row as BLAS does for this many columns, plus a fixed cost.
_SPARSE_COST, _SPARSE_OVERHEAD = 10, 80


class Predictors:
    """X, as (rows, columns + 1) with ones in the last column. The columns of a MISSING state are zero."""

    def __init__(self, columns: Columns, rows: Rows, dtype: Any) -> None:
        self._dense: Floats | None = None
        width, variables = columns.count + 1, len(columns.basis.variables)
        if width > _SPARSE_OVERHEAD + variables and columns.discrete_count == columns.count:
            modes = np.array([np.bincount(states - MISSING).argmax() + MISSING for states in rows.states.T.astype(int)])
            if width > _SPARSE_OVERHEAD + _SPARSE_COST * np.count_nonzero(rows.states != modes) / len(rows):
                self._states, self._changes = _factors(columns, rows.states, modes, dtype)
                return
        self._dense = columns.evaluate(rows).astype(dtype, copy=False)
        if rows.states.min() == MISSING:
            self._dense[:-1] *= rows.states.T[columns.owners] != MISSING

    def times(self, matrix: Floats) -> Floats:
        """(columns + 1, k) → (X · matrix)ᵀ, as a new (k, rows) array."""
        if self._dense is not None:
            return matrix.T @ self._dense
        return np.ascontiguousarray((self._states @ (self._changes @ matrix)).T)

    def pull(self, by_row: Floats) -> Floats:
        """The transpose of `times`: (k, rows) → (columns + 1, k)."""
        if self._dense is not None:
            return self._dense @ by_row.T
        return self._changes.T @ (self._states.T @ np.ascontiguousarray(by_row.T))


def _factors(columns: Columns, states: Ints, modes: Ints, dtype: Any) -> tuple[Any, Any]:
    """(rows, cells) and (cells, columns + 1). A cell is an uncommon state; the last is the commonest row."""
    from scipy.sparse import csr_array

    uncommon = np.column_stack([states != modes, np.ones(len(states), bool)])
    stride = int(states.max()) + 1 - MISSING
    codes = np.column_stack([states, np.zeros(len(states), np.int32)]) - MISSING
    codes += stride * np.arange(codes.shape[1], dtype=np.int32)
    cells, cell = np.unique(codes[uncommon], return_inverse=True)
    starts = np.append(0, np.cumsum(uncommon.sum(axis=1))).astype(np.int32)
    by_row = csr_array((np.ones(len(cell), dtype), cell.astype(np.int32), starts), (len(states), len(cells)))
    variable, state = np.divmod(cells[:-1], stride)
    entries = [(np.array([len(cells) - 1]), np.array([columns.count]), np.ones(1))]
    for kin in columns.kindred:
        table = np.pad(kin.table, ((0, 1), (0, 0)))
        own = np.flatnonzero(np.isin(variable, kin.variables))
        changes = table[state[own] + MISSING] - table[modes[variable[own]]]
        which, place = np.nonzero(changes)
        member = np.searchsorted(kin.variables, variable[own])
        entries.append((own[which], kin.columns[member[which], place], changes[which, place]))
        commonest = table[modes[kin.variables]]
        used = commonest != 0
        entries.append((np.full(used.sum(), len(cells) - 1), kin.columns[used], commonest[used]))
    row, column, value = (np.concatenate(each) for each in zip(*entries, strict=True))
    return by_row, csr_array((value.astype(dtype), (row, column)), (len(cells), columns.count + 1))
