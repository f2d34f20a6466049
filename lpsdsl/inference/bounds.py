"""log Z from both sides, by annealing forward and in reverse (Grosse, Ghahramani and Adams 2015).

Cooling from the uniform distribution comes out too low if it misses a mode, and so flatters a likelihood. Heating
from rows of the model comes out too high. Where the two meet, neither has missed much.
"""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.evidence import (
    is_exact,
)
from lpsdsl.inference.log_sums import LogSums
from lpsdsl.inference.sampler import Sampler
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.progress import task
from lpsdsl.sampling.annealing import anneal, find_path, log_mean
from lpsdsl.sampling.chains import Chains

_CHAINS = 256
# Bounds further apart than this, beyond their errors, say little about a likelihood.
_LOOSE = 0.5


def log_z_bounds(
    kernels: Kernels, theta: Floats, row: Rows, patterns: Patterns, steps: int, rng: np.random.Generator
) -> LogSums:
    """The lower and the upper estimate, at the given values of `row`. The `patterns` tell where to look for modes."""
    if is_exact(kernels.partition, 1):
        return LogSums(np.repeat(kernels.partition.on(row).at(theta).values, 2), np.zeros(2))
    seen = Rows(np.where(row.states == MISSING, patterns.rows.states, row.states), row.reals)

    def starts(which: Ints) -> Rows:
        return seen.take(rng.choice(len(seen), len(which), p=patterns.counts / patterns.counts.sum()))

    sampler = Sampler(kernels, theta, row, rng, watched=kernels.visible, starts=starts)
    start, evidence = Rows.joined(list(sampler.draw(_CHAINS, np.zeros(1, np.intp)))), row.repeated(_CHAINS)
    path = find_path(kernels, theta, row, rng)
    betas, at_zero = path.spaced(steps), kernels.space.log_counts(row)[0]
    with task("bounding log Z", 2 * steps) as advance:
        forward = anneal(Chains(kernels, theta, evidence, rng), betas, advance)
        reverse = anneal(Chains(kernels, theta, evidence, rng, start), betas[::-1], advance)
    (up, down), variances = log_mean(np.array([forward, reverse]))
    message, gap = None, abs(up + down)
    if sampler.warnings:
        message = "The chains that the reverse annealing starts from did not mix, so the upper bound may not hold."
    elif gap > _LOOSE + 2 * math.sqrt(variances.sum()):
        # The gap is about length² / steps, if the chains keep up.
        more = max(4 * steps, math.ceil(path.length**2 / _LOOSE))
        message = f"The bounds on log Z differ by {gap:.2g}. More steps, such as {more}, may close that gap."
    warnings = (LpsdslWarning("poor-log-z", message),) if message else ()
    return LogSums(at_zero + np.array([up, -down]), np.sqrt(variances), warnings)
