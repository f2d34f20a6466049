"""log Z from both sides, by annealing forward and in reverse (Grosse, Ghahramani and Adams 2015).

Cooling from the uniform distribution comes out too low if it misses a mode, and so flatters a likelihood. Heating
from rows of the model comes out too high. Where the two meet, neither has missed much.
"""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.annealing import LogSums
from lpsdsl.inference.gibbs import Chains
from lpsdsl.inference.modes import fresh_rows
from lpsdsl.inference.temperatures import find_path
from lpsdsl.progress import task
from lpsdsl.schema import MISSING, Patterns, Rows

_CHAINS = 256
# Bounds further apart than this, beyond their errors, say little about a likelihood.
_LOOSE = 0.5


def log_z_bounds(
    kernels: Kernels, theta: Floats, row: Rows, patterns: Patterns, steps: int, rng: np.random.Generator
) -> LogSums:
    """The lower and the upper estimate, at the given values of `row`. The `patterns` tell where to look for modes."""
    if known.is_exact(kernels.partition, 1):
        return LogSums(np.repeat(kernels.partition.on(row).at(theta).values, 2), np.zeros(2))
    return annealed_bounds(kernels, theta, row, patterns, steps, rng)


def annealed_bounds(
    kernels: Kernels, theta: Floats, row: Rows, patterns: Patterns, steps: int, rng: np.random.Generator
) -> LogSums:
    states = np.where(row.states == MISSING, patterns.rows.states, row.states)
    fresh = fresh_rows(kernels, theta, Patterns.of(Rows(states, row.reals), patterns.counts), rng, _CHAINS)
    evidence, betas = known.repeated(row, _CHAINS), find_path(kernels, theta, row, rng).spaced(steps)
    start = fresh.rows.take(rng.choice(len(fresh.rows), _CHAINS, replace=len(fresh.rows) < _CHAINS))
    cooled, heated = Chains(kernels, theta, evidence, rng), Chains(kernels, theta, evidence, rng, start)
    forward, reverse = cooled.log_states(), -heated.log_states()
    with task("bounding log Z", steps) as advance:
        for step in range(steps):
            forward += (betas[step + 1] - betas[step]) * cooled.log_q()
            cooled.sweep(betas[step + 1])
            reverse += (betas[-step - 2] - betas[-step - 1]) * heated.log_q()
            heated.sweep(betas[-step - 2])
            advance(1)
    (low, low_error), (high, high_error) = _log_mean(forward), _log_mean(reverse)
    doubt, gap = None, -high - low
    if not fresh.mixed:
        doubt = "The chains that the reverse annealing starts from did not mix, so the upper bound may not hold."
    elif abs(gap) > _LOOSE + 2 * math.hypot(low_error, high_error):
        doubt = f"The bounds on log Z differ by {abs(gap):.2g}. More steps, such as {4 * steps:,}, may close that gap."
    warnings = (LpsdslWarning("poor-log-z", doubt),) if doubt else ()
    return LogSums(np.array([low, -high]), np.array([low_error, high_error]), warnings)


def _log_mean(logs: Floats) -> tuple[float, float]:
    weights = np.exp(logs - logs.max())
    error = weights.std(ddof=1) / weights.mean() / math.sqrt(len(weights))
    return float(logs.max() + math.log(weights.mean())), max(float(error), 1e-12)
