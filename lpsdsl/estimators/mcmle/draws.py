"""Runs chains for a gradient, and keeps some of their draws for the curvature.

A rare row with many rare states can rule a gradient. If the curvature lacked that row, a Newton step would overshoot
by far. So such rows are kept more often than others, and count for less.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.sampling.allocation import Allocation, chain_count
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.jumps import Jump, Jumps
from lpsdsl.sampling.settling import Schedule, Settled
from lpsdsl.schema import Rows

# The part of the kept draws that is chosen blindly.
_BLIND = 0.4
# Fewer single-variable updates than this are done sooner than they are sent to a worker.
_FEWEST_UPDATES_TO_SEND = 2e6


@dataclass(frozen=True, eq=False)
class KeptDraws:
    """Tuples of draws: the i-th rows of all `rows` come from one `group` of chains, and share `weights[i]`.

    `proposed` holds a row that was proposed to that chain, and `odds` its log odds against the chain's own.
    """

    rows: list[Rows]
    group: Ints
    weights: Floats
    proposed: Rows | None = None
    odds: Floats | None = None

    def __len__(self) -> int:
        return len(self.rows) * len(self.group)

    def plus(self, rows: Rows) -> KeptDraws:
        return replace(self, rows=[*self.rows, rows])

    @classmethod
    def joined(cls, parts: Sequence[KeptDraws], copies: int = 1) -> KeptDraws:
        """The parts stand for each chain `copies` times."""
        rows = [Rows.joined(layer) for layer in zip(*(part.rows for part in parts), strict=True)]
        whole = cls(
            rows,
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.weights for part in parts]) / copies,
        )
        if proposed := [part.proposed for part in parts if part.proposed is not None]:
            odds = np.concatenate([part.odds for part in parts if part.odds is not None])
            return replace(whole, proposed=Rows.joined(proposed), odds=odds)
        return whole


class Leverage:
    """Tells about how much a row adds to the curvature, from the data's odds against each of its states."""

    def __init__(self, sample: Sample) -> None:
        self._visible, states = sample.kernels.visible, sample.patterns.rows.states
        sizes = sample.kernels.sizes[self._visible]
        shares = [
            np.bincount(states[:, v] + 1, sample.shares, size + 1)[1:] + 1 / (size + sample.resolution) + 1e-3
            for v, size in zip(self._visible, sizes, strict=True)
        ]
        self._odds = np.concatenate([own.sum() / own - 1 for own in shares]).astype(np.float32)
        self._starts = (np.cumsum(sizes) - sizes)[:, None]

    def __call__(self, chains: Chains) -> Floats:
        return self._odds.take(chains.states[self._visible] + self._starts).sum(axis=0, dtype=float) ** 2


def sweeps_for(shares: Allocation, draws: float) -> int:
    """The sweeps that are as precise as so many draws over all rows."""
    return max(1, math.ceil(draws / shares.effective * shares.weights.sum()))


def kept_draws(
    rows: Sequence[Rows],
    shares: Allocation,
    leverage: Floats,
    count: float,
    rng: np.random.Generator,
    jump: Jump | None,
) -> KeptDraws:
    """About `count` of the chains, with weights that make up for the others."""
    chances = np.ones(len(leverage))
    if count < len(chances):
        blind, leverage = shares.weights / shares.weights.sum(), leverage * shares.weights + 1e-300
        chances = np.minimum(1, count * (_BLIND * blind + (1 - _BLIND) * leverage / leverage.sum()))
    which = np.flatnonzero(rng.random(len(chances)) < chances)
    proposed = (jump.rows.take(which), (jump.proposed - jump.present)[which]) if jump else ()
    return KeptDraws(
        [own.take(which) for own in rows], shares.group[which], (shares.weights / chances)[which], *proposed
    )


@dataclass(frozen=True, eq=False)
class _Lane:
    """Some of the chains, with the rows at which each set's begin, and the `pairs` of draws to keep."""

    evidence: Rows
    starts: list[Rows]
    shares: Allocation
    pairs: float
    rng: np.random.Generator


@dataclass(frozen=True, eq=False)
class _Run:
    """What all lanes have in common."""

    kernels: Kernels
    theta: Floats
    sweeps: int
    schedule: Schedule
    leverage_of: Leverage

    def __call__(self, lane: _Lane) -> tuple[Floats, KeptDraws, list[Rows], float]:
        """The means of ∇ψ, the kept draws, the last rows, and the share of the last jumps that were accepted."""
        sets = [Chains(self.kernels, self.theta, lane.evidence, lane.rng, start) for start in lane.starts]
        totals, parts = np.zeros((len(sets), len(self.theta))), []
        rows, leverages, moments = [], [], self.sweeps * len(sets) // 2
        for chains in sets:
            chains.moves = self.schedule.moves(chains)
        jumps = next((move for move in sets[0].moves if isinstance(move, Jumps)), None)
        for _ in range(self.sweeps):
            for total, chains in zip(totals, sets, strict=True):
                chains.sweep()
                last = jumps.last if jumps else None
                total += chains.psi().pull(lane.shares.weights)
                rows.append(chains.rows())
                leverages.append(self.leverage_of(chains))
            if len(rows) == 2:
                parts.append(kept_draws(rows, lane.shares, np.add(*leverages), lane.pairs / moments, lane.rng, last))
                rows, leverages = [], []
        ends = [one.rows() for one in sets]
        return totals / self.sweeps, KeptDraws.joined(parts, moments), ends, jumps.accepted if jumps else 1.0


class Runner:
    """Runs chains in lanes, which `mapper` may spread over workers without changing the result."""

    def __init__(self, sample: Sample, rng: np.random.Generator, mapper: Mapper) -> None:
        self._leverage_of, self._rng, self._mapper = Leverage(sample), rng, mapper
        self.accepted = 1.0

    def __call__(
        self,
        sets: Sequence[Chains],
        shares: Allocation,
        draws: float,
        schedule: Schedule,
        pairs: float,
    ) -> tuple[Floats, KeptDraws]:
        """Each set's weighted mean of ∇ψ over so many draws, and about so many `pairs` of the draws.

        A pair comes from the two sets, or from successive sweeps of a lone set.
        """
        first, sweeps = sets[0], sweeps_for(shares, draws)
        sweeps += sweeps * len(sets) % 2
        count = max(1, round(len(first) / chain_count(first.kernels)))
        lanes = [
            _Lane(
                first.evidence.take(part),
                [one.rows(part) for one in sets],
                Allocation(shares.group[part], shares.weights[part]),
                pairs * shares.weights[part].sum() / shares.weights.sum(),
                rng,
            )
            for part, rng in zip(np.array_split(np.arange(len(first)), count), self._rng.spawn(count), strict=True)
        ]
        updates = sweeps * len(sets) * first.states.size / count
        mapper = self._mapper if count > 1 and updates > _FEWEST_UPDATES_TO_SEND else map
        run = _Run(first.kernels, first.theta, sweeps, schedule, self._leverage_of)
        means, kept, ends, accepted = zip(*mapper(run, lanes), strict=True)
        for chains, rows in zip(sets, zip(*ends, strict=True), strict=True):
            chains.moved(Rows.joined(rows).states.T)
        self.accepted = float(np.mean(accepted))
        return np.sum(means, axis=0), KeptDraws.joined(kept)


def going_on(settled: Settled, jumping: bool = True) -> Schedule:
    """The moves for chains that have settled. Quick ones need fewer jumps, and slow ones all that they can get."""
    period = max(settled.schedule.period, 4 if settled.mixing.time < 1.5 else 2)
    return replace(settled.schedule, period=period * jumping)
