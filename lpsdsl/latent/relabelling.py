"""The same distribution of the visible variables, with the hidden states or units renamed."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.patterns import Rows
from lpsdsl.symbolic.algebra import in_basis
from lpsdsl.symbolic.basis import Basis, canonical_basis
from lpsdsl.symbolic.network import coefficients
from lpsdsl.symbolic.ragged import ascending, fan_out, stacked

# For some hidden variables: the one whose part each takes, and for each of its states the state that it stands for.
Relabelling = Mapping[int, tuple[int, Ints]]

_PROBES = 32


def relabelled(kernels: Kernels, theta: Floats, relabelling: Relabelling) -> Floats | None:
    """θ under the new labels, or None if the model cannot state that, as with `fix` or tied weights."""
    moves = {v: (old, states) for v, (old, states) in relabelling.items() if v != old or (np.diff(states) < 0).any()}
    if not moves:
        return theta
    structure = kernels.structure
    if (lag := structure.hidden_lag) is not None:
        [(_, states)] = moves.values()
        moves[lag] = lag, np.append(states, len(states))
    expansion, known = structure.expansion, len(structure.expansion.monomials)
    before = coefficients(structure, structure.all_weights(theta))
    monomials, after = _substituted(structure.basis, expansion.monomials, before, moves)
    first, rank = distinct_rows(stacked([expansion.monomials, monomials]))
    change = sums_by(rank[known:], after, len(first))[rank[:known]] - before
    # What depends on no visible or hidden variable cancels against log Z.
    modelled = np.append(np.isin(structure.basis.owners, kernels.modelled), False)
    matters = np.asarray(modelled[expansion.monomials].any(axis=1))
    new = theta + _weights_for(kernels, change * matters, matters)
    return new if _agree(kernels, theta, new, moves) else None


def _substituted(basis: Basis, monomials: Ints, values: Floats, moves: Relabelling) -> tuple[Ints, Floats]:
    """The polynomial with each old column written in the new variable's columns, where -1 is the constant."""
    sums: dict[int, tuple[Ints, Floats]] = {}
    for v, (old, states) in moves.items():
        domain, columns = basis.variables[v].domain, np.append(-1, np.arange(basis.offsets[v], basis.offsets[v + 1]))
        for column, factors in enumerate(in_basis(domain, canonical_basis(domain)[states].T), basis.offsets[old]):
            sums[column] = columns[factors != 0], factors[factors != 0]
    every = [sums.get(c, (np.array([c]), np.ones(1))) for c in (*range(len(basis.owners)), -1)]
    lengths = np.array([len(columns) for columns, _ in every])
    columns, factors = (np.concatenate(parts) for parts in zip(*every, strict=True))
    for place in range(monomials.shape[1]):
        origin, within = fan_out(lengths[monomials[:, place]])
        chosen = (np.cumsum(lengths) - lengths)[monomials[origin, place]] + within
        monomials, values = monomials[origin], values[origin] * factors[chosen]
        monomials[:, place] = columns[chosen]
    return ascending(monomials), values


def _weights_for(kernels: Kernels, change: Floats, matters: Flags) -> Floats:
    """The step in θ that comes nearest to this change in the coefficients of the monomials."""
    weights = kernels.weights
    kept = np.isin(weights.monomial, np.flatnonzero(matters), kind="table")
    weight, monomial, coefficient = weights.weight[kept], weights.monomial[kept], weights.coefficient[kept]
    if np.bincount(monomial, minlength=1).max() <= 1:
        squares = sums_by(weight, coefficient**2, kernels.size)
        return sums_by(weight, coefficient * change[monomial], kernels.size) / np.where(squares > 0, squares, 1.0)
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsqr

    matrix = csr_array((coefficient, (monomial, weight)), (len(change), kernels.size))
    return lsqr(matrix, change, atol=1e-15, btol=1e-15)[0]


def _agree(kernels: Kernels, theta: Floats, new: Floats, moves: Relabelling) -> bool:
    """Whether both give the same odds between two random rows, at each of some random values of the given ones."""
    rng, sizes = np.random.default_rng(0), np.where(kernels.sizes > 0, kernels.sizes, _PROBES)
    count = _PROBES * int(kernels.sizes[kernels.hidden].max())
    states = rng.integers(sizes, size=(2, count, len(sizes)))
    states[1][:, kernels.given] = states[0][:, kernels.given]
    states = states.reshape(-1, len(sizes))
    reals = {v: np.sort(rng.standard_normal(_PROBES)) for v in np.flatnonzero(kernels.sizes == 0).tolist()}
    renamed = states.copy()
    for v, (old, order) in moves.items():
        renamed[:, old] = order[states[:, v]]
    rows = Rows(states, reals), Rows(renamed, reals)
    possible = kernels.possible(rows[0])
    if (possible != kernels.possible(rows[1])).any():
        return False
    after, before = (
        np.diff(np.where(possible, kernels.joint.on(each).at(at).values, np.nan).reshape(2, -1), axis=0)
        for each, at in zip(rows, (new, theta), strict=True)
    )
    return bool(np.allclose(after, before, rtol=1e-9, atol=1e-7, equal_nan=True))
