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
from lpsdsl.inference.modes.fresh import Shares, chain_count
from lpsdsl.inference.modes.population import Jump, Jumps, Population, joined
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.schema import Rows

# The part of the kept draws that is chosen blindly.
_BLIND = 0.4
# Fewer single-variable updates than this are done sooner than they are sent to a worker.
_FEWEST_UPDATES_TO_SEND = 2e6


@dataclass(frozen=True, eq=False)
class Layers:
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

    def plus(self, rows: Rows) -> Layers:
        return replace(self, rows=[*self.rows, rows])

    @classmethod
    def joined(cls, parts: Sequence[Layers], copies: int = 1) -> Layers:
        """The parts stand for each chain `copies` times."""
        rows = [joined(layer) for layer in zip(*(part.rows for part in parts), strict=True)]
        whole = cls(
            rows,
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.weights for part in parts]) / copies,
        )
        if proposed := [part.proposed for part in parts if part.proposed is not None]:
            odds = np.concatenate([part.odds for part in parts if part.odds is not None])
            return replace(whole, proposed=joined(proposed), odds=odds)
        return whole


class Rarity:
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

    def __call__(self, population: Population) -> Floats:
        return self._odds.take(population.chains.states[self._visible] + self._starts).sum(axis=0, dtype=float) ** 2


def sweeps_for(shares: Shares, draws: float) -> int:
    """The sweeps that are as precise as so many draws over all rows."""
    return max(1, math.ceil(draws / shares.effective * shares.weights.sum()))


def kept_layers(
    rows: Sequence[Rows], shares: Shares, leverage: Floats, count: float, rng: np.random.Generator, jump: Jump | None
) -> Layers:
    """About `count` of the chains, with weights that make up for the others."""
    chances = np.ones(len(leverage))
    if count < len(chances):
        blind, leverage = shares.weights / shares.weights.sum(), leverage * shares.weights + 1e-300
        chances = np.minimum(1, count * (_BLIND * blind + (1 - _BLIND) * leverage / leverage.sum()))
    which = np.flatnonzero(rng.random(len(chances)) < chances)
    proposed = (jump.rows.take(which), (jump.proposed - jump.present)[which]) if jump else ()
    return Layers([own.take(which) for own in rows], shares.group[which], (shares.weights / chances)[which], *proposed)


@dataclass(frozen=True, eq=False)
class _Lane:
    """Some of the chains, with the rows at which each population's begin, and the `pairs` of draws to keep."""

    evidence: Rows
    starts: list[Rows]
    shares: Shares
    pairs: float
    rng: np.random.Generator


@dataclass(frozen=True, eq=False)
class _Run:
    """What all lanes have in common."""

    kernels: Kernels
    theta: Floats
    sweeps: int
    jumps: Jumps | None
    rarity: Rarity

    def __call__(self, lane: _Lane) -> tuple[Floats, Layers, list[Rows], float]:
        """The means of ∇ψ, the kept draws, the last rows, and the share of the last jumps that were accepted."""
        populations = [Population(self.kernels, self.theta, lane.evidence, lane.rng, start) for start in lane.starts]
        totals, parts, last = np.zeros((len(populations), len(self.theta))), [], None
        rows, leverages, moments = [], [], self.sweeps * len(populations) // 2
        for made in zip(*(one.run(self.sweeps, self.jumps) for one in populations), strict=True):
            last = made[0] or last
            for total, population in zip(totals, populations, strict=True):
                total += population.logs().pull(lane.shares.weights)
                rows.append(population.rows())
                leverages.append(self.rarity(population))
            if len(rows) == 2:
                parts.append(kept_layers(rows, lane.shares, np.add(*leverages), lane.pairs / moments, lane.rng, last))
                rows, leverages = [], []
        ends = [one.rows() for one in populations]
        return totals / self.sweeps, Layers.joined(parts, moments), ends, populations[0].accepted


class Meter:
    """Runs chains in lanes, which `mapper` may spread over workers without changing the result."""

    def __init__(self, sample: Sample, rng: np.random.Generator, mapper: Mapper) -> None:
        self._rarity, self._rng, self._mapper = Rarity(sample), rng, mapper

    def __call__(
        self,
        populations: Sequence[Population],
        shares: Shares,
        draws: float,
        jumps: Jumps | None,
        pairs: float,
    ) -> tuple[Floats, Layers]:
        """Each population's weighted mean of ∇ψ over so many draws, and about so many `pairs` of the draws.

        A pair comes from two twins, or from successive sweeps of a lone population.
        """
        first, sweeps = populations[0], sweeps_for(shares, draws)
        sweeps += sweeps * len(populations) % 2
        count = max(1, round(len(first) / chain_count(first.kernels)))
        lanes = [
            _Lane(
                first.evidence.take(part),
                [one.rows(part) for one in populations],
                Shares(shares.group[part], shares.weights[part]),
                pairs * shares.weights[part].sum() / shares.weights.sum(),
                rng,
            )
            for part, rng in zip(np.array_split(np.arange(len(first)), count), self._rng.spawn(count), strict=True)
        ]
        updates = sweeps * len(populations) * first.chains.states.size / count
        mapper = self._mapper if count > 1 and updates > _FEWEST_UPDATES_TO_SEND else map
        run = _Run(first.kernels, first.theta, sweeps, jumps, self._rarity)
        means, layers, ends, accepted = zip(*mapper(run, lanes), strict=True)
        for population, rows in zip(populations, zip(*ends, strict=True), strict=True):
            population.chains.restart(joined(rows))
            population.accepted = float(np.mean(accepted))
        return np.sum(means, axis=0), Layers.joined(layers)
