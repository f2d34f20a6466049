"""Class models, data for them, and their likelihood written directly in probabilities."""

import itertools

import numpy as np
from scipy.optimize import approx_fprime

from lpsdsl import compile_model

MODEL = """const K = 2
visible x[*] : {domain}
hidden class : categorical(K)
term b = each(x, class)
term W = cross(x, class)
"""
SHARES = np.array([0.65, 0.35])
PROFILES = np.array([[0.8, 0.75, 0.85, 0.7, 0.3], [0.2, 0.3, 0.25, 0.15, 0.8]])

# McCutcheon (1987), Latent Class Analysis, from the 1982 General Social Survey. Purpose (good, depends, waste of
# time) × accuracy (mostly true, not true) × understanding (good, fair or poor) × cooperation (three levels).
GSS82 = np.array(
    [
        [419, 35, 2, 71, 25, 5, 270, 25, 4, 42, 16, 5],
        [23, 4, 1, 6, 2, 0, 43, 9, 2, 9, 3, 2],
        [26, 3, 0, 1, 2, 0, 85, 23, 6, 13, 12, 8],
    ]
).ravel()
GSS82_ROWS = np.array(list(itertools.product(range(3), range(2), range(2), range(3))))


def model(rows, classes=2, *more, domain="binary", **reading):
    return compile_model(MODEL.format(domain=domain) + "\n".join(more), rows, {"K": classes}, **reading)


def gss82(classes):
    return model(GSS82_ROWS, classes, domain="categorical", counts=GSS82)


def drawn(n, seed=0, gaps=0.0, slope=0.0):
    """Columns q1 … q5 of two classes. With a `slope`, column z is a covariate of the class."""
    rng = np.random.default_rng(seed)
    z = rng.integers(-2, 3, n) / 2
    second = rng.random(n) < 1 / (1 + SHARES[0] / SHARES[1] * np.exp(-slope * z))
    answers = np.where(rng.random((n, 5)) < gaps, np.nan, rng.random((n, 5)) < PROFILES[second.astype(int)])
    return {f"q{j + 1}": answers[:, j] for j in range(5)} | ({"z": z} if slope else {})


def row_logs(columns, second, profiles):
    """Each row's log-likelihood, where `second` is the second class's share, or each row's."""
    answers = np.column_stack([columns[f"q{j + 1}"] for j in range(5)])[:, None]
    within = np.where(np.isnan(answers), 1, np.where(answers == 1, profiles, 1 - profiles)).prod(axis=2)
    return np.log((1 - second) * within[:, 0] + second * within[:, 1])


def curvature(total, at, step=1e-4):
    """Minus the Hessian, by central differences."""
    moves = np.eye(len(at)) * step
    return -np.array(
        [[total(at + a + b) - total(at + a - b) - total(at - a + b) + total(at - a - b) for b in moves] for a in moves]
    ) / (4 * step**2)


def slopes(function, at):
    return approx_fprime(at, function, 1e-7)


def yes_profiles(found, column="estimate"):
    """(classes, items)."""
    return found.profiles.filter(level="1")[column].to_numpy().reshape(-1, len(found.shares)).T
