"""Runs chains for a gradient, and keeps some of their draws for the curvature.

A rare row with many rare states can rule a gradient. If the curvature lacked that row, a Newton step would overshoot
by far. So such rows are kept more often than others, and count for less.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.inference.modes.fresh import Shares
from lpsdsl.inference.modes.population import Jump, Population, joined
from lpsdsl.inference.modes.proposal import Proposal
from lpsdsl.schema import Rows

Leverage = Callable[[Population], Floats]
# The part of the kept draws that is chosen blindly.
_BLIND = 0.4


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
    def joined(cls, parts: Sequence[Layers]) -> Layers:
        """Parts that each stand for all chains."""
        rows = [joined(layer) for layer in zip(*(part.rows for part in parts), strict=True)]
        whole = cls(
            rows,
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.weights for part in parts]) / len(parts),
        )
        if proposed := [part.proposed for part in parts if part.proposed is not None]:
            odds = np.concatenate([part.odds for part in parts if part.odds is not None])
            return replace(whole, proposed=joined(proposed), odds=odds)
        return whole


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


def measure(
    populations: Sequence[Population],
    shares: Shares,
    draws: float,
    jumps: tuple[Proposal | None, int],
    leverage: Leverage,
    pairs: float,
    rng: np.random.Generator,
) -> tuple[Floats, Layers]:
    """Each population's weighted mean of ∇ψ over so many draws, and about so many `pairs` of the draws.

    A pair comes from two twins, or from successive sweeps of a lone population. `jumps` is a proposal and its period.
    """
    sweeps = sweeps_for(shares, draws)
    sweeps += sweeps * len(populations) % 2
    totals, parts, last = np.zeros((len(populations), populations[0].kernels.size)), [], None
    rows, leverages = [], []
    for made in zip(*(one.run(sweeps, *jumps) for one in populations), strict=True):
        last = made[0] or last
        for total, population in zip(totals, populations, strict=True):
            total += population.logs().pull(shares.weights)
            rows.append(population.rows())
            leverages.append(leverage(population))
        if len(rows) == 2:
            count = 2 * pairs / (sweeps * len(populations))
            parts.append(kept_layers(rows, shares, np.add(*leverages), count, rng, last))
            rows, leverages = [], []
    return totals / sweeps, Layers.joined(parts)
