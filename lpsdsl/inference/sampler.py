"""Draws of the open cells of rows: exact where that is affordable, and from settled chains otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.evidence import is_exact
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.progress import task
from lpsdsl.sampling.allocation import chain_count
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.settling import Settled, run, settle, started
from lpsdsl.sampling.state import samplable

BLOCK_CELLS = 1 << 22

# From some rows of evidence, by their numbers, to a row for each at which a chain may start.
Starts = Callable[[Ints], Rows]


@dataclass(frozen=True)
class GibbsOptions:
    """None leaves the choice to the pilot run. Any other value asks for chains."""

    burn_in: int | None = None
    thin: int | None = None
    chains: int | None = None


def for_chains(kernels: Kernels, evidence: Rows) -> Kernels:
    """The kernels with which to `settle` on this evidence."""
    return kernels.all_visible if (evidence.states[:, kernels.hidden] != MISSING).any() else samplable(kernels)


class Sampler:
    """Draws for some rows of evidence. `pilot` is None if they are exact; its chains have to mix in `watched`."""

    def __init__(
        self,
        kernels: Kernels,
        theta: Floats,
        evidence: Rows,
        rng: np.random.Generator,
        options: GibbsOptions | None = None,
        watched: Ints | None = None,
        starts: Starts | None = None,
    ) -> None:
        self.kernels, self.evidence, self._theta, self._rng, self._starts = kernels, evidence, theta, rng, starts
        kernels.space.require_possible(evidence)
        options, variables = options or GibbsOptions(), evidence.open_variables
        self._marginal, self._default = kernels.summing(variables), options == GibbsOptions()
        alike = bool((evidence.states[:, variables] == MISSING).all())
        self.pilot: Settled | None = None
        self.burn_in, self.thin, self.chains = 0, 1, options.chains or chain_count(kernels)
        if len(variables) and not (alike and self._default and is_exact(self._marginal, len(evidence))):
            which = rng.integers(len(evidence), size=chain_count(kernels))
            watched = variables if watched is None else watched
            start = starts(which) if starts else None
            self.pilot = settle(for_chains(kernels, evidence), theta, evidence.take(which), rng, start, watched)
            mixing = self.pilot.mixing
            self.burn_in = mixing.burn_in if options.burn_in is None else options.burn_in
            self.thin = options.thin or math.ceil(min(2 * mixing.time, mixing.sweeps / 2))

    def on(self, evidence: Rows) -> Sampler:
        """For other values of the same cells, without another pilot run."""
        other = copy(self)
        other.evidence, other._default = evidence, False
        self.kernels.space.require_possible(evidence)
        return other

    @property
    def warnings(self) -> tuple[LpsdslWarning, ...]:
        if self.pilot is None:
            return ()
        if not (mixing := self.pilot.mixing).mixed:
            message = (
                f"Chains from different starts still disagree after {mixing.sweeps:,} sweeps "
                f"(R-hat {mixing.r_hat:.2f}), so the model's modes may be drawn in the wrong proportions, "
                "and errors understated."
            )
        elif self.burn_in < 0.7 * mixing.burn_in:
            message = (
                f"A burn-in of {self.burn_in:,} sweeps is too short for chains that take about {mixing.time:.0f} "
                f"to forget a state; without --burn-in it would be {mixing.burn_in:,}."
            )
        else:
            return ()
        return (LpsdslWarning("poor-mixing", message),)

    def draw(self, count: int, order: Ints) -> Iterator[Rows]:
        """`count` rows, in blocks, for the rows of evidence that `order` lists, over and over."""
        width = len(self.kernels.variables)
        with task("sampling", count) as advance:
            if len(self.evidence) == 1:
                chains = min(self.chains, count)
                for block in self._run(np.zeros(chains, np.intp), -(-count // chains), self.thin):
                    yield Rows(block.reshape(-1, width)[:count], self.evidence.reals)
                    count -= len(block) * chains
                    advance(len(block) * chains)
                return
            for part in chunks(count, width, 4 * BLOCK_CELLS):
                yield self._one_each(order[np.arange(part.start, part.stop) % len(order)])
                advance(part.stop - part.start)

    def rows(self, count: int, order: Ints | None = None) -> Rows:
        """`draw`, in one block. Without an `order`, all rows are for the first row of evidence."""
        return Rows.joined(list(self.draw(count, np.zeros(1, np.intp) if order is None else order)))

    def _one_each(self, which: Ints) -> Rows:
        """Rows with the same evidence share chains, which saves their burn-in."""
        counts = np.bincount(which, minlength=len(self.evidence))
        length = max(1, len(which) // max(self.chains, int((counts > 0).sum()))) if self.pilot else 1
        chains = -(-counts // length)
        rank = np.empty(len(which), np.intp)
        rank[np.argsort(which, kind="stable")] = np.arange(len(which))
        step, chain = np.divmod(rank - (np.cumsum(counts) - counts)[which], chains[which])
        states = self.states(np.repeat(np.arange(len(counts)), chains), length, self.thin)
        return Rows(states[step, (np.cumsum(chains) - chains)[which] + chain], self.evidence.reals)

    def states(self, which: Ints, length: int, thin: int) -> Ints:
        """One chain for each listed row of evidence: `length` states of each, as (steps, chains, variables)."""
        cells = len(self.kernels.variables) * (len(self.pilot.schedule.betas) if self.pilot else 1)
        parts = chunks(len(which), cells, BLOCK_CELLS // 2)
        return np.concatenate([np.concatenate(list(self._run(which[part], length, thin))) for part in parts], axis=1)

    def _run(self, which: Ints, length: int, thin: int) -> Iterator[Ints]:
        """`states`, in blocks of steps."""
        rows = self.evidence.take(which)
        start = rows.widened(self.kernels.sizes)
        blocks = (np.tile(start, (part.stop - part.start, 1, 1)) for part in chunks(length, start.size, BLOCK_CELLS))
        if self.pilot is None:
            yield from self._exactly(rows, blocks)
            return
        chains = self._burnt_in(self.pilot, which)
        for block in blocks:
            for states in block:
                run(chains, thin)
                states[:] = chains.states[:, : len(which)].T
            yield block

    def _burnt_in(self, pilot: Settled, which: Ints) -> Chains:
        if self._default and len(self.evidence) == 1 and len(which) <= len(pilot.near):
            return pilot.near
        start = self._starts(which) if self._starts else None
        chains = started(pilot.near.kernels, self._theta, self.evidence.take(which), self._rng, start)
        chains.moves = pilot.schedule.moves(chains)
        run(chains, self.burn_in)
        return chains

    def _exactly(self, rows: Rows, blocks: Iterator[Ints]) -> Iterator[Ints]:
        first, source = distinct_rows(rows.states)
        weights = self._marginal.on(rows.take(first)).at(self._theta)
        for block in blocks:
            for part, posterior in weights.posteriors():
                chains = np.flatnonzero((source >= part.start) & (source < part.stop))
                states = block[:, chains].reshape(-1, block.shape[2])
                posterior.sample(self._rng, np.tile(source[chains] - part.start, len(block)), states)
                block[:, chains] = states.reshape(len(block), len(chains), -1)
            yield block
