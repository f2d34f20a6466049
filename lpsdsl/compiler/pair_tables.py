"""ψ of a narrow pairwise model by a few look-ups for each row, which on many rows is quicker than matrix products.

The variables form groups of up to 64 joint states. With the columns' values V in those states and the matrix J of
coefficients, a pair of groups has the table Vg · J · Vhᵀ, and ψ is the sum of one entry from each such table. The
transpose counts the rows in each entry.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import combinations

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.patterns import Rows

_STATES, _MOST_GROUPS = 64, 6


class PairTables:
    """`values[g]` is (states of group g, columns + 1). It is 0 in the other groups' columns, and 1 in the last."""

    def __init__(self, kernels: Kernels, groups: list[list[int]]) -> None:
        self.weights, self.sizes, self.groups = kernels.weights, kernels.sizes, groups
        self.monomials, self.values = kernels.columns.monomials, []
        for group in groups:
            states = np.zeros((kernels.sizes[group].prod(), len(kernels.variables)), np.intp)
            states[:, group] = np.indices(kernels.sizes[group].tolist()).reshape(len(group), -1).T
            values = kernels.columns.evaluate(Rows(states)).T * kernels.columns.of(np.array(group))
            values[:, -1] = 1.0
            self.values.append(values)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(kernels: Kernels) -> PairTables | None:
        """None unless all variables are visible and have few states, and the terms are single variables and pairs."""
        plain = len(kernels.visible) == len(kernels.variables) and kernels.columns.monomials.shape[1] == 2
        if (
            not plain
            or kernels.total_factors
            or kernels.sizes.max() > _STATES
            or (kernels.columns.monomials[:, 0] < 0).any()
        ):
            return None
        groups: list[list[int]] = [[]]
        for variable in kernels.visible.tolist():
            if kernels.sizes[[*groups[-1], variable]].prod() > _STATES:
                groups.append([])
            groups[-1].append(variable)
        return PairTables(kernels, groups) if 2 <= len(groups) <= _MOST_GROUPS else None

    def at(self, rows: Rows, theta: Floats) -> LookedUp:
        return LookedUp(self, rows, theta)


class LookedUp:
    """`values` and `pull` as in LogWeights, for complete rows."""

    def __init__(self, tables: PairTables, rows: Rows, theta: Floats) -> None:
        self._tables, values = tables, tables.values
        joint_states = [_joint_state(rows.states, group, tables.sizes) for group in tables.groups]
        matrix = np.zeros((values[0].shape[1],) * 2)
        matrix[tuple(tables.monomials.T)] = tables.weights.coefficients(theta)
        within, between = [((each @ matrix) * each).sum(axis=1) for each in values], (matrix + matrix.T)[:-1, :-1]
        self._entries: dict[tuple[int, int], Ints] = {}
        self.values = np.zeros(len(rows))
        for g, h in combinations(range(len(values)), 2):
            table = values[g][:, :-1] @ between @ values[h][:, :-1].T
            # A group's own terms ride along in its table with the first group.
            if g == 0:
                table += within[h] + within[0][:, None] * (h == 1)
            self._entries[g, h] = (joint_states[g] * np.uint16(table.shape[1]) + joint_states[h]).astype(np.intp)
            self.values += table.take(self._entries[g, h])

    def pull(self, weights: Floats) -> Floats:
        values = self._tables.values
        moments = np.zeros((values[0].shape[1],) * 2)
        for (g, h), entries in self._entries.items():
            counts = sums_by(entries, weights, len(values[g]) * len(values[h])).reshape(len(values[g]), -1)
            across = values[g][:, :-1].T @ counts @ values[h][:, :-1]
            moments[:-1, :-1] += across + across.T
            for group, axis in [(h, 0)] * (g == 0) + [(0, 1)] * (h == 1):
                moments += (values[group].T * counts.sum(axis=axis)) @ values[group]
        return self._tables.weights.pull(moments[tuple(self._tables.monomials.T)])


def _joint_state(states: Ints, group: list[int], sizes: Ints) -> Ints:
    joint = np.zeros(len(states), np.int8)
    for variable in group:
        joint *= np.int8(sizes[variable])
        joint += states[:, variable]
    return joint.astype(np.uint16)
