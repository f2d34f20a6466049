"""Terms and restrictions that depend on many variables, but only through one sum."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Lookup:
    """Σ field_j · values[j, position], where position = the row's offset + Σ steps[variable][its state].

    A state whose position is not `allowed` is left out of the sum. It is a mask, and no weight of -∞,
    since that would turn a matrix product into NaN.
    """

    steps: Mapping[int, Ints]
    values: Floats  # (fields, positions)
    allowed: Flags | None = None

    @property
    def width(self) -> int:
        """The most numbers that one row's values take."""
        return len(self.values) * min(self.values.shape[1], math.prod(map(len, self.steps.values())))


class PlacedLookup:
    """A Lookup on the states of `scope`. Tables are (rows, one axis for each variable of the scope).

    Its fields are the rows `fields` of all fields, and its offsets the row `number` of all offsets.
    """

    def __init__(self, lookup: Lookup, scope: Sequence[int], fields: slice, number: int) -> None:
        self._lookup, self._scope, self.fields, self._number = lookup, scope, fields, number
        self.shape = tuple(len(lookup.steps[v]) if v in lookup.steps else 1 for v in scope)
        self.masks, self.weighs = lookup.allowed is not None, len(lookup.values) > 0

    @cached_property
    def _sums(self) -> tuple[Ints, Ints]:
        """The distinct sums of steps, and which of them each state has."""
        sums, rank = np.zeros(1, np.intp), np.zeros(1, np.intp)
        for variable in self._scope:
            if variable in self._lookup.steps:
                grown = sums[:, None] + self._lookup.steps[variable]
                sums, renumbered = np.unique(grown, return_inverse=True)
                rank = renumbered.reshape(grown.shape)[rank].ravel()
        return sums, rank

    def _positions(self, offsets: Ints) -> Ints:
        """(rows, distinct sums); one row stands for all if they are alike."""
        shifts = offsets[self._number]
        return (shifts[:1] if (shifts == shifts[0]).all() else shifts)[:, None] + self._sums[0]

    def _by_state(self, by_sum: np.ndarray) -> np.ndarray:
        return by_sum.take(self._sums[1], axis=1).reshape(-1, *self.shape)

    def forbidden(self, offsets: Ints) -> Flags:
        assert self._lookup.allowed is not None
        return self._by_state(~self._lookup.allowed[self._positions(offsets)])

    def energies(self, fields: Floats, offsets: Ints) -> Floats:
        values, table_fields = self._lookup.values[:, self._positions(offsets)], fields[self.fields]
        return self._by_state(
            table_fields.T @ values[:, 0] if values.shape[1] == 1 else np.einsum("fr,frs->rs", table_fields, values)
        )

    def moments(self, table: Floats, offsets: Ints) -> Floats:
        """The transpose of `energies`."""
        (sums, rank), rows = self._sums, len(table)
        others = tuple(1 + axis for axis, size in enumerate(self.shape) if size == 1)
        places = rank if rows == 1 else (rank + len(sums) * np.arange(rows)[:, None]).ravel()
        margin = (table.sum(axis=others) if others else table).ravel()
        by_sum = np.bincount(places, margin, rows * len(sums)).reshape(rows, -1)
        values = self._lookup.values[:, self._positions(offsets)]
        return values[:, 0] @ by_sum.T if values.shape[1] == 1 else np.einsum("rs,frs->fr", by_sum, values)


def running_sums(lookup: Lookup, first_new: int) -> tuple[Lookup, list[Lookup], dict[int, int]]:
    """The same lookup on one new variable, the rules that make that the sum, and the sizes of the new variables.

    Each new variable is the one before plus one more step, so that no table joins more than three variables.
    """
    constraints, sizes, before = [], {}, dict[int, Ints]()
    size = 1
    for new, (variable, steps) in enumerate(lookup.steps.items(), first_new):
        sizes[new] = size = size + int(steps.max())
        # Counting the new sum downwards makes the position size - 1 exactly where it equals before + step.
        balance = {**before, variable: steps, new: np.arange(size)[::-1]}
        constraints.append(Lookup(balance, np.zeros((0, 2 * size)), np.arange(2 * size) == size - 1))
        before = {new: np.arange(size)}
    return Lookup(before, lookup.values, lookup.allowed), constraints, sizes
