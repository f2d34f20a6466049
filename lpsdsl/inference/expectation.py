"""Expectations under a model, given rows of evidence: over all states if affordable, and else over draws.

A question is a function of weighted rows, such as Σ weight · ϕ(row). It sees the whole distribution once, or else each
of several independent batches of draws. The spread between the batches is its error, and allows for autocorrelation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.evidence import can_list, completed, completion_counts
from lpsdsl.inference.sampler import BLOCK_CELLS, Sampler, Starts
from lpsdsl.inference.strata import segment_softmax
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.progress import task
from lpsdsl.sampling.allocation import Allocation

_BATCHES = 32


@dataclass(frozen=True, eq=False)
class Weighted:
    """Rows that complete the evidence; `source` numbers the row of evidence of each, out of `sources`.

    `listed` rows are all that are possible, and leave the hidden variables open. Drawn ones hold those too.
    """

    rows: Rows
    weights: Floats
    source: Ints
    sources: int
    listed: bool


Question = Callable[[Weighted], Floats]


@dataclass(frozen=True, eq=False)
class Expectation:
    """`se` is the Monte Carlo error. There are no `draws` behind an exact answer."""

    mean: Floats
    se: Floats
    draws: int = 0
    warnings: tuple[LpsdslWarning, ...] = ()

    @classmethod
    def exactly(cls, answer: Floats) -> Expectation:
        return cls(answer, np.zeros_like(answer))

    @property
    def resolution(self) -> float:
        """The least error of a share: what never happened in the draws may still do so about once in as many."""
        return 1 / self.draws if self.draws else 0.0


@dataclass(frozen=True, eq=False)
class Conditioned:
    """A model at θ, given some rows of evidence. A question reads the `watched` variables, or the visible ones."""

    kernels: Kernels
    theta: Floats
    evidence: Rows
    rng: np.random.Generator
    watched: Ints | None = None
    starts: Starts | None = None

    def expect(self, question: Question, draws: float, shares: Floats | None = None, width: float = 1) -> Expectation:
        """Over all the evidence at once: the weights of each of its rows add up to that row's share.

        `width` is the numbers that the question computes for each row.
        """
        shares = np.ones(1) if shares is None else shares
        if self._can_list(width):
            return Expectation.exactly(question(self._listed(slice(None), shares)))
        draws = max(draws * budget().draws, _BATCHES)
        chains = max(1, int(min(draws, max(self._sampler.chains, _BATCHES * len(shares))) // _BATCHES))
        # Systematic sampling gives each batch nearly the shares.
        places = (np.arange(chains) + self.rng.random((_BATCHES, 1))) / chains
        source = np.searchsorted(np.cumsum(shares)[:-1], places * shares.sum(), "right")
        return self._sampled(question, source, 0, len(shares), round(draws / source.size), float(shares.sum()))

    def expect_each(
        self, question: Question, draws: float, width: int, fewest_batches: int = 8
    ) -> Iterator[tuple[slice, Expectation]]:
        """For one part of the evidence after another. The weights of each of its rows add up to 1."""
        count = len(self.evidence)
        if self._can_list(width) or (self._can_list(None) and self._ways.max() <= budget().completions):
            cells = np.cumsum(self._ways * len(self.kernels.variables) + width) // BLOCK_CELLS
            stops = [*np.flatnonzero(np.diff(cells)) + 1, count]
            for part in map(slice, [0, *stops], stops):
                yield part, Expectation.exactly(question(self._listed(part, np.ones(part.stop - part.start))))
            return
        each = max(int(draws * budget().draws) // count, fewest_batches)
        batches = min(each, max(fewest_batches, _BATCHES // count))
        chains = max(1, min(each, self._sampler.chains // count) // batches)
        for part in chunks(count, width + each * len(self.kernels.variables) // 8, BLOCK_CELLS):
            size = part.stop - part.start
            source = np.tile(np.repeat(np.arange(size), chains), (batches, 1))
            yield part, self._sampled(question, source, part.start, size, each // (batches * chains), size)

    def completions(self, draws: float, shares: Floats, width: int) -> tuple[Weighted, tuple[LpsdslWarning, ...]]:
        """The rows that `expect` would hand to a question, in one batch. Each row of evidence gets a draw at least."""
        if self._can_list(width):
            return self._listed(slice(None), shares), ()
        shared = Allocation.of(shares, draws * budget().draws / shares.sum())
        rows = self._sampler.rows(len(shared.group), shared.group)
        return Weighted(rows, shared.weights, shared.group, len(shares), False), self._sampler.warnings

    @cached_property
    def _ways(self) -> Floats:
        return completion_counts(self.kernels, self.evidence)

    @cached_property
    def _sampler(self) -> Sampler:
        watched = self.kernels.visible if self.watched is None else self.watched
        return Sampler(self.kernels, self.theta, self.evidence, self.rng, watched=watched, starts=self.starts)

    def _can_list(self, width: float | None) -> bool:
        """Without a `width`, whatever it would cost."""
        kernels, rows = self.kernels, float(self._ways.sum())
        if not kernels.has_psi or (self.evidence.states[:, kernels.hidden] != MISSING).any():
            return False
        if self.watched is not None and np.isin(self.watched, kernels.hidden).any():
            return False
        return width is None or can_list(kernels, rows, width)

    def _listed(self, part: slice, shares: Floats) -> Weighted:
        """Every way to fill the open visible cells, with its probability times its row's share."""
        rows, source = completed(self.kernels, self.evidence.take(part))
        pieces = chunks(len(rows), len(self.kernels.variables))
        psi = np.concatenate([self.kernels.psi.on(rows.take(piece)).at(self.theta).values for piece in pieces])
        return Weighted(rows, segment_softmax(psi, source, len(shares))[1] * shares[source], source, len(shares), True)

    def _sampled(
        self, question: Question, source: Ints, first: int, sources: int, length: int, total: float
    ) -> Expectation:
        """`source` is (batches, chains), and counts from the row `first`. A batch's weights add up to `total`."""
        sampler, length = self._sampler, max(length, 1)
        states = sampler.states(first + source.ravel(), length, -(-sampler.thin // 3))
        size, by_batch = length * source.shape[1], states.reshape(length, *source.shape, -1).swapaxes(0, 1)
        weights, mean, squares = np.full(size, total / size), np.zeros(()), np.zeros(())
        with task("averaging", len(source)) as advance:
            # Welford's running mean and sum of squares, since an answer may be large.
            for seen, (batch, origins) in enumerate(zip(by_batch, source, strict=True), 1):
                rows = Rows(batch.reshape(size, -1), self.evidence.reals)
                answer = question(Weighted(rows, weights, np.tile(origins, length), sources, False))
                change = answer - mean
                mean = mean + change / seen
                squares = squares + change * (answer - mean)
                advance(1)
        return Expectation(mean, np.sqrt(squares / (seen * (seen - 1))), length * source.size, sampler.warnings)
