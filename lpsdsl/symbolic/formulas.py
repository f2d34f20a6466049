"""ϕ and ψ as sympy expressions, built on demand.

A numeric variable's symbol stands for its value, and a categorical one's for the place of
its level, counted from 0. Indicators are KroneckerDelta and Heaviside.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache

import numpy as np
import sympy

from lpsdsl.errors import Mistake, ModelError
from lpsdsl.symbolic.hidden_sums import summed_out
from lpsdsl.symbolic.limits import MAX_FORMULA_PRODUCTS
from lpsdsl.symbolic.structure import NO_COLUMN, Structure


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
    column = _column_formulas(structure)
    terms: dict[int, list[sympy.Expr]] = {weight: [] for weight in structure.free.tolist()}
    for weight, coefficient, columns in _products(structure):
        if weight in terms:
            terms[weight].append(sympy.Mul(coefficient, *map(column, columns)))
    return [sympy.Add(*parts) for parts in terms.values()]


def log_weight(structure: Structure) -> sympy.Expr:
    """ψ, with the hidden variables summed out and fixed weights as numbers."""
    _check_size(structure, "ψ")
    basis = structure.basis
    column = _column_formulas(structure)
    weights = dict(zip(structure.free.tolist(), weight_symbols(structure), strict=True))
    is_hidden = [basis.variables[owner].role == "hidden" for owner in basis.owners]
    fields = defaultdict(list)
    for weight, coefficient, columns in _products(structure):
        factor = weights[weight] if weight in weights else _number(structure.fixed[weight])
        if factor != 0:
            observed = (column(c) for c in columns if not is_hidden[c])
            fields[tuple(c for c in columns if is_hidden[c])].append(sympy.Mul(coefficient, factor, *observed))
    return summed_out(basis, {columns: sympy.Add(*terms) for columns, terms in fields.items()})


def _check_size(structure: Structure, what: str) -> None:
    count = len(structure.expansion.weight)
    if count > MAX_FORMULA_PRODUCTS:
        cause = f"{what} has {count:,} products, and a sympy formula may have {MAX_FORMULA_PRODUCTS:,}"
        raise ModelError(Mistake(cause, mend="`lpsdsl show` prints a model of any size as indexed sums"))


def _products(structure: Structure) -> Iterator[tuple[int, sympy.Expr, list[int]]]:
    expansion = structure.expansion
    distinct, which = np.unique(expansion.coefficient, return_inverse=True)
    numbers = [_number(value) for value in distinct]
    monomials = expansion.monomials[expansion.monomial].tolist()
    for weight, number, columns in zip(expansion.weight.tolist(), which.tolist(), monomials, strict=True):
        yield weight, numbers[number], [column for column in columns if column != NO_COLUMN]


def _number(value: float) -> sympy.Expr:
    """A simple fraction where one has exactly this float as its value."""
    fraction = Fraction(float(value)).limit_denominator(1 << 16)
    if float(fraction) == value and abs(value) < 1e15:
        return sympy.Rational(fraction.numerator, fraction.denominator)
    return sympy.Float(float(value))


def _column_formulas(structure: Structure) -> Callable[[int], sympy.Expr]:
    basis, symbols = structure.basis, variable_symbols(structure)

    @cache
    def formula(column: int) -> sympy.Expr:
        owner = basis.owners[column]
        variable, symbol = basis.variables[owner], symbols[owner]
        if variable.domain.kind == "real":
            real = basis.real_columns[column - basis.offsets[-1]]
            if real.threshold is None:
                return symbol**real.power
            return symbol**real.power * sympy.Heaviside(symbol - _number(real.threshold), int(real.inclusive))
        state = int(column - basis.offsets[owner]) + 1
        if variable.domain.kind == "categorical":
            return sympy.KroneckerDelta(symbol, state)
        return symbol if state == 1 else sympy.KroneckerDelta(symbol, int(variable.domain.levels[state]))

    return formula
