"""The fields that observed variables put on summed ones, and the sum over them with its derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.compiler.columns import left_packed
from lpsdsl.compiler.polynomial import Polynomial
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.elimination import JointPosterior, Summation
from lpsdsl.symbolic.ragged import stacked

_KEPT_CELLS = 1 << 25


class FieldMap:
    """log q = Σ_k field_k(observed) · summed monomial k. Each field is a polynomial, and most are linear.

    Each term of the `total_factors`, whose totals hold summed variables, has a further field: its cofactor.
    """

    def __init__(
        self, monomials: Ints, summed: Flags, positions: Ints, ones: int, total_factors: Sequence[TotalFactor]
    ) -> None:
        summed_parts = left_packed(monomials, summed)
        first, rank = distinct_rows(summed_parts)
        self.summed_monomials = summed_parts[first]
        self.observed = left_packed(monomials, ~summed & (monomials >= 0))
        if total_factors:
            positions = np.concatenate([positions, *(factor.terms for factor in total_factors)])
            self.observed = stacked([self.observed, *(factor.cofactors for factor in total_factors)])
        self.positions, self.count = positions, len(first) + len(positions) - len(rank)
        self.field = np.concatenate([rank, np.arange(len(first), self.count)])
        orders = (self.observed >= 0).sum(axis=1)
        self._bias = (positions[orders == 0], self.field[orders == 0])
        columns = self.observed[orders == 1, 0]
        self._span = slice(int(columns.min()), int(columns.max()) + 1) if len(columns) else slice(0, 0)
        # The linear terms' coefficients, and their cells in the flattened matrix of slopes.
        self._shape = (self.count, self._span.stop - self._span.start)
        self._slope = (positions[orders == 1], self.field[orders == 1] * self._shape[1] + columns - self._span.start)
        self._higher = []
        for field in np.unique(self.field[orders > 1]):
            of_field = (orders > 1) & (self.field == field)
            self._higher.append((field, Polynomial(self.observed[of_field], positions[of_field], ones)))

    def _slopes(self, coefficients: Floats, dtype: Any = float) -> Floats:
        positions, cells = self._slope
        slopes = np.zeros(self._shape, dtype)
        slopes.reshape(-1)[cells] = coefficients.take(positions).astype(dtype, copy=False)
        return slopes

    def value(self, values: Floats, coefficients: Floats) -> Floats:
        fields = self._slopes(coefficients, values.dtype) @ values[self._span]
        bias = np.zeros((self.count, 1), values.dtype)
        bias[self._bias[1], 0] = coefficients[self._bias[0]]
        fields += bias
        for field, polynomial in self._higher:
            fields[field] += polynomial.value(values, coefficients)
        return fields

    def add_moments(self, values: Floats, by_field: Floats, total: Floats) -> None:
        by_field = by_field.astype(values.dtype, copy=False)
        total[self._bias[0]] += by_field.sum(axis=1)[self._bias[1]]
        positions, cells = self._slope
        total[positions] += (by_field @ values[self._span].T).take(cells)
        for field, polynomial in self._higher:
            polynomial.add_moments(values, by_field[field], total)

    def derivatives(self, values: Floats, coefficients: Floats) -> Floats:
        """(fields, columns, rows); where all fields are linear, one row stands for all."""
        derivatives = np.zeros((self.count, len(values), values.shape[1] if self._higher else 1))
        derivatives[:, self._span] = self._slopes(coefficients)[:, :, None]
        for field, polynomial in self._higher:
            derivatives[field] += polynomial.fields(values, coefficients)
        return derivatives

    def add_derivative_moments(self, values: Floats, by_column: Floats, total: Floats) -> None:
        positions, cells = self._slope
        total[positions] += by_column[:, self._span].sum(axis=2).take(cells)
        for field, polynomial in self._higher:
            polynomial.add_field_moments(values, by_column[field], total)


class FieldSource(Protocol):
    """A linear map from the coefficients to fields, for `shape` = (layers, rows) configurations."""

    shape: tuple[int, int]

    def fields(self, coefficients: Floats, part: slice) -> Floats:
        """(fields, layers × rows of the part)."""

    def add_moments(self, by_field: Floats, part: slice, total: Floats) -> None:
        """The transpose of `fields`."""

    def offsets(self, part: slice) -> Ints | None:
        """What the observed cells add to each summed total, as (totals, layers × rows of the part)."""


class SumOut:
    """log Σ over the summed variables, for every configuration of a FieldSource.

    Rows go in chunks. Their posteriors are kept where they fit in memory, and computed again otherwise.
    """

    def __init__(self, summation: Summation, source: FieldSource, coefficients: Floats) -> None:
        self._summation, self._source, self._coefficients = summation, source, coefficients
        layers, rows = source.shape
        width = int(summation.width) * layers
        steps = sum(len(part.variables) if part.way == "elimination" else 1 for part in summation.parts)
        self._parts = list(chunks(rows, width, budget().at_once(min(max(steps << 17, 512 * width), 1 << 22))))
        self._kept: list[tuple[slice, JointPosterior]] | None = None
        if budget().can_keep(width * rows, _KEPT_CELLS) or len(self._parts) == 1:
            self._kept = list(self.posteriors())
        self.log_z = np.empty(source.shape)
        for part, posterior in self.posteriors():
            self.log_z[:, part] = posterior.log_z.reshape(layers, -1)

    def posteriors(self, row_width: int = 1) -> Iterator[tuple[slice, JointPosterior]]:
        """Each chunk's posterior, in smaller chunks if the caller needs `row_width` numbers for every row."""
        parts = list(chunks(self._source.shape[1], row_width, budget().at_once(1 << 23)))
        if len(parts) <= len(self._parts):
            if self._kept is not None:
                return iter(self._kept)
            parts = self._parts
        source = self._source
        return ((p, self._summation.solve(source.fields(self._coefficients, p), source.offsets(p))) for p in parts)

    def push(self, direction: Floats) -> Floats:
        change = np.empty(self._source.shape)
        for part, posterior in self.posteriors():
            along = np.einsum("kr,kr->r", posterior.means, self._source.fields(direction, part))
            change[:, part] = along.reshape(len(change), -1)
        return change

    def add_gradient(self, weights: Floats, total: Floats) -> None:
        for part, posterior in self.posteriors():
            by_row = weights[:, part].ravel().astype(posterior.means.dtype, copy=False)
            self._source.add_moments(posterior.means * by_row, part, total)

    def add_curvature(self, weights: Floats, direction: Floats, total: Floats) -> None:
        for part, posterior in self.posteriors():
            product = posterior.covariance_product(self._source.fields(direction, part))
            self._source.add_moments(product * weights[:, part].ravel(), part, total)
