"""Chains that owe nothing to a fit's own: one set from the data and one from far away, run until they agree."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference.evidence import given_only
from lpsdsl.inference.modes.population import Jumps, Population, joined, samplable, scouts
from lpsdsl.inference.modes.proposal import Proposal, training_size
from lpsdsl.inference.strata import Strata
from lpsdsl.progress import task
from lpsdsl.schema import Patterns, Rows

CHAINS = 2_048
_FIRST_ROUND, _LONGEST_ROUND, _MOST_UPDATES = 4, 256, 1.5e9
# Twins have forgotten their starts if no difference between them keeps more of itself than this over a round.
_MEMORY, _STANDARD_ERRORS = 0.08, 4.0
# A mode with less than about this share of the chains cannot move a margin, and so need not mix.
_NEGLIGIBLE_VARIANCE = 0.01
SWEEPS_PER_JUMP_COST = 4
_LONGEST_PLAIN_ROUND = 16
# Where fewer jumps than this are accepted, as on a large lattice, the time is better spent on sweeps.
_USELESS_JUMPS, _RARE_JUMPS = 0.02, 8


def chain_count(kernels: Kernels) -> int:
    """Enough that numpy's overhead is small, and few enough that a sweep of a large model is quick."""
    return int(np.clip((1 << 18) // len(kernels.variables), CHAINS // 8, CHAINS))


@dataclass(frozen=True, eq=False)
class Shares:
    """Chains shared out among groups of rows: each chain's `group`, and the part of its share that it stands for."""

    group: Ints
    weights: Floats

    @classmethod
    def of(cls, shares: Floats, chains: float) -> Shares:
        copies = np.maximum(1, np.round(shares * chains)).astype(np.intp)
        return cls(np.repeat(np.arange(len(shares)), copies), np.repeat(shares / copies, copies))

    @property
    def effective(self) -> float:
        """The number of equal chains, over all rows, that would be as precise."""
        return float(self.weights.sum() / (self.weights @ self.weights))


def members(group_of_row: Ints, weights: Floats, groups: Ints, rng: np.random.Generator) -> Ints:
    """A row of each listed group, drawn in proportion to its weight."""
    order = np.argsort(group_of_row, kind="stable")
    totals, counts = sums_by(group_of_row, weights, 0), np.bincount(group_of_row)
    places = (np.cumsum(totals) - totals)[groups] + rng.random(len(groups)) * totals[groups]
    last = np.cumsum(counts)[groups] - 1
    return order[np.clip(np.searchsorted(np.cumsum(weights[order]), places), last + 1 - counts[groups], last)]


@dataclass(frozen=True, eq=False)
class Twins:
    """Two independent populations on the same evidence. `time` is their memory, in sweeps.

    They settled with a jump every `period` sweeps, or with none if that is 0.
    """

    near: Population
    far: Population
    proposal: Proposal
    period: int
    time: float
    mixed: bool

    @property
    def jumps(self) -> Jumps | None:
        """To go on with. Quick chains need fewer, and slow ones all that they can get."""
        return Jumps(self.proposal, max(self.period, 4 if self.time < 1.5 else 2)) if self.period else None

    @classmethod
    def settled(
        cls, kernels: Kernels, theta: Floats, evidence: Rows, start: Rows, rng: np.random.Generator, plain: bool = False
    ) -> Twins:
        """`kernels` are `samplable`, and `near` begins at `start`. Many chains are tuned on a few of them.

        `plain` tries without jumps first. That serves margins, but not a gradient, which a very light mode can rule.
        """
        few = chain_count(kernels)
        if len(evidence) <= 1.5 * few:
            return _settle(kernels, theta, evidence, start, rng, plain)
        which = rng.permutation(len(evidence))[:few]
        pilot = _settle(kernels, theta, evidence.take(which), start.take(which), rng, plain)
        near, far = (Population(kernels, theta, evidence, rng, begin) for begin in (start, None))
        sweeps = 1 + math.ceil(5 * min(pilot.time, 40))
        with task("settling fresh chains", 2 * sweeps) as advance:
            for population in (near, far):
                for _ in population.run(sweeps, Jumps(pilot.proposal, pilot.period) if pilot.period else None):
                    advance(1)
        return replace(pilot, near=near, far=far)


def _settle(
    kernels: Kernels, theta: Floats, evidence: Rows, start: Rows, rng: np.random.Generator, plain: bool
) -> Twins:
    """Rounds of doubling length. The proposal is fitted afresh before each, so it covers any mode found so far."""
    both = Population(kernels, theta, evidence, rng, start), Population.from_afar(kernels, theta, evidence, rng)
    kept = max(1, round(training_size(kernels) / (2 * len(evidence))))
    seen = [one.rows() for one in both for i, _ in enumerate(one.run(kept + 3)) if i >= 3]
    length, period, updates = _FIRST_ROUND, 0 if plain else 1, 2 * len(evidence) * len(kernels.variables)
    with task("settling fresh chains") as advance:
        while True:
            if period:
                few = evidence.take(rng.integers(len(evidence), size=sum(map(len, seen)) // 8))
                seen.append(scouts(kernels, theta, few, rng))
            proposal = Proposal(kernels, joined(seen), rng)
            before, seen = _differences(both, proposal), []
            for one in both:
                for i, _ in enumerate(one.run(length, Jumps(proposal, period) if period else None)):
                    seen += [one.rows()] if i >= length - kept else []
                    advance(1)
            memory, agree = _compare(before, _differences(both, proposal))
            noise = _STANDARD_ERRORS / math.sqrt(len(evidence))
            time = length / -math.log(min(max(memory - noise / 2, 0.01), 0.999))
            mixed = agree and memory < _MEMORY + noise
            spent = 2 * length * updates * (1 + SWEEPS_PER_JUMP_COST / period if period else 1)
            if mixed or (period and (length >= _LONGEST_ROUND * period or spent > _MOST_UPDATES)):
                return Twins(*both, proposal, period, time, mixed)
            if not period and (length >= _LONGEST_PLAIN_ROUND or 2 * time > _LONGEST_PLAIN_ROUND):
                length, period = _FIRST_ROUND, 1
            elif period == 1 and length > _FIRST_ROUND and max(one.accepted for one in both) < _USELESS_JUMPS:
                length, period = 4 * length, _RARE_JUMPS
            else:
                length *= 2


def _differences(both: tuple[Population, Population], proposal: Proposal) -> Floats:
    """Between twins, in what is slowest to mix: their classes, their states and the total of those."""
    kernels = both[0].kernels
    near, far = (one.chains.states for one in both)
    by_state = (near[kernels.visible] - far[kernels.visible]) / np.maximum(kernels.sizes[kernels.visible, None] - 1, 1)
    return np.vstack([proposal.membership(near) - proposal.membership(far), by_state, by_state.mean(axis=0) * 4])


def _compare(before: Floats, after: Floats) -> tuple[float, bool]:
    """The largest part of a difference that lasted the round, and whether the two sets now agree."""
    squares = [np.einsum("fc,fc->f", a, a) / a.shape[1] + _NEGLIGIBLE_VARIANCE for a in (before, after)]
    memory = np.einsum("fc,fc->f", before, after) / before.shape[1] / np.sqrt(squares[0] * squares[1])
    apart = np.abs(after.mean(axis=1)) / np.sqrt(squares[1] / after.shape[1])
    return float(memory.max()), bool(apart.max() < _STANDARD_ERRORS)


@dataclass(frozen=True, eq=False)
class Fresh:
    """Draws of a model, whose `weights` add up to 1 and give each stratum its share of the data.

    Rows of one `chain` may correlate. `source` is a pattern of the row's stratum. Unless the chains have
    `mixed`, modes may be drawn in the wrong proportions.
    """

    rows: Rows
    weights: Floats
    chain: Ints
    source: Ints
    mixed: bool


def fresh_rows(kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator, draws: int) -> Fresh:
    """About `draws` rows, and at least two for each stratum of the given variables."""
    kernels, strata = samplable(kernels), Strata(kernels, patterns.rows)
    shares = Shares.of(strata.sums(patterns.counts) / patterns.total, chain_count(kernels))
    source = members(strata.of_row, patterns.counts, shares.group, rng)
    start = patterns.rows.take(source)
    twins = Twins.settled(kernels, theta, given_only(kernels, start), start, rng, plain=True)
    sweeps, count = max(1, round(draws / (2 * len(source)))), len(source)
    rows = [one.rows() for one in (twins.near, twins.far) for _ in one.run(sweeps, twins.jumps)]
    chain = np.tile(np.arange(2 * count).reshape(2, 1, count), (1, sweeps, 1)).ravel()
    return Fresh(joined(rows), shares.weights[chain % count] / (2 * sweeps), chain, source[chain % count], twins.mixed)


def cost(kernels: Kernels, patterns: Patterns, draws: int) -> float:
    """About how many single-variable updates `fresh_rows` takes, where chains mix well."""
    chains = 2 * max(chain_count(kernels), Strata(kernels, patterns.rows).count)
    return len(kernels.variables) * (60.0 * chains + 2.0 * max(draws, chains))
