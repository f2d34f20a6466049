"""A multilinear polynomial in the basis columns, and its partial derivatives, on many rows at once.

A monomial of order k is, in k ways, a column times a cofactor. With the coefficients laid
out as a (columns × cofactors) matrix, all local fields are one matrix product; for pairs
the cofactors are the columns themselves, and that product is J·U. So no array of
monomials × rows is ever formed.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.compiler.columns import products

# BLAS does about this many multiplications in the time that a gather does one.
DENSE_ADVANTAGE = 40
_CACHED_CELLS = 1 << 17
_FEWEST_ROWS = 1024


class OrderBlock:
    """The monomials of one order, two or more. `column` and `cofactor` are (order, monomials)."""

    def __init__(self, monomials: Ints, positions: Ints) -> None:
        self.positions = positions
        self.order = monomials.shape[1]
        self.span = slice(int(monomials.min()), int(monomials.max()) + 1)
        self.column = np.ascontiguousarray(monomials.T) - self.span.start
        width = self.span.stop - self.span.start
        self.cofactors: Ints | None = None
        if self.order == 2:
            self.cofactor, self.shape = self.column[::-1], (width, width)
        else:
            stacked = np.concatenate([np.delete(monomials, i, axis=1) for i in range(self.order)])
            first, rank = distinct_rows(stacked)
            self.cofactors, self.cofactor = stacked[first], rank.reshape(self.order, -1)
            self.shape = (width, len(first))
        self.dense = self.shape[0] * self.shape[1] <= max(DENSE_ADVANTAGE * self.column.size, 1 << 10)
        self._flat = self.column.astype(np.intp) * self.shape[1] + self.cofactor if self.dense else None

    def matrix(self, coefficients: Floats, dtype: np.dtype[Any]) -> Any:
        entries = coefficients[self.positions].astype(dtype, copy=False)
        if self._flat is None:
            from scipy.sparse import csr_array

            return csr_array((np.tile(entries, self.order), (self.column.ravel(), self.cofactor.ravel())), self.shape)
        matrix = np.zeros(self.shape, dtype)
        for flat in self._flat:
            matrix.ravel()[flat] = entries
        return matrix

    def _pieces(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Cofactors on a few rows at a time, so that temporary arrays stay in the cache."""
        width = self.shape[1] if self.dense else len(self.positions)
        fewest = _FEWEST_ROWS if self.cofactors is None and self.dense else 64
        for part in chunks(values.shape[1], width, max(_CACHED_CELLS, fewest * width)):
            piece = values[:, part]
            yield part, piece[self.span] if self.cofactors is None else products(piece, self.cofactors)

    def add_value(self, values: Floats, coefficients: Floats, total: Floats) -> None:
        matrix = self.matrix(coefficients / self.order, values.dtype)
        for part, cofactors in self._pieces(values):
            total[part] += np.einsum("cr,cr->r", matrix @ cofactors, values[self.span, part])

    def add_fields(self, values: Floats, coefficients: Floats, fields: Floats) -> None:
        matrix = self.matrix(coefficients, values.dtype)
        for part, cofactors in self._pieces(values):
            fields[self.span, part] += matrix @ cofactors

    def moments(self, values: Floats, weights: Floats) -> Floats:
        return self._against_cofactors(values, values, weights, 1)[0]

    def cofactor_sums(self, values: Floats, by_column: Floats) -> Floats:
        """Σ over rows of by_column[column] · cofactor, for each of a monomial's `order` columns."""
        return self._against_cofactors(values, by_column, None, self.order)

    def _against_cofactors(self, values: Floats, by_column: Floats, weights: Floats | None, count: int) -> Floats:
        total = np.zeros(self.shape if self.dense else (count, len(self.positions)))
        for part, cofactors in self._pieces(values):
            left = by_column[self.span, part] if weights is None else by_column[self.span, part] * weights[part]
            if self.dense:
                total += left @ cofactors.T
            else:
                for i in range(count):
                    total[i] += np.einsum("mr,mr->m", left[self.column[i]], cofactors[self.cofactor[i]])
        return total if self._flat is None else total.ravel()[self._flat[:count]]


class Polynomial:
    """Some monomials of a model. `positions` says where their coefficients stand among all of the model's.

    `ones` is the number of the row of ones. Methods whose names begin with `add_` accumulate into their last argument.
    """

    def __init__(self, monomials: Ints, positions: Ints, ones: int) -> None:
        orders = (monomials >= 0).sum(axis=1)
        if 8 * np.count_nonzero(orders == 2) >= ones**2 > 0:
            # Where pairs are dense, a linear term rides along in their matrix as a pair with the row of ones.
            monomials = monomials.copy()
            monomials[orders == 1, 1], orders[orders == 1] = ones, 2
        # The constant is the row of ones, so it counts as linear.
        self.linear_positions = positions[orders <= 1]
        self.linear_columns = monomials[orders <= 1, 0]
        self.blocks = [
            OrderBlock(monomials[orders == order, :order], positions[orders == order])
            for order in np.flatnonzero(np.bincount(orders))
            if order >= 2
        ]

    def _linear(self, values: Floats, coefficients: Floats) -> Floats:
        linear = np.zeros(len(values), values.dtype)
        linear[self.linear_columns] = coefficients[self.linear_positions]
        return linear

    def value(self, values: Floats, coefficients: Floats) -> Floats:
        linear = self._linear(values, coefficients)
        total = linear @ values if linear[:-1].any() else np.full(values.shape[1], linear[-1])
        for block in self.blocks:
            block.add_value(values, coefficients, total)
        return total

    def add_moments(self, values: Floats, weights: Floats, total: Floats) -> None:
        """Σ over rows of weight · monomial: the transpose of `value`."""
        weights = weights.astype(values.dtype, copy=False)
        if len(self.linear_positions):
            total[self.linear_positions] += (values @ weights)[self.linear_columns]
        for block in self.blocks:
            total[block.positions] += block.moments(values, weights)

    def fields(self, values: Floats, coefficients: Floats) -> Floats:
        """The derivative by each column, on each row. That by the row of ones means nothing."""
        fields = np.empty_like(values)
        fields[:] = self._linear(values, coefficients)[:, None]
        for block in self.blocks:
            block.add_fields(values, coefficients, fields)
        return fields

    def add_field_moments(self, values: Floats, by_column: Floats, total: Floats) -> None:
        """The transpose of `fields`. `by_column` is zero for the row of ones."""
        if len(self.linear_positions):
            total[self.linear_positions] += by_column.sum(axis=1)[self.linear_columns]
        for block in self.blocks:
            total[block.positions] += block.cofactor_sums(values, by_column).sum(axis=0)
