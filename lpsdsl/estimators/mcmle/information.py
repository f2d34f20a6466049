"""The information matrix, from twin chains.

Twins share their evidence, so half the outer product of their difference in ∇ψ estimates its covariance there,
however many strata or patterns of missing cells there are.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.inference.modes.fresh import Shares, Twins
from lpsdsl.progress import task
from lpsdsl.schema import Rows

_WORK, _FEWEST_PAIRS_PER_WEIGHT = 1e11, 5
_PAIRS_PER_ROW, _PAIRS_PER_WEIGHT, _FEWEST_PAIRS, _MOST_UPDATES = 5, 20, 1 << 14, 1e8
# The part of the kept pairs that is chosen blindly.
_BLIND = 0.3


def pairs_kept(size: int) -> float:
    """The most outer products to take."""
    return max(_WORK / max(size, 1) ** 2, _FEWEST_PAIRS_PER_WEIGHT * size)


def pairs_drawn(kernels: Kernels, rows: float) -> float:
    """A cell that one row of the data fills must be seen several times."""
    for_rare_cells = min(_PAIRS_PER_ROW * rows, _MOST_UPDATES / len(kernels.variables))
    return max(for_rare_cells, _FEWEST_PAIRS, min(_PAIRS_PER_WEIGHT * kernels.size, 2 * pairs_kept(kernels.size)))


def outer_sum(kernels: Kernels, theta: Floats, near: Rows, far: Rows, weights: Floats, dtype: type) -> Floats:
    """Σ weight / 2 · d dᵀ, where d is the difference in ∇ψ between each near row and its far one."""
    total = np.zeros((kernels.size, kernels.size))
    with task("computing standard errors", len(near)) as advance:
        for part in chunks(len(near), kernels.size, max(1 << 20, 2_048 * kernels.size)):
            first, second = (_features(kernels, theta, rows.take(part), dtype) for rows in (near, far))
            first -= second
            first *= np.sqrt(weights[part] / 2).astype(dtype)
            total += first @ first.T
            advance(first.shape[1])
    return total


def _features(kernels: Kernels, theta: Floats, rows: Rows, dtype: type) -> Floats:
    batch = Batch(kernels.psi, rows, kernels.columns.evaluate(rows).astype(dtype, copy=False))
    return batch.at(theta).whole_jacobian().astype(dtype, copy=False)


def _pairs(
    twins: Twins, shares: Shares, drawn: float, probes: Floats, rng: np.random.Generator
) -> Iterator[tuple[Rows, Rows, Floats]]:
    """Draws of both twins, with weights. Where not all can be kept, those that the `probes` find unusual are."""
    sweeps = math.ceil(drawn * shares.weights.sum() ** 2 / shares.effective)
    kept = pairs_kept(twins.near.kernels.size) / sweeps
    runs = (one.run(sweeps, twins.proposal, twins.period) for one in (twins.near, twins.far))
    for _ in zip(*runs, strict=True):
        chances = np.ones(len(shares.weights))
        if kept < len(chances):
            near, far = twins.near.logs(), twins.far.logs()
            leverage = sum((near.push(probe) - far.push(probe)) ** 2 for probe in probes) * shares.weights + 1e-30
            blind = shares.weights / shares.weights.sum()
            chances = np.minimum(1, kept * (_BLIND * blind + (1 - _BLIND) * leverage / np.sum(leverage)))
        which = np.flatnonzero(rng.random(len(chances)) < chances)
        yield twins.near.rows(which), twins.far.rows(which), (shares.weights / chances)[which] / sweeps


def drawn_pairs(
    twins: Twins, shares: Shares, drawn: float, probes: Floats, rng: np.random.Generator
) -> tuple[Rows, Rows, Floats]:
    near, far, weights = zip(*_pairs(twins, shares, drawn, probes, rng), strict=True)
    reals = near[0].reals
    return (
        Rows(np.concatenate([rows.states for rows in near]), reals),
        Rows(np.concatenate([rows.states for rows in far]), reals),
        np.concatenate(weights),
    )
