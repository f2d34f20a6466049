"""Where a solver begins."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.margins import empty_cells
from lpsdsl.estimators.markov import staying
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.risk import IsingRisk, pseudo_likelihood
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.estimators.solving import solve
from lpsdsl.solvers.lbfgs import descend

# exp(-36) is the rounding error of 1.
_DEPTH = 36.0
# Below this many patterns times weights, exact Newton steps are as quick as L-BFGS.
_LEAST_WORK = 100_000


def independent_start(sample: Sample) -> Floats:
    """The fit of the one-way margins, for the variables whose main effects are weights of their own."""
    sample = sample.pilot
    kernels, theta = sample.kernels, np.zeros(sample.kernels.size)
    owner, coefficient = kernels.statistics.main_effects
    for coding in kernels.columns.codings_of(kernels.visible):
        logs = np.log(np.array([sample.state_shares[v] for v in coding.variables]) + 0.5 / sample.resolution)
        effects = (logs - logs.mean(axis=1, keepdims=True)) @ np.linalg.pinv(coding.table - coding.table.mean(axis=0)).T
        has_mains = (owner[coding.columns] >= 0).all(axis=1)
        theta[owner[coding.columns[has_mains]]] = effects[has_mains] / coefficient[coding.columns[has_mains]]
    return theta


def past_empty_cells(sample: Sample, penalty: Penalty, theta: Floats) -> Floats:
    """θ, moved so far toward any infinity that the margins reveal that no Newton step is spent on the way."""
    return theta + _DEPTH * empty_cells(sample, ~penalty.covers)[1]


def random_start(sample: Sample, rng: np.random.Generator) -> Floats:
    """Noise on the independent fit. Hidden units that start alike would stay alike."""
    kernels = sample.kernels
    spread = np.full(kernels.size, 0.3 if kernels.linear else 0.0)
    if not kernels.linear:
        spread[kernels.statistics.degrees(kernels.hidden) > 0] = 1.0
        spread *= min(0.5, 1.0 / np.sqrt(max(len(kernels.visible), len(kernels.hidden))))
    theta = independent_start(sample) + spread * rng.standard_normal(kernels.size) / sample.scale
    return theta + staying(sample) if sample.is_markov else theta


def pl_start(sample: Sample, penalty: Penalty) -> Floats:
    """A rough pseudo-likelihood fit, which is near most other methods' and is always finite."""
    sample = sample.pilot
    if (start := ising_start(sample, penalty, 1e-4)) is not None:
        return start
    zeros = np.zeros(sample.kernels.size)
    return solve(pseudo_likelihood(sample), penalty.softened(sample), zeros, max_iter=30, roughly=1e-2).theta


def ising_start(sample: Sample, penalty: Penalty, gain: float = 1e-6) -> Floats | None:
    """Nearly the pseudo-likelihood fit of a dense Ising network, by L-BFGS in single precision; None for other models.

    It ends once a step promises less than `gain` for each variable. Below the default, exact steps are quicker.
    """
    if sample.kernels.size * len(sample.patterns) < _LEAST_WORK or penalty.rate.any():
        return None
    if not isinstance(risk := pseudo_likelihood(sample, np.float32), IsingRisk):
        return None
    problem, zeros = Penalised(risk, penalty.softened(sample)), np.zeros(sample.kernels.size)
    return descend(problem, zeros, sample.scale / 4, 80, gain * risk.ising.count, memory=12, refresh=5).theta
