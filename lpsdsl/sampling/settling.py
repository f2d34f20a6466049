"""Runs two sets of chains from different starts until they agree, with stronger moves as long as they do not."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.parallel.threads import on_threads, side_by_side
from lpsdsl.patterns import Rows
from lpsdsl.progress import task
from lpsdsl.sampling.allocation import chain_count
from lpsdsl.sampling.annealing import find_path
from lpsdsl.sampling.chains import Chains, cooled, overdispersed_rows
from lpsdsl.sampling.clusters import Clusters
from lpsdsl.sampling.jumps import Jumps
from lpsdsl.sampling.layout import sweep_seconds
from lpsdsl.sampling.proposal import Proposal, is_autoregressive, training_size
from lpsdsl.sampling.state import Move
from lpsdsl.sampling.tempering import Tempering

# The sweeps of a round: at first, and at most without jumps, without tempering, and in all.
_FIRST_ROUND, _LONGEST_PLAIN, _LONGEST_UNTEMPERED, _LONGEST_ROUND = 4, 16, 128, 2_048
# Chains have forgotten their starts if no difference between the sets keeps more of itself than this over a round.
_MEMORY, _STANDARD_ERRORS = 0.08, 4.0
# A mode with less than about this share of the chains cannot move a margin, and so need not mix.
_NEGLIGIBLE_VARIANCE = 0.01
# Where fewer jumps than this are accepted, as on a large lattice, the time is better spent on sweeps.
_USELESS_JUMPS, _RARE_JUMPS = 0.02, 8
_LEAST_SWEEPS_PER_SECOND = 18
_SWEEPS_PER_JUMP, _MOST_TEMPERATURES, _TEMPERED_CHAINS = 4, 64, 256


@dataclass(frozen=True, eq=False)
class Schedule:
    """The moves besides Gibbs's: cluster moves, a jump every `period` sweeps unless that is 0, and tempering."""

    clusters: bool = False
    period: int = 0
    proposal: Proposal | None = None
    betas: tuple[float, ...] = (1.0,)

    def moves(self, chains: Chains) -> list[Move]:
        moves: list[Move] = [Tempering(chains, np.array(self.betas))] if len(self.betas) > 1 else []
        moves += [Jumps(self.proposal, self.period)] if self.proposal and self.period else []
        return [*moves, clusters] if self.clusters and (clusters := Clusters.of(chains)) else moves

    @property
    def cost(self) -> float:
        """Of one round of the moves, in Gibbs sweeps."""
        return len(self.betas) + _SWEEPS_PER_JUMP * (self.clusters + (1 / self.period if self.period else 0))


@dataclass(frozen=True)
class Mixing:
    """What the last round showed. `memory` is the largest autocorrelation over its `sweeps`."""

    sweeps: int
    memory: float
    mixed: bool

    @property
    def time(self) -> float:
        """The sweeps in which an autocorrelation falls by a factor of e."""
        return self.sweeps / -math.log(min(max(self.memory, 0.01), 0.999))

    @property
    def r_hat(self) -> float:
        """The spread of all chains over the spread within one; near 1 if they agree (Gelman and Rubin 1992)."""
        return 1 / math.sqrt(1 - min(max(self.memory, 0.0), 0.9999))

    @property
    def burn_in(self) -> int:
        return math.ceil(min(6 * self.time, 2 * self.sweeps))


@dataclass(frozen=True, eq=False)
class Settled:
    """Two independent sets of chains on the same evidence. `near` began at the given start, and `far` anywhere."""

    near: Chains
    far: Chains
    schedule: Schedule
    mixing: Mixing


@side_by_side()
def settle(
    kernels: Kernels,
    theta: Floats,
    evidence: Rows,
    rng: np.random.Generator,
    start: Rows | None = None,
    watched: Ints | None = None,
    jumping: bool = False,
) -> Settled:
    """One chain in each set for each row of `evidence`. `kernels` are `samplable`, and no hidden cell is held.

    The chains must mix in the `watched` variables, by default the visible ones. `jumping` makes jumps from the first,
    which a gradient needs: a very light mode can rule it.
    """
    pilot = np.arange(len(evidence))
    if len(evidence) > 1.5 * chain_count(kernels):
        pilot = rng.permutation(pilot)[: chain_count(kernels)]
    near = started(kernels, theta, evidence.take(pilot), rng, start and start.take(pilot))
    sets = near, cooled(kernels, theta, near.evidence, rng.spawn(1)[0], 0.5)
    tuned = _tuned(sets, kernels.visible if watched is None else watched, Schedule(period=int(jumping)))
    if len(tuned.near) == len(evidence):
        return tuned
    near, far = started(kernels, theta, evidence, rng, start), cooled(kernels, theta, evidence, rng.spawn(1)[0])
    for chains in (near, far):
        chains.moves = tuned.schedule.moves(chains)
    _run_both((near, far), tuned.mixing.burn_in, 1)
    return replace(tuned, near=near, far=far)


def started(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator, start: Rows | None) -> Chains:
    return cooled(kernels, theta, evidence, rng) if start is None else Chains(kernels, theta, evidence, rng, start)


@side_by_side()
def run(chains: Chains, sweeps: int) -> None:
    with task("running the chains", sweeps) as advance:
        for part in chunks(sweeps, 1, _FIRST_ROUND * 2):
            chains.sweep(count=part.stop - part.start)
            advance(part.stop - part.start)


