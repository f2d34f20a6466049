"""log Σ q over the open cells of rows: exact where affordable, and else by bridge sampling or by annealing."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.evidence import is_exact
from lpsdsl.inference.sampler import Sampler, for_chains
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.progress import task
from lpsdsl.sampling.allocation import chain_count
from lpsdsl.sampling.annealing import anneal, find_path, log_mean, representatives
from lpsdsl.sampling.bridge import bridge
from lpsdsl.sampling.chains import Chains, dispersed_starts, starting_rows
from lpsdsl.sampling.layout import sweep_seconds
from lpsdsl.sampling.proposal import is_autoregressive
from lpsdsl.sampling.settling import Settled, settle

BRIDGE_DRAWS, _BRIDGE_DRAWS_EACH = 1 << 15, 32
_CHAINS, _FEWEST_CHAINS, _FEWEST_CHAINS_EACH, _CELLS = 1024, 64, 8, 1 << 17
_FEWEST_STEPS, _MOST_STEPS = 64, 20_000
# The variance of the log weights at which to aim, and beyond which their mean is ruled by a few.
_GOOD_SPREAD, _POOR_SPREAD = 0.4, 3.0
_POOR_ERROR = 0.15
_PROBES, _PROBE_SWEEPS = 8, 20
_BOUND_CHAINS = 256
# Bounds further apart than this, beyond their errors, say little about a likelihood.
_LOOSE = 0.5


@dataclass(frozen=True, eq=False)
class LogSums:
    """One for each row, with independent standard errors, which are 0 where the sum is exact."""

    values: Floats
    se: Floats
    warnings: tuple[LpsdslWarning, ...] = ()

    @property
    def exact(self) -> bool:
        return not self.se.any()


def log_sums(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> LogSums:
    """For rows that leave the same variables open. With only the given ones held, this is log Z."""
    marginal = kernels.summing(evidence.open_variables)
    if is_exact(marginal, len(evidence)):
        return LogSums(marginal.on(evidence).at(theta).values, np.zeros(len(evidence)))
    return sampled_log_sums(kernels, theta, evidence, rng)


def sampled_log_sums(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> LogSums:
    """A bridge to the proposal sees every mode that the chains do. Where the proposal is poor, annealing serves."""
    if is_autoregressive(jumping := for_chains(kernels, evidence)):
        group = np.repeat(np.arange(len(evidence)), max(1, chain_count(kernels) // len(evidence)))
        settled = settle(jumping, theta, evidence.take(group), rng, jumping=True)
        if sums := bridged(settled, group, max(BRIDGE_DRAWS * budget().draws, _BRIDGE_DRAWS_EACH * len(evidence))):
            return sums
    return annealed(kernels, theta, evidence, rng)


def bridged(settled: Settled, group: Ints, draws: float) -> LogSums | None:
    """`group` gives each chain's row of evidence. None if the estimate cannot be trusted."""
    if not (settled.mixing.mixed and (estimate := bridge(settled, group, draws))):
        return None
    values, variances = estimate
    return LogSums(values, np.sqrt(np.maximum(variances, 1e-24)))


