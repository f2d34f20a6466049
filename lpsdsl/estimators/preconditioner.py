"""An approximate inverse Hessian for any risk without hidden variables, from pseudo-likelihood's curvature.

Weights that touch one variable are first eliminated exactly, which centres the others'
statistics. The rest get one block per variable or, where blocks are too large, a diagonal.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, sums_by
from lpsdsl.budget import budget
from lpsdsl.compiler.blankets import blanket_blocks
from lpsdsl.compiler.pair_sums import pair_work
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pl import PseudoLikelihoodPoint
from lpsdsl.solvers.problem import Operator

_MOST_BLOCK_ENTRIES = 2e7
_MOST_BLOCK_WORK = 4e10


@dataclass(frozen=True, eq=False)
class _Centred:
    """L·inner·Lᵀ, where L subtracts mean · θ[shared] from θ[main]."""

    shared: Ints
    main: Ints
    mean: Floats
    inner: Operator

    def __call__(self, residual: Floats) -> Floats:
        size = len(residual)
        step = self.inner(residual - np.bincount(self.shared, self.mean * residual[self.main], size))
        return step - np.bincount(self.main, self.mean * step[self.shared], size)


def preconditioner(point: PseudoLikelihoodPoint, precision: Floats, rough: bool) -> Operator:
    """`precision` is the prior's curvature."""
    sample = point.sample
    kernels = sample.kernels
    if not kernels.space.connected:
        # Single changes then see too little, and the same model without its rules has a like curvature.
        point = PseudoLikelihoodPoint(Sample(kernels.unrestricted, sample.patterns), point.theta, point.shares)
    squares = kernels.blanket_sizes.astype(float) ** 2
    work = float(squares @ (kernels.sizes[kernels.visible] - 1)) * len(sample.patterns)
    fits = budget().can_keep(squares.sum(), _MOST_BLOCK_ENTRIES)
    if kernels.columns.monomials.shape[1] == 2 and fits:
        widths = np.diff(kernels.columns.starts)[kernels.visible]
        work = min(work, pair_work(sample.batch.values) * float(widths @ (widths + 1)))
    ridge = precision + 1e-12 * sample.scale**2
    if fits and work <= _MOST_BLOCK_WORK:
        return _by_blocks(point, ridge, rough)
    return _by_diagonal(point, ridge)


def _by_blocks(point: PseudoLikelihoodPoint, ridge: Floats, rough: bool) -> Operator:
    blankets, size = point.sample.kernels.blankets, len(ridge)
    sharers = np.bincount(np.concatenate([blanket.weights for blanket in blankets.values()]), minlength=size)
    by_width, links = defaultdict(list), []
    curvature = point.rough_curvature if rough else point.exact_curvature
    for variable, block in blanket_blocks(point.moves, blankets, curvature):
        weights = blankets[variable].weights
        block.flat[:: len(block) + 1] *= 1 + (1e-5 if rough else 1e-12)
        block.flat[:: len(block) + 1] += ridge[weights] / sharers[weights]
        unshared = sharers[weights] == 1
        means = np.linalg.solve(block[unshared][:, unshared], block[unshared] * ~unshared)
        block -= block[:, unshared] @ means
        block[:, unshared] *= unshared[:, None]
        by_width[len(block)].append((weights, block))
        links.append((np.tile(weights, len(means)), np.repeat(weights[unshared], len(block)), means.ravel()))
    # Blocks of one size are stacked, so that one product applies them all.
    places, blocks = zip(*(map(np.array, zip(*alike, strict=True)) for alike in by_width.values()), strict=True)
    diagonals, every = [np.abs(np.einsum("vii->vi", each)) for each in blocks], np.concatenate(places, axis=None)
    totals = sums_by(every, np.concatenate(diagonals, axis=None), size)
    inverses = []
    for place, stack, diagonal in zip(places, blocks, diagonals, strict=True):
        parts = diagonal / totals[place]
        inverses.append(np.linalg.inv(stack) * parts[:, :, None] * parts[:, None])

    def inner(residual: Floats) -> Floats:
        steps = [inverse @ residual[place][:, :, None] for inverse, place in zip(inverses, places, strict=True)]
        return sums_by(every, np.concatenate(steps, axis=None), size)

    shared, main, mean = (np.concatenate(column) for column in zip(*links, strict=True))
    return _Centred(shared, main, mean, inner)


def _column_variances(point: PseudoLikelihoodPoint) -> Floats:
    """Each basis column's conditional variance times the row's share; an upper bound if it has over two values."""
    moves = point.moves
    values = moves.batch.values_as(np.float32)
    low, high = np.zeros((2, len(values), 1), np.float32)
    for group in moves.groups:
        low[group.coding.columns, 0], high[group.coding.columns, 0] = (
            group.coding.table.min(0),
            group.coding.table.max(0),
        )
    change = moves.spread(point.chances.astype(np.float32))
    variances = high - values
    variances -= change
    change += values - low
    variances *= change
    variances *= (high > low) * np.float32(1)
    variances *= point.shares.astype(np.float32)
    return np.maximum(variances, 0, out=variances)


def _by_diagonal(point: PseudoLikelihoodPoint, ridge: Floats) -> Operator:
    batch = point.moves.batch
    weights, base = batch.marginal.weights, batch.marginal.base
    owner, coefficient = weights.sole_weight
    values, variances = batch.values_as(np.float32), _column_variances(point)
    totals = variances.sum(axis=1, dtype=float)
    diagonal = np.zeros(weights.monomial_count)
    diagonal[base.linear_positions] = totals[base.linear_columns]
    for shifts in point.moves.tabled:
        # For a variable with several moves this is an upper bound.
        bends = point.rough_curvature.diagonal
        for part in chunks(len(batch.rows), len(shifts.factor.terms)):
            diagonal[shifts.factor.terms] += shifts.row_sums(bends, batch.values, part, power=2).sum(axis=1)
    monomials = batch.marginal.columns.monomials
    single = np.count_nonzero(monomials >= 0, axis=1) <= 1
    main, main_coefficient = point.sample.kernels.statistics.main_effects
    stiffness = totals + ridge[main] / main_coefficient**2
    links = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))]
    for block in base.blocks:
        firsts, seconds = block.cofactor_sums(values, variances), block.cofactor_sums(values**2, variances)
        for columns, first, second in zip(block.column + block.span.start, firsts, seconds, strict=True):
            centred = (main[columns] >= 0) & (owner[block.positions] >= 0) & ~single[block.positions]
            mean = centred * first / stiffness[columns]
            diagonal[block.positions] += np.maximum(second - mean * first, 1e-6 * second)
            mean *= coefficient[block.positions] / main_coefficient[columns]
            links.append((owner[block.positions][centred], main[columns][centred], mean[centred]))
    by_weight = ridge + np.bincount(weights.weight, weights.coefficient**2 * diagonal[weights.monomial], weights.size)
    shared, mains, means = (np.concatenate(column) for column in zip(*links, strict=True))
    return _Centred(shared, mains, means, lambda residual: residual / by_weight)
