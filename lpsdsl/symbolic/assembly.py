"""Join the statistics of all families into one Expansion, and set apart the tables over totals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import Ints, distinct_rows
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.basis import Basis, RealColumn
from lpsdsl.symbolic.limits import check_at_most
from lpsdsl.symbolic.polynomials import Polynomials
from lpsdsl.symbolic.ragged import PAD, ascending, no_entries, stacked
from lpsdsl.symbolic.structure import Expansion
from lpsdsl.symbolic.tabulating import Tabulated, combined, factor_of
from lpsdsl.symbolic.totals import Total, TotalColumn, TotalProduct, TotalTable


def joined(families: Sequence[Polynomials]) -> Expansion:
    """The families one after another, still in the Algebra's columns, totals among them."""
    starts = np.cumsum([0, *(family.count for family in families)])
    weight = np.concatenate([family.row for family in families], dtype=np.intp)
    for start, part in zip(starts, np.split(weight, np.cumsum([len(f.row) for f in families])), strict=True):
        part += start
    coefficient = np.concatenate([family.coefficient for family in families])
    return _expansion(weight, stacked([family.columns for family in families]), coefficient)


def _expansion(weight: Ints, columns: Ints, coefficient: np.ndarray) -> Expansion:
    monomials, monomial = _distinct_monomials(columns)
    if (weight[1:] == weight[:-1]).any():
        order = np.argsort(weight * len(monomials) + monomial, kind="stable")
        monomial, coefficient = monomial[order], coefficient[order]
    return Expansion(monomials, weight, monomial, coefficient)


def _distinct_monomials(columns: Ints) -> tuple[Ints, Ints]:
    """The distinct rows in lexicographic order, and each row's place among them."""
    base = int(columns.max(initial=PAD)) + 2
    if columns.shape[1] != 2 or base**2 > 4 * len(columns):
        first, place = distinct_rows(columns)
        return columns[first] if len(columns) else no_entries(0), place
    # Most pairs of columns are there, so marking them in a square is several times faster than sorting.
    cell = (columns[:, 0] + 1) * np.int32(base) + (columns[:, 1] + 1)
    present = np.zeros(base**2, bool)
    present[cell] = True
    places = np.cumsum(present, dtype=np.int32)
    places -= 1
    monomials, place = np.empty((places[-1] + 1, 2), np.int32), places[cell].astype(np.intp)
    # A pair of columns is moved as one 64-bit word.
    monomials.view(np.int64)[place, 0] = np.ascontiguousarray(columns, np.int32).view(np.int64)[:, 0]
    return monomials, place


def finished(algebra: Algebra, whole: Expansion) -> tuple[Basis, Expansion, tuple[TotalTable, ...]]:
    """A Structure's parts, from what `joined` gave."""
    if not algebra.derived:
        return algebra.discrete, whole, ()
    basis, renumbered = _with_real_columns(algebra, whole.monomials)
    columns = whole.monomials[whole.monomial]
    tabled = algebra.holds_total(columns)
    tables = _tables(algebra, renumbered, whole.weight[tabled], columns[tabled], whole.coefficient[tabled])
    plain = ~tabled
    return (
        basis,
        _expansion(whole.weight[plain], ascending(renumbered[columns[plain]]), whole.coefficient[plain]),
        tables,
    )


def _with_real_columns(algebra: Algebra, columns: Ints) -> tuple[Basis, Ints]:
    """Keep only the real columns that the statistics use, in order of their variables. Also gives the new numbers."""
    discrete = int(algebra.offsets[-1])
    meanings = {column: algebra.derived[column - discrete] for column in np.unique(columns[columns >= discrete])}
    reals = {column: real for column, real in meanings.items() if isinstance(real, RealColumn)}

    def rank(column: int) -> tuple[int, float, bool, int]:
        real = reals[column]
        return real.variable, -np.inf if real.threshold is None else real.threshold, real.inclusive, real.power

    used = sorted(reals, key=rank)
    renumbered = np.append(np.arange(discrete + len(algebra.derived)), PAD)
    renumbered[used] = discrete + np.arange(len(used))
    return Basis(algebra.discrete.variables, tuple(reals[column] for column in used)), renumbered


def _tables(
    algebra: Algebra, renumbered: Ints, weights: Ints, monomials: Ints, coefficients: np.ndarray
) -> tuple[TotalTable, ...]:
    check_at_most(limits.MAX_TOTAL_PRODUCTS, len(weights), "products that hold a total")
    variables, owners = algebra.discrete.variables, algebra.owners
    factors = {column: factor_of(algebra, column) for column in np.unique(monomials).tolist() if column != PAD}
    groups: dict[tuple[Total, tuple[int, ...]], list[tuple[TotalProduct, Tabulated]]] = defaultdict(list)
    cells = 0
    for weight, columns, coefficient in zip(weights.tolist(), monomials.tolist(), coefficients.tolist(), strict=True):
        totals = {column: meaning for column in columns if isinstance(meaning := algebra.meaning(column), TotalColumn)}
        ordinary = [column for column in columns if column != PAD and column not in totals]
        given = [column for column in ordinary if variables[owners[column]].role == "given"]
        table = combined(np.multiply, [factors[column] for column in columns if column != PAD and column not in given])
        cells += table.total.size
        check_at_most(limits.MAX_TABLE_CELLS, cells, "cells in its tables over totals")
        written = tuple(totals[column] for column in columns if column in totals)
        product = TotalProduct(weight, coefficient, tuple(sorted(renumbered[ordinary].tolist())), written)
        groups[algebra.shared(table.total), tuple(sorted(renumbered[given].tolist()))].append((product, table))

    tables = []
    for (total, cofactor), parts in groups.items():
        tabled, rows = np.unique([product.weight for product, _ in parts], return_inverse=True)
        values = np.zeros((len(tabled), total.size))
        for row, (product, table) in zip(rows, parts, strict=True):
            values[row] += product.coefficient * table.values
        tables.append(TotalTable(total, np.array(cofactor, np.intp), tabled, values, tuple(p for p, _ in parts)))
    return tuple(tables)


def first_equal(expansion: Expansion, weights: int) -> tuple[Ints, Ints]:
    """The weights that have the same statistic as an earlier one, and the first such one for each."""
    if len(expansion.monomials) == len(expansion.monomial):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    twin = np.arange(weights)
    shared = np.bincount(expansion.monomial)[expansion.monomial] > 1
    sizes = np.bincount(expansion.weight, minlength=weights)
    starts = np.cumsum(sizes) - sizes
    # Only a statistic whose monomials all occur elsewhere can have a twin.
    suspects = np.flatnonzero((np.bincount(expansion.weight, shared, weights) == sizes) & (sizes > 0))
    value = np.unique(expansion.coefficient, return_inverse=True)[1]
    for size in np.unique(sizes[suspects]):
        alike = suspects[sizes[suspects] == size]
        if len(alike) > 1:
            entries = starts[alike, None] + np.arange(size)
            rows = np.hstack([expansion.monomial[entries], value[entries]])
            as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
            _, first, rank = np.unique(as_bytes, return_index=True, return_inverse=True)
            twin[alike] = alike[first[rank]]
    repeats = np.flatnonzero(twin != np.arange(weights))
    return repeats, twin[repeats]
