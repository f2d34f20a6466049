"""A factor for each distinct total of a model: the tables over it and the positions that its rules allow.

A row of a table is a term like a monomial, and its coefficient follows those of all monomials.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, sums_by
from lpsdsl.compiler.columns import Columns, products
from lpsdsl.elimination import Lookup
from lpsdsl.symbolic.ragged import stacked
from lpsdsl.symbolic.structure import Structure
from lpsdsl.symbolic.totals import Total, TotalTable


@dataclass(frozen=True, eq=False)
class TermTable:
    """The terms `terms`: each is its row of `values` at the total's position, times the columns `cofactor`."""

    terms: slice
    cofactor: Ints
    values: Floats

    def scaled(self, by_row: Floats, columns: Floats) -> Floats:
        """(…, rows) times each row's cofactor."""
        return by_row * columns[self.cofactor].prod(axis=0) if len(self.cofactor) else by_row


@dataclass(frozen=True, eq=False)
class TotalFactor:
    """`terms` and `weights` run over the rows of all its tables. `allowed` is None if no rule tests the total.

    Methods take `positions` as (…, rows), and the rows' basis `columns`.
    """

    total: Total
    tables: tuple[TermTable, ...]
    terms: Ints
    weights: Ints  # among all weights
    allowed: Flags | None

    @cached_property
    def values(self) -> Floats:
        """(terms, positions)."""
        return np.concatenate([np.zeros((0, self.total.size)), *(table.values for table in self.tables)])

    @cached_property
    def cofactors(self) -> Ints:
        """The cofactor of each term, as a monomial."""
        repeated = (np.tile(table.cofactor, (len(table.values), 1)) for table in self.tables)
        return stacked([np.zeros((0, 1), np.intp), *repeated])

    @cached_property
    def ranges(self) -> Floats:
        """The most that each term changes from one position to the next."""
        return np.abs(np.diff(self.values[:, self.total.reachable])).max(axis=1, initial=0.0)

    def potentials(self, coefficients: Floats) -> list[Floats]:
        """Each table's part of log q by position, before its cofactor."""
        return [coefficients[table.terms] @ table.values for table in self.tables]

    def energies(self, potentials: list[Floats], positions: Ints, columns: Floats) -> Floats:
        energies = np.zeros(positions.shape)
        for table, potential in zip(self.tables, potentials, strict=True):
            energies += table.scaled(potential.take(positions), columns)
        return energies

    def add_moments(self, positions: Ints, weights: Floats, columns: Floats, total: Floats) -> None:
        """The transpose of `energies` as a function of the coefficients."""
        for table in self.tables:
            by_position = sums_by(positions.ravel(), table.scaled(weights, columns).ravel(), self.total.size)
            total[table.terms] += table.values @ by_position

    def differences(self, before: Ints, after: Ints, columns: Floats) -> Floats:
        """How each term changes from (rows,) to (ways, rows), as (terms, ways, rows)."""
        differences = self.values[:, after] - self.values[:, None, before]
        if (self.cofactors >= 0).any():
            differences *= products(columns, self.cofactors)[:, None]
        return differences

    def split(self, summed: Ints) -> tuple[Total, Lookup | None]:
        """What the other variables add to the position, and the Lookup over the summed ones if there are any."""
        total, inside = self.total, np.isin(self.total.variables, summed)
        if not inside.any():
            return total, None
        steps = {variable: total.addends[variable] for variable in total.variables[inside].tolist()}
        rest = Total(total.variables[~inside], total.states[~inside], total.steps[~inside], total.cuts)
        return rest, Lookup(steps, self.values, self.allowed)


def columns_with_totals(structure: Structure) -> Columns:
    """The columns of the monomials and the cofactors; and those of any variable that only a total holds."""
    basis, monomials = structure.basis, structure.expansion.monomials
    if not (structure.tables or structure.rules):
        return Columns(basis, monomials)
    lacking = np.zeros(len(basis.variables) + 1, bool)
    for total in {table.total for table in structure.tables} | {rule.total for rule in structure.rules}:
        lacking[total.variables] = True
    lacking[np.append(basis.owners, -1)[monomials]] = False
    cofactors = [table.cofactor for table in structure.tables]
    return Columns(basis, monomials, np.concatenate([np.flatnonzero(lacking[basis.owners]), *cofactors]))


def total_factors_of(structure: Structure, columns: Columns) -> list[TotalFactor]:
    tables: dict[Total, list[TotalTable]] = defaultdict(list)
    for table in structure.tables:
        tables[table.total].append(table)
    allowed: dict[Total, Flags] = {}
    for rule in structure.rules:
        allowed[rule.total] = rule.allowed & allowed.get(rule.total, True)
    total_factors, stop = [], len(columns.monomials)
    for total in dict.fromkeys([*tables, *allowed]):
        first, its_tables = stop, []
        for table in tables[total]:
            start, stop = stop, stop + len(table.weights)
            its_tables.append(TermTable(slice(start, stop), np.searchsorted(columns.ids, table.cofactor), table.values))
        weights = np.concatenate([np.zeros(0, np.intp), *(table.weights for table in tables[total])])
        total_factors.append(TotalFactor(total, tuple(its_tables), np.arange(first, stop), weights, allowed.get(total)))
    return total_factors
