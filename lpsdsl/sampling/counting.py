"""Moments of draws by counting bits, for models of indicators and spins. That is some ten times as quick as BLAS."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.parallel.threads import on_threads
from lpsdsl.patterns import Rows
from lpsdsl.sampling.layout import aligned
from lpsdsl.solvers.symmetric import mirrored

_WORDS_PER_TASK, _DRAWS_AT_ONCE, _ROWS_PER_TASK = 1 << 23, 1 << 14, 64
# Bits for each monomial of a higher order take memory.
_MOST_HIGHER_MONOMIALS = 50_000


def can_count(kernels: Kernels) -> bool:
    """Whether nothing is hidden, every column is 0, 1 or -1, and no table over a total has a cofactor."""
    columns = kernels.columns
    return (
        kernels.linear
        and columns.count == columns.discrete_count
        and all(np.isin(group.table, (-1, 0, 1)).all() for group in columns.codings)
        and (columns.monomials.shape[1] <= 2 or len(columns.monomials) <= _MOST_HIGHER_MONOMIALS)
        and not any(len(table.cofactor) for factor in kernels.total_factors for table in factor.tables)
    )


def mean_statistics(kernels: Kernels, states: Ints, dtype: DTypeLike = float) -> Floats:
    """The mean of ϕ over draws, which are (variables, draws)."""
    from lpsdsl.sampling.compiled.bits import pair_sums

    planes, by_weight = _column_bits(kernels, states), kernels.weight_columns
    pairs = kernels.columns.monomials if by_weight is None else by_weight
    if pairs.shape[1] != 2:
        planes, pairs = _product_bits(planes, pairs), np.c_[: len(pairs), np.full(len(pairs), -1)]
    sums, pairs = np.zeros(kernels.weights.monomial_count, dtype), np.ascontiguousarray(pairs, np.int32)
    tasks = chunks(len(pairs), planes[0].shape[1], _WORDS_PER_TASK)
    on_threads(lambda part: pair_sums(*planes, pairs[part], sums[part]), tasks)
    for factor in kernels.total_factors:
        if factor.tables:
            sums[factor.terms] = factor.values @ np.bincount(
                factor.total.positions(Rows(states.T)), None, factor.total.size
            )
    sums /= states.shape[1]
    return kernels.weights.pull(sums) if by_weight is None else sums


def covariance_of_statistics(kernels: Kernels, states: Ints) -> Floats:
    """The covariance of ϕ over draws, as (θ, θ). The model has `weight_columns`."""
    from lpsdsl.sampling.compiled.bits import add_gram

    monomials, draws = kernels.weight_columns, states.shape[1]
    assert monomials is not None
    gram = np.zeros((len(monomials) + 1,) * 2)
    for part in chunks(draws, 1, _DRAWS_AT_ONCE):
        planes = _product_bits(_column_bits(kernels, states[:, part]), monomials)
        tasks = list(chunks(len(gram), 1, _ROWS_PER_TASK))[::-1]
        on_threads(lambda rows, planes=planes: add_gram(*planes, rows.start, rows.stop, gram), tasks)  # type: ignore[misc]
    means, covariance = gram[-1, :-1] / draws, gram[:-1, :-1]
    for rows in chunks(len(means), 1, 4 * _ROWS_PER_TASK):
        covariance[rows, : rows.stop] /= draws
        covariance[rows, : rows.stop] -= means[rows, None] * means[: rows.stop]
    return mirrored(covariance)


def _column_bits(kernels: Kernels, states: Ints) -> tuple[Ints, Ints]:
    """Where each column is not 0, and where it is negative. The last row is the constant."""
    columns, draws = kernels.columns, states.shape[1]
    signed = any(group.table.min(initial=0) < 0 for group in columns.codings)
    nonzero, negative = (
        aligned((rows, -(-draws // 512) * 64), np.uint8) for rows in (columns.count + 1, signed * (columns.count + 1))
    )
    nonzero[-1, : -(-draws // 8)] = np.packbits(np.ones(draws, bool))
    for group in columns.codings:
        members = states[group.members]
        for state in np.flatnonzero(group.table.any(axis=1)).tolist():
            bits = np.packbits(members == state, axis=1)
            for column in np.flatnonzero(group.table[state]):
                for plane in (nonzero, negative)[: 2 if group.table[state, column] < 0 else 1]:
                    plane[group.columns[:, column], : bits.shape[1]] |= bits
    return nonzero.view(np.uint64), negative.view(np.uint64)


def _product_bits(planes: tuple[Ints, Ints], monomials: Ints) -> tuple[Ints, Ints]:
    """The same for monomials, and last the constant."""
    factors = np.pad(monomials, ((0, 1), (0, 0)), constant_values=-1).T
    nonzero, negative = (aligned((len(factors.T) if len(plane) else 0, plane.shape[1]), np.uint64) for plane in planes)
    np.bitwise_and.reduce(planes[0][factors], out=nonzero)
    if len(negative):
        np.bitwise_xor.reduce(planes[1][factors], out=negative)
    return nonzero, negative
