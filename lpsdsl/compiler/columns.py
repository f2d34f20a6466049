"""The values of the basis columns on rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.errors import DataError
from lpsdsl.patterns import Rows
from lpsdsl.schema import Domain
from lpsdsl.symbolic.basis import Basis, RealColumn, canonical_basis

# Squares of such values still fit in single precision.
MAX_REAL = 1e15


@dataclass(frozen=True, eq=False)
class SharedCoding:
    """A contrast matrix, `table`, with the discrete variables that it codes. They can be handled as one array."""

    variables: Ints
    columns: Ints  # (variables, columns of one variable)
    table: Floats  # (states, columns of one variable)

    @property
    def flips(self) -> bool:
        """Whether each variable has two states and one column."""
        return self.table.shape == (2, 1)

    @cached_property
    def members(self) -> Ints | slice:
        """`variables`, as an index that gives a view where it can."""
        return as_slice(self.variables)

    @cached_property
    def forms(self) -> list[tuple[Ints | slice, float, float, int]]:
        """(columns, offset, slope, level) for each column of the table, which is offset + slope·s + [s = level].

        It is the indicator of a level, or else the variable's value, which rises evenly with its state s.
        """
        return [
            (as_slice(columns), 0.0, 0.0, int(values.argmax()))
            if np.count_nonzero(values) == 1 and values.max() == 1
            else (as_slice(columns), values[0], values[1] - values[0], -1)
            for columns, values in zip(self.columns.T, self.table.T, strict=True)
        ]

    def take(self, which: Ints | Flags) -> SharedCoding:
        return SharedCoding(self.variables[which], self.columns[which], self.table)


class Columns:
    """The basis columns in `monomials` or among the `further` ones, numbered afresh in the order of the Basis.

    `evaluate` appends a row of ones, so that the -1 that pads a monomial picks the constant.
    """

    def __init__(self, basis: Basis, monomials: Ints, further: Ints | None = None) -> None:
        self.basis = basis
        in_use = np.zeros(len(basis.owners) + 1, bool)
        in_use[monomials] = True
        if further is not None:
            in_use[further] = True
        self.ids = np.flatnonzero(in_use[:-1])
        self.owners = basis.owners[self.ids]
        self.count = len(self.ids)
        self.discrete_count = int(np.searchsorted(self.ids, basis.offsets[-1]))
        self.reals = [basis.real_columns[column] for column in self.ids[self.discrete_count :] - basis.offsets[-1]]
        renumbered = np.full(len(in_use), -1, np.int32)
        renumbered[self.ids] = np.arange(self.count)
        self.monomials: Ints = renumbered[monomials] if monomials.shape[1] else np.full((len(monomials), 1), -1)

    @property
    def scopes(self) -> Ints:
        """The variables of each monomial, padded with -1."""
        return np.append(self.owners, -1)[self.monomials]

    def of(self, variables: Ints) -> Flags:
        """Which columns belong to these variables. The last entry, for the row of ones, is False."""
        return np.append(np.isin(self.owners, variables), False)

    @cached_property
    def starts(self) -> Ints:
        """Discrete variable v has the columns starts[v] … starts[v + 1] - 1."""
        return np.searchsorted(self.ids, self.basis.offsets)

    @cached_property
    def tables(self) -> dict[int, Floats]:
        """Each discrete column's value in each state of its variable."""
        return {column: self.basis.table(self.ids[column]) for column in range(self.discrete_count)}

    @cached_property
    def codings(self) -> list[SharedCoding]:
        members: dict[tuple[Domain, tuple[int, ...]], list[int]] = {}
        for v, variable in enumerate(self.basis.variables):
            if variable.domain.kind != "real":
                used = self.ids[self.starts[v] : self.starts[v + 1]] - self.basis.offsets[v]
                members.setdefault((variable.domain, tuple(used.tolist())), []).append(v)
        return [
            SharedCoding(
                np.array(group),
                self.starts[group, None] + np.arange(len(used)),
                canonical_basis(domain)[:, used],
            )
            for (domain, used), group in members.items()
        ]

    def codings_of(self, variables: Ints) -> list[SharedCoding]:
        chosen = [(coding, np.isin(coding.variables, variables)) for coding in self.codings]
        return [coding.take(keep) for coding, keep in chosen if keep.any()]

    def evaluate(self, rows: Rows, dtype: DTypeLike = float) -> Floats:
        """(columns + 1, rows). The columns of a MISSING state mean nothing."""
        values = np.empty((self.count + 1, len(rows)), dtype)
        values[-1] = 1.0
        by_variable, number = np.ascontiguousarray(rows.states.T), values.dtype.type
        for coding in self.codings:
            states = by_variable[coding.members]
            for columns, offset, slope, level in coding.forms:
                values[columns] = states == level if level >= 0 else states * number(slope) + number(offset)
        values[self.discrete_count : -1] = self.evaluate_reals(rows)
        return values

    def evaluate_reals(self, rows: Rows) -> Floats:
        """The columns of the real variables alone."""
        values = np.empty((self.count - self.discrete_count, len(rows)))
        for row, real in zip(values, self.reals, strict=True):
            row[:] = self._real_values(real, rows.reals[real.variable])[rows.states[:, real.variable]]
        return values

    def _real_values(self, real: RealColumn, numbers: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            values = real.evaluate(numbers)
        if (too_large := ~(np.abs(values) <= MAX_REAL)).any():
            label, power = self.basis.variables[real.variable].label, f"^{real.power}" * (real.power > 1)
            raise DataError(
                f"`{label}{power}` is over the limit of {MAX_REAL:g} at the value {numbers[too_large][0]:g}. "
                "Use larger units"
            )
        return values


def as_slice(indices: Ints) -> Ints | slice:
    """A slice gives a view where an index array would give a copy."""
    if len(indices) and np.array_equal(indices, np.arange(indices[0], indices[0] + len(indices))):
        return slice(int(indices[0]), int(indices[0]) + len(indices))
    return indices


def products(values: Floats, monomials: Ints) -> Floats:
    """The value of each monomial on each row, as a new array."""
    if monomials.shape[1] == 0:
        return np.ones((len(monomials), values.shape[1]), values.dtype)
    result = values[monomials[:, 0]]
    for columns in monomials.T[1:]:
        result *= values[columns]
    return result


def left_packed(monomials: Ints, keep: np.ndarray) -> Ints:
    """The monomials with only the factors that `keep` marks, moved to the front and padded as before."""
    order = np.argsort(~keep, axis=1, kind="stable")
    packed = np.take_along_axis(np.where(keep, monomials, -1), order, axis=1)
    return packed[:, : max(1, int(keep.sum(axis=1).max(initial=0)))]
