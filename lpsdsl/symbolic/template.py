"""A statement's statistic as one sympy expression over placeholders, expanded once and stamped by numpy."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

import numpy as np
import sympy

from lpsdsl.arrays import Floats, Ints
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.limits import TooLarge, check_at_most
from lpsdsl.symbolic.polynomials import Polynomials, added
from lpsdsl.symbolic.ragged import PAD

# A coefficient, and the power of each placeholder that it multiplies.
Monomial = tuple[float, tuple[tuple[int, int], ...]]


@dataclass(frozen=True)
class Form:
    """A sympy expression in placeholders, with bounds on its expansion, known before sympy starts on it."""

    expression: sympy.Expr
    products: int = 1
    degree: int = 0

    def __post_init__(self) -> None:
        check_at_most(limits.MAX_DEGREE, self.degree, "factors in one product")
        check_at_most(limits.MAX_TEMPLATE_PRODUCTS, self.products, "products when it is multiplied out")


def constant(value: float) -> Form:
    """The number as the decimal that it prints as, so that 0.1 + 0.2 - 0.3 cancels."""
    exact = sympy.Rational(*Fraction(repr(float(value))).as_integer_ratio())
    # Counting a number as a factor bounds the digits that exact products can reach.
    return Form(exact, degree=int(abs(value) != 1))


def reciprocal(value: float) -> Form:
    return Form(1 / constant(value).expression, degree=1)


def sum_of(forms: Sequence[Form]) -> Form:
    expression = sympy.Add(*(form.expression for form in forms))
    return Form(expression, sum(form.products for form in forms), max(form.degree for form in forms))


def product_of(forms: Sequence[Form]) -> Form:
    bounds = Form(sympy.S.One, math.prod(f.products for f in forms), sum(f.degree for f in forms))
    return Form(sympy.Mul(*(form.expression for form in forms)), bounds.products, bounds.degree)


def power_of(form: Form, exponent: int) -> Form:
    products = math.comb(form.products + exponent - 1, exponent)
    bounds = Form(sympy.S.One, products, max(form.degree, 1) * exponent)
    return Form(form.expression**exponent, bounds.products, bounds.degree)


def _number_of(symbol: sympy.Symbol) -> int:
    return int(symbol.name[1:])


@lru_cache(maxsize=1024)
def _expanded(expression: sympy.Expr) -> tuple[Monomial, ...]:
    monomials = []
    flat = sympy.expand(expression, power_base=False, power_exp=False, log=False, basic=False)
    for term in sympy.Add.make_args(flat):
        coefficient, placeholders = term.as_coeff_Mul()
        powers = [(_number_of(s), int(p)) for s, p in placeholders.as_powers_dict().items() if s.is_Symbol]
        monomials.append((float(coefficient), tuple(sorted(powers))))
    return tuple(monomials)


class Template:
    """The placeholders of one expression. Each holds a polynomial for every one of `count` passes."""

    def __init__(self, algebra: Algebra, count: int) -> None:
        self._algebra = algebra
        self._count = count
        self._contents: list[Polynomials] = []
        self._shared: dict[Hashable, Form] = {}
        self._magnitudes: dict[int, float] = {}
        self._held = 0

    def placeholder(self, contents: Polynomials) -> Form:
        self._held += len(contents.row)
        check_at_most(limits.MAX_FACTORS, self._held, "factors in its products")
        self._contents.append(contents)
        return Form(sympy.Symbol(f"s{len(self._contents) - 1}"), degree=1)

    def number(self, values: Floats) -> Form:
        return constant(float(values)) if values.ndim == 0 else self.placeholder(Polynomials.numbers(values))

    def variable(self, variables: Ints) -> Form:
        # Each mention of a categorical variable has its own placeholder: their written order tells levels apart.
        if self._algebra.is_categorical[variables].any():
            return self.placeholder(self._algebra.variable(variables))
        key = variables.tobytes()
        if key not in self._shared:
            self._magnitudes[len(self._contents)] = float(self._algebra.magnitude[variables].max(initial=1))
            self._shared[key] = self.placeholder(self._algebra.variable(variables))
        return self._shared[key]

    def bare_variable(self, form: Form) -> int | None:
        """A categorical variable that stands in the form without being compared, if there is one."""
        tables = (self._contents[number].bare for number in sorted(map(_number_of, form.expression.free_symbols)))
        return next((int(table[table != PAD][0]) for table in tables if (table != PAD).any()), None)

    def holds_total(self, form: Form) -> bool:
        contents = (self._contents[_number_of(symbol)] for symbol in form.expression.free_symbols)
        return any(self._algebra.holds_total(each.columns).any() for each in contents)

    def stamp(self, form: Form) -> Polynomials:
        """The polynomial of every pass."""
        parts: list[Polynomials] = []
        products = 0
        raised = cache(self._raised)
        for coefficient, powers in _expanded(form.expression):
            factors = [raised(number, power) for number, power in powers]
            part = self._algebra.product(factors or [Polynomials.numbers(np.ones(self._count))])
            products += len(part.row)
            limits.check_products(products, part.width)
            parts.append(part.scaled(coefficient))
        return added(parts) if len(parts) > 1 else parts[0]

    def _raised(self, number: int, power: int) -> Polynomials:
        if power * math.log(self._magnitudes.get(number, 1)) > math.log(limits.MAX_INTEGER_POWER):
            raise TooLarge("a power of an integer variable above 10^13, which cannot be kept exact")
        return self._algebra.product([self._contents[number]] * power)


def plain_products(algebra: Algebra, variables: Ints) -> Polynomials:
    """The product of the variables in each row."""
    template = Template(algebra, len(variables))
    return template.stamp(product_of([template.variable(column) for column in variables.T]))
