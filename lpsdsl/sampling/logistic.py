"""The two fits behind a proposal: classes of bit vectors, and each bit's regression on what comes before it.

Arrays are (bits or predictors, rows), in single precision. Neither fit needs to be exact: a poor one only
makes a proposal less often accepted.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats, chunks
from lpsdsl.parallel.threads import on_threads

# Keeps every row possible, and exp within single precision.
LARGEST_LOGIT = 12.0
_EM_STEPS, _EM_ROWS = 8, 4_096
_RIDGE, _LARGEST_CHANGE, _BITS_PER_TASK = 0.5, 6.0, 20


def softmax(logs: Floats) -> Floats:
    chances = np.exp(np.maximum(logs - logs.max(axis=0), -60))
    return chances / chances.sum(axis=0)


def class_chances(bits: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A mixture of independent bits: each class's chance of each bit, as (classes, bits), and its share."""
    bits = bits[:, rng.permutation(bits.shape[1])[:_EM_ROWS]]
    ones, apart = bits.sum(axis=0), np.empty((count, bits.shape[1]), np.float32)
    odds = np.ones(bits.shape[1])
    # Seeds are drawn far from each other, so that a small, distant mode gets a class.
    for k in range(count):
        seed = rng.choice(len(odds), p=odds / odds.sum())
        apart[k] = ones + ones[seed] - 2 * bits[:, seed] @ bits
        odds = apart[: k + 1].min(axis=0).astype(float) ** 6 + 1e-9
    members = softmax(-2 * apart)
    for _ in range(_EM_STEPS):
        sizes = members.sum(axis=1, keepdims=True)
        chances = (members @ bits.T + 0.5) / (sizes + 1)
        shares = (sizes + 0.5) / (sizes + 0.5).sum()
        members = softmax(np.log(chances / (1 - chances)) @ bits + np.log1p(-chances).sum(1)[:, None] + np.log(shares))
    return chances, shares


def regressions(predictors: Floats, bits: Floats, asked: Floats | None, reach: np.ndarray, steps: int) -> Floats:
    """Logistic slopes, as (bits, predictors). Bit b is fitted on its `asked` rows, from predictors[: reach[b]].

    The first predictor is the constant. Polak–Ribière conjugate gradients run for all bits at once. One Cholesky
    factor preconditions them all, since that of a leading block is a leading block of the whole one.
    """
    gram = (predictors @ predictors.T).astype(float)
    whitening = np.linalg.inv(np.linalg.cholesky(gram + (20 * _RIDGE + 1e-5 * gram[0, 0]) * np.eye(len(gram))))
    slopes, whitening = np.zeros((len(bits), len(gram)), np.float32), whitening.astype(np.float32)

    def fit(some: slice) -> None:
        used, of_these = reach[some].max(), None if asked is None else asked[some]
        usable = np.arange(used) < reach[some, None]
        slopes[some, :used] = _slopes(predictors[:used], bits[some], of_these, whitening[:used, :used], usable, steps)

    # The last bits have the most predictors, and so go first.
    on_threads(fit, list(chunks(len(bits), 1, -(-len(bits) // max(1, round(len(bits) / _BITS_PER_TASK)))))[::-1])
    return slopes


def _slopes(
    predictors: Floats, bits: Floats, asked: Floats | None, whitening: Floats, usable: Flags, steps: int
) -> Floats:
    ridge = np.full(len(predictors), _RIDGE, np.float32)
    ridge[0] = 0
    ones, rows = bits.sum(axis=1), bits.shape[1] if asked is None else asked.sum(axis=1)
    slopes = np.zeros(usable.shape, np.float32)
    slopes[:, 0] = np.log((ones + 0.5) / (rows - ones + 0.5))
    logits = slopes @ predictors
    direction: Floats = np.zeros_like(slopes)
    previous: Floats = np.zeros_like(slopes)
    for _ in range(steps):
        chances = np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT)
        np.exp(chances, out=chances)
        spread = chances + 1
        chances /= spread
        if asked is not None:
            chances *= asked
        np.divide(chances, spread, out=spread)
        gradient = np.subtract(bits, chances, out=chances) @ predictors.T - ridge * slopes
        white = (gradient @ whitening.T) * usable
        carried = _dots(white, white - previous) / (_dots(previous, previous) + 1e-20)
        direction = white @ whitening + np.clip(carried, 0, 2)[:, None] * direction
        previous, change = white, np.matmul(direction, predictors, out=chances)
        spread *= change
        length = _dots(gradient, direction) / (_dots(spread, change) + direction**2 @ ridge + 1e-20)
        most = _LARGEST_CHANGE / (np.maximum(change.max(axis=1), -change.min(axis=1)) + 1e-9)
        length = np.clip(length, -most, most)[:, None]
        slopes += length * direction
        change *= length
        logits += change
    return slopes


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->i", left, right)
