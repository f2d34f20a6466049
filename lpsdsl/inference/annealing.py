"""log Σ q over the open cells of rows: exact where affordable, else by annealed importance sampling."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.gibbs import Chains, dispersed_starts, starting_rows
from lpsdsl.inference.temperatures import find_path, representatives
from lpsdsl.progress import Advance, task
from lpsdsl.schema import Rows

_CHAINS, _FEWEST_CHAINS, _FEWEST_CHAINS_EACH, _CELLS = 1024, 64, 8, 1 << 17
_FEWEST_STEPS, _MOST_STEPS, _MOST_UPDATES = 64, 20_000, 4e8
# The variance of the log weights at which to aim, and beyond which their mean is ruled by a few.
_GOOD_SPREAD, _POOR_SPREAD = 0.4, 3.0
_POOR_ERROR = 0.15
_PROBES, _PROBE_SWEEPS = 8, 20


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
    marginal = known.summing(kernels, known.open_variables(evidence))
    if known.is_exact(marginal, len(evidence)):
        return LogSums(marginal.on(evidence).at(theta).values, np.zeros(len(evidence)))
    return anneal(kernels, theta, evidence, rng)


def anneal(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> LogSums:
    """Cool chains from the uniform distribution to the model, more slowly until their weights agree."""
    width = len(known.open_variables(evidence))
    path = find_path(kernels, theta, evidence, rng)
    in_all = min(_CHAINS, max(_FEWEST_CHAINS, _CELLS // width))
    chains = max(_FEWEST_CHAINS_EACH, in_all // len(evidence))

    def run(rows: Rows, each: int, steps: int, description: str) -> tuple[Floats, Floats]:
        with task(description, len(rows) * steps) as advance:
            betas, parts = path.spaced(steps), chunks(len(rows), each * len(kernels.variables), _CELLS)
            found = [_cool(kernels, theta, rows.take(p), each, betas, rng, advance) for p in parts]
        log_weights, highest = zip(*found, strict=True)
        return np.concatenate(log_weights), np.concatenate(highest)

    # The trials only set the number of steps: to stop on a run that looks good would bias it.
    most = max(_FEWEST_STEPS, min(_MOST_STEPS, int(_MOST_UPDATES / (width * chains * len(evidence)))))
    few = representatives(evidence)
    steps = min(most, max(_FEWEST_STEPS, math.ceil(path.length**2)))
    while steps < most:
        trial, _ = run(few, max(_FEWEST_CHAINS_EACH, _FEWEST_CHAINS // len(few)), steps, "tuning log Z")
        excess = float(trial.var(axis=1, ddof=1).mean()) / _GOOD_SPREAD
        steps = min(most, math.ceil(steps * min(max(excess, 1.0), 8.0)))
        if excess <= 8:
            break
    log_weights, highest = run(evidence, chains, steps, "estimating log Z")
    top = log_weights.max(axis=1)
    weights = np.exp(log_weights - top[:, None])
    error = np.maximum(weights.var(axis=1, ddof=1) / chains / weights.mean(axis=1) ** 2, 1e-24)
    # The log of a mean is too low by half its variance, which would add up over many rows.
    values = top + np.log(weights.mean(axis=1)) + error / 2

    spread, doubt = float(log_weights.var(axis=1, ddof=1).mean()), None
    if shortfall := _missed_mode(kernels, theta, evidence, values, highest, rng):
        doubt = "annealing missed a mode that chains from a constant state stay in, so it is too low"
        doubt += f" by at least {shortfall:.1f}" if shortfall > 0.1 else ""
    elif spread > _POOR_SPREAD or math.sqrt(error.sum()) / len(error) > _POOR_ERROR:
        doubt = (
            f"after {steps:,} steps of annealing a few chains carry most of the weight, "
            "so it may be too low by more than its standard error"
        )
    message = f"The estimate of log Z is poor: {doubt}. A likelihood based on it would be too high."
    return LogSums(values, np.sqrt(error), (LpsdslWarning("poor-log-z", message),) if doubt else ())


def _cool(
    kernels: Kernels,
    theta: Floats,
    rows: Rows,
    each: int,
    betas: Floats,
    rng: np.random.Generator,
    advance: Advance,
) -> tuple[Floats, Floats]:
    """The log weights, as (rows, chains), and the highest log q at which a row's chains ended."""
    chains = Chains(kernels, theta, known.repeated(rows, each), rng)
    log_weights = chains.log_states()
    for beta, rise in zip(betas[1:], np.diff(betas), strict=True):
        log_weights += rise * chains.log_q()
        chains.sweep(beta)
        advance(len(rows))
    return log_weights.reshape(-1, each), chains.log_q().reshape(-1, each).max(axis=1)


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
    is at least its mean log q plus its local entropy, and for a narrow mode that bound is tight.
    """
    starts = dispersed_starts(kernels, evidence)
    which = np.unique(np.linspace(0, len(evidence) - 1, _PROBES).astype(np.intp))
    rows = known.repeated(evidence.take(which), len(starts) * _PROBES)
    kinds = np.tile(np.repeat(starts, _PROBES), len(which))
    chains = Chains(kernels, theta, rows, rng, starting_rows(kernels, rows, kinds))
    log_q, entropy = np.zeros((2, len(rows)))
    for sweep in range(2 * _PROBE_SWEEPS):
        chains.sweep()
        if sweep >= _PROBE_SWEEPS:
            log_q += chains.log_q() / _PROBE_SWEEPS
            entropy += chains.local_entropy() / _PROBE_SWEEPS
    shape = (len(which), len(starts), _PROBES)
    bounds = (log_q + entropy).reshape(shape)
    excess = bounds.mean(axis=2) - 3 * bounds.std(axis=2, ddof=1) / math.sqrt(_PROBES) - estimates[which, None]
    unvisited = log_q.reshape(shape).min(axis=2) > highest[which, None] + 1
    shortfall = np.where(unvisited, np.logaddexp(0, excess), excess - 1).max()
    return float(shortfall) if shortfall > 0.05 else 0.0
