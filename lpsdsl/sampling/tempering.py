"""Parallel tempering (Geyer 1991): each chain has hotter copies, through which a state can melt and freeze again."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.patterns import Rows
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.state import ChainState


class Tempering:
    """A move for β = 1, and for the θ at which it was made. `betas` rise, and end with that 1."""

    def __init__(self, chains: ChainState, betas: Floats) -> None:
        evidence, start = (Rows.joined([rows] * (len(betas) - 1)) for rows in (chains.evidence, chains.rows()))
        self._hot = Chains(chains.kernels, chains.theta, evidence, chains.rng, start)
        self._betas, self._parity = betas, 0

    def step(self, chains: ChainState) -> None:
        """Neighbours trade states with the chance exp(Δβ · Δ log q). Even and odd pairs alternate."""
        hot, count = self._hot, len(chains)
        hot.sweep(np.repeat(self._betas[:-1], count))
        log_q, states = np.append(hot.log_q(), chains.log_q()), np.hstack([hot.states, chains.states])
        places, low = np.arange(len(log_q)).reshape(-1, count), np.arange(self._parity, len(self._betas) - 1, 2)
        hotter, colder = places[low], places[low + 1]
        gains = np.diff(self._betas)[low, None] * (log_q[hotter] - log_q[colder])
        trade = gains > -chains.rng.standard_exponential(gains.shape)
        places[low], places[low + 1] = np.where(trade, [colder, hotter], [hotter, colder])
        for side, sources in ((hot, places[:-1].ravel()), (chains, places[-1])):
            side.moved(states.take(sources, axis=1), log_q[sources] - side.log_q())
        self._parity ^= 1
