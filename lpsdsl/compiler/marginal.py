"""The log weight of rows with some variables summed out.

With the hidden variables summed it is ψ; with the visible ones too, log Z; with missing cells, their likelihood.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.columns import Columns, left_packed, products
from lpsdsl.compiler.hidden import FieldMap, SumOut
from lpsdsl.compiler.polynomial import Polynomial
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.compiler.weights import Restriction, WeightMap
from lpsdsl.elimination import JointPosterior, Problem, Summation
from lpsdsl.patterns import Rows
from lpsdsl.symbolic.ragged import stacked

_LARGEST_COVARIANCE = 6_000
_KEPT_JACOBIAN = 1 << 23


class Marginal:
    """log Σ q over the variables `summed`, as a function of the other cells of a row and of θ.

    `on(rows)` ignores the summed cells and needs all others. `summation.cost` is the work for one row.
    The `outer` total factors hold no summed variable and the `inner` ones do. `totals` has for each factor the part
    of its total that a row shows. A row with no possible state has a log weight of -∞.
    """

    def __init__(
        self, columns: Columns, weights: WeightMap, total_factors: Sequence[TotalFactor], summed: Ints
    ) -> None:
        self.columns, self.weights, self.total_factors, self.summed = columns, weights, total_factors, summed
        splits = [factor.split(summed) for factor in total_factors]
        self.totals = [total for total, _ in splits]
        self.outer = [number for number, (_, lookup) in enumerate(splits) if lookup is None]
        self.inner = [number for number, (_, lookup) in enumerate(splits) if lookup]
        monomials = columns.monomials
        is_summed = columns.of(summed)[monomials]
        touched = is_summed.any(axis=1) if len(summed) else np.zeros(len(monomials), bool)
        self.base = Polynomial(monomials[~touched], np.flatnonzero(~touched), columns.count)
        inner = [total_factors[number] for number in self.inner]
        self.field_map = FieldMap(monomials[touched], is_summed[touched], np.flatnonzero(touched), columns.count, inner)
        sizes = {variable: columns.basis.variables[variable].domain.size for variable in summed.tolist()}
        tables = columns.tables if sizes else {}
        lookups = tuple(lookup for _, lookup in splits if lookup)
        self.summation = Summation(Problem(sizes, columns.owners, tables, self.field_map.summed_monomials, lookups))
        self.linear = not sizes

    @cached_property
    def all_weights(self) -> Restriction:
        return Restriction(self.weights, np.arange(self.weights.monomial_count))

    @cached_property
    def field_weights(self) -> Restriction:
        return Restriction(self.weights, self.field_map.positions)

    @cached_property
    def feature_factors(self) -> Ints:
        """The monomials of `all_weights`, in the basis columns, then the fields' means, then the outer tables' rows."""
        field_map, monomials = self.field_map, self.columns.monomials
        if self.total_factors or not self.linear:
            monomials = stacked([monomials, *(factor.cofactors for factor in self.total_factors)])
            monomials = np.pad(monomials, ((0, 0), (0, 1)), constant_values=-1)
            outer = np.concatenate([np.zeros(0, np.intp), *(self.total_factors[number].terms for number in self.outer)])
            monomials[outer, -1] = self.columns.count + field_map.count + np.arange(len(outer))
            monomials[field_map.positions] = -1
            factors = np.c_[self.columns.count + field_map.field, field_map.observed]
            monomials[field_map.positions, : factors.shape[1]] = factors
            monomials = left_packed(monomials, monomials >= 0)
        return monomials[self.all_weights.monomials]

    def by_weight(self, by_monomial: Floats) -> Floats:
        """Rows for `all_weights.monomials` → rows for θ."""
        pulled = self.all_weights.pull(by_monomial)
        if np.array_equal(self.all_weights.weights, np.arange(self.weights.size)):
            return pulled
        ordered = np.zeros((self.weights.size, pulled.shape[1]), pulled.dtype)
        ordered[self.all_weights.weights] = pulled
        return ordered

    def on(self, rows: Rows) -> Batch:
        return Batch(self, rows)


class Batch:
    """Rows, with their basis columns evaluated once for all θ."""

    def __init__(self, marginal: Marginal, rows: Rows, values: Floats | None = None) -> None:
        self.marginal, self.rows = marginal, rows
        # Of each of the marginal's totals, as (totals, rows).
        self.positions: Ints = np.array([total.positions(rows) for total in marginal.totals], np.intp)
        self.values = marginal.columns.evaluate(rows) if values is None else values
        self.shape = (1, len(rows))

    @cached_property
    def _single(self) -> Floats:
        return self.values.astype(np.float32, copy=False)

    def values_as(self, dtype: Any) -> Floats:
        return self._single if dtype == np.float32 else self.values

    def features(self, part: slice, means: Floats | None = None) -> Floats:
        """∇ψ on some rows, as (θ, rows): ϕ, or its expectation under the posterior `means`."""
        marginal, values = self.marginal, self.values[:, part]
        further = [] if means is None else [means]
        further += [factor.values[:, positions[part]] for factor, positions in self.outer_factors()]
        if further:
            values = np.concatenate(
                [values[:-1], *further, values[-1:]], dtype=None if means is not None else values.dtype
            )
        return marginal.by_weight(products(values, marginal.feature_factors))

    def outer_factors(self) -> Iterator[tuple[TotalFactor, Ints]]:
        return ((self.marginal.total_factors[number], self.positions[number]) for number in self.marginal.outer)

    def outer_value(self, coefficients: Floats, values: Floats) -> Floats:
        """The terms that hold no summed variable. `values` are the basis columns, in the precision wanted."""
        total = self.marginal.base.value(values, coefficients)
        for factor, positions in self.outer_factors():
            if factor.tables:
                total += factor.energies(factor.potentials(coefficients), positions, values)
        return total

    @cached_property
    def kept_features(self) -> list[tuple[slice, Floats]] | None:
        """ϕ in chunks, where it is small enough to keep. That saves `lps` about a sixth of its time."""
        if not budget().can_keep(self.marginal.weights.monomial_count * len(self.rows), _KEPT_JACOBIAN):
            return None
        return [(part, self.features(part)) for part in self.feature_parts(len(self.rows))]

    def feature_parts(self, rows: int) -> Iterator[slice]:
        width = self.marginal.weights.monomial_count
        return chunks(rows, width, budget().at_once(min(max(1 << 17, 512 * width), 1 << 21)))

    def fields(self, coefficients: Floats, part: slice) -> Floats:
        return self.marginal.field_map.value(self.values[:, part], coefficients)

    def add_moments(self, by_field: Floats, part: slice, total: Floats) -> None:
        self.marginal.field_map.add_moments(self.values[:, part], by_field, total)

    def offsets(self, part: slice) -> Ints | None:
        return self.positions[self.marginal.inner, part] if self.marginal.inner else None

    def at(self, theta: Floats, power: float = 1.0) -> LogWeights:
        """With a power, the log weight is log Σ q^power / power."""
        return LogWeights(self, self.marginal.weights.coefficients(theta), power)


class LogWeights:
    """The log weight of each row at one θ, with its derivatives in θ.

    `values` and the `weights` of each method are (rows,); a direction is (θ,).
    `push` and `pull` work in the precision of their argument; single is twice as fast.
    """

    def __init__(self, batch: Batch, coefficients: Floats, power: float) -> None:
        self._batch, self._marginal, self._weights = batch, batch.marginal, batch.marginal.weights
        self._coefficients, self._power = coefficients, power
        self._sum = None if self._marginal.linear else SumOut(self._marginal.summation, batch, power * coefficients)

    @cached_property
    def values(self) -> Floats:
        values = self._batch.outer_value(self._coefficients, self._batch.values)
        for factor, positions in self._batch.outer_factors():
            if factor.allowed is not None:
                values[~factor.allowed[positions]] = -np.inf
        return values + self._sum.log_z[0] / self._power if self._sum else values

    def posteriors(self) -> Iterator[tuple[slice, JointPosterior]]:
        """The distribution of the summed variables, for one chunk of rows after another."""
        return self._sum.posteriors() if self._sum else iter(())

    def draw(self, rng: np.random.Generator) -> Rows:
        """The rows, with one exact draw of the summed variables."""
        rows = self._batch.rows
        states = rows.widened(np.array([1, *self._marginal.summation.problem.sizes.values()]))
        for part, posterior in self.posteriors():
            posterior.sample(rng, np.arange(part.stop - part.start), states[part])
        return Rows(states, rows.reals)

    def push(self, direction: Floats) -> Floats:
        """∇ψ · direction, for each row."""
        along = self._weights.push(direction)
        change = self._batch.outer_value(along, self._batch.values_as(direction.dtype))
        return change + self._sum.push(along)[0] if self._sum else change

    def pull(self, weights: Floats) -> Floats:
        """Σ weight · ∇ψ."""
        total = np.zeros(self._weights.monomial_count)
        self._marginal.base.add_moments(self._batch.values_as(weights.dtype), weights, total)
        for factor, positions in self._batch.outer_factors():
            factor.add_moments(positions, weights, self._batch.values, total)
        if self._sum:
            self._sum.add_gradient(weights[None], total)
        return self._weights.pull(total)

    def curvature(self, weights: Floats, direction: Floats) -> Floats | float:
        """Σ weight · ∇²ψ · direction."""
        if not self._sum:
            return 0.0
        total = np.zeros(self._weights.monomial_count)
        self._sum.add_curvature(self._power * weights[None], self._weights.push(direction), total)
        return self._weights.pull(total)

    def jacobian(self) -> Iterator[tuple[slice, Floats]]:
        """∇ψ as (θ, rows), a chunk at a time. The chunks may be shared: do not change them."""
        batch = self._batch
        if not self._sum:
            fresh = ((part, batch.features(part)) for part in batch.feature_parts(len(batch.rows)))
            yield from batch.kept_features or fresh
        for outer, posterior in self.posteriors():
            for inner in batch.feature_parts(outer.stop - outer.start):
                part = slice(outer.start + inner.start, outer.start + inner.stop)
                yield part, batch.features(part, posterior.means[:, inner])

    def whole_jacobian(self) -> Floats:
        return np.concatenate([jacobian for _, jacobian in self.jacobian()], axis=1)

    def gram(self, weights: Floats) -> Floats:
        """Σ weight · ∇ψ ∇ψᵀ."""
        total = np.zeros((self._weights.size, self._weights.size))
        for part, jacobian in self.jacobian():
            total += weighted_gram(jacobian, weights[part])
        return total

    def curvature_matrix(self, weights: Floats) -> Floats:
        """Σ weight · ∇²ψ."""
        size, field_map = self._weights.size, self._marginal.field_map
        total = np.zeros((size, size))
        if not self._sum or size == 0:
            return total
        if len(field_map.positions) > max(min(4 * size, _LARGEST_COVARIANCE), size, 600):
            return np.stack([self.curvature(weights, direction) for direction in np.eye(size)])
        restriction = self._marginal.field_weights
        fields, observed = field_map.field[restriction.kept], field_map.observed[restriction.kept]
        by_monomial = np.zeros((len(fields), len(fields)))
        for part, posterior in self._sum.posteriors(row_width=max(field_map.count**2, len(fields))):
            factors = products(self._batch.values[:, part], observed)
            _add_covariances(posterior.covariance(), fields, factors, weights[part], by_monomial)
        total[np.ix_(restriction.weights, restriction.weights)] = restriction.pull_symmetric(by_monomial)
        return self._power * total


def weighted_gram(columns: Floats, weights: Floats) -> Floats:
    """Σ weight · column columnᵀ. Weights of one sign take half the work."""
    if weights.min() < 0 < weights.max():
        return (columns * weights) @ columns.T
    scaled = columns * np.sqrt(np.abs(weights))
    gram = scaled @ scaled.T
    return gram if weights.min() >= 0 else -gram


def _add_covariances(covariance: Floats, fields: Ints, factors: Floats, weights: Floats, total: Floats) -> None:
    """total[μ, ν] += Σ over rows of weight · factor_μ · factor_ν · covariance[field of μ, field of ν]."""
    if len(weights) == 1:
        total += covariance[fields][:, fields, 0] * (weights[0] * factors @ factors.T)
        return
    for field, by_field in enumerate(covariance):
        of_field, linked = np.flatnonzero(fields == field), np.flatnonzero(by_field.any(axis=1)[fields])
        total[np.ix_(of_field, linked)] += (factors[of_field] * weights) @ (
            factors[linked] * by_field[fields[linked]]
        ).T
