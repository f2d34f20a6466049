"""ϕ and ψ as sympy expressions, built on demand.

A numeric variable's symbol stands for its value, and a categorical one's for the place of
its level, counted from 0. Indicators are KroneckerDelta and Heaviside.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache

import numpy as np
import sympy

from lpsdsl.errors import Mistake, ModelError
from lpsdsl.symbolic.algebra import Algebra, in_basis
from lpsdsl.symbolic.basis import RealColumn, canonical_basis
from lpsdsl.symbolic.hidden_sums import summed_out
from lpsdsl.symbolic.limits import MAX_FORMULA_PRODUCTS
from lpsdsl.symbolic.powers import linear_form
from lpsdsl.symbolic.structure import NO_COLUMN, Structure
from lpsdsl.symbolic.totals import POWER, Rule, ScaledTotal, TotalColumn

# A function of a total of hidden variables is written out for each of their joint states.
_MOST_HIDDEN_STATES = 256


def variable_symbols(structure: Structure) -> list[sympy.Symbol]:
    """One symbol for each variable, hidden ones too, in declaration order."""
    return [sympy.Symbol(variable.label, real=True) for variable in structure.variables]


def weight_symbols(structure: Structure) -> list[sympy.Symbol]:
    """One symbol for each entry of θ. A weight that is named like a variable is a Dummy."""
    labels = {variable.label for variable in structure.variables}
    names = structure.weight_names
    return [
        sympy.Dummy(names[w], dummy_index=w, real=True) if names[w] in labels else sympy.Symbol(names[w], real=True)
        for w in structure.free.tolist()
    ]


def statistics(structure: Structure) -> list[sympy.Expr]:
    """ϕ: one expression for each entry of θ."""
    _check_size(structure, "ϕ")
    writer = _Writer(structure)
    terms: dict[int, list[sympy.Expr]] = {weight: [] for weight in structure.free.tolist()}
    for weight, coefficient, columns, totals in _products(structure):
        if weight in terms:
            factors = [writer.function(each, writer.sum(each.sum)) for each in totals]
            terms[weight].append(sympy.Mul(coefficient, *map(writer.column, columns), *factors))
    return [sympy.Add(*parts) for parts in terms.values()]


def log_weight(structure: Structure) -> sympy.Expr:
    """ψ, with the hidden variables summed out and fixed weights as numbers. It is -∞ where a rule is broken."""
    _check_size(structure, "ψ")
    writer = _Writer(structure)
    weights = dict(zip(structure.free.tolist(), weight_symbols(structure), strict=True))
    fields = defaultdict(list)
    for weight, coefficient, columns, totals in _products(structure):
        factor = weights[weight] if weight in weights else _number(structure.fixed[weight])
        if factor != 0:
            for hidden, observed in writer.by_hidden_columns(columns, totals):
                fields[hidden].append(sympy.Mul(coefficient, factor, *observed))
    psi = summed_out(structure.basis, {columns: sympy.Add(*terms) for columns, terms in fields.items()})
    if not structure.rules:
        return psi
    return sympy.Piecewise((psi, sympy.And(*map(writer.condition, structure.rules))), (-sympy.oo, True), evaluate=False)


def _check_size(structure: Structure, what: str) -> None:
    count = len(structure.expansion.weight)
    if count > MAX_FORMULA_PRODUCTS:
        cause = f"{what} has {count:,} products, and a sympy formula may have {MAX_FORMULA_PRODUCTS:,}"
        raise ModelError(Mistake(cause, mend="`lpsdsl show` prints a model of any size as indexed sums"))


def _products(structure: Structure) -> Iterator[tuple[int, sympy.Expr, Sequence[int], Sequence[TotalColumn]]]:
    expansion = structure.expansion
    distinct, which = np.unique(expansion.coefficient, return_inverse=True)
    numbers = [_number(value) for value in distinct]
    monomials = expansion.monomials[expansion.monomial].tolist()
    for weight, number, columns in zip(expansion.weight.tolist(), which.tolist(), monomials, strict=True):
        yield weight, numbers[number], [column for column in columns if column != NO_COLUMN], ()
    for product in (product for table in structure.tables for product in table.products):
        yield product.weight, _number(product.coefficient), product.columns, product.totals


def _number(value: float) -> sympy.Expr:
    """A simple fraction where one has exactly this float as its value."""
    fraction = Fraction(float(value)).limit_denominator(1 << 16)
    if float(fraction) == value and abs(value) < 1e15:
        return sympy.Rational(fraction.numerator, fraction.denominator)
    return sympy.Float(float(value))


class _Writer:
    def __init__(self, structure: Structure) -> None:
        self._basis, self._symbols = structure.basis, variable_symbols(structure)
        self._algebra = Algebra(structure.variables)
        self._is_hidden = [structure.variables[owner].role == "hidden" for owner in structure.basis.owners]
        self.column, self._parts = cache(self._column), cache(self._sum_parts)

    def _column(self, column: int) -> sympy.Expr:
        basis = self._basis
        if column >= basis.offsets[-1]:
            return self._real(basis.real_columns[column - basis.offsets[-1]])
        owner, state = basis.owners[column], basis.state(column)
        domain, symbol = basis.variables[owner].domain, self._symbols[owner]
        if domain.kind == "categorical":
            return sympy.KroneckerDelta(symbol, state)
        return symbol if state == 1 else sympy.KroneckerDelta(symbol, int(domain.levels[state]))

    def _real(self, real: RealColumn) -> sympy.Expr:
        symbol = self._symbols[real.variable]
        if real.threshold is None:
            return symbol**real.power
        return symbol**real.power * sympy.Heaviside(symbol - _number(real.threshold), int(real.inclusive))

    def _sum_parts(self, scaled: ScaledTotal) -> tuple[sympy.Expr, dict[int, sympy.Expr]]:
        """The sum without its hidden columns, and the coefficient of each of those."""
        observed, hidden = [], {}
        for column, coefficient in zip(*(x.tolist() for x in linear_form(self._algebra, scaled)), strict=True):
            if column != NO_COLUMN and self._is_hidden[column]:
                hidden[column] = _number(coefficient)
            else:
                observed.append(_number(coefficient) * (1 if column == NO_COLUMN else self.column(column)))
        return sympy.Add(*observed), hidden

    def sum(self, scaled: ScaledTotal) -> sympy.Expr:
        observed, hidden = self._parts(scaled)
        return sympy.Add(observed, *(c * self.column(column) for column, c in hidden.items())) if hidden else observed

    @staticmethod
    def function(column: TotalColumn, total: sympy.Expr) -> sympy.Expr:
        # sympy's search for special values takes long on a long sum, and finds none.
        number, operator, evaluate = _number(column.number), column.operator, bool(total.is_number)
        if operator == POWER:
            return total**number
        if operator in ("==", "!="):
            equal = sympy.KroneckerDelta(total, number, evaluate=evaluate)
            return equal if operator == "==" else 1 - equal
        excess = total - number if ">" in operator else number - total
        return sympy.Heaviside(excess, int("=" in operator), evaluate=evaluate)

    def by_hidden_columns(
        self, columns: Sequence[int], totals: Sequence[TotalColumn]
    ) -> Iterator[tuple[tuple[int, ...], list[sympy.Expr]]]:
        """A product as a sum of parts, each some hidden columns and the observed factors that multiply them."""
        basis = self._basis
        hidden = tuple(column for column in columns if self._is_hidden[column])
        observed = [self.column(column) for column in columns if not self._is_hidden[column]]
        inside = [column for each in totals for column in self._parts(each.sum)[1]]
        if not inside:
            yield hidden, observed + [self.function(each, self.sum(each.sum)) for each in totals]
            return
        units = np.unique(basis.owners[[*hidden, *inside]]).tolist()
        domains = [basis.variables[unit].domain for unit in units]
        if (count := math.prod(domain.size for domain in domains)) > _MOST_HIDDEN_STATES:
            cause = (
                f"a total's hidden variables have {count:,} states, and a sympy formula may sum {_MOST_HIDDEN_STATES}"
            )
            raise ModelError(Mistake(cause, mend="`lpsdsl show` prints the sum without writing it out"))
        for states in itertools.product(*(range(domain.size) for domain in domains)):
            values: dict[int, int] = {}
            indicators = []
            for unit, domain, state in zip(units, domains, states, strict=True):
                first = int(basis.offsets[unit])
                values.update(enumerate(canonical_basis(domain)[state].astype(int).tolist(), first))
                in_columns = in_basis(domain, np.eye(domain.size)[[state]])[0]
                indicators.append([((first + at - 1,) * (at > 0), c) for at, c in enumerate(in_columns.tolist()) if c])
            factors = [sympy.Integer(values[column]) for column in hidden]
            for each in totals:
                rest, coefficients = self._parts(each.sum)
                factors.append(self.function(each, rest + sum(c * values[at] for at, c in coefficients.items())))
            for chosen in itertools.product(*indicators) if all(factor != 0 for factor in factors) else ():
                hidden_columns = tuple(column for columns, _ in chosen for column in columns)
                yield hidden_columns, [_number(math.prod(c for _, c in chosen)), *observed, *factors]

    def condition(self, rule: Rule) -> sympy.Basic:
        """That the position of the rule's total lies in one of the allowed stretches."""
        total = rule.total
        position = self.sum(ScaledTotal(total, 0.0, 1.0)) + sum(step * self._real(cut) for cut, step in total.cuts)
        reached = np.flatnonzero(total.reachable)
        edges = np.flatnonzero(np.diff(rule.allowed[reached], prepend=False, append=False))
        stretches = []
        for low, high in zip(reached[edges[::2]].tolist(), reached[edges[1::2] - 1].tolist(), strict=True):
            bounds = [sympy.Ge(position, low, evaluate=False)] * bool(low > reached[0])
            bounds += [sympy.Le(position, high, evaluate=False)] * bool(high < reached[-1])
            stretches.append(sympy.Eq(position, low, evaluate=False) if low == high else sympy.And(*bounds))
        return sympy.Or(*stretches)