def _tuned(sets: tuple[Chains, Chains], watched: Ints, schedule: Schedule) -> Settled:
    """Rounds of doubling length. The proposal is fitted afresh before each, so it covers any mode found so far."""
    kernels, theta, rng = sets[0].kernels, sets[0].theta, sets[0].rng
    kept = max(1, round(training_size(kernels) / (2 * len(sets[0]))))
    seen, sweeps = _run_both(sets, kept + 3, kept), _FIRST_ROUND
    with task("settling the chains") as advance:
        while True:
            evidence = sets[0].evidence
            if schedule.period:
                few = evidence.take(rng.integers(len(evidence), size=len(seen) // 8))
                seen = Rows.joined([seen, overdispersed_rows(kernels, theta, few, rng)])
            schedule = replace(schedule, proposal=(proposal := Proposal(kernels, seen, rng)))
            for chains in sets:
                # The hot copies keep what they have found.
                ladders = [move for move in chains.moves if isinstance(move, Tempering)]
                chains.moves = ladders + (replace(schedule, betas=(1.0,)) if ladders else schedule).moves(chains)
            before, seen = _differences(sets, proposal, watched), _run_both(sets, sweeps, kept)
            mixing = _compared(before, _differences(sets, proposal, watched), sweeps)
            advance(1)
            if mixing.mixed:
                return Settled(*sets, schedule, mixing)
            stronger, sweeps = _stronger(schedule, mixing, sets[0])
            count = len(evidence) if len(stronger.betas) == 1 else min(len(evidence), _TEMPERED_CHAINS)
            affordable = budget().seconds / (2 * sweep_seconds(kernels, evidence.open_variables))
            # However large the model, it gets a round of some length.
            affordable = max(affordable, budget().seconds * _LEAST_SWEEPS_PER_SECOND * chain_count(kernels))
            if sweeps * count * stronger.cost > affordable:
                stronger, sweeps, count = schedule, 2 * mixing.sweeps, len(evidence)
            if sweeps > _LONGEST_ROUND or sweeps * count * stronger.cost > affordable:
                return Settled(*sets, schedule, mixing)
            if count < len(evidence):
                which = rng.permutation(len(evidence))[:count]
                near, far = (
                    Chains(kernels, theta, evidence.take(which), chains.rng, chains.rows(which)) for chains in sets
                )
                sets, kept = (near, far), kept * len(evidence) // count
            schedule = stronger


def _stronger(schedule: Schedule, mixing: Mixing, chains: Chains) -> tuple[Schedule, int]:
    """The moves and the sweeps of the next round."""
    if mixing.sweeps < _LONGEST_PLAIN and 2 * mixing.time <= _LONGEST_PLAIN:
        return schedule, 2 * mixing.sweeps
    if not schedule.clusters and Clusters.of(chains):
        return replace(schedule, clusters=True), 2 * _FIRST_ROUND
    if not schedule.period and not (schedule.clusters and mixing.memory < 0.6):
        if is_autoregressive(chains.kernels):
            return replace(schedule, period=1), _FIRST_ROUND
        return replace(schedule, period=2 * _RARE_JUMPS), 2 * max(mixing.sweeps, _LONGEST_PLAIN)
    accepted = max((move.accepted for move in chains.moves if isinstance(move, Jumps)), default=1.0)
    if schedule.period == 1 and mixing.sweeps > _FIRST_ROUND and accepted < _USELESS_JUMPS:
        return replace(schedule, period=_RARE_JUMPS), 4 * mixing.sweeps
    if not accepted:
        schedule = replace(schedule, period=_LONGEST_ROUND)
    if len(schedule.betas) == 1 and mixing.sweeps >= _LONGEST_UNTEMPERED and mixing.time > mixing.sweeps:
        path = find_path(chains.kernels, chains.theta, chains.evidence, chains.rng)
        betas = path.spaced(min(math.ceil(path.length), _MOST_TEMPERATURES - 1))
        return replace(schedule, betas=tuple(betas.tolist())), _LONGEST_UNTEMPERED
    return schedule, 2 * mixing.sweeps


def _run_both(sets: tuple[Chains, Chains], sweeps: int, kept: int) -> Rows:
    """Gives the rows of the last `kept` sweeps."""

    def kept_rows(chains: Chains) -> Rows:
        run(chains, max(sweeps - kept, 0))
        seen = []
        for _ in range(min(kept, sweeps)):
            chains.sweep()
            seen.append(chains.rows())
        return Rows.joined(seen)

    return Rows.joined(on_threads(kept_rows, sets))


def _differences(sets: tuple[Chains, Chains], proposal: Proposal, watched: Ints) -> Floats:
    """Between the sets, as (features, chains), in what is slowest to mix: classes, states, their total, and log q."""
    near, far = sets
    by_state = (near.states[watched] - far.states[watched]) / np.maximum(near.kernels.sizes[watched, None] - 1, 1)
    by_class, energy = proposal.membership(near.states) - proposal.membership(far.states), near.log_q() - far.log_q()
    return np.vstack([by_class, by_state, 4 * by_state.mean(axis=0), energy / (1 + energy.std())], dtype=np.float32)


def _compared(before: Floats, after: Floats, sweeps: int) -> Mixing:
    """The chains have mixed if little of any difference lasted the round, and the two sets now have the same means.

    `before` and `after` are (features, chains). The memory is the largest of their correlations over the chains.
    """
    chains = before.shape[1]
    squares = [np.einsum("fc,fc->f", each, each) / chains + _NEGLIGIBLE_VARIANCE for each in (before, after)]
    memory = float((np.einsum("fc,fc->f", before, after) / chains / np.sqrt(squares[0] * squares[1])).max())
    apart, noise = float((np.abs(after.mean(axis=1)) / np.sqrt(squares[1])).max()), _STANDARD_ERRORS / math.sqrt(chains)
    return Mixing(sweeps, memory - noise / 2, apart < noise and memory < _MEMORY + noise)
