"""The information matrix, from two independent sets of chains.

Two chains share their evidence, so half the outer product of their difference in ∇ψ estimates its covariance there,
however many strata or patterns of missing cells there are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpsdsl.arrays import Flags, Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.estimators.mcmle.draws import ChainBatches, going_on
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.parallel.threads import on_threads, side_by_side
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.progress import task
from lpsdsl.sampling.allocation import Allocation
from lpsdsl.sampling.counting import can_count, covariance_of_statistics
from lpsdsl.sampling.settling import Settled
from lpsdsl.sampling.state import precision_for
from lpsdsl.solvers.symmetric import Gram

_WORK, _FEWEST_PAIRS_PER_WEIGHT = 1e11, 5
_PAIRS_PER_ROW, _PAIRS_PER_WEIGHT, _FEWEST_PAIRS, _MOST_UPDATES = 5, 20, 1 << 14, 1e8
# What missing cells leave of the information counts only if it exceeds the noise by this factor.
_STANDARD_ERRORS = 4.0


@dataclass(frozen=True, eq=False)
class Information:
    """Per row, without the prior. Missing cells hide `lost` directions, which rule the `unresolved` weights."""

    matrix: Floats
    unresolved: Flags
    lost: int = 0


@side_by_side()
def information(target: Target, chains: Equilibrium, rng: np.random.Generator) -> Information:
    """The model's covariance of ∇ψ, less its covariance given what each row shows (Louis 1982), as (θ, θ)."""
    kernels, precision = target.kernels, target.penalty.precision
    # Along a flat direction only the prior curves, so single precision serves only where it can resolve that.
    resolved = (precision > np.finfo(np.float32).eps * target.sample.scale**2).all()
    dtype = precision_for(target.held.patterns.rows) if resolved else np.float64
    kept = max(_WORK / max(kernels.size, 1) ** 2, _FEWEST_PAIRS_PER_WEIGHT * kernels.size)
    drawn = _pairs_wanted(target, kept)

    def covariance(settled: Settled, shares: Allocation) -> tuple[Floats, int]:
        batches = ChainBatches([settled.near, settled.far], shares, rng).follow(chains.theta, going_on(settled))
        if _can_count_pairs(target):
            states = batches.states(drawn / 2)
            return covariance_of_statistics(kernels, states), states.shape[1]
        pairs = batches.measure(drawn, kept * shares.weights.sum(), target.leverage)[1]
        assert pairs
        near, far = pairs.rows
        return outer_sum(kernels, chains.theta, near, far, pairs.weights, dtype), len(near)

    whole, count = covariance(chains.model, target.model)
    # The inverse of a sampled covariance is too large, by the share of the draws that the weights use up.
    used = float(np.sum(whole.diagonal() / (whole.diagonal() + precision + 1e-300)))
    whole /= max(1 - used / count, 0.5)
    if not (chains.gaps and target.gaps):
        return Information(whole, np.zeros(len(whole), bool))
    return _difference(whole, covariance(chains.gaps, target.gaps)[0], precision, _STANDARD_ERRORS / math.sqrt(count))


def _can_count_pairs(target: Target) -> bool:
    kernels = target.kernels
    alike = target.sample.strata.count == 1 and target.gaps is None
    return alike and can_count(kernels) and kernels.weight_columns is not None


def _pairs_wanted(target: Target, kept: float) -> float:
    """A cell that one row of the data fills must be seen several times, and a difference needs more than a sum."""
    kernels, sample, held = target.kernels, target.sample, target.held
    for_rare_cells = min(_PAIRS_PER_ROW * sample.n, _MOST_UPDATES / len(kernels.variables))
    shown = float(held.shares @ (held.patterns.rows.states[:, kernels.visible] != MISSING).mean(axis=1))
    for_weights = max(_FEWEST_PAIRS, _PAIRS_PER_WEIGHT * kernels.size) / max(shown, 0.5) ** 4
    return max(for_rare_cells, _FEWEST_PAIRS, min(for_weights, 2 * kept))


def _difference(whole: Floats, hidden: Floats, precision: Floats, noise: float) -> Information:
    """`whole` less `hidden`, but in no direction below `noise` times `whole`: less than that cannot be measured."""
    posterior = whole + np.diag(precision)
    scale = np.sqrt(np.where(posterior.diagonal() > 0, posterior.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(posterior / np.outer(scale, scale))
    curved = values > 1e-10
    whitening = vectors[:, curved] / np.sqrt(values[curved]) / scale[:, None]
    hiddens, turned = np.linalg.eigh(whitening.T @ hidden @ whitening)
    directions, lost = whitening @ turned, 1 - hiddens < noise
    variances = directions**2 / np.maximum(1 - hiddens, noise)
    unresolved = variances[:, lost].sum(axis=1) > variances.sum(axis=1) / 2
    duals = posterior @ directions[:, lost]
    return Information(whole - hidden + (duals * (hiddens[lost] + noise - 1)) @ duals.T, unresolved, int(lost.sum()))


def outer_sum(kernels: Kernels, theta: Floats, near: Rows, far: Rows, weights: Floats, dtype: type) -> Floats:
    """Σ weight / 2 · d dᵀ, where d is the difference in ∇ψ between each near row and its far one."""
    gram = Gram(kernels.size, dtype=dtype)
    with task("computing standard errors", len(near)) as advance:
        for part in chunks(len(near), kernels.size, max(1 << 20, 2_048 * kernels.size)):
            first, second = on_threads(partial(_features, kernels, theta, dtype), (near.take(part), far.take(part)))
            first -= second
            gram.add(first, weights[part] / 2)
            advance(first.shape[1])
    return gram.total().astype(float, copy=False)


def _features(kernels: Kernels, theta: Floats, dtype: type, rows: Rows) -> Floats:
    batch = Batch(kernels.psi, rows, kernels.columns.evaluate(rows, dtype))
    return batch.at(theta).whole_jacobian().astype(dtype, copy=False)
