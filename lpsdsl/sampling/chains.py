"""The driver, which runs moves in turn; and where chains start."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.sampling.gibbs import Gibbs
from lpsdsl.sampling.metropolis import BlockMetropolis
from lpsdsl.sampling.state import ChainState, Move

AT_RANDOM = -1
_MOST_CONSTANT_STARTS = 8
_COOLING_SWEEPS = 12


class Chains(ChainState):
    """A sweep makes each of `moves`, then the block moves that rules call for, and last a Gibbs move."""

    def __init__(
        self, kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator, start: Rows | None = None
    ) -> None:
        super().__init__(kernels, theta, evidence, rng, start)
        self.moves, self.gibbs = list[Move](), Gibbs(self, evidence.open_variables)
        self._block_moves = [
            BlockMetropolis(self, group, self.gibbs) for group in kernels.space.groups if not group.always_connected
        ]
        if start is not None and (start.states[:, kernels.hidden] == MISSING).any():
            # Hidden states at random would at once undo the start of the visible ones.
            Gibbs(self, kernels.hidden).step(self)

    def sweep(self, beta: Floats | float = 1.0, count: int = 1) -> None:
        self.beta = beta
        if not (self.moves or self._block_moves):
            return self.gibbs.step(self, count)
        for _ in range(count):
            for move in (*self.moves, *self._block_moves, self.gibbs):
                move.step(self)


def dispersed_starts(kernels: Kernels, evidence: Rows) -> Ints:
    """The kinds of start for `starting_rows`: AT_RANDOM, then 0, 1, … for constant states from low to high.

    An ordered mode that no random start finds often holds a constant state.
    """
    levels = int(kernels.sizes[evidence.open_variables].max(initial=1))
    return np.arange(AT_RANDOM, min(levels, _MOST_CONSTANT_STARTS))


def starting_rows(kernels: Kernels, evidence: Rows, kinds: Ints) -> Rows:
    """A `start` for Chains, with one of `dispersed_starts` for each row."""
    spaced = kinds[:, None] * (kernels.sizes - 1) // max(1, dispersed_starts(kernels, evidence)[-1])
    spaced[kinds == AT_RANDOM] = spaced[:, kernels.hidden] = MISSING
    return Rows(spaced, evidence.reals)


def cooled(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator, dropped: float = 0.0) -> Chains:
    """Chains that begin at random and are cooled; but a share of them is `dropped` at random and constant states."""
    kinds, is_dropped = dispersed_starts(kernels, evidence), rng.random(len(evidence)) < dropped
    start = starting_rows(kernels, evidence, np.where(is_dropped, rng.choice(kinds, len(evidence)), AT_RANDOM))
    chains = Chains(kernels, theta, evidence, rng, start)
    for beta in np.linspace(0, 1, _COOLING_SWEEPS + 1)[1:]:
        chains.sweep(np.where(is_dropped, 1.0, beta))
    return chains


def scattered(kernels: Kernels, evidence: Rows, rng: np.random.Generator) -> Rows:
    """Starts for chains, anywhere between constant and random: a random part of each row is left open."""
    start = starting_rows(kernels, evidence, rng.choice(dispersed_starts(kernels, evidence), len(evidence)))
    start.states[rng.random(start.states.shape) < rng.random((len(start), 1)) ** 2] = MISSING
    return start


def overdispersed_rows(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> Rows:
    """Rows on the way from random and constant states to the model's modes, about one for each of `evidence`.

    A proposal that has seen them also visits the tails, where a new mode first appears.
    """
    evidence = evidence.take(slice(-(-len(evidence) // 4)))
    chains = Chains(kernels, theta, evidence, rng, scattered(kernels, evidence, rng))
    seen = [chains.rows()] * 2
    for sweeps in (1, 5):
        chains.sweep(count=sweeps)
        seen.append(chains.rows())
    return Rows.joined(seen)
