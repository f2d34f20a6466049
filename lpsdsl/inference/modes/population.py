"""Gibbs chains that also make Metropolis jumps to a Proposal's rows, and so pass between modes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch, LogWeights
from lpsdsl.inference.gibbs import Chains, dispersed_starts, starting_rows
from lpsdsl.inference.modes.proposal import Proposal, covariates
from lpsdsl.schema import MISSING, Rows

_CHEAP_TERMS_PER_HIDDEN = 64
_COOLING_SWEEPS = 12
# A larger covariate's term cancels against its intercept beyond what single precision resolves.
_LARGEST_REAL_IN_SINGLE = 30.0


def samplable(kernels: Kernels) -> Kernels:
    """Jumps sum out the hidden variables. Where that is costly, they count as visible ones that no row holds."""
    cheap = kernels.linear or kernels.hidden_sum.summation.cost <= _CHEAP_TERMS_PER_HIDDEN * len(kernels.hidden)
    return kernels if cheap else kernels.all_visible


def single_suffices(rows: Rows) -> bool:
    return all(np.abs(reals).max(initial=0) <= _LARGEST_REAL_IN_SINGLE for reals in rows.reals.values())


def quick_batch(kernels: Kernels, rows: Rows) -> Batch:
    """For ψ in single precision, where that is enough."""
    dtype = np.float32 if single_suffices(rows) else np.float64
    return Batch(kernels.psi, rows, kernels.columns.evaluate(rows, dtype))


@dataclass(frozen=True, eq=False)
class Jumps:
    """Chains jump to rows of the `proposal` before their first sweep, and before every `period`-th."""

    proposal: Proposal
    period: int


@dataclass(frozen=True, eq=False)
class Jump:
    """log q - log density, of each chain's row and of the one proposed to it, in `rows`."""

    present: Floats
    proposed: Floats
    rows: Rows


class Population:
    """One chain for each row of `evidence`, as for `Chains`. `kernels` are `samplable`, and no hidden cell is held."""

    def __init__(
        self, kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator, start: Rows | None = None
    ) -> None:
        self.kernels, self.evidence, self.theta, self._rng = kernels, evidence, theta, rng
        self.accepted = 1.0
        self._covariates = covariates(kernels, evidence)
        held = np.ascontiguousarray(evidence.states.T != MISSING)
        self._held = held if held[kernels.visible].any() else None
        self.chains = Chains(kernels, theta, evidence, rng, start)
        if start is not None and not kernels.linear:
            self.chains.restart(self.logs().draw(rng))

    @classmethod
    def from_afar(cls, kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> Population:
        """Half begin at random and are cooled slowly. The others are dropped at random and at constant states."""
        kinds = dispersed_starts(kernels, evidence)
        cooled = rng.random(len(evidence)) < 0.5
        start = starting_rows(kernels, evidence, np.where(cooled, kinds[0], rng.choice(kinds, len(evidence))))
        population = cls(kernels, theta, evidence, rng, start)
        for beta in np.linspace(0, 1, _COOLING_SWEEPS + 1)[1:]:
            population.chains.sweep(np.where(cooled, beta, 1.0))
        return population

    def __len__(self) -> int:
        return len(self.evidence)

    def follow(self, theta: Floats) -> None:
        self.theta = theta
        self.chains.follow(theta)

    def rows(self, which: Ints | slice = slice(None)) -> Rows:
        return self.chains.rows(which)

    def logs(self) -> LogWeights:
        """ψ of the present rows. Use it before the next move."""
        return self.chains.joint() if self.kernels.linear else self._logs_of(self.chains.states)

    def _logs_of(self, states: Ints) -> LogWeights:
        return quick_batch(self.kernels, Rows(states.T, self.evidence.reals)).at(self.theta)

    def jump(self, proposal: Proposal) -> Jump:
        states, rng = self.chains.states, self._rng
        present = self.logs().values - proposal.log_density(states, self._covariates, self._held, rng)
        drawn, density = proposal.draw(states, self._covariates, self._held, rng)
        logs = self._logs_of(drawn)
        if not self.kernels.linear:
            drawn = logs.draw(rng).states.T
        rows = Rows(drawn.T, self.evidence.reals)
        proposed = np.where(self.kernels.possible(rows), logs.values - density, -np.inf)
        moves = proposed - present > -rng.standard_exponential(len(self))
        self.chains.restart(Rows(np.where(moves, drawn, states).T, self.evidence.reals))
        self.accepted = float(moves.mean())
        return Jump(present, proposed, rows)

    def run(self, sweeps: int, jumps: Jumps | None = None) -> Iterator[Jump | None]:
        """Pauses after each sweep, with the jump that went before it, if any."""
        for sweep in range(sweeps):
            jump = self.jump(jumps.proposal) if jumps and sweep % jumps.period == 0 else None
            self.chains.sweep()
            yield jump


def scattered(kernels: Kernels, evidence: Rows, rng: np.random.Generator) -> Rows:
    """Starts for chains, anywhere between constant and random: a random part of each row is left open."""
    start = starting_rows(kernels, evidence, rng.choice(dispersed_starts(kernels, evidence), len(evidence)))
    start.states[rng.random(start.states.shape) < rng.random((len(start), 1)) ** 2] = MISSING
    return start


def scouts(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> Rows:
    """Rows on the way from random and constant states to the model's modes, about one for each of `evidence`.

    A proposal that has seen them also visits the tails, where a new mode first appears.
    """
    evidence = evidence.take(slice(-(-len(evidence) // 4)))
    population = Population(kernels, theta, evidence, rng, scattered(kernels, evidence, rng))
    first = population.rows()
    return joined([first, first, *(population.rows() for i, _ in enumerate(population.run(6)) if i in (0, 5))])


def joined(parts: Sequence[Rows]) -> Rows:
    return Rows(np.concatenate([part.states for part in parts]), parts[0].reals)
