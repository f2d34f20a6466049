"""The state of many chains, and the protocol of a move."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch, LogWeights, Marginal
from lpsdsl.patterns import MISSING, Rows

# A larger covariate's term may cancel against its intercept, beyond what single precision resolves.
_LARGEST_REAL_IN_SINGLE = 30.0


def precision_for(rows: Rows) -> type[np.floating]:
    small = all(np.abs(reals).max(initial=0) <= _LARGEST_REAL_IN_SINGLE for reals in rows.reals.values())
    return np.float32 if small else np.float64


def quick_batch(marginal: Marginal, rows: Rows) -> Batch:
    """In single precision, where that is enough."""
    return Batch(marginal, rows, marginal.columns.evaluate(rows, precision_for(rows)))


def samplable(kernels: Kernels) -> Kernels:
    """Jumps sum out the hidden variables. Where that is costly, they count as visible ones that no row holds."""
    cheap = kernels.linear or kernels.hidden_sum.summation.cost <= budget().terms_per_hidden * len(kernels.hidden)
    return kernels if cheap else kernels.all_visible


class ChainState:
    """One chain for each row of `evidence`: its MISSING cells follow q^beta at θ, and its other cells are `held`.

    `states` and `held` are (variables, chains), and `beta` is one number or (chains,). A chain begins at its row of
    `start`, and at random where that is None or MISSING. An impossible start is changed as little as the rules need.
    """

    def __init__(
        self, kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator, start: Rows | None = None
    ) -> None:
        self.kernels, self.theta, self.evidence, self.rng = kernels, theta, evidence, rng
        self.held: Flags = np.ascontiguousarray(evidence.states.T != MISSING)
        self.beta: Floats | float = 1.0
        self.states: Ints = np.ascontiguousarray(kernels.space.filled(evidence, rng, start).states.T)
        self._log_q: Floats | None = None

    def __len__(self) -> int:
        return len(self.evidence)

    def follow(self, theta: Floats) -> None:
        """Go on from the present states, under other weights."""
        self.theta, self._log_q = theta, None

    def moved(self, states: Ints | None = None, gains: Floats | None = None) -> None:
        """A move calls this with its new states, or after changing them in place. `gains` are those of log q."""
        if states is not None:
            self.states[...] = states
        self._log_q = None if gains is None or self._log_q is None else self._log_q + gains

    def rows(self, which: Ints | slice = slice(None)) -> Rows:
        return Rows(self.states[:, which].copy().T, self.evidence.reals)

    def joint(self) -> LogWeights:
        """log q(x, h) of the present states, and ϕ through `pull`, `push` and `gram`."""
        return quick_batch(self.kernels.joint, self.rows()).at(self.theta)

    def psi(self) -> LogWeights:
        """The same, with the hidden variables summed out."""
        return quick_batch(self.kernels.psi, self.rows()).at(self.theta)

    def log_q(self) -> Floats:
        if self._log_q is None:
            self._log_q = self.joint().values.astype(float)
        return self._log_q


class Move(Protocol):
    def step(self, chains: ChainState) -> None:
        """Change the open cells of every chain, in a way that leaves q^beta as it is."""
