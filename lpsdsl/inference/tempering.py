"""Parallel tempering, tuned and judged by a pilot run.

A ladder is one chain at each of several temperatures. Neighbours trade temperatures, so a
state can melt, and freeze again in another mode. Ladders are independent of each other.
Where cluster moves apply, a ladder of one chain often does.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.clusters import Clusters
from lpsdsl.inference.evidence import open_variables, repeated
from lpsdsl.inference.gibbs import Chains, dispersed_starts, starting_rows
from lpsdsl.inference.temperatures import find_path, representatives
from lpsdsl.progress import task
from lpsdsl.schema import Rows

_MOST_TEMPERATURES = 64
_PILOT_LADDERS, _FEWEST_PILOT_LADDERS, _PILOT_CELLS = 48, 12, 1 << 17
_SHORTEST_ROUND, _LONGEST_ROUND, _ROUND_UPDATES = 32, 2_048, 3e8
# A round of 20 autocorrelation times has an R-hat of 1.026; one of 10 has 1.054.
_AMPLE, _ENOUGH = 20, 10
_THIN_IF_STUCK = 10


class Ladders:
    """One ladder for each row of evidence."""

    def __init__(
        self, kernels: Kernels, theta: Floats, evidence: Rows, betas: Floats, rng: np.random.Generator
    ) -> None:
        starts = np.repeat(np.resize(dispersed_starts(kernels, evidence), len(evidence)), len(betas))
        rows = repeated(evidence, len(betas))
        self.chains = Chains(kernels, theta, rows, rng, starting_rows(kernels, rows, starts))
        self._clusters = Clusters.of(kernels, theta, rows)
        self._betas, self._rng, self._parity = betas, rng, 0
        self._chain_at = np.arange(len(starts)).reshape(len(evidence), len(betas))
        self.log_q: Floats = np.zeros(len(starts))

    @property
    def cold(self) -> Ints:
        """The chain of each ladder that now follows the model itself."""
        return self._chain_at[:, -1]

    def on_rungs(self, rungs: Ints) -> Ints:
        """The chains that now follow these of the betas, as (rungs, ladders)."""
        return self._chain_at[:, rungs].T

    def advance(self) -> None:
        """A sweep of every chain, then trades. Even and odd pairs alternate, so states travel far."""
        chain_at, beta = self._chain_at, np.empty(self._chain_at.size)
        beta[chain_at] = self._betas
        if self._clusters:
            self.chains.flip(self._clusters.variables, self._clusters.flips(self.chains.states, beta, self._rng))
        self.chains.sweep(beta)
        self.log_q = self.chains.log_q()
        low = np.arange(self._parity, len(self._betas) - 1, 2)
        hotter, colder = chain_at[:, low], chain_at[:, low + 1]
        gain = np.diff(self._betas)[low] * (self.log_q[hotter] - self.log_q[colder])
        trade = gain > -self._rng.standard_exponential(gain.shape)
        chain_at[:, low], chain_at[:, low + 1] = np.where(trade, [colder, hotter], [hotter, colder])
        self._parity ^= 1


@dataclass(frozen=True, eq=False)
class Mixing:
    """What the last round of the pilot showed. `time` is the longest autocorrelation time, in sweeps."""

    betas: Floats
    sweeps: int
    time: float

    @property
    def r_hat(self) -> float:
        """The spread of all ladders over the spread within one; near 1 if they agree."""
        return 1 / math.sqrt(max(1 - self.time / self.sweeps, 1e-4))

    @property
    def mixed(self) -> bool:
        return self.sweeps >= _ENOUGH * self.time

    @property
    def burn_in(self) -> int:
        """The sweeps that came before the last round."""
        return self.sweeps - _SHORTEST_ROUND

    @property
    def thin(self) -> int:
        return max(1, round(self.time)) if self.mixed else _THIN_IF_STUCK

    def warnings(self, burn_in: int) -> tuple[LpsdslWarning, ...]:
        if not self.mixed:
            message = (
                f"Chains from different starts still disagree after {self.sweeps:,} sweeps at "
                f"{len(self.betas)} temperatures (R-hat {self.r_hat:.2f}), so the model's modes may be "
                "drawn in the wrong proportions, and errors understated."
            )
        elif burn_in < min(_ENOUGH / 2 * self.time, self.burn_in):
            message = (
                f"A burn-in of {burn_in:,} sweeps is too short for chains that take about {self.time:.0f} "
                f"to forget a state; without --burn-in it would be {self.burn_in:,}."
            )
        else:
            return ()
        return (LpsdslWarning("poor-mixing", message),)


def tune(kernels: Kernels, theta: Floats, evidence: Rows, watched: Ints, rng: np.random.Generator) -> Mixing:
    """Run ladders from dispersed starts, in rounds of doubling length, until they agree on `watched`."""
    if Clusters.of(kernels, theta, representatives(evidence)):
        alone = _pilot(kernels, theta, evidence, watched, np.ones(1), _LONGEST_ROUND // 4, rng)
        if alone.sweeps >= _AMPLE * alone.time:
            return alone
    path = find_path(kernels, theta, evidence, rng)
    betas = path.spaced(min(math.ceil(path.length), _MOST_TEMPERATURES - 1))
    return _pilot(kernels, theta, evidence, watched, betas, _LONGEST_ROUND, rng)


def _pilot(
    kernels: Kernels,
    theta: Floats,
    evidence: Rows,
    watched: Ints,
    betas: Floats,
    longest: int,
    rng: np.random.Generator,
) -> Mixing:
    rows, updates = representatives(evidence), len(betas) * len(open_variables(evidence))
    each = max(_FEWEST_PILOT_LADDERS, min(_PILOT_LADDERS, _PILOT_CELLS // updates) // len(rows))
    ladders = Ladders(kernels, theta, repeated(rows, each), betas, rng)
    with task("tuning the sampler") as advance:
        sweeps = _SHORTEST_ROUND
        for _ in range(sweeps):
            ladders.advance()
        while True:
            sweeps *= 2
            moments = _Moments()
            for _ in range(sweeps):
                ladders.advance()
                values = ladders.chains.column_values(watched, ladders.cold)
                moments.add(np.vstack([values, values.sum(axis=0), ladders.log_q[ladders.cold]]))
                advance(1)
            mixing = Mixing(betas, sweeps, sweeps * moments.share_between_ladders(len(rows)))
            spent = sweeps >= longest or 2 * sweeps * updates * each * len(rows) > _ROUND_UPDATES
            stuck = sweeps >= _LONGEST_ROUND // 8 and mixing.time > 0.95 * sweeps
            if spent or stuck or sweeps >= _AMPLE * mixing.time:
                return mixing


class _Moments:
    """The running mean and spread of some quantities in each ladder."""

    def __init__(self) -> None:
        self._count, self._mean, self._squares = 0, np.zeros(1), np.zeros(1)

    def add(self, values: Floats) -> None:
        self._count += 1
        change = values - self._mean
        self._mean = self._mean + change / self._count
        self._squares = self._squares + change * (values - self._mean)

    def share_between_ladders(self, rows: int) -> float:
        """The largest share of a quantity's variance that lies between the ladders of one row."""
        shape = (len(self._mean), rows, -1)
        between = self._mean.reshape(shape).var(axis=2, ddof=1)
        within = self._squares.reshape(shape).mean(axis=2) / self._count
        return float((between / (between + within + 1e-12)).max())