def annealed(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> LogSums:
    """Cool chains from the uniform distribution to the model, more slowly until their weights agree (Neal 2001)."""
    width, seconds = len(evidence.open_variables), sweep_seconds(kernels, evidence.open_variables)
    path = find_path(kernels, theta, evidence, rng)
    in_all = min(_CHAINS, max(_FEWEST_CHAINS, _CELLS // width))
    chains = max(_FEWEST_CHAINS_EACH, in_all // len(evidence))

    def cool(rows: Rows, each: int, steps: int) -> tuple[Floats, Floats]:
        """The log weights and the last log q, as (rows, chains)."""
        parts, results = list(chunks(len(rows), each * len(kernels.variables), _CELLS)), []
        with task("estimating log Z", len(parts) * steps) as advance:
            for part in parts:
                cooled = Chains(kernels, theta, rows.take(part).repeated(each), rng)
                at_zero = kernels.space.log_counts(cooled.evidence)
                results.append([at_zero + anneal(cooled, path.spaced(steps), advance), cooled.log_q()])
        log_weights, log_q = np.hstack(results).reshape(2, -1, each)
        return log_weights, log_q

    # The trials only set the number of steps: to stop on a run that looks good would bias it.
    most = max(_FEWEST_STEPS, min(_MOST_STEPS, int(budget().seconds / (seconds * chains * len(evidence)))))
    few = representatives(evidence)
    steps = min(most, max(_FEWEST_STEPS, math.ceil(path.length**2)))
    while steps < most:
        trial = cool(few, max(_FEWEST_CHAINS_EACH, _FEWEST_CHAINS // len(few)), steps)[0]
        excess = float(trial.var(axis=1, ddof=1).mean()) / _GOOD_SPREAD
        steps = min(most, math.ceil(steps * min(max(excess, 1.0), 8.0)))
        if excess <= 8:
            break
    log_weights, log_q = cool(evidence, chains, steps)
    values, variances = log_mean(log_weights)
    # The log of a mean is too low by half its variance, which would add up over many rows.
    values += variances / 2

    spread, cause = float(log_weights.var(axis=1, ddof=1).mean()), None
    if shortfall := _missed_mode(kernels, theta, evidence, values, log_q.max(axis=1), rng):
        cause = "annealing missed a mode that chains from a constant state stay in, so it is too low"
        cause += f" by at least {shortfall:.1f}" if shortfall > 0.1 else ""
    elif spread > _POOR_SPREAD or math.sqrt(variances.sum()) / len(variances) > _POOR_ERROR:
        cause = (
            f"after {steps:,} steps of annealing a few chains carry most of the weight, "
            "so it may be too low by more than its standard error"
        )
    message = f"The estimate of log Z is poor: {cause}. A likelihood based on it would be too high."
    return LogSums(values, np.sqrt(variances), (LpsdslWarning("poor-log-z", message),) if cause else ())


def _missed_mode(
    kernels: Kernels,
    theta: Floats,
    evidence: Rows,
    estimates: Floats,
    highest: Floats,
    rng: np.random.Generator,
) -> float:
    """How much too low the estimates are at least, if chains from other starts find a mode that they lack.

    Equal weights prove nothing where all chains miss the same narrow mode. A mode's own log Z
    is at least its mean log q plus each cell's entropy given the others, and for a narrow mode that bound is tight.
    """
    starts = dispersed_starts(kernels, evidence)
    which = np.unique(np.linspace(0, len(evidence) - 1, _PROBES).astype(np.intp))
    rows = evidence.take(which).repeated(len(starts) * _PROBES)
    kinds = np.tile(np.repeat(starts, _PROBES), len(which))
    chains = Chains(kernels, theta, rows, rng, starting_rows(kernels, rows, kinds))
    log_q, entropy = np.zeros((2, len(rows)))
    for sweep in range(2 * _PROBE_SWEEPS):
        chains.sweep()
        if sweep >= _PROBE_SWEEPS:
            log_q += chains.log_q() / _PROBE_SWEEPS
            chances = chains.gibbs.conditionals(chains)
            entropy -= (chances * np.log(np.maximum(chances, 1e-30))).sum(axis=0) / _PROBE_SWEEPS
    shape = (len(which), len(starts), _PROBES)
    bounds = (log_q + entropy).reshape(shape)
    excess = bounds.mean(axis=2) - 3 * bounds.std(axis=2, ddof=1) / math.sqrt(_PROBES) - estimates[which, None]
    unvisited = log_q.reshape(shape).min(axis=2) > highest[which, None] + 1
    shortfall = np.where(unvisited, np.logaddexp(0, excess), excess - 1).max()
    return float(shortfall) if shortfall > 0.05 else 0.0


def log_z_bounds(
    kernels: Kernels, theta: Floats, row: Rows, patterns: Patterns, steps: int, rng: np.random.Generator
) -> LogSums:
    """log Z at the given values of `row`, from below and from above (Grosse, Ghahramani and Adams 2015).

    Cooling from the uniform distribution comes out too low if it misses a mode, and so flatters a likelihood. Heating
    from rows of the model comes out too high. The `patterns` tell where to look for modes.
    """
    if is_exact(kernels.partition, 1):
        return LogSums(np.repeat(kernels.partition.on(row).at(theta).values, 2), np.zeros(2))
    seen = Rows(np.where(row.states == MISSING, patterns.rows.states, row.states), row.reals)

    def starts(which: Ints) -> Rows:
        return seen.take(rng.choice(len(seen), len(which), p=patterns.counts / patterns.counts.sum()))

    sampler = Sampler(kernels, theta, row, rng, watched=kernels.visible, starts=starts)
    start, evidence = sampler.rows(_BOUND_CHAINS), row.repeated(_BOUND_CHAINS)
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
