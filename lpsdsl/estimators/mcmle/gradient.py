"""The gradient of the risk from chains: the model's mean of ∇ψ minus the data's, with missing cells imputed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.mcmle.draws import ChainBatches, Leverage, weighted_gradient
from lpsdsl.estimators.mcmle.whitening import Whitening, can_whiten
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.inference.evidence import given_only
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.sampling.allocation import Allocation, chain_count, members
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.proposal import is_autoregressive
from lpsdsl.sampling.settling import Settled, settle
from lpsdsl.sampling.state import samplable

# With fewer open cells than this in every row, Gibbs sweeps alone impute well.
_FEWEST_CELLS_TO_JUMP = 6
# Large data gets more chains, which threads can share, while each still makes many sweeps in a step.
_ROWS_PER_CHAIN, _MOST_BATCHES = 40, 16
MOST_WEIGHTS_FOR_NEWTON, _WHITENING_ROWS = 30_000, 2_048


def needs_first_order(kernels: Kernels, penalty: Penalty) -> bool:
    """Whether the weights are too many for the covariance of some draws to say much about their information."""
    return kernels.size > MOST_WEIGHTS_FOR_NEWTON and can_whiten(kernels) and not penalty.rate.any()


class Target:
    """What is to be maximised, and which rows the chains stand for.

    `model` shares chains out among the strata. `gaps` shares others out among the incomplete patterns, if any.
    `held` has the rows at hand. Where the data's side is summed `by_blocks`, that is only a subsample. Missing cells
    and rare values of given variables need chains of their own, so those rows are all held.
    """

    def __init__(self, sample: Sample, penalty: Penalty) -> None:
        self.kernels = kernels = samplable(sample.kernels)
        self.sample = sample if kernels is sample.kernels else Sample(kernels, sample.patterns)
        self.penalty, few = penalty, chain_count(kernels)
        batches = int(np.clip(round(sample.n / (_ROWS_PER_CHAIN * few)), 1, _MOST_BATCHES))
        self.first_order = needs_first_order(kernels, penalty)
        # A proposal that knows only the modes is too costly for what it gives a large model.
        self.jumps = is_autoregressive(kernels) or not self.first_order
        # A large model's vectors are kept in single precision: passes over them are most of its time and memory.
        self.dtype: Any = np.float32 if self.first_order else np.float64
        self.precision: Floats = penalty.precision.astype(self.dtype, copy=False)
        self._centre: Floats | float = penalty.centre.astype(self.dtype) if penalty.centre.any() else 0.0
        chains = few * (1 if self.first_order else batches)
        self.by_blocks = sample.is_long and not sample.has_gaps and sample.pilot.strata.count == sample.strata.count
        self.held = held = self.sample.pilot if self.by_blocks else self.sample
        strata, rows, shares = held.strata, held.patterns.rows, held.shares
        self.model = Allocation.of(sample.stratum_shares, chains)
        self.evidence = given_only(kernels, strata.rows.take(self.model.group))
        self.whole, self.partial = np.flatnonzero(~held.incomplete), np.flatnonzero(held.incomplete)
        self._whole_rows = rows.take(self.whole)
        self.gaps = Allocation.of(shares[self.partial], chains) if len(self.partial) else None
        self.gap_evidence = rows.take(self.partial[self.gaps.group] if self.gaps else self.partial)
        open_cells = (self.gap_evidence.states[:, kernels.visible] == MISSING).sum(axis=1)
        self.gaps_jump = open_cells.max(initial=0) >= _FEWEST_CELLS_TO_JUMP

    def gradient(self, theta: Floats, drawn: Floats) -> Floats:
        """From the mean of ∇ψ over the model's chains, less that over the imputed rows. It holds the normal priors."""
        if len(self.whole):
            drawn = drawn - (self._moments if self.kernels.linear else self._data_part(theta))
        return drawn + self.prior_slope(theta)

    def prior_slope(self, theta: Floats) -> Floats:
        slope = theta - self._centre
        slope *= self.precision
        return slope

    def free_slopes(self, theta: Floats, gradient: Floats) -> tuple[Flags | bool, Floats | float]:
        """The weights that no Laplace prior holds at its kink, and what those priors add to their gradient."""
        if (lasso := self.penalty.lasso) is None:
            return True, 0.0
        face = lasso.face(theta, gradient)
        return face.free, face.slope - gradient

    @cached_property
    def leverage(self) -> Leverage:
        return Leverage(self.held)

    @cached_property
    def _moments(self) -> Floats:
        """Without hidden variables the complete rows' part is the same at every θ."""
        return self._data_part(np.zeros(self.kernels.size, self.dtype))

    def _data_part(self, theta: Floats) -> Floats:
        if self.by_blocks:
            return self.sample.summed(_statistics, theta, self.sample.n)
        return weighted_gradient(self.kernels, theta, self._whole_rows, self.held.shares[self.whole])

    def completed(self, which: Ints, imputed: Chains | ChainBatches | None, rng: np.random.Generator) -> Rows:
        """These patterns, with their missing cells as `imputed` has them."""
        patterns = self.held.patterns.rows
        rows = Rows(patterns.take(which).widened(self.kernels.sizes), patterns.reals)
        if self.gaps and imputed:
            lacking = self.held.incomplete[which]
            chains = members(self.gaps.group, self.gaps.weights, np.searchsorted(self.partial, which[lacking]), rng)
            rows.states[lacking] = imputed.rows(chains).states
        return rows

    def data_rows(self, strata: Ints, imputed: Chains | ChainBatches | None, rng: np.random.Generator) -> Rows:
        """A random row of the data from each listed stratum, completed."""
        return self.completed(members(self.held.strata.of_row, self.held.shares, strata, rng), imputed, rng)

    def random_rows(self, count: int, imputed: Chains | ChainBatches | None, rng: np.random.Generator) -> Rows:
        return self.completed(rng.choice(len(self.held.shares), count, p=self.held.shares), imputed, rng)

    def whitening(
        self, theta: Floats, imputed: Chains | ChainBatches | None, rng: np.random.Generator, draws: float = 0
    ) -> Whitening:
        """For gradients from so many `draws`; by default one from each chain."""
        kernels, rows = self.kernels, self.random_rows(_WHITENING_ROWS * (4 if draws else 1), imputed, rng)
        rows = rows if kernels.linear else kernels.psi.on(rows).at(theta).draw(rng)
        # Two draws' worth keep a lone chain in a rare cell from throwing that cell's weight far.
        return Whitening(kernels, rows, self.precision, 2 / max(draws, len(self.evidence)), rng)

    def settled(self, theta: Floats, rng: np.random.Generator) -> Equilibrium:
        kernels, evidence = self.kernels, self.gap_evidence
        gaps = settle(kernels, theta, evidence, rng, evidence, jumping=self.jumps) if self.gaps else None
        start = self.data_rows(self.model.group, gaps.near if gaps else None, rng)
        return Equilibrium(theta, settle(kernels, theta, self.evidence, rng, start, jumping=self.jumps), gaps)


def _statistics(block: Sample, theta: Floats, n: float) -> Floats:
    return weighted_gradient(block.kernels, theta, block.patterns.rows, block.patterns.counts / n)


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """Fresh chains at θ, for a Target's `model` and `gaps`."""

    theta: Floats
    model: Settled
    gaps: Settled | None

    @property
    def mixed(self) -> bool:
        return self.model.mixing.mixed and (self.gaps is None or self.gaps.mixing.mixed)
