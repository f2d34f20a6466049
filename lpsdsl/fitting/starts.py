"""Where a solver begins."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.ising_start import ising_start, suits_ising_start
from lpsdsl.estimators.margins import empty_cells
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.estimators.solving import solve

# exp(-36) is the rounding error of 1.
_DEPTH = 36.0


def independent_start(sample: Sample) -> Floats:
    """The fit of the one-way margins, for the variables whose main effects are weights of their own."""
    kernels, states = sample.kernels, sample.patterns.rows.states
    theta = np.zeros(kernels.size)
    owner, coefficient = kernels.anatomy.main_effects
    for kin in kernels.columns.kindred_among(kernels.visible):
        size = len(kin.table)
        shares = np.array([np.bincount(states[:, v] + 1, sample.shares, size + 1)[1:] for v in kin.variables])
        logs = np.log(shares + 0.5 / sample.resolution)
        effects = (logs - logs.mean(axis=1, keepdims=True)) @ np.linalg.pinv(kin.table - kin.table.mean(axis=0)).T
        own = (owner[kin.columns] >= 0).all(axis=1)
        theta[owner[kin.columns[own]]] = effects[own] / coefficient[kin.columns[own]]
    return theta


def past_empty_cells(sample: Sample, penalty: Penalty, theta: Floats) -> Floats:
    """θ, moved so far toward any infinity that the margins reveal that no Newton step is spent on the way."""
    return theta + _DEPTH * empty_cells(sample, ~penalty.covers)[1]


def random_start(sample: Sample, rng: np.random.Generator) -> Floats:
    """Noise on the independent fit. Hidden units that start alike would stay alike."""
    kernels = sample.kernels
    spread = np.full(kernels.size, 0.3 if kernels.linear else 0.0)
    if not kernels.linear:
        spread[kernels.anatomy.degrees(kernels.hidden) > 0] = 1.0
        spread *= min(0.5, 1.0 / np.sqrt(max(len(kernels.visible), len(kernels.hidden))))
    return independent_start(sample) + spread * rng.standard_normal(kernels.size) / sample.scale


def pl_start(sample: Sample, penalty: Penalty) -> Floats:
    """A rough pseudo-likelihood fit, which is near most other methods' and is always finite."""
    if suits_ising_start(sample, penalty):
        return ising_start(sample, penalty, 1e-4)
    zeros = np.zeros(sample.kernels.size)
    return solve(PseudoLikelihood(sample), penalty.softened(sample), zeros, max_iter=30, roughly=1e-2).theta
