"""The margins of a pairwise model by annealed importance sampling. Nothing here imports lpsdsl.

Each chain starts at one class of a mixture of independent variables, and is annealed from that class to the model.
The classes come from the data, with three more for the low, the high and all other rows, so that a false mode is found
too. A chain's last row counts by the chance that the mixture gives it of being in the chain's own class.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

CLASSES, BROAD_SHARE, CHAINS = 6, 0.05, 2_048


@dataclass
class Pairwise:
    """log q = Σ main[i, x[i]] + Σ slopes[i] · t · x[i] + Σ couplings[i, j] · x[i] · x[j] / 2, for x in 0, 1, …"""

    main: np.ndarray
    couplings: np.ndarray
    slopes: np.ndarray


def mixture(states, levels, rng):
    """The log shares, and log chances as (classes, variables, levels). A missing cell's state is -1."""
    cells = (states[:, :, None] == np.arange(levels)).reshape(len(states), -1).astype(np.float32)
    members = rng.dirichlet(np.full(CLASSES, 0.3), len(states))
    for _ in range(25):
        counts = (members.T @ cells).reshape(CLASSES, -1, levels) + 0.5
        chances, shares = counts / counts.sum(axis=2, keepdims=True), (members.sum(axis=0) + 1) / len(states)
        members = softmax(cells @ np.log(chances).reshape(CLASSES, -1).T + np.log(shares), axis=1)
    broad = softmax(np.outer([0, -2, 2], np.linspace(0, 1, levels)), axis=1)[:, None].repeat(states.shape[1], axis=1)
    shares = np.r_[shares, [BROAD_SHARE] * 3]
    return np.log(shares / shares.sum()), np.log(np.concatenate([chances, broad]))


def _draw(logs, rng):
    """A level for each column of (levels, chains)."""
    odds = np.exp(logs - logs.max(axis=0))
    for level in range(1, len(odds)):
        odds[level] += odds[level - 1]
    return (odds[:-1] < rng.random(odds.shape[1], np.float32) * odds[-1]).sum(axis=0)


def _sweep(x, logs, couplings, rng):
    """Gibbs's, where `logs` are each level's own log weights, as (variables, levels, chains)."""
    if logs.shape[1] == 2:
        uniform = rng.random(x.shape, np.float32) + 1e-12
        for i, threshold in enumerate(np.log(uniform / (1 - uniform)) + logs[:, 0] - logs[:, 1]):
            x[i] = couplings[i] @ x > threshold
    else:
        for i, own in enumerate(logs):
            x[i] = _draw(own + np.outer(np.arange(len(own), dtype=np.float32), couplings[i] @ x), rng)


def anneal(model, log_shares, log_chances, t, steps, rng):
    """One chain for each value in `t`: its log weight, and its last states as (variables, chains)."""
    classes = rng.choice(len(log_shares), len(t), p=np.exp(log_shares))
    start = np.ascontiguousarray(log_chances[classes].transpose(1, 2, 0), np.float32)
    values, couplings = np.arange(start.shape[1]), model.couplings.astype(np.float32)
    own = (model.main[:, :, None] + np.multiply.outer(np.outer(model.slopes, values), t)).astype(np.float32) - start
    x, log_weights = np.array([_draw(logs, rng) for logs in start], np.float32), np.zeros(len(t))
    for beta in np.arange(1, steps + 1, dtype=np.float32) / steps:
        singles = sum(np.einsum("ic,ic->c", own[:, value], x == value) for value in range(own.shape[1]))
        log_weights += (singles + np.einsum("ic,ic->c", couplings @ x, x) / 2) / steps
        _sweep(x, start + beta * own, beta * couplings, rng)
    states = x.astype(int)
    by_class = log_shares[:, None] + sum(log_chances[:, :, value] @ (states == value) for value in values)
    log_membership = (by_class - logsumexp(by_class, axis=0))[classes, np.arange(len(t))]
    return log_weights + log_membership - log_shares[classes], states


def margins(model, states, t, steps, rng):
    """Ever better estimates of the share of each level of each variable, and their standard errors.

    `states` are the data's, as (rows, variables). The covariate is held at its means in eight equal bins.
    """
    levels, distinct = model.main.shape[1], np.unique(t, return_counts=True)
    bins = np.array_split(np.sort(t), 8)
    points, sizes = distinct if len(distinct[0]) <= 8 else ([b.mean() for b in bins], [len(b) for b in bins])
    point, classes = np.arange(CHAINS) % len(points), mixture(states, levels, rng)
    member, shares = (point[:, None] == np.arange(len(points))).astype(float), np.divide(sizes, len(t))
    sums, squares, total, total_of_squares, offsets = 0.0, 0.0, 0.0, 0.0, None
    while True:
        log_weights, rows = anneal(model, *classes, np.take(points, point), steps, rng)
        if offsets is None:
            offsets = np.array([log_weights[own > 0].max() for own in member.T])
        weights = member * np.exp(log_weights - offsets[point])[:, None]
        cells = (rows[:, None] == np.arange(levels)[:, None]).astype(float)
        sums, squares = sums + cells @ weights, squares + cells @ weights**2
        total, total_of_squares = total + weights.sum(axis=0), total_of_squares + (weights**2).sum(axis=0)
        means = sums / total
        variances = (squares * (1 - 2 * means) + means**2 * total_of_squares) / total**2
        yield means @ shares, np.sqrt(np.abs(variances) @ shares**2)
