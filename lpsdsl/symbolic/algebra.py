"""Arithmetic in the canonical basis: values, indicators, and products reduced by each domain's rules."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.schema import Domain, Variable
from lpsdsl.symbolic.basis import Basis, RealColumn
from lpsdsl.symbolic.limits import MAX_TABLE_CELLS, check_at_most
from lpsdsl.symbolic.polynomials import Polynomials, added, concatenated
from lpsdsl.symbolic.ragged import PAD, arranged, ascending, closed_up, no_entries
from lpsdsl.symbolic.totals import Total, TotalColumn


def in_basis(domain: Domain, functions: Floats) -> Floats:
    """Re-express rows of values by state as coefficients of the constant and of each canonical column.

    Solved by hand: whole numbers then give exact results, where a linear solver would leave residue.
    """
    values = np.array(domain.values, float)
    if not domain.has_reference:
        least = functions.min(axis=1, keepdims=True)
        return np.hstack([least, functions - least])
    if len(values) == 0:
        return np.hstack([functions[:, :1], functions[:, 1:] - functions[:, :1]])
    slope = (functions[:, 1:2] - functions[:, :1]) / (values[1] - values[0])
    constant = functions[:, :1] - slope * values[0]
    return np.hstack([constant, slope, functions[:, 2:] - constant - slope * values[2:]])


class Algebra:
    """Makes and multiplies polynomials over a model's variables.

    The columns after the discrete ones are `derived`, and numbered as they arise: functions of a real variable
    or of a total. The latter have no owner, and are never multiplied out.

    Arrays by variable or by column have one extra entry at the end, so that PAD, which is -1, can index them.
    """

    def __init__(self, variables: Sequence[Variable], real_columns: Sequence[RealColumn] = ()) -> None:
        self.discrete = Basis(tuple(variables))
        self.offsets = self.discrete.offsets
        self.derived: list[RealColumn | TotalColumn] = list(real_columns)
        self._numbers: dict[Hashable, int] = {real: number for number, real in enumerate(real_columns)}
        self._totals: dict[Total, Total] = {}
        self._cells = 0
        self._owners = np.append(self.discrete.owners, PAD).astype(np.int32)
        # Members of an array share one Domain object, and hashing it takes as long as its levels.
        numbers: dict[Domain, int] = {}
        objects = {id(variable.domain): variable.domain for variable in variables}
        by_object = {key: numbers.setdefault(domain, len(numbers)) for key, domain in objects.items()}
        self.domains = list(numbers)
        self.domain_of = np.array([*(by_object[id(v.domain)] for v in variables), PAD], np.int32)
        kinds = np.array([*(domain.kind for domain in self.domains), ""])[self.domain_of]
        self.is_categorical = kinds == "categorical"
        self.is_real = kinds == "real"
        lowest = [int(domain.levels[0]) if domain.kind == "integer" else 0 for domain in self.domains]
        self._lowest = np.array([*lowest, 0])[self.domain_of]
        sizes = np.append(np.diff(self.offsets), 0)
        self.magnitude = np.where(kinds == "integer", np.maximum(-self._lowest, self._lowest + sizes), 1)

    @property
    def owners(self) -> Ints:
        if len(self._owners) != self.offsets[-1] + len(self.derived) + 1:
            derived = [column.variable if isinstance(column, RealColumn) else PAD for column in self.derived]
            self._owners = np.append(self.discrete.owners, [*derived, PAD]).astype(np.int32)
        return self._owners

    def meaning(self, column: int) -> RealColumn | TotalColumn | None:
        """None for a discrete column, and for PAD."""
        return self.derived[column - self.offsets[-1]] if column >= self.offsets[-1] else None

    def column_of(self, meaning: RealColumn | TotalColumn, key: Hashable = None) -> int:
        """The number of a derived column. Those with the same `key` are one."""
        number = self._numbers.setdefault(key or meaning, len(self.derived))
        if number == len(self.derived):
            self.derived.append(meaning)
        return int(self.offsets[-1]) + number

    def holds_total(self, monomials: Ints) -> Flags:
        return ((self.owners[monomials] == PAD) & (monomials != PAD)).any(axis=1)

    def shared(self, total: Total) -> Total:
        """One object for equal totals."""
        return self._totals.setdefault(total, total)

    def of_totals(self, functions: Sequence[TotalColumn]) -> Polynomials:
        """A row for each function: its column, or a number where it is constant."""
        columns, coefficients = np.full((len(functions), 1), PAD, np.int32), np.ones(len(functions))
        for row, function in enumerate(functions):
            total = function.sum.total
            self._cells += total.size
            check_at_most(MAX_TABLE_CELLS, self._cells, "cells in its tables over totals")
            values = function.values[total.reachable]
            if not np.isfinite(values).all():
                coefficients[row] = np.inf
            elif (values == values[0]).all():
                coefficients[row] = values[0]
            else:
                columns[row] = self.column_of(function, (total, values.tobytes()))
        return replace(Polynomials.of_columns(closed_up(columns)), coefficient=coefficients).merged()

    def by_domain(self, variables: Ints) -> Iterator[tuple[Domain, Ints]]:
        """Each domain among the variables, with the places that have it."""
        numbers = self.domain_of[variables]
        for number in np.flatnonzero(np.bincount(numbers)):
            yield self.domains[number], np.flatnonzero(numbers == number)

    def variable(self, variables: Ints) -> Polynomials:
        """What each variable stands for in a product. PAD stands for 1."""
        bare, real = self.is_categorical[variables], self.is_real[variables]
        columns = np.where(bare | (variables == PAD), PAD, self.offsets[variables])
        if real.any():
            distinct, which = np.unique(variables[real], return_inverse=True)
            columns[real] = np.array([self.column_of(RealColumn(int(v), 1)) for v in distinct])[which]
        result = Polynomials.of_columns(closed_up(columns[:, None]))
        if bare.any():
            return replace(result, bare=np.where(bare, variables, PAD).astype(np.int32)[:, None])
        return result

    def function(self, domain: Domain, variables: Ints, functions: Floats, which: Ints) -> Polynomials:
        """Row r is functions[which[r]], a table by state, of variables[r]."""
        coefficients = in_basis(domain, functions)
        row, place = np.nonzero(coefficients)
        local = (place - 1).astype(np.int32)[:, None]
        forms = Polynomials(len(functions), row, coefficients[row, place], local, no_entries(len(row)))
        return self._placed(forms.rows(which), variables[:, None])

    def pair_function(self, domains: tuple[Domain, Domain], pairs: Ints, table: Floats) -> Polynomials:
        """Row r is `table`, by the states of two variables, of pairs[r]."""
        coefficients = in_basis(domains[0], in_basis(domains[1], table).T).T
        places = np.argwhere(coefficients)
        count, local = len(places), (places - 1).astype(np.int32)
        form = Polynomials(1, np.zeros(count, np.intp), coefficients[*places.T], local, no_entries(count))
        return self.reduced(self._placed(form.rows(np.zeros(len(pairs), np.intp)), pairs))

    def above(self, variables: Ints, thresholds: Floats, inclusive: bool) -> Polynomials:
        """1[x > threshold], or ≥, of real variables."""
        cuts, which = np.unique(np.column_stack([variables, thresholds]), axis=0, return_inverse=True)
        columns = [self.column_of(RealColumn(int(v), 0, cut + 0.0, inclusive)) for v, cut in cuts.tolist()]
        return Polynomials.of_columns(np.array(columns, np.int32)[which.reshape(-1, 1)])

    def product(self, factors: Sequence[Polynomials]) -> Polynomials:
        result = factors[0]
        for done, factor in enumerate(factors[1:], 2):
            left, right = factor.products_of(result.row, result.width)
            result = Polynomials(
                result.count,
                result.row[left],
                result.coefficient[left] * factor.coefficient[right],
                np.hstack([result.columns[left], factor.columns[right]]),
                closed_up(np.hstack([result.bare[left], factor.bare[right]])),
            )
            # Single products cannot multiply in number, so reducing them can wait for the last factor.
            if done == len(factors) or not result.is_monomial:
                result = self.reduced(result)
        return result

    def reduced(self, pending: Polynomials) -> Polynomials:
        """Multiply out the columns that share a variable, then sort and merge."""
        finished: list[Polynomials] = []
        while True:
            owners = ascending(self.owners[pending.columns])
            repeats = (owners[:, 1:] == owners[:, :-1]) & (owners[:, 1:] != PAD)
            if not repeats.any():
                return added([*finished, replace(pending, columns=ascending(pending.columns))])
            clashing = repeats.any(axis=1)
            clean = pending.products(~clashing)
            finished.append(replace(clean, columns=ascending(clean.columns)))
            pending = self._without_one_clash(pending.products(clashing), repeats[clashing].argmax(axis=1))

    def _without_one_clash(self, clashing: Polynomials, place: Ints) -> Polynomials:
        owners = self.owners[clashing.columns]
        columns = arranged(clashing.columns, np.where(owners == PAD, len(self.domain_of), owners))
        each = np.arange(len(columns))
        pairs = ascending(np.column_stack([columns[each, place], columns[each, place + 1]]))
        columns[each, place] = columns[each, place + 1] = PAD
        first, which = distinct_rows(pairs)
        rules = self._column_products(*pairs[first].T)
        old, rule = rules.products_of(which, clashing.width)
        return Polynomials(
            clashing.count,
            clashing.row[old],
            clashing.coefficient[old] * rules.coefficient[rule],
            ascending(np.hstack([columns[old], rules.columns[rule]])),
            clashing.bare[old],
        ).merged()

    def _column_products(self, left: Ints, right: Ints) -> Polynomials:
        """The product of two columns of one variable, where left ≤ right."""
        count, variables = len(left), self.owners[left]
        real = self.is_real[variables]
        by_value = ~real & ~self.is_categorical[variables] & (left == self.offsets[variables])
        # An indicator times itself is itself, and times the value is itself scaled by its state's value.
        state_value = self._lowest[variables] + right - self.offsets[variables] + 1
        scale = np.where(by_value, state_value * (left != right), real | (left == right)).astype(float)
        columns = right.copy()
        columns[real] = [self._real_product(a, b) for a, b in zip(left[real], right[real], strict=True)]
        parts = [replace(Polynomials.of_columns(columns[:, None]), coefficient=scale)]
        squares = np.flatnonzero(by_value & (left == right))
        for domain, places in self.by_domain(variables[squares]):
            table = np.array([domain.values], float) ** 2
            square = self.function(domain, variables[squares[places]], table, np.zeros_like(places))
            parts.append(square.moved(squares[places], count))
        return concatenated(parts).merged()

    def _real_product(self, left: int, right: int) -> int:
        a, b = self.meaning(left), self.meaning(right)
        assert isinstance(a, RealColumn) and isinstance(b, RealColumn)
        cuts = [(c.threshold, not c.inclusive) for c in (a, b) if c.threshold is not None]
        threshold, strict = max(cuts) if cuts else (None, True)
        return self.column_of(RealColumn(a.variable, a.power + b.power, threshold, not strict))

    def _placed(self, forms: Polynomials, variables: Ints) -> Polynomials:
        """Turn columns that are numbered within each row's variables into the model's columns."""
        shifted = forms.columns + self.offsets[variables[forms.row]]
        return replace(forms, columns=np.where(forms.columns == PAD, PAD, shifted).astype(np.int32))
