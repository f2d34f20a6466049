"""Draws of the open cells of rows: exact where that is affordable, and by tempering otherwise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.tempering import Ladders, Mixing, tune
from lpsdsl.progress import Advance, task
from lpsdsl.schema import MISSING, Rows

_CHAINS = 64
_BLOCK_CELLS = 1 << 22
_LADDER_CELLS = 1 << 19


@dataclass(frozen=True)
class GibbsOptions:
    """None leaves the choice to the pilot run. Any other value asks for Gibbs sampling."""

    burn_in: int | None = None
    thin: int | None = None
    chains: int | None = None


@dataclass(frozen=True, eq=False)
class Averages:
    """Of some functions of the draws, as (functions, rows of evidence): `error` is the variance of `mean`."""

    mean: Floats
    error: Floats
    variance: Floats


class Sampler:
    """Draws for some rows of evidence. `mixing` is None if they are exact, and judges `watched` otherwise."""

    def __init__(
        self,
        kernels: Kernels,
        theta: Floats,
        evidence: Rows,
        rng: np.random.Generator,
        options: GibbsOptions | None = None,
        watched: Ints | None = None,
    ) -> None:
        self.kernels, self.evidence = kernels, evidence
        self._theta, self._rng = theta, rng
        kernels.space.require_possible(evidence)
        options, variables = options or GibbsOptions(), known.open_variables(evidence)
        self._marginal = known.summing(kernels, variables)
        alike = bool((evidence.states[:, variables] == MISSING).all())
        exact = alike and options == GibbsOptions() and known.is_exact(self._marginal, len(evidence))
        self.mixing: Mixing | None = None
        self.warnings: tuple[LpsdslWarning, ...] = ()
        self.burn_in, self.thin, self.chains = 0, 1, options.chains or _CHAINS
        if len(variables) and not exact:
            watched = variables if watched is None else watched
            self.mixing = tune(kernels, self._theta, evidence, watched, rng)
            self.burn_in = self.mixing.burn_in if options.burn_in is None else options.burn_in
            self.thin = options.thin or self.mixing.thin
            self.warnings = self.mixing.warnings(self.burn_in)
            self.chains = options.chains or min(_CHAINS, max(8, self._ladders_at_once // 2))

    @property
    def _ladders_at_once(self) -> int:
        temperatures = len(self.mixing.betas) if self.mixing else 1
        return max(1, _LADDER_CELLS // (temperatures * len(self.kernels.variables)))

    def draw(self, count: int, order: Ints) -> Iterator[Rows]:
        """`count` rows, in blocks, for the rows of evidence that `order` lists, over and over."""
        width = len(self.kernels.variables)
        if len(self.evidence) == 1 and self.chains <= max(_CHAINS, self._ladders_at_once):
            chains = min(self.chains, count)
            length = -(-count // chains)
            with task("sampling", chains * (self.burn_in + length * self.thin)) as advance:
                for block in self._run(np.zeros(chains, np.intp), length, self.thin, advance):
                    yield Rows(block.reshape(-1, width)[:count], self.evidence.reals)
                    count -= len(block) * chains
            return
        with task("sampling", count) as advance:
            for part in chunks(count, width, 4 * _BLOCK_CELLS):
                yield self._one_each(order[np.arange(part.start, part.stop) % len(order)], advance)

    def _one_each(self, which: Ints, advance: Advance) -> Rows:
        """Rows with the same evidence share chains, which saves their burn-in."""
        counts = np.bincount(which, minlength=len(self.evidence))
        length = max(1, len(which) // max(self.chains, int((counts > 0).sum()))) if self.mixing else 1
        chains = -(-counts // length)
        owners = np.repeat(np.arange(len(counts)), chains)
        drawn = []
        for part in chunks(len(owners), 1, self._ladders_at_once):
            drawn.append(np.concatenate(list(self._run(owners[part], length, self.thin, lambda _: None))))
            advance(len(which) * (part.stop - part.start) / len(owners))
        rank = np.empty(len(which), np.intp)
        rank[np.argsort(which, kind="stable")] = np.arange(len(which))
        step, chain = np.divmod(rank - (np.cumsum(counts) - counts)[which], chains[which])
        states = np.concatenate(drawn, axis=1)[step, (np.cumsum(chains) - chains)[which] + chain]
        return Rows(states, self.evidence.reals)

    def averages(
        self, functions: Callable[[Rows], Floats], width: int, draws: int, fewest_chains: int = 8
    ) -> Iterator[tuple[slice, Averages]]:
        """The means of `width` functions, from about `draws` draws in all, for one chunk of rows after another.

        Errors come from the spread between independent chains, so they allow for autocorrelation.
        """
        rows = len(self.evidence)
        chains = max(fewest_chains, self.chains // rows)
        length = max(1, draws // (rows * chains))
        thin = 1 if self.mixing is None or not self.mixing.mixed else -(-self.thin // 3)
        at_once = min(self._ladders_at_once, max(1, _BLOCK_CELLS // width))
        with task("sampling", rows * chains * (self.burn_in + length * thin)) as advance:
            for part in chunks(rows, chains, at_once):
                owners = np.repeat(np.arange(part.start, part.stop), chains)
                shape = (width, -1, part.stop - part.start, chains)
                sums, variance = np.zeros((width, *shape[2:])), np.zeros((width, shape[2]))
                for block in self._run(owners, length, thin, advance):
                    for steps in chunks(len(block), width * len(owners), 1 << 18):
                        states = block[steps].reshape(-1, block.shape[2])
                        values = functions(Rows(states, self.evidence.reals)).reshape(shape)
                        sums += values.sum(axis=1)
                        variance += values.var(axis=3, ddof=1).sum(axis=1)
                means = sums / length
                error = means.var(axis=2, ddof=1) / chains
                yield part, Averages(means.mean(axis=2), error, variance / length)

    def _run(self, which: Ints, length: int, thin: int, advance: Advance) -> Iterator[Ints]:
        """One chain for each listed row of evidence: `length` states of each, as (steps, chains, variables)."""
        rows = self.evidence.take(which)
        start = rows.widened(self.kernels.sizes)
        blocks = (np.tile(start, (p.stop - p.start, 1, 1)) for p in chunks(length, start.size, _BLOCK_CELLS))
        if self.mixing is None:
            yield from self._exactly(rows, blocks, advance)
            return
        ladders = Ladders(self.kernels, self._theta, rows, self.mixing.betas, self._rng)

        def wait(sweeps: int) -> None:
            for _ in range(sweeps):
                ladders.advance()
                advance(len(which))

        wait(self.burn_in)
        for block in blocks:
            for states in block:
                wait(thin)
                states[:] = ladders.chains.states[:, ladders.cold].T
            yield block

    def _exactly(self, rows: Rows, blocks: Iterator[Ints], advance: Advance) -> Iterator[Ints]:
        first, source = distinct_rows(rows.states)
        weights = self._marginal.on(rows.take(first)).at(self._theta)
        for block in blocks:
            for part, posterior in weights.posteriors():
                own = np.flatnonzero((source >= part.start) & (source < part.stop))
                states = block[:, own].reshape(-1, block.shape[2])
                posterior.sample(self._rng, np.tile(source[own] - part.start, len(block)), states)
                block[:, own] = states.reshape(len(block), len(own), -1)
            advance(len(block) * len(rows))
            yield block
