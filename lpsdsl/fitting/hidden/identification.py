"""What the visible variables can tell about a model with hidden ones."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.markov import MarkovLikelihood, staying
from lpsdsl.estimators.mle import exact_is_affordable
from lpsdsl.estimators.objective import Sample
from lpsdsl.inference.evidence import opened
from lpsdsl.inference.markov import Occasions
from lpsdsl.patterns import MISSING, Rows

_MOST_WEIGHTS_TO_RANK = 1_000
_MOST_OCCASIONS = 20_000


def _random_point(sample: Sample, count: int) -> tuple[Floats, list[Rows]]:
    """A θ, and two sets of rows that agree in their given variables."""
    kernels, rng = sample.kernels, np.random.default_rng(0)
    rows = sample.strata.rows.take(rng.integers(sample.strata.count, size=count))
    theta = rng.standard_normal(kernels.size) / sample.scale / np.sqrt(1 + len(kernels.visible) / 8)
    return theta, [kernels.space.filled(opened(kernels, rows, kernels.visible), rng) for _ in range(2)]


def _rank(sample: Sample, first: Floats, second: Floats) -> int:
    return int(np.linalg.matrix_rank((first - second) / sample.scale[:, None], rtol=1e-11))


def generic_rank(sample: Sample) -> int:
    """The dimension of a model with hidden variables: the rank of ∇ψ's differences at a random θ."""
    kernels, size = sample.kernels, sample.kernels.size
    if not (0 < size <= _MOST_WEIGHTS_TO_RANK and kernels.has_psi):
        return size
    if sample.is_markov:
        return _rank_in_time(sample)
    # A few rows can show that the rank is full, but it takes many to show that it is not.
    for count in (2 * size + 50, 20 * size + 200):
        theta, pair = _random_point(sample, count)
        if (rank := _rank(sample, *(kernels.psi.on(rows).at(theta).whole_jacobian() for rows in pair))) == size:
            break
    return rank


def _rank_in_time(sample: Sample) -> int:
    """That of the scores of random answers, at the occasions and given values of the data."""
    kernels, rng = sample.kernels, np.random.default_rng(0)
    rows = sample.patterns.rows.take(slice(_MOST_OCCASIONS))
    rows = Rows(np.tile(rows.states, (-(-50 * kernels.size // len(rows)), 1)), rows.reals)
    states = kernels.space.filled(opened(kernels, rows, kernels.visible), rng).states
    rows = Rows(np.where(rows.states == MISSING, MISSING, states), rows.reals)
    theta = _random_point(sample, 1)[0] + staying(sample)
    scores = np.vstack([stretch.scores for stretch in Occasions(kernels, rows).at(theta).stretches()])
    return _rank(sample, scores.T, np.zeros(1))


def _identifies(sample: Sample, classes: int) -> bool:
    """Whether, with only so many classes, the visible variables span all that they would if the class were seen."""
    kernels, rng = sample.kernels, np.random.default_rng(1)
    theta, pair = _random_point(sample, 20 * kernels.size + 200)
    summed, seen = np.zeros((2, 2, kernels.size, len(pair[0])))
    for side, rows in enumerate(pair):
        states = np.tile(rows.widened(kernels.sizes), (classes, 1, 1))
        states[:, :, kernels.hidden[0]] = np.arange(classes)[:, None]
        joint = [kernels.joint.on(Rows(each, rows.reals)).at(theta) for each in states]
        logs, drawn = np.array([each.values for each in joint]), rng.integers(classes, size=len(rows))
        for state, posterior in enumerate(np.exp(logs - np.logaddexp.reduce(logs))):
            features = joint[state].whole_jacobian()
            summed[side] += features * posterior
            seen[side] += features * (drawn == state)
    return _rank(sample, *summed) >= _rank(sample, *seen)


def most_classes(sample: Sample) -> int:
    """How many of the states of the one hidden variable any amount of data could identify."""
    kernels = sample.kernels
    count = int(kernels.sizes[kernels.hidden[0]])
    if not kernels.has_psi or sample.is_markov or generic_rank(sample) == kernels.size:
        return count
    return 1 + bisect_left(range(2, count + 1), True, key=lambda classes: not _identifies(sample, classes))


def on_the_boundary(sample: Sample, theta: Floats, flat: Floats) -> tuple[Floats, Floats] | None:
    """Splits flat directions into those that lead to infinity and those that the data cannot identify.

    All are orthonormal columns, in units of `sample.scale`. Toward infinity even the joint distribution of visible and
    hidden variables has stopped changing, though it did change at θ = 0. None if that cannot be summed.
    """
    if not exact_is_affordable(sample):
        return None
    weights = sample.stratum_shares

    def still(at: Floats, directions: Floats, limit: float) -> tuple[Floats, Floats]:
        logs, steps = sample.partition.at(at), directions / sample.scale[:, None]
        if sample.is_markov:
            curved = MarkovLikelihood(sample).complete_information(at) @ steps
        elif sample.pilot.mixture:
            curved = logs.curvature_matrix(weights) @ steps
        else:
            curved = np.array([logs.curvature(weights, step) for step in steps.T]).reshape(steps.T.shape).T
        values, vectors = np.linalg.eigh(steps.T @ curved)
        return directions @ vectors[:, values < limit], directions @ vectors[:, values >= limit]

    stopped, ridges = still(theta, flat, 1e-2 / sample.resolution)
    redundant, infinite = still(np.zeros(len(theta)), stopped, 1e-12)
    return infinite, np.hstack([ridges, redundant])
