"""The likelihood of rows under known weights."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.annealing import LogSums, anneal, log_sums
from lpsdsl.inference.completions import Source, observed_parts
from lpsdsl.inference.modes.bridge import bridge
from lpsdsl.inference.modes.fresh import Shares, Twins
from lpsdsl.inference.strata import Strata
from lpsdsl.schema import MISSING, Patterns, Rows

_FEWEST_BRIDGE_DRAWS = 1 << 15
# The completions of a row are listed if there are at most 2 to this power.
_LISTED_BITS = 6


@dataclass(frozen=True)
class Likelihood:
    """Means over the rows. `se` is the error that sampling adds, not that of having few rows."""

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
    costly = {source for _, source in gapped if not known.is_exact(source.marginal, count)}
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
    gaps = anneal(kernels, theta, rows.take(pending), rng)
    logs[pending], errors[pending] = gaps.values, gaps.se
    message = "The sums over missing cells are poorly estimated, so the likelihood may be too low."
    return LogSums(logs, errors, tuple(LpsdslWarning(warning.code, message) for warning in gaps.warnings))


def likelihood(kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator) -> Likelihood:
    """Hidden variables and missing cells are summed out. Every row must hold the given variables."""
    shares, observed = patterns.counts / patterns.total, observed_log_weights(kernels, theta, patterns.rows, rng)
    logs, error, warnings = observed.values, float(shares**2 @ observed.se**2), observed.warnings
    strata = Strata(kernels, patterns.rows)
    sums, weights = log_sums(kernels, theta, known.given_only(kernels, strata.rows), rng), strata.sums(shares)
    log_z, log_z_error = float(weights @ sums.values), float(weights**2 @ sums.se**2)
    mean, se = float(shares @ logs) - log_z, math.sqrt(error + log_z_error)
    by_pattern = logs - strata.spread(sums.values)
    return Likelihood(mean, se, log_z, math.sqrt(log_z_error), sums.warnings + warnings, by_pattern)


def bridged_likelihood(
    patterns: Patterns, model: tuple[Twins, Shares], gaps: tuple[Twins, Shares] | None, rng: np.random.Generator
) -> Likelihood:
    """From settled chains: the `model`'s, shared among the strata, and the `gaps`', among the incomplete patterns."""
    kernels, theta, rows = model[0].near.kernels, model[0].near.theta, patterns.rows
    shares, draws = patterns.counts / patterns.total, max(_FEWEST_BRIDGE_DRAWS, min(2 * patterns.total, 1 << 20))
    sums, weights = bridge(model[0], model[1].group, draws), Strata(kernels, rows).sums(shares)
    logs, variances, incomplete = np.zeros(len(rows)), np.zeros(len(rows)), kernels.incomplete(rows)
    few = (rows.states[:, kernels.visible] == MISSING) @ np.log2(kernels.sizes[kernels.visible]) <= _LISTED_BITS
    if gaps and not few.all():
        filled = bridge(gaps[0], gaps[1].group, draws * gaps[1].weights.sum())
        if not filled.sound:
            return likelihood(kernels, theta, patterns, rng)
        logs[incomplete], variances[incomplete] = filled.values, filled.variances * ~few[incomplete]
    if not sums.sound:
        return likelihood(kernels, theta, patterns, rng)
    listed = np.flatnonzero(few)
    for part in chunks(len(listed), len(kernels.variables) << _LISTED_BITS * bool(gaps), 1 << 24):
        for which, source in observed_parts(kernels, rows.take(listed[part])):
            logs[listed[part][which]] = source.at(theta).values
    log_z, log_z_error = float(weights @ sums.values), float(weights**2 @ sums.variances)
    error = math.sqrt(float(shares**2 @ variances) + log_z_error)
    return Likelihood(float(shares @ logs) - log_z, error, log_z, math.sqrt(log_z_error))
