"""Each variable's conditional given all the others, hidden ones included, for Gibbs sampling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.compiler.columns import Columns, Kindred, products
from lpsdsl.compiler.polynomial import DENSE_ADVANTAGE
from lpsdsl.compiler.stars import Splits
from lpsdsl.elimination.ordering import edges_of


@dataclass(frozen=True, eq=False)
class Conditional:
    """Kindred variables that share no monomial, and so can be drawn at the same time."""

    kin: Kindred
    on_columns: Any
    cofactors: Ints | None
    on_cofactors: Any

    def fields(self, values: Floats) -> Floats:
        """The derivative of log q by each of `kin.columns`, flattened, on each row."""
        fields = self.on_columns @ values
        if self.cofactors is not None:
            fields += self.on_cofactors @ products(values, self.cofactors)
        return fields

    def log_odds(self, values: Floats) -> Floats:
        """Each state's log odds against the likeliest, as (variables, states, rows)."""
        energies = self.kin.table @ self.fields(values).reshape(*self.kin.columns.shape, values.shape[1])
        return energies - energies.max(axis=1, keepdims=True)


def _matrix(entries: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    if shape[0] * shape[1] <= max(DENSE_ADVANTAGE * len(entries), 1 << 12):
        matrix = np.zeros(shape)
        matrix[rows, columns] = entries
        return matrix
    from scipy.sparse import csr_array

    return csr_array((entries, (rows, columns)), shape)


def colours(columns: Columns) -> Ints:
    """A greedy colouring in which variables that share a monomial differ."""
    count = len(columns.basis.variables)
    edges = np.sort(edges_of(columns.scopes), axis=1)
    edges = edges[np.argsort(edges[:, 1], kind="stable")]
    starts = np.searchsorted(edges[:, 1], np.arange(count + 1))
    colour = np.zeros(count, np.intp)
    for variable in range(count):
        taken = colour[edges[starts[variable] : starts[variable + 1], 0]]
        colour[variable] = np.argmin(np.bincount(taken, minlength=taken.max(initial=0) + 2))
    return colour


class Sweep:
    """The order in which a Gibbs sweep visits `variables`, for any coefficients."""

    def __init__(self, columns: Columns, splits: Splits, colour: Ints, variables: Ints) -> None:
        self._width = columns.count + 1
        self._splits = splits
        self._steps: list[tuple[Kindred, Ints, Ints]] = []
        starts = np.searchsorted(splits.column, np.arange(self._width))
        for kin in columns.kindred_among(variables):
            for shade in np.unique(colour[kin.variables]):
                own = colour[kin.variables] == shade
                step = Kindred(kin.variables[own], kin.columns[own], kin.table)
                first, lengths = starts[step.columns.ravel()], np.diff(starts)[step.columns.ravel()]
                rows = np.repeat(np.arange(len(lengths)), lengths)
                entries = np.arange(len(rows)) + (first - np.cumsum(lengths) + lengths)[rows]
                self._steps.append((step, rows, entries))

    def at(self, coefficients: Floats) -> list[Conditional]:
        conditionals = []
        for kin, rows, entries in self._steps:
            own, cofactors = coefficients[self._splits.monomial[entries]], self._splits.cofactor[entries]
            high = (cofactors[:, 1:] >= 0).any(axis=1)
            height = kin.columns.size
            low = _matrix(own[~high], rows[~high], cofactors[~high, 0] % self._width, (height, self._width))
            if high.any():
                first, rank = distinct_rows(cofactors[high])
                matrix = _matrix(own[high], rows[high], rank, (height, len(first)))
                conditionals.append(Conditional(kin, low, cofactors[high][first], matrix))
            else:
                conditionals.append(Conditional(kin, low, None, None))
        return conditionals
