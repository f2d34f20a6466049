"""Models that are a plain Ising network, for the estimators that have a quicker or a special way with those."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import some_of


def ising_obstacle(kernels: Kernels) -> str | None:
    """Why the model is not two-state visible variables, each with a threshold, and pairs with a weight each."""
    variables, weights, monomials = kernels.variables, kernels.weights, kernels.columns.monomials
    if kernels.structure.tables or kernels.structure.rules:
        return "has `require`, or a function of a total"
    if others := [variable.label for variable in variables if variable.role != "visible"]:
        return f"has hidden or given variables ({some_of(others, 3)})"
    if others := [variable.label for variable in variables if variable.domain.size != 2]:
        return f"has variables without exactly two states ({some_of(others, 3)})"
    if others := [variable.label for variable in variables if not variable.domain.has_reference]:
        return f"has `potts` variables, with a weight for each level ({some_of(others, 3)})"
    orders = (monomials[weights.monomial] >= 0).sum(axis=1)
    if not (weights.plain and np.isin(orders, (1, 2)).all()):
        return "has tied weights, or terms other than single variables and pairs"
    if np.any(weights.offset):
        return "fixes weights at values other than 0"
    if (orders == 1).sum() < len(variables):
        return "lacks a free threshold for some variable, as `term b = each(…)` would give"
    return None


@dataclass(frozen=True, eq=False)
class Ising:
    """Entry k of θ multiplies `coefficient[k]` · x[first[k]] · x[second[k]], where x[count] is 1.

    Variable i is `low[i]` in its first state, and `step[i]` more in its second.
    """

    first: Ints
    second: Ints
    coefficient: Floats
    low: Floats
    step: Floats

    @classmethod
    def of(cls, kernels: Kernels) -> Ising:
        """For a model without an `ising_obstacle`."""
        scopes = kernels.columns.scopes[kernels.weights.monomial]
        second = np.pad(scopes, [(0, 0), (0, 1)], constant_values=-1)[:, 1] % (len(kernels.variables) + 1)
        low, high = np.array([variable.domain.values or (0, 1) for variable in kernels.variables], float).T
        return cls(scopes[:, 0], second, kernels.weights.coefficient, low, high - low)

    @staticmethod
    @lru_cache(maxsize=4)
    def if_plain(kernels: Kernels) -> Ising | None:
        return None if ising_obstacle(kernels) else Ising.of(kernels)

    @cached_property
    def places(self) -> Ints:
        """The `matrix` of each weight's place in θ."""
        return self.matrix(np.arange(len(self.first)))

    @cached_property
    def steps_where_present(self) -> Floats:
        """Row i has variable i's step wherever the `matrix` has a weight, and 0 elsewhere."""
        return self.matrix(np.ones(len(self.first))) * self.step[:, None]

    @property
    def count(self) -> int:
        return len(self.low)

    @property
    def is_pair(self) -> Flags:
        return self.second < self.count

    def matrix(self, by_weight: np.ndarray) -> np.ndarray:
        """(variables, variables + 1): the pairs' values on both sides of the diagonal, then the thresholds'."""
        matrix = np.zeros((self.count + 1, self.count + 1), by_weight.dtype)
        matrix[self.first, self.second] = matrix[self.second, self.first] = by_weight
        return matrix[:-1]

    def theta_of(self, thresholds: Floats, edges: Floats) -> Floats:
        """θ for a network in 0/1 coding; `edges` is a symmetric matrix."""
        edges = edges / np.outer(self.step, self.step)
        matrix = np.column_stack([edges, thresholds / self.step - edges @ self.low])
        return matrix[self.first, self.second] / self.coefficient
