"""ϕ and ψ as sympy expressions, built on demand.

A numeric variable's symbol stands for its value, and a categorical one's for the place of
its level, counted from 0. Indicators are KroneckerDelta and Heaviside.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
import sympy

from lpsdsl.elimination.ordering import connected_groups
from lpsdsl.errors import Mistake, ModelError
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.basis import RealColumn
from lpsdsl.symbolic.limits import MAX_FORMULA_PRODUCTS, MAX_SUMMED_PRODUCTS
from lpsdsl.symbolic.powers import linear_form
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Structure
from lpsdsl.symbolic.totals import POWER, Rule, ScaledTotal, TotalColumn

# A factor of a product: a basis column, or a function of a total.
Factor = int | TotalColumn
# The states of some hidden variables.
States = Mapping[int, int]


@dataclass(frozen=True)
class _Term:
    """A `field` of observed variables and weights, times the `factors` that hold the hidden variables `units`."""

    field: sympy.Expr
    factors: tuple[Factor, ...]
    units: set[int]


@dataclass(frozen=True)
class _Step:
    """A sum over `unit`, whose state completes the `terms`, and makes the further sums `pieces` independent."""

    unit: int
    terms: list[_Term]
    pieces: list[_Step]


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
    for weight, coefficient, factors in _products(structure):
        if weight in terms:
            terms[weight].append(sympy.Mul(coefficient, *map(writer.factor, factors)))
    return [sympy.Add(*parts) for parts in terms.values()]


def log_weight(structure: Structure) -> sympy.Expr:
    """ψ, with the hidden variables summed out and fixed weights as numbers. It is -∞ where a rule is broken."""
    _check_size(structure, "ψ")
    writer = _Writer(structure)
    weights = dict(zip(structure.free.tolist(), weight_symbols(structure), strict=True))
    fields = defaultdict(list)
    for weight, coefficient, factors in _products(structure):
        size = weights[weight] if weight in weights else _number(structure.fixed[weight])
        if size != 0:
            observed = (writer.factor(factor) for factor in factors if not writer.units(factor))
            fields[tuple(filter(writer.units, factors))].append(sympy.Mul(coefficient, size, *observed))
    visible_part = fields.pop((), [])
    terms = [_Term(sympy.Add(*parts), key, set().union(*map(writer.units, key))) for key, parts in fields.items()]
    sums = (writer.summed(step, {}) for step in _plan(structure, terms))
    psi = sympy.Add(*visible_part, *(sympy.log(total, evaluate=total.is_Number) for total in sums))
    if not structure.rules:
        return psi
    return sympy.Piecewise((psi, sympy.And(*map(writer.condition, structure.rules))), (-sympy.oo, True), evaluate=False)


def _check_size(structure: Structure, what: str) -> None:
    count = len(structure.expansion.weight)
    if count > MAX_FORMULA_PRODUCTS:
        cause = f"{what} has {count:,} products, and a sympy formula may have {MAX_FORMULA_PRODUCTS:,}"
        raise ModelError(Mistake(cause, mend="`lpsdsl show` prints a model of any size as indexed sums"))


def _products(structure: Structure) -> Iterator[tuple[int, sympy.Expr, list[Factor]]]:
    expansion = structure.expansion
    distinct, which = np.unique(expansion.coefficient, return_inverse=True)
    numbers = [_number(value) for value in distinct]
    monomials = expansion.monomials[expansion.monomial].tolist()
    for weight, number, columns in zip(expansion.weight.tolist(), which.tolist(), monomials, strict=True):
        yield weight, numbers[number], [column for column in columns if column != PAD]
    for product in (product for table in structure.tables for product in table.products):
        yield product.weight, _number(product.coefficient), [*product.columns, *product.totals]


def _number(value: float) -> sympy.Expr:
    """A simple fraction where one has exactly this float as its value."""
    fraction = Fraction(float(value)).limit_denominator(1 << 16)
    if float(fraction) == value and abs(value) < 1e15:
        return sympy.Rational(fraction.numerator, fraction.denominator)
    return sympy.Float(float(value))


def _plan(structure: Structure, terms: Sequence[_Term]) -> list[_Step]:
    """Recursive conditioning (Darwiche 2001): each connected group is summed over its most connected unit first.

    It gives up as soon as the formula is known to be too large.
    """
    holding: dict[int, list[_Term]] = {v: [] for v, each in enumerate(structure.variables) if each.role == "hidden"}
    for term in terms:
        for unit in term.units:
            holding[unit].append(term)
    neighbours = {unit: set().union(*(term.units for term in holding[unit])) for unit in holding}
    cost = 0

    def steps(units: set[int], copies: int) -> Iterator[_Step]:
        nonlocal cost
        graph = {unit: neighbours[unit] & units for unit in sorted(units)}
        for group in connected_groups(graph):
            most = max(len(graph[unit]) for unit in group)
            ties = [unit for unit in group if len(graph[unit]) == most]
            # The middle one halves a chain.
            unit = ties[(len(ties) - 1) // 2]
            variable, rest = structure.variables[unit], set(group) - {unit}
            products = sum(len(sympy.Add.make_args(term.field)) for term in holding[unit])
            cost += copies * (variable.domain.size - 1) * (products + 1)
            if cost > MAX_SUMMED_PRODUCTS:
                cause = (
                    f"with the hidden variables summed out, ψ has at least {cost:,} products, "
                    f"and a sympy formula of that kind may have {MAX_SUMMED_PRODUCTS:,}"
                )
                mend = "couple fewer hidden variables; `lpsdsl show` prints the sum without writing it out"
                raise ModelError(Mistake(cause, variable.span, mend))
            completed = [term for term in holding[unit] if not term.units & rest]
            yield _Step(unit, completed, list(steps(rest, copies * variable.domain.size)))

    return list(steps(set(holding), 1))


def _unevaluated(function: type[sympy.Function], argument: sympy.Expr) -> sympy.Expr:
    # sympy's search for special values takes long on a long sum, and finds none.
    return function(argument, evaluate=argument == 0)


def _function(column: TotalColumn, total: sympy.Expr) -> sympy.Expr:
    number, operator, evaluate = _number(column.number), column.operator, bool(total.is_number)
    if operator == POWER:
        return total**number
    if operator in ("==", "!="):
        equal = sympy.KroneckerDelta(total, number, evaluate=evaluate)
        return equal if operator == "==" else 1 - equal
    excess = total - number if ">" in operator else number - total
    return sympy.Heaviside(excess, int("=" in operator), evaluate=evaluate)


class _Writer:
    def __init__(self, structure: Structure) -> None:
        self._basis, self._symbols = structure.basis, variable_symbols(structure)
        self._algebra = Algebra(structure.variables)
        self.factor, self.units = cache(self._factor), cache(self._units)
        self._parts, self._function = cache(self._sum_parts), cache(_function)

    def _units(self, factor: Factor) -> set[int]:
        """The hidden variables in a factor."""
        variables = [self._basis.owners[factor]] if isinstance(factor, int) else factor.sum.total.variables
        return {int(v) for v in variables if self._basis.variables[v].role == "hidden"}

    def _factor(self, factor: Factor) -> sympy.Expr:
        if isinstance(factor, TotalColumn):
            observed, hidden = self._parts(factor.sum)
            return _function(factor, sympy.Add(observed, *(c * self.factor(column) for column, c in hidden.items())))
        if real := self._basis.real(factor):
            return self._real(real)
        owner, state = self._basis.owners[factor], self._basis.state(factor)
        domain, symbol = self._basis.variables[owner].domain, self._symbols[owner]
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
            if column != PAD and self.units(column):
                hidden[column] = _number(coefficient)
            else:
                observed.append(_number(coefficient) * (1 if column == PAD else self.factor(column)))
        return sympy.Add(*observed), hidden

    def _value(self, factor: Factor, states: States) -> sympy.Expr | int:
        """Of a factor whose hidden variables have these states."""
        if isinstance(factor, int):
            return int(self._basis.table(factor)[states[self._basis.owners[factor]]])
        observed, hidden = self._parts(factor.sum)
        return self._function(factor, observed + sum(c * self._value(column, states) for column, c in hidden.items()))

    def _energy(self, terms: Sequence[_Term], states: States) -> sympy.Expr:
        values = (math.prod(self._value(factor, states) for factor in term.factors) for term in terms)
        return sympy.Add(*(value * term.field for value, term in zip(values, terms, strict=True) if value != 0))

    def summed(self, step: _Step, states: States) -> sympy.Expr:
        """Σ exp(the terms of the step and its pieces) over their units, given the states of the earlier ones."""
        domain = self._basis.variables[step.unit].domain
        is_product = all(isinstance(factor, int) for term in step.terms for factor in term.factors)
        if domain.kind == "spin" and is_product and not step.pieces:
            return 2 * _unevaluated(sympy.cosh, self._energy(step.terms, {**states, step.unit: 1}))
        summands = []
        for state in range(domain.size):
            given = {**states, step.unit: state}
            energy, pieces = self._energy(step.terms, given), [self.summed(piece, given) for piece in step.pieces]
            summands.append(sympy.Mul(_unevaluated(sympy.exp, energy), *pieces, evaluate=energy == 0))
        return sympy.Add(*summands, evaluate=False)

    def condition(self, rule: Rule) -> sympy.Basic:
        """That the position of the rule's total lies in one of the allowed stretches."""
        total = rule.total
        position = self._parts(ScaledTotal(total, 0.0, 1.0))[0]
        position += sum(step * self._real(cut) for cut, step in total.cuts)
        reached = np.flatnonzero(total.reachable)
        edges = np.flatnonzero(np.diff(rule.allowed[reached], prepend=False, append=False))
        stretches = []
        for low, high in zip(reached[edges[::2]].tolist(), reached[edges[1::2] - 1].tolist(), strict=True):
            bounds = [sympy.Ge(position, low, evaluate=False)] * bool(low > reached[0])
            bounds += [sympy.Le(position, high, evaluate=False)] * bool(high < reached[-1])
            stretches.append(sympy.Eq(position, low, evaluate=False) if low == high else sympy.And(*bounds))
        return sympy.Or(*stretches)
