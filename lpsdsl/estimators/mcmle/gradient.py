"""The gradient of the risk from chains: the model's mean of ∇ψ minus the data's, with missing cells imputed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.marginal import Batch
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.inference.evidence import given_only
from lpsdsl.sampling.allocation import Allocation, chain_count, members
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.settling import Settled, settle
from lpsdsl.sampling.state import quick_batch, samplable
from lpsdsl.schema import MISSING, Rows

# With fewer open cells than this in every row, Gibbs sweeps alone impute well.
_FEWEST_CELLS_TO_JUMP = 6
# Large data gets more chains, which workers can share, while each still makes many sweeps in a step.
_ROWS_PER_CHAIN, _MOST_LANES = 10, 16


class Target:
    """What is to be maximised, and which rows the chains stand for.

    `model` shares chains out among the strata. `gaps` shares others out among the incomplete patterns, if any.
    """

    def __init__(self, sample: Sample, penalty: Penalty) -> None:
        self.kernels = kernels = samplable(sample.kernels)
        self.sample = sample if kernels is sample.kernels else Sample(kernels, sample.patterns)
        self.penalty, few = penalty, chain_count(kernels)
        lanes = int(np.clip(round(sample.n / (_ROWS_PER_CHAIN * few)), 1, _MOST_LANES))
        chains = few * lanes
        strata, rows, shares = self.sample.strata, sample.patterns.rows, sample.shares
        self.model = Allocation.of(strata.sums(shares), chains)
        self.evidence = given_only(kernels, strata.rows.take(self.model.group))
        self.whole, self.partial = np.flatnonzero(~self.sample.incomplete), np.flatnonzero(self.sample.incomplete)
        self._whole_rows = rows.take(self.whole)
        self.gaps = Allocation.of(shares[self.partial], chains) if len(self.partial) else None
        self.gap_evidence = rows.take(self.partial[self.gaps.group] if self.gaps else self.partial)
        open_cells = (self.gap_evidence.states[:, kernels.visible] == MISSING).sum(axis=1)
        self.gaps_jump = open_cells.max(initial=0) >= _FEWEST_CELLS_TO_JUMP

    def gradient(self, theta: Floats, model: Floats, gaps: Floats | float) -> Floats:
        """From the means of ∇ψ over the model's chains and over the imputed rows. It holds the normal priors."""
        data: Floats | float = 0.0
        if len(self.whole):
            data = self._moments if self.kernels.linear else self._batch.at(theta).pull(self.sample.shares[self.whole])
        return model - gaps - data + self.penalty.precision * (theta - self.penalty.centre)

    @cached_property
    def _moments(self) -> Floats:
        """Without hidden variables the complete rows' part is the same at every θ."""
        total, zeros, shares = np.zeros(self.kernels.size), np.zeros(self.kernels.size), self.sample.shares[self.whole]
        for part in chunks(len(shares), self.kernels.columns.count):
            total += self.kernels.psi.on(self._whole_rows.take(part)).at(zeros).pull(shares[part])
        return total

    @cached_property
    def _batch(self) -> Batch:
        return quick_batch(self.kernels.psi, self._whole_rows)

    def completed(self, which: Ints, imputed: Chains | None, rng: np.random.Generator) -> Rows:
        """These patterns, with their missing cells as `imputed` has them."""
        patterns = self.sample.patterns.rows
        rows = Rows(patterns.take(which).widened(self.kernels.sizes), patterns.reals)
        if self.gaps and imputed:
            lacking = self.sample.incomplete[which]
            chains = members(self.gaps.group, self.gaps.weights, np.searchsorted(self.partial, which[lacking]), rng)
            rows.states[lacking] = imputed.rows(chains).states
        return rows

    def data_rows(self, strata: Ints, imputed: Chains | None, rng: np.random.Generator) -> Rows:
        """A random row of the data from each listed stratum, completed."""
        return self.completed(members(self.sample.strata.of_row, self.sample.shares, strata, rng), imputed, rng)

    def random_rows(self, count: int, imputed: Chains | None, rng: np.random.Generator) -> Rows:
        return self.completed(rng.choice(len(self.sample.shares), count, p=self.sample.shares), imputed, rng)

    def settled(self, theta: Floats, rng: np.random.Generator) -> Equilibrium:
        kernels, evidence = self.kernels, self.gap_evidence
        gaps = settle(kernels, theta, evidence, rng, evidence, jumping=True) if self.gaps else None
        start = self.data_rows(self.model.group, gaps.near if gaps else None, rng)
        return Equilibrium(theta, settle(kernels, theta, self.evidence, rng, start, jumping=True), gaps)


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """Fresh chains at θ, for a Target's `model` and `gaps`."""

    theta: Floats
    model: Settled
    gaps: Settled | None

    @property
    def mixed(self) -> bool:
        return self.model.mixing.mixed and (self.gaps is None or self.gaps.mixing.mixed)
