"""Polynomials and conditions → tables over one total.

A function of several totals or variables is a function of one total, in which each of them is a digit.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.basis import canonical_basis
from lpsdsl.symbolic.limits import MAX_POSITIONS, check_at_most
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.totals import Addend, ScaledTotal, Total, TotalColumn

_FINEST_FRACTION = 10_000


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A function of a row: `values` at the position of `total`."""

    total: Total
    values: np.ndarray


def scaled_total(algebra: Algebra, columns: Ints, coefficients: Floats) -> ScaledTotal | None:
    """Σ coefficient · column, of discrete columns and PAD for 1; None if it varies in no common step, or not at all."""
    linear = columns != PAD
    first = float(coefficients[~linear].sum())
    columns, coefficients = columns[linear], coefficients[linear]
    if len(columns) == 0 or not np.isfinite(coefficients).all():
        return None
    owners = algebra.owners[columns]
    variables, which = np.unique(owners, return_inverse=True)
    domains = list(algebra.by_domain(variables))
    by_column = np.zeros((len(variables), max(domain.size for domain, _ in domains)))
    by_column[which, columns - algebra.offsets[owners]] = coefficients
    # Of a sum and its negative, one is turned round, so that the two share a Total.
    sign = np.sign(by_column[0][by_column[0] != 0][0])
    rises = np.zeros((len(variables), by_column.shape[1] + 1))
    states = np.empty(len(variables), np.intp)
    for domain, places in domains:
        states[places] = domain.size
        table = canonical_basis(domain)
        by_state = sign * by_column[places, : table.shape[1]] @ table.T
        first += sign * by_state.min(axis=1).sum()
        rises[places, : domain.size] = by_state - by_state.min(axis=1, keepdims=True)
    stride = _common_step(np.unique(rises[rises > 1e-12 * rises.max()]))
    if stride is None or rises.max(axis=1).sum() / stride >= MAX_POSITIONS:
        return None
    total = Total(variables.astype(np.intp), states, np.round(rises / stride).astype(np.int64))
    return ScaledTotal(algebra.shared(total), float(first), float(sign * stride))


def _common_step(rises: Floats) -> float | None:
    """The largest number of which all these, ascending and positive, are whole multiples."""
    if len(rises) == 0 or rises[-1] > MAX_POSITIONS * rises[0]:
        return None
    parts = 1
    while (broken := np.abs((ratios := rises / rises[0] * parts) - np.round(ratios)) > 1e-8).any():
        finer = Fraction(ratios[broken][0]).limit_denominator(_FINEST_FRACTION).denominator
        parts *= finer
        if finer == 1 or parts > MAX_POSITIONS:
            return None
    return float(rises[0]) / parts


def tabulated(algebra: Algebra, monomials: Ints, coefficients: Floats, most: int = MAX_POSITIONS) -> Tabulated:
    """Σ coefficient · monomial, whose real columns are bare thresholds. Raises TooLarge past `most` positions."""
    digits: dict[int, list[int]] = defaultdict(list)
    for column in np.unique(monomials[monomials != PAD]).tolist():
        digits[int(algebra.owners[column]) if column < algebra.offsets[-1] else -column - 1].append(column)
    check_at_most(most, 2.0 ** min(len(digits), 60), "values of a total")
    totals, tables = (
        zip(*(_digit(algebra, columns) for columns in digits.values()), strict=True) if digits else ((), ())
    )
    check_at_most(most, math.prod(max(table.shape) for table in tables), "values of a total")

    # Axis k runs over 1 and the columns of digit k, and is then turned into that digit's positions.
    places = np.zeros((len(monomials), len(digits)), np.intp)
    for axis, columns in enumerate(digits.values()):
        places[:, axis] = ((np.searchsorted(columns, monomials) + 1) * np.isin(monomials, columns)).sum(axis=1)
    shape = [table.shape[1] for table in tables]
    flat = np.ravel_multi_index(tuple(places.T), shape) if digits else np.zeros(len(monomials), np.intp)
    values = np.bincount(flat, coefficients, math.prod(shape)).reshape(shape)
    for table in tables:
        values = np.tensordot(values, table, (0, 1))
    return _over_digits(totals, values)


def _digit(algebra: Algebra, columns: list[int]) -> tuple[Total, Floats]:
    """A total that settles these columns, and at each of its positions the values of 1 and of them."""
    factor = factor_of(algebra, columns[0])
    if len(columns) == 1:
        return factor.total, np.column_stack([np.ones(len(factor.values)), factor.values])
    table = np.column_stack([algebra.discrete.table(column) for column in columns])
    distinct, steps = np.unique(table, axis=0, return_inverse=True)
    total = Total.of({int(algebra.owners[columns[0]]): steps.ravel()})
    return total, np.column_stack([np.ones(len(distinct)), distinct])


def factor_of(algebra: Algebra, column: int) -> Tabulated:
    """One column as a table."""
    if column < algebra.offsets[-1]:
        distinct, steps = np.unique(algebra.discrete.table(column), return_inverse=True)
        return Tabulated(Total.of({int(algebra.owners[column]): steps}), distinct)
    meaning = algebra.derived[column - algebra.offsets[-1]]
    if isinstance(meaning, TotalColumn):
        return Tabulated(meaning.sum.total, meaning.values)
    return Tabulated(Total.of({meaning: np.arange(2)}), np.arange(2.0))


def combined(operation: np.ufunc, parts: Sequence[Tabulated], most: int = MAX_POSITIONS) -> Tabulated:
    """The parts joined by an operation such as `np.multiply`. Raises TooLarge past `most` positions."""
    by_total: dict[Total, np.ndarray] = {}
    for part in parts:
        by_total[part.total] = operation(by_total[part.total], part.values) if part.total in by_total else part.values
    check_at_most(most, math.prod(total.size for total in by_total), "values of a total")
    return _over_digits(tuple(by_total), reduce(operation.outer, by_total.values()))


def any_of(conditions: Sequence[Tabulated]) -> Tabulated:
    """Whether any of the conditions holds. Those on one variable are counted, so that a long `or` stays small."""
    counted: dict[Addend, Ints] = {}
    others = []
    for condition in conditions:
        total = condition.total
        if len(total.variables) != 1 or total.cuts:
            others.append(condition)
        else:
            variable, holds = int(total.variables[0]), condition.values[total.steps[0, :-1]]
            counted[variable] = holds | counted.get(variable, 0)
    if any(holds.all() for holds in counted.values()):
        return Tabulated(Total.of({}), np.ones(1, bool))
    count = Total.of(counted)
    return combined(np.logical_or, [*others, Tabulated(count, np.arange(count.size) > 0)])


def _over_digits(totals: tuple[Total, ...], values: np.ndarray) -> Tabulated:
    """`values` has an axis for each of the totals."""
    total, lowest = _joint(totals) if len(totals) != 1 else (totals[0], 0)
    return Tabulated(total, values.ravel()[lowest : lowest + total.size])


@lru_cache(maxsize=64)
def _joint(totals: tuple[Total, ...]) -> tuple[Total, int]:
    """The total of the number whose digits are these positions, and the least such number, which is its 0."""
    addends: dict[Addend, Ints] = {}
    place = 1
    for total in reversed(totals):
        for key, steps in total.addends.items():
            addends[key] = place * steps + addends.get(key, 0)
        place *= total.size
    lowest = sum(int(steps.min()) for steps in addends.values())
    return Total.of({key: steps - steps.min() for key, steps in addends.items()}), lowest
