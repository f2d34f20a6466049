"""The difference of two sampled log-likelihoods, by bridge sampling between the two fits.

Separate estimates of log Z err by far more than two similar fits differ. But log Z₂ - log Z₁ is where the log ratio
ψ₂ - ψ₁ balances between draws of the one and of the other. With M draws, a gain Δ in n rows errs by √(2·Δ·n/M).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.comparison.entries import Entry, gap
from lpsdsl.comparison.given_values import given_values
from lpsdsl.errors import FitError
from lpsdsl.estimators.mcmle.convergence import check_convergence
from lpsdsl.estimators.mcmle.gradient import Target
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.inference.evidence import blank, given_only
from lpsdsl.inference.likelihood import observed_log_weights
from lpsdsl.inference.matching import Matching
from lpsdsl.inference.strata import Strata
from lpsdsl.parallel.threads import side_by_side
from lpsdsl.patterns import Patterns
from lpsdsl.progress import task
from lpsdsl.sampling.allocation import Allocation, chain_count, members
from lpsdsl.sampling.bridge import balance
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.settling import settle
from lpsdsl.sampling.state import samplable

# The error at which to stop: for each row, or as a share of the gain.
_ERROR_PER_ROW, _SHARE_OF_GAIN = 5e-5, 0.02
_FEWEST_SWEEPS, _MOST_DRAWS, _DRAWS_PER_ROW = 16, 1 << 21, 60


@side_by_side()
def bridged(entries: Sequence[Entry], rng: np.random.Generator) -> list[Entry]:
    """The entries, with each sampled log-likelihood measured from that of the next better or worse fit.

    The most precise one stays as it is, so the errors that remain are those of the differences from it.
    """
    known = sorted((e for e in entries if e.log_likelihood is not None), key=lambda e: e.log_likelihood or 0.0)
    if not any(entry.se for entry in known):
        return list(entries)
    first = known.index(min(known, key=lambda entry: entry.se))
    placed, sums = {entry: entry for entry in entries}, cache(lambda entry: _unnormalised(entry, rng))
    for side, outward in ((1, known[first:]), (-1, known[first::-1])):
        for anchor, entry in pairwise(outward):
            # An anchor's own log Z can be set aside only if every error is then counted from it.
            if entry.se and (anchor is known[first] or placed[anchor].walked or not anchor.se):
                placed[anchor], placed[entry] = _joined(placed[anchor], entry, [sums(anchor), sums(entry)], side, rng)
    if any(placed[entry].walked for entry in known):
        return [placed[entry] for entry in entries]
    return list(entries)


def _joined(
    anchor: Entry, entry: Entry, sums: Sequence[tuple[float, float] | None], side: int, rng: np.random.Generator
) -> tuple[Entry, Entry]:
    """The two, with `entry` measured from `anchor` if a bridge does better than their separate estimates."""
    if sums[0] is None or sums[1] is None:
        return anchor, entry
    offset, data_variances = sums[1][0] - sums[0][0], (sums[0][1], sums[1][1])
    value, variance = _log_z_ratio(anchor, entry, offset, rng) or (0.0, math.inf)
    if variance + sum(data_variances) >= gap(anchor, entry)[1] ** 2:
        return anchor, entry
    start, walked = anchor.log_likelihood or 0.0, abs(anchor.walked) + variance
    anchor = _moved(anchor, start, data_variances[0], anchor.walked)
    return anchor, _moved(entry, start + offset - value, data_variances[1], side * walked)


def _moved(entry: Entry, total: float, variance: float, walked: float) -> Entry:
    old, shift = entry.record.goodness, -2 * (total - (entry.log_likelihood or 0.0))
    criteria = {key: value + shift for key in ("deviance", "aic", "bic") if (value := getattr(old, key)) is not None}
    goodness = replace(old, log_likelihood=total, log_likelihood_se=math.sqrt(variance + abs(walked)), **criteria)
    return replace(entry, record=replace(entry.record, goodness=goodness), walked=walked)


def _unnormalised(entry: Entry, rng: np.random.Generator) -> tuple[float, float] | None:
    """The log-likelihood plus the rows' Σ log Z, and its variance. None if it takes rows that are not at hand."""
    goodness, n = entry.record.goodness, entry.record.n
    if entry.rows:
        logs = observed_log_weights(entry.kernels, entry.record.theta, entry.rows.rows, rng)
        gain, error = _remaining_gain(entry, entry.rows, rng)
        return float(entry.rows.counts @ logs.values) + gain, float(entry.rows.counts**2 @ logs.se**2) + error**2
    if goodness.log_z is None or goodness.log_likelihood is None:
        return None
    variance = entry.se**2 - (n * (goodness.log_z_se or 0.0)) ** 2
    return goodness.log_likelihood + n * goodness.log_z, max(variance, 0.0)


