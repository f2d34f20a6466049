"""Powers of totals as ordinary monomials, for networks, exports and methods that know no tables."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache

import numpy as np

from lpsdsl.symbolic.algebra import Algebra, in_basis
from lpsdsl.symbolic.assembly import joined
from lpsdsl.symbolic.limits import MAX_PRODUCTS, TooLarge
from lpsdsl.symbolic.polynomials import Polynomials, added
from lpsdsl.symbolic.ragged import PAD, no_entries
from lpsdsl.symbolic.structure import Structure
from lpsdsl.symbolic.totals import POWER, ScaledTotal, TotalProduct


def multiplied_out(structure: Structure, most: int = MAX_PRODUCTS) -> Structure:
    """The same model, with its powers of totals as monomials if that takes at most `most` of them.

    The result's `tables` are what is left: compared totals, and powers that are too large.
    """
    products = [product for table in structure.tables for product in table.products if _is_power(product)]
    if not products or sum(map(_monomial_count, products)) > most:
        return structure
    algebra, expansion = Algebra(structure.variables, structure.basis.real_columns), structure.expansion
    count, columns = len(structure.fixed), expansion.monomials[expansion.monomial]
    parts = [Polynomials(count, expansion.weight, expansion.coefficient, columns, no_entries(len(columns)))]

    @cache
    def raised(total: ScaledTotal, power: int) -> Polynomials:
        return (
            algebra.product([raised(total, power - 1), raised(total, 1)])
            if power > 1
            else linear_polynomial(algebra, total)
        )

    kept = []
    try:
        for table in structure.tables:
            if not all(map(_is_power, table.products)):
                kept.append(table)
                continue
            for product in table.products:
                factors = [raised(column.sum, int(column.number)) for column in product.totals]
                others = Polynomials.of_columns(np.array([product.columns], np.int32))
                whole = algebra.product([*factors, others] if product.columns else factors)
                parts.append(whole.scaled(product.coefficient).moved(np.array([product.weight]), count))
        summed = added(parts)
    except TooLarge:
        return structure
    # The real columns keep their numbers, which the tables that are left still use.
    return replace(structure, expansion=joined([summed]), tables=tuple(kept))


def _is_power(product: TotalProduct) -> bool:
    return all(column.operator == POWER for column in product.totals)


def _monomial_count(product: TotalProduct) -> int:
    """At least this many."""
    sizes = ((len(column.sum.total.variables), int(column.number)) for column in product.totals)
    return max(math.comb(variables, min(power, variables // 2)) for variables, power in sizes)


def linear_form(algebra: Algebra, scaled: ScaledTotal) -> tuple[np.ndarray, np.ndarray]:
    """The sum as basis columns, PAD for the constant, and their coefficients."""
    total = scaled.total
    columns, coefficients, constant = [], [], scaled.first
    for domain, places in algebra.by_domain(total.variables):
        by_column = scaled.stride * in_basis(domain, total.steps[places, : domain.size].astype(float))
        constant += by_column[:, 0].sum()
        variable, local = np.nonzero(by_column[:, 1:])
        columns.append(algebra.offsets[total.variables[places][variable]] + local)
        coefficients.append(by_column[variable, local + 1])
    if abs(constant) > 1e-12 * abs(scaled.first):
        columns.append(np.array([PAD]))
        coefficients.append(np.array([constant]))
    return np.concatenate(columns).astype(np.int32), np.concatenate(coefficients)


def linear_polynomial(algebra: Algebra, scaled: ScaledTotal) -> Polynomials:
    columns, coefficients = linear_form(algebra, scaled)
    count = len(columns)
    return Polynomials(1, np.zeros(count, np.intp), coefficients, columns[:, None], no_entries(count)).merged()
