"""The likelihood of rows under known weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.completions import Source, observed_parts
from lpsdsl.inference.evidence import completion_counts, given_only, is_exact
from lpsdsl.inference.log_sums import BRIDGE_DRAWS, LogSums, annealed, bridged, log_sums, sampled_log_sums
from lpsdsl.inference.markov import Occasions, answered
from lpsdsl.inference.strata import Strata
from lpsdsl.patterns import Patterns, Rows
from lpsdsl.sampling.allocation import Allocation
from lpsdsl.sampling.settling import Settled


@dataclass(frozen=True)
class Likelihood:
    """Means over the rows. `se` is the error that sampling adds, not that of having few rows.

    A hidden Markov model has no one log Z for a row, so there it is NaN.
    """

    mean: float
    se: float
    log_z: float
    log_z_se: float
    warnings: tuple[LpsdslWarning, ...] = ()
    by_pattern: Floats | None = field(default=None, compare=False, repr=False)


def exact_parts(kernels: Kernels, rows: Rows) -> tuple[list[tuple[Ints, Source]], Flags]:
    """The `observed_parts` that are worth summing exactly, and the rows that are left to be sampled."""
    psi, pending = kernels.psi, np.ones(len(rows), bool)
    parts = observed_parts(kernels, rows)
    gapped = [(which, s) for which, s in parts if isinstance(s, Batch) and s.marginal is not psi]
    count = sum(len(which) for which, _ in gapped)
    costly = {source for _, source in gapped if not is_exact(source.marginal, count)}
    parts = [(which, source) for which, source in parts if source not in costly]
    for which, _ in parts:
        pending[which] = False
    return parts, pending


def observed_log_weights(kernels: Kernels, theta: Floats, rows: Rows, rng: np.random.Generator) -> LogSums:
    """ψ of each row, with its missing cells summed out."""
    parts, pending = exact_parts(kernels, rows)
    logs, errors = np.zeros((2, len(rows)))
    for which, source in parts:
        logs[which] = source.at(theta).values
    if not pending.any():
        return LogSums(logs, errors)
    gaps = sampled_log_sums(kernels, theta, rows.take(pending), rng)
    logs[pending], errors[pending] = gaps.values, gaps.se
    message = "The sums over missing cells are poorly estimated, so the likelihood may be too low."
    return LogSums(logs, errors, tuple(LpsdslWarning(warning.code, message) for warning in gaps.warnings))


def likelihood(kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator) -> Likelihood:
    """The mean of ψ(row) - log Z(given), with missing cells summed out. Every row must hold the given variables."""
    if kernels.structure.hidden_lag is not None:
        logs, n = Occasions(kernels, patterns.rows).at(theta).values, patterns.counts @ answered(kernels, patterns.rows)
        return Likelihood(float(patterns.counts @ logs / n), 0.0, math.nan, 0.0, (), logs)
    if patterns.is_long:
        return _of_long(kernels, theta, patterns, partial(log_sums, kernels, theta, rng=rng), rng)
    strata, observed = Strata(kernels, patterns.rows), observed_log_weights(kernels, theta, patterns.rows, rng)
    return _combined(patterns, strata, observed, log_sums(kernels, theta, given_only(kernels, strata.rows), rng))


def _of_long(
    kernels: Kernels, theta: Floats, patterns: Patterns, log_z_of: Callable[[Rows], LogSums], rng: np.random.Generator
) -> Likelihood:
    strata = patterns.margin(kernels.given)
    assert strata is not None
    sums, weights = log_z_of(strata.rows), strata.counts / patterns.total
    total, variance, warnings = patterns.summed(_observed_sums, kernels, theta, int(rng.integers(1 << 62)))
    log_z, log_z_se = float(weights @ sums.values), math.sqrt(weights**2 @ sums.se**2)
    se = math.hypot(math.sqrt(variance) / patterns.total, log_z_se)
    return Likelihood(total / patterns.total - log_z, se, log_z, log_z_se, (*sums.warnings, *warnings[:1]))


def _observed_sums(
    block: Patterns, kernels: Kernels, theta: Floats, seed: int
) -> tuple[float, float, list[LpsdslWarning]]:
    """Σ count · ψ, and its variance if it is sampled."""
    observed = observed_log_weights(kernels, theta, block.rows, block.generator(seed))
    return float(block.counts @ observed.values), float(block.counts**2 @ observed.se**2), list(observed.warnings)


def settled_likelihood(
    patterns: Patterns,
    model: tuple[Settled, Allocation],
    gaps: tuple[Settled, Allocation] | None,
    rng: np.random.Generator,
) -> Likelihood:
    """From chains at hand: the `model`'s, shared among the strata, and the `gaps`', among the incomplete patterns."""
    kernels, theta = model[0].near.kernels, model[0].near.theta
    draws = max(BRIDGE_DRAWS, min(2 * patterns.total, 1 << 20))

    def log_z_of(given: Rows) -> LogSums:
        return bridged(model[0], model[1].group, draws) or annealed(kernels, theta, given_only(kernels, given), rng)

    if patterns.is_long and not gaps:
        return _of_long(kernels, theta, patterns, log_z_of, rng)
    rows = patterns.rows
    strata = Strata(kernels, rows)
    sums = log_z_of(strata.rows)
    (logs, errors), incomplete = np.zeros((2, len(rows))), kernels.incomplete(rows)
    few = completion_counts(kernels, rows) <= budget().completions_beside_chains
    if gaps and not few.all():
        if (filled := bridged(gaps[0], gaps[1].group, draws * gaps[1].weights.sum())) is None:
            return _combined(patterns, strata, observed_log_weights(kernels, theta, rows, rng), sums)
        logs[incomplete], errors[incomplete] = filled.values, filled.se * ~few[incomplete]
    listed = np.flatnonzero(few)
    for part in chunks(
        len(listed), len(kernels.variables) * (budget().completions_beside_chains if gaps else 1), 1 << 24
    ):
        logs[listed[part]] = observed_log_weights(kernels, theta, rows.take(listed[part]), rng).values
    return _combined(patterns, strata, LogSums(logs, errors), sums)


def _combined(patterns: Patterns, strata: Strata, observed: LogSums, sums: LogSums) -> Likelihood:
    """From each pattern's ψ and each stratum's log Z."""
    shares = patterns.counts / patterns.total
    weights, by_pattern = strata.sums(shares), observed.values - strata.spread(sums.values)
    log_z, log_z_se = float(weights @ sums.values), math.sqrt(weights**2 @ sums.se**2)
    se = math.hypot(math.sqrt(shares**2 @ observed.se**2), log_z_se)
    return Likelihood(float(shares @ by_pattern), se, log_z, log_z_se, sums.warnings + observed.warnings, by_pattern)