def _remaining_gain(entry: Entry, rows: Patterns, rng: np.random.Generator) -> tuple[float, float]:
    """From the estimate to the maximum, with its error. It is measured again if that error would rule a difference."""
    goodness, sample = entry.record.goodness, Sample(entry.kernels, rows)
    gain, error = goodness.remaining_gain or 0.0, goodness.remaining_gain_se or 0.0
    if error <= 2 * _ERROR_PER_ROW * sample.n:
        return gain, error
    target = Target(sample, Penalty.of(sample))
    convergence = check_convergence(target, target.settled(entry.record.theta, rng), rng, _DRAWS_PER_ROW * sample.n)
    return (
        (convergence.gain, convergence.gain_error)
        if convergence.mixed and convergence.gain_error < error
        else (gain, error)
    )


def _log_z_ratio(first: Entry, second: Entry, offset: float, rng: np.random.Generator) -> tuple[float, float] | None:
    """Σ over the rows of log Z₂ - log Z₁, and its variance. `offset` less that is the gain in log-likelihood."""
    if len(second.kernels.given) > len(first.kernels.given):
        reverse = _log_z_ratio(second, first, -offset, rng)
        return reverse and (-reverse[0], reverse[1])
    models, n = (first.kernels, second.kernels), first.record.n
    patterns = first.rows or Patterns(blank(models[0]), np.array([n]))
    if any(samplable(kernels) is not kernels for kernels in models) or (len(models[0].given) and not first.rows):
        return None
    strata = Strata(models[0], patterns.rows)
    counts = strata.sums(patterns.counts)
    group = np.repeat(Allocation.of(counts / n, chain_count(models[0]) / 2).group, 2)
    start = patterns.rows.take(members(strata.of_row, patterns.counts, group, rng))
    try:
        evidence = given_only(models[0], start), given_values(models[1], models[0], start)
        matchings = [Matching(*pair, lambda variable: variable.column_name) for pair in (models, models[::-1])]
    except FitError:
        return None
    thetas = first.record.theta, second.record.theta
    chains = [settle(models[0], thetas[0], evidence[0], rng, start if first.rows else None)]
    start = matchings[0].rows(chains[0].near.rows(), evidence[1])
    chains.append(settle(models[1], thetas[1], evidence[1], rng, start))
    if not all(settled.mixing.mixed for settled in chains):
        return None

    def log_ratios(side: int, chains: Chains) -> Floats:
        """After one more sweep."""
        chains.sweep()
        rows = chains.rows()
        both = [rows, matchings[side].rows(rows, evidence[1 - side])][:: 1 - 2 * side]
        psi = [kernels.psi.on(r).at(theta).values for kernels, r, theta in zip(models, both, thetas, strict=True)]
        return psi[1] - psi[0]

    drawn, sweeps = np.empty((2, 0, 2 * len(group)), np.float32), _FEWEST_SWEEPS
    with task("bridging between the fits") as advance:
        while True:
            more = [
                [np.append(log_ratios(side, settled.near), log_ratios(side, settled.far)) for _ in range(sweeps)]
                for side, settled in enumerate(chains)
            ]
            drawn = np.concatenate([drawn, np.array(more, np.float32)], axis=1)
            if (ratio := balance(drawn[1], drawn[0], np.tile(group, 2))) is None:
                return None
            value, variance = float(counts @ ratio[0]), float(counts**2 @ ratio[1])
            advance(1)
            wanted = max(_ERROR_PER_ROW * n, _SHARE_OF_GAIN * abs(offset - value))
            if not math.isfinite(variance):
                return None
            if variance <= wanted**2 or drawn[0].size >= _MOST_DRAWS:
                return value, max(variance, 1e-12)
            sweeps = drawn.shape[1]
