"""Join the statistics of all families into one Expansion."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import Ints, distinct_rows
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.basis import Basis, RealColumn
from lpsdsl.symbolic.polynomials import Polynomials
from lpsdsl.symbolic.ragged import PAD, ascending, stacked
from lpsdsl.symbolic.structure import Expansion


def assemble(algebra: Algebra, families: Sequence[Polynomials]) -> tuple[Basis, Expansion]:
    starts = np.cumsum([0, *(family.count for family in families)])
    weight = np.concatenate([family.row + start for family, start in zip(families, starts, strict=False)])
    coefficient = np.concatenate([family.coefficient for family in families])
    basis, columns = _with_real_columns(algebra, stacked([family.columns for family in families]))
    first, monomial = distinct_rows(columns)
    if (weight[1:] == weight[:-1]).any():
        order = np.argsort(weight * len(first) + monomial, kind="stable")
        monomial, coefficient = monomial[order], coefficient[order]
    return basis, Expansion(columns[first], weight, monomial, coefficient)


def _with_real_columns(algebra: Algebra, columns: Ints) -> tuple[Basis, Ints]:
    """Keep only the real columns that the statistics use, in order of their variables."""
    if not algebra.real_columns:
        return algebra.discrete, columns
    discrete = int(algebra.offsets[-1])

    def rank(column: int) -> tuple[int, float, bool, int]:
        real = algebra.real_columns[column - discrete]
        return (
            real.variable,
            -np.inf if real.threshold is None else real.threshold,
            real.inclusive,
            real.power,
        )

    used = sorted(np.unique(columns[columns >= discrete]).tolist(), key=rank)
    renumbered = np.append(np.arange(discrete + len(algebra.real_columns)), PAD)
    renumbered[used] = discrete + np.arange(len(used))
    reals: tuple[RealColumn, ...] = tuple(algebra.real_columns[column - discrete] for column in used)
    return Basis(algebra.discrete.variables, reals), ascending(renumbered[columns])


def monomial_variables(basis: Basis, expansion: Expansion) -> Ints:
    """The variable of each column of each monomial, with the same padding."""
    return np.append(basis.owners, PAD).astype(np.int32)[expansion.monomials]


def first_equal(expansion: Expansion, weights: int) -> Ints:
    """For each weight, the first one that has the same statistic."""
    result = np.arange(weights)
    shared = np.bincount(expansion.monomial)[expansion.monomial] > 1
    if not shared.any():
        return result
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
            result[alike] = alike[first[rank]]
    return result
