"""Independence Metropolis–Hastings: a chain jumps to a Proposal's row, and so passes between modes.

The jump from x to y is taken with the chance w(y)/w(x), where w = q / density (Tierney 1994).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.patterns import Rows
from lpsdsl.sampling.proposal import Proposal, covariates
from lpsdsl.sampling.state import ChainState, quick_batch


@dataclass(frozen=True, eq=False)
class Jump:
    """The log importance weights ψ - log density, of each chain's row and of the one proposed to it, in `rows`."""

    present: Floats
    proposed: Floats
    rows: Rows


class Jumps:
    """A move for β = 1, made at every `period`-th step. The kernels are `samplable`, and no hidden cell is held.

    `last` is the latest jump, and `accepted` the share of the chains that took it.
    """

    def __init__(self, proposal: Proposal, period: int = 1) -> None:
        proposal.trained()
        self.proposal, self._period, self._steps = proposal, period, 0
        self.last: Jump | None = None
        self.accepted = 1.0

    def step(self, chains: ChainState) -> None:
        if self._steps % self._period == 0:
            self.jump(chains)
        self._steps += 1

    def jump(self, chains: ChainState) -> Jump:
        kernels, states, rng = chains.kernels, chains.states, chains.rng
        given, held = covariates(kernels, chains.evidence), chains.held if chains.held[kernels.visible].any() else None
        psi = chains.log_q() if kernels.linear else chains.psi().values
        present = psi - self.proposal.log_density(states, given, held, rng)
        drawn, density = self.proposal.draw(states, given, held, rng)
        rows = Rows(drawn.T, chains.evidence.reals)
        logs = quick_batch(kernels.psi, rows).at(chains.theta)
        rows = rows if kernels.linear else logs.draw(rng)
        proposed = logs.values - density
        taken = proposed - present > -rng.standard_exponential(len(chains))
        # Arithmetic is several times as quick as `np.where` here.
        states += (rows.states.T - states) * taken
        chains.moved(gains=np.where(taken, logs.values - psi, 0.0) if kernels.linear else None)
        jump = Jump(present, proposed, rows)
        self.last, self.accepted = jump, float(taken.mean())
        return jump
