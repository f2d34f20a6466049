"""Basis columns: the functions of one variable that every statistic is built from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.schema import Domain, Variable


@lru_cache(maxsize=256)
def canonical_basis(domain: Domain) -> Floats:
    """A (states, states - 1) table whose columns, with the constant, span every function of the state.

    A categorical domain has the indicators of all levels but the first. A numeric one
    has its value, then the indicators of all states but the first two, so that a
    product of numeric variables is a single monomial. A domain without a reference
    level has one column more: the indicator of every level.
    """
    table = np.eye(domain.size)[:, int(domain.has_reference) :].copy()
    if domain.values and domain.size > 1:
        table[:, 0] = domain.values
    table.flags.writeable = False
    return table


@dataclass(frozen=True)
class RealColumn:
    """x^power of a `real` variable, times 1[x > threshold] (or ≥, if `inclusive`) where there is one."""

    variable: int
    power: int
    threshold: float | None = None
    inclusive: bool = False

    def evaluate(self, values: Floats) -> Floats:
        if self.threshold is None:
            return values**self.power
        above = values >= self.threshold if self.inclusive else values > self.threshold
        return values**self.power * above


@dataclass(frozen=True, eq=False)
class Basis:
    """Numbers the basis columns: each discrete variable's canonical ones in turn, then `real_columns`."""

    variables: tuple[Variable, ...]
    real_columns: tuple[RealColumn, ...] = ()

    @cached_property
    def offsets(self) -> Ints:
        """Discrete variable v owns the columns offsets[v] … offsets[v + 1] - 1."""
        widths = [max(variable.domain.size - variable.domain.has_reference, 0) for variable in self.variables]
        return np.concatenate([[0], np.cumsum(widths)]).astype(np.intp)

    @cached_property
    def owners(self) -> Ints:
        """The variable of each column."""
        discrete = np.repeat(np.arange(len(self.variables)), np.diff(self.offsets))
        return np.concatenate([discrete, [column.variable for column in self.real_columns]]).astype(np.intp)

    def real(self, column: int) -> RealColumn | None:
        """None for a discrete variable's column."""
        return self.real_columns[column - self.offsets[-1]] if column >= self.offsets[-1] else None

    def state(self, column: int) -> int:
        """The state of which a discrete column is the indicator. For a numeric variable, 1 means its value."""
        variable = self.owners[column]
        return int(column - self.offsets[variable]) + self.variables[variable].domain.has_reference

    def table(self, column: int) -> Floats:
        """The value of a discrete variable's column in each of its states."""
        variable = self.owners[column]
        return canonical_basis(self.variables[variable].domain)[:, column - self.offsets[variable]]
