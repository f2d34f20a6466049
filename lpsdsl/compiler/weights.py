"""The linear map from the free weights θ to the coefficients of the monomials, and then of the tables' rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.symbolic.structure import Structure


class WeightMap:
    """coefficients = offset + Aᵀθ, where A holds `coefficient` at (`weight`, `monomial`).

    Here the rows of the tables count as monomials too, after those of `Columns.monomials`.
    """

    def __init__(self, structure: Structure, total_factors: Sequence[TotalFactor]) -> None:
        expansion = structure.expansion
        self.size = len(structure.free)
        self.monomial_count = len(expansion.monomials) + sum(len(factor.terms) for factor in total_factors)
        self.weight, self.monomial = expansion.weight, expansion.monomial
        self.coefficient = expansion.coefficient
        if structure.tables:
            weight = np.concatenate([self.weight, *(factor.weights for factor in total_factors)])
            order = np.argsort(weight, kind="stable")
            self.weight = weight[order]
            self.monomial = np.concatenate([self.monomial, *(factor.terms for factor in total_factors)])[order]
            self.coefficient = np.append(self.coefficient, np.ones(len(weight) - len(self.coefficient)))[order]
        self.offset: Floats | float = 0.0
        if self.size < len(structure.fixed):
            values = structure.fixed[self.weight]
            free = np.isnan(values)
            fixed_part = (self.coefficient * values)[~free]
            self.offset = sums_by(self.monomial[~free], fixed_part, self.monomial_count)
            self.weight = np.searchsorted(structure.free, self.weight[free])
            self.monomial, self.coefficient = self.monomial[free], self.coefficient[free]
        self.one_each = np.array_equal(self.weight, np.arange(self.size))

    def coefficients(self, theta: Floats) -> Floats:
        return self.push(theta) + self.offset

    def push(self, direction: Floats) -> Floats:
        spread = direction if self.one_each else direction[self.weight]
        return sums_by(self.monomial, self.coefficient * spread, self.monomial_count)

    def pull(self, by_monomial: Floats) -> Floats:
        terms = self.coefficient * by_monomial[self.monomial]
        return terms if self.one_each else sums_by(self.weight, terms, self.size)

    @cached_property
    def matrix(self) -> Any:
        """A, as a scipy CSC array."""
        from scipy.sparse import csc_array

        return csc_array((self.coefficient, (self.weight, self.monomial)), (self.size, self.monomial_count))

    @cached_property
    def sole_weight(self) -> tuple[Ints, Floats]:
        """For each monomial, the weight that moves it alone and is alone in moving it (or -1), and its coefficient."""
        alone = np.bincount(self.monomial, minlength=self.monomial_count)[self.monomial] == 1
        alone &= np.bincount(self.weight, minlength=self.size)[self.weight] == 1
        weights, coefficients = np.full(self.monomial_count, -1), np.zeros(self.monomial_count)
        weights[self.monomial[alone]] = self.weight[alone]
        coefficients[self.monomial[alone]] = self.coefficient[alone]
        return weights, coefficients

    @cached_property
    def plain(self) -> bool:
        """Whether every weight has one monomial to itself."""
        return int((self.sole_weight[0] >= 0).sum()) == self.size


class Restriction:
    """A for some monomials: `weights` are those that move any of `monomials`, which leaves out the fixed ones."""

    def __init__(self, weight_map: WeightMap, monomials: Ints) -> None:
        self._matrix: Any = None
        self._scale: Floats | None = None
        if weight_map.plain:
            weights, coefficients = weight_map.sole_weight
            self.kept = np.flatnonzero(weights[monomials] >= 0)
            self.monomials = monomials[self.kept]
            self.weights: Ints = weights[self.monomials]
            if (coefficients[self.monomials] != 1).any():
                self._scale = coefficients[self.monomials, None]
        else:
            columns = weight_map.matrix[:, monomials]
            self.kept = np.flatnonzero(np.diff(columns.indptr))
            self.monomials = monomials[self.kept]
            self.weights = np.unique(columns.indices)
            self._matrix = columns[:, self.kept].tocsr()[self.weights]

    def pull(self, by_monomial: Floats) -> Floats:
        """(monomials, anything) → (weights, anything)."""
        if self._matrix is not None:
            return self._matrix @ by_monomial
        return by_monomial if self._scale is None else self._scale * by_monomial

    def pull_symmetric(self, matrix: Floats) -> Floats:
        return self.pull(self.pull(matrix).T)
