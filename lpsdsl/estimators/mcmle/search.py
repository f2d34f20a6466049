"""What the two searches share: persistent chains that follow θ, and the proposal for their jumps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.mcmle.draws import ChainBatches
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.patterns import Rows
from lpsdsl.sampling.chains import Chains, overdispersed_rows
from lpsdsl.sampling.proposal import Proposal, training_size
from lpsdsl.sampling.settling import Schedule

# The proposal is fitted again once its acceptance has fallen to this part of its best, or after so many times the
# draws that its training takes.
_STALE, _LEAST_DRAWS_PER_TRAINING, _DRAWS_PER_TRAINING = 0.7, 2, 64
# A jump costs several sweeps, and a long step has enough of them at a lower rate.
_SWEEPS_PER_JUMP, _JUMPS_PER_STEP = (4, 12), 5
NO_JUMPS = Schedule()


class Search:
    """`model` are the model's chains, and `gaps` those that impute missing cells. `steps` count toward --max-iter."""

    def __init__(self, target: Target, theta: Floats, rng: np.random.Generator) -> None:
        self.target, self.theta, self.rng, self.steps = target, (theta := theta.astype(target.dtype)), rng, 0
        gaps = Chains(target.kernels, theta, target.gap_evidence, rng) if target.gaps else None
        if gaps:
            gaps.sweep(count=3)
        model = Chains(target.kernels, theta, target.evidence, rng, target.data_rows(target.model.group, gaps, rng))
        model.sweep(count=3)
        self._begin(model, gaps)

    def take_over(self, chains: Equilibrium) -> None:
        """Go on with fresh chains, which may have found modes that these lack."""
        self.theta = chains.theta
        self._begin(chains.model.far if chains.mixed else chains.model.near, chains.gaps.far if chains.gaps else None)

    def _begin(self, model: Chains, gaps: Chains | None) -> None:
        target = self.target
        self.model = ChainBatches([model], target.model, self.rng)
        self.gaps = ChainBatches([gaps], target.gaps, self.rng) if gaps and target.gaps else None
        self._schedule, self._best_accepted, self._drawn = NO_JUMPS, 0.0, np.inf

    def follow(self, draws: float, recent: Rows | None = None) -> None:
        """Makes the chains ready for so many draws at θ. `recent` are further draws for the proposal to learn from."""
        target, accepted = self.target, self.model.accepted
        trainings = self._drawn / training_size(target.kernels)
        stale = accepted < _STALE * self._best_accepted and trainings > _LEAST_DRAWS_PER_TRAINING
        self._best_accepted = max(self._best_accepted, accepted)
        if target.jumps and (stale or trainings > _DRAWS_PER_TRAINING):
            rows = Rows.joined([self.model.rows(), *([recent] if recent else [])])
            self._schedule = Schedule(period=_SWEEPS_PER_JUMP[0], proposal=self._proposal(rows))
            self._best_accepted = self._drawn = 0.0
        period = int(np.clip(draws / len(target.evidence) / _JUMPS_PER_STEP, *_SWEEPS_PER_JUMP))
        if self._schedule.period not in (0, period):
            self._schedule = replace(self._schedule, period=period)
        self._drawn += draws
        self.model.follow(self.theta, self._schedule)
        if self.gaps:
            self.gaps.follow(self.theta, self._schedule if target.gaps_jump else NO_JUMPS)

    def _proposal(self, drawn: Rows) -> Proposal:
        """Data rows and rows from afar join its training, so that chains can jump to any mode."""
        target, rng = self.target, self.rng
        few = min(len(drawn), training_size(target.kernels)) // 8
        evidence = target.evidence.take(rng.integers(len(target.evidence), size=few))
        others = overdispersed_rows(target.kernels, self.theta, evidence, rng), target.random_rows(few, self.gaps, rng)
        return Proposal(target.kernels, Rows.joined([drawn.take(rng.permutation(len(drawn))[: 8 * few]), *others]), rng)
