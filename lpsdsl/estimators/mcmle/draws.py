"""Runs chains for a gradient, and keeps some of their draws for the curvature.

A rare row with many rare states can rule a gradient. If the curvature lacked that row, a Newton step would overshoot
by far. So such rows are kept more often than others, and count for less.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.columns import as_slice
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.parallel.threads import on_threads
from lpsdsl.patterns import Rows
from lpsdsl.sampling.allocation import Allocation, chain_count
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.counting import can_count, mean_statistics
from lpsdsl.sampling.jumps import Jump, Jumps
from lpsdsl.sampling.layout import layout_of
from lpsdsl.sampling.settling import Schedule, Settled
from lpsdsl.sampling.state import precision_for, quick_batch

# The part of the kept draws that is chosen without regard to leverage.
_UNWEIGHTED_SHARE = 0.4
_BLOCK_CELLS, _ROWS_AT_ONCE = 1 << 21, 2_048
# With more weights, the arrays of a batch's gradient would cost more than its chains do.
_MOST_WEIGHTS_FOR_BATCHES = 100_000


@dataclass(frozen=True, eq=False)
class KeptDraws:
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

    def plus(self, rows: Rows) -> KeptDraws:
        return replace(self, rows=[*self.rows, rows])

    @classmethod
    def joined(cls, parts: Sequence[KeptDraws]) -> KeptDraws:
        rows = [Rows.joined(layer) for layer in zip(*(part.rows for part in parts), strict=True)]
        whole = cls(
            rows, np.concatenate([part.group for part in parts]), np.concatenate([part.weights for part in parts])
        )
        if proposed := [part.proposed for part in parts if part.proposed is not None]:
            odds = np.concatenate([part.odds for part in parts if part.odds is not None])
            return replace(whole, proposed=Rows.joined(proposed), odds=odds)
        return whole


class Leverage:
    """About how much a draw adds to the curvature: (Σ over its variables of the data's odds against that state)²."""

    def __init__(self, sample: Sample) -> None:
        visible, sizes = sample.kernels.visible, sample.kernels.sizes[sample.kernels.visible]
        shares = [sample.state_shares[v] + 1 / (sample.kernels.sizes[v] + sample.resolution) + 1e-3 for v in visible]
        self._odds = np.concatenate([each.sum() / each - 1 for each in shares]).astype(np.float32)
        self._visible, self._starts = as_slice(visible), (np.cumsum(sizes) - sizes)[:, None]
        self._two_state = bool((sizes == 2).all())

    def __call__(self, states: Ints) -> Floats:
        """Of draws, which are (variables, draws)."""
        if self._two_state:
            low, high = self._odds.reshape(-1, 2).T
            parts = chunks(states.shape[1], len(low), 1 << 17)
            sums = (
                np.concatenate([(high - low) @ states[self._visible, part].astype(np.float32) for part in parts])
                + low.sum()
            )
        else:
            sums = self._odds.take(states[self._visible] + self._starts).sum(axis=0)
        return sums.astype(float) ** 2


def weighted_gradient(kernels: Kernels, theta: Floats, rows: Rows, weights: Floats) -> Floats:
    """Σ weight · ∇ψ(row), in the precision of θ."""
    if can_count(kernels) and weights.min() == weights.max():
        means = mean_statistics(kernels, rows.states.T, theta.dtype)
        means *= float(weights.sum())
        return means
    size = min(_ROWS_AT_ONCE, -(-len(rows) // 2) if kernels.size > _MOST_WEIGHTS_FOR_BATCHES else len(rows))
    sums = on_threads(
        lambda part: quick_batch(kernels.psi, rows.take(part)).at(theta).pull(weights[part]), chunks(len(rows), 1, size)
    )
    return sum(sums[1:], sums[0]).astype(theta.dtype, copy=False)


def going_on(settled: Settled, jumping: bool = True) -> Schedule:
    """The moves for chains that have settled. Quick ones need fewer jumps, and slow ones all that they can get."""
    period = settled.schedule.period and max(settled.schedule.period, 8 if settled.mixing.time < 1.5 else 3)
    return replace(settled.schedule, period=period * jumping)


@dataclass(frozen=True, eq=False)
class _ChainBatch:
    """A part of each of one or two sets of chains."""

    sets: list[Chains]
    allocation: Allocation

    @property
    def jumps(self) -> Jumps | None:
        return next((move for move in self.sets[0].moves if isinstance(move, Jumps)), None)

    def recorded(self, sweeps: int) -> tuple[Ints, list[Jump]]:
        """The states after each sweep, as (sets, variables, sweeps, chains); and the first set's latest jump."""
        variables, chains = self.sets[0].states.shape
        states, jumps = np.empty((len(self.sets), variables, sweeps, chains), self.sets[0].states.dtype), []
        for sweep in range(sweeps):
            for history, each in zip(states, self.sets, strict=True):
                each.sweep()
                history[:, sweep] = each.states
            jumps += [self.jumps.last] if self.jumps and self.jumps.last else []
        return states, jumps

    def measured(self, sweeps: int, share: float, leverage: Leverage) -> tuple[Floats, list[KeptDraws]]:
        """Each set's Σ weight · ∇ψ, as (sets, θ); and about `share` pairs of draws for each unit of weight."""
        first, weights = self.sets[0], self.allocation.weights
        pairs = share * weights.sum()
        means, kept = np.zeros((len(self.sets), len(first.theta)), first.theta.dtype), []
        for block in chunks(sweeps, 1, 2 * max(1, _BLOCK_CELLS // (2 * first.states.size))):
            length = block.stop - block.start
            states, jumps = self.recorded(length)
            draws = [Rows(each.reshape(len(each), -1).T, first.evidence.reals) for each in states]
            for mean, rows in zip(means, draws, strict=True):
                mean += weighted_gradient(first.kernels, first.theta, rows, np.tile(weights / sweeps, length))
            if len(draws) == 1:
                half = len(draws[0]) // 2
                draws, jumps = [draws[0].take(slice(half)), draws[0].take(slice(half, None))], jumps[length // 2 :]
            shares = np.tile(weights * length / sweeps / (len(draws[0]) // len(weights)), len(draws[0]) // len(weights))
            kept += [self._kept(draws, shares, pairs * length / sweeps, leverage, jumps)] if pairs else []
        return means, kept

    def _kept(
        self, draws: list[Rows], shares: Floats, count: float, leverage: Leverage, jumps: list[Jump]
    ) -> KeptDraws:
        """About `count` of the pairs, with weights that make up for the others."""
        chances = np.ones(len(shares))
        if count < len(chances):
            leverages = sum(leverage(rows.states.T) for rows in draws) * shares + 1e-300
            chances = np.minimum(
                1,
                count
                * (_UNWEIGHTED_SHARE * shares / shares.sum() + (1 - _UNWEIGHTED_SHARE) * leverages / leverages.sum()),
            )
        which = np.flatnonzero(self.sets[0].rng.random(len(chances)) < chances)
        sweep, chain = np.divmod(which, len(self.sets[0]))
        kept = KeptDraws([rows.take(which) for rows in draws], self.allocation.group[chain], (shares / chances)[which])
        if not jumps:
            return kept
        by_sweep = list(zip(jumps, np.split(chain, np.searchsorted(sweep, np.arange(1, len(jumps)))), strict=True))
        odds = np.concatenate([jump.proposed[chains] - jump.present[chains] for jump, chains in by_sweep])
        return replace(kept, proposed=Rows.joined([jump.rows.take(chains) for jump, chains in by_sweep]), odds=odds)


class ChainBatches:
    """Copies of one or two sets of chains, cut into batches that run side by side. The cuts ignore the cores."""

    def __init__(self, sets: Sequence[Chains], allocation: Allocation, rng: np.random.Generator) -> None:
        kernels, theta, evidence = sets[0].kernels, sets[0].theta, sets[0].evidence
        self._kernels, self._dtype, self._allocation = kernels, precision_for(evidence), allocation
        count = (
            1 if kernels.size > _MOST_WEIGHTS_FOR_BATCHES else 2 * max(1, round(len(evidence) / chain_count(kernels)))
        )
        self._batches = [
            _ChainBatch(
                [Chains(kernels, theta, evidence.take(part), batch_rng, chains.rows(part)) for chains in sets],
                Allocation(allocation.group[part], allocation.weights[part]),
            )
            for part, batch_rng in zip(np.array_split(np.arange(len(evidence)), count), rng.spawn(count), strict=True)
            if len(part)
        ]
        self._schedule: Schedule | None = None

    @property
    def accepted(self) -> float:
        """The share of the latest jumps that were taken."""
        return float(np.mean([batch.jumps.accepted if batch.jumps else 1.0 for batch in self._batches]))

    def follow(self, theta: Floats, schedule: Schedule) -> ChainBatches:
        layout_of(self._kernels).at(theta, self._dtype)
        for chains in (chains for batch in self._batches for chains in batch.sets):
            chains.follow(theta)
            chains.moves = chains.moves if schedule is self._schedule else schedule.moves(chains)
        self._schedule = schedule
        return self

    def rows(self, which: Ints | slice = slice(None)) -> Rows:
        """Of the first set."""
        parts = [batch.sets[0] for batch in self._batches]
        return Rows(np.hstack([chains.states for chains in parts])[:, which].T, parts[0].evidence.reals)

    def sweep(self, count: int) -> None:
        on_threads(
            lambda chains: chains.sweep(count=count), [chains for batch in self._batches for chains in batch.sets]
        )

    def states(self, draws: float) -> Ints:
        """About so many draws from each set, as (variables, draws)."""
        recorded = on_threads(lambda batch: batch.recorded(self._sweeps(draws))[0], self._batches)
        return np.hstack([states.reshape(len(states), -1) for sets in recorded for states in sets])

    def measure(self, draws: float, pairs: float, leverage: Leverage) -> tuple[Floats, KeptDraws | None]:
        """Each set's weighted mean of ∇ψ over so many draws, and about so many `pairs` of the draws.

        A pair comes from the two sets, or from two sweeps of a lone one.
        """
        sweeps, share = self._sweeps(draws), pairs / self._allocation.weights.sum()
        sweeps += sweeps * len(self._batches[0].sets) % 2
        results = on_threads(lambda batch: batch.measured(sweeps, share, leverage), self._batches)
        kept = [part for _, parts in results for part in parts]
        return sum((means for means, _ in results[1:]), results[0][0]), KeptDraws.joined(kept) if kept else None

    def _sweeps(self, draws: float) -> int:
        """Those that are as precise as so many draws over all rows."""
        return max(1, math.ceil(draws / self._allocation.effective * self._allocation.weights.sum()))
