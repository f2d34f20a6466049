"""The likelihood around a sampled fit: its value, its curvature and each pattern's score."""

from __future__ import annotations

import math
from functools import cached_property, partial

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.estimators.mcmle.convergence import Convergence
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.estimators.mcmle.information import Information, information, outer_sum
from lpsdsl.estimators.objective import Objective, Sample, Scorer
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.inference.design import Parts
from lpsdsl.inference.likelihood import Likelihood, settled_likelihood
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.sampling.chains import Chains, scattered
from lpsdsl.sampling.settling import Settled
from lpsdsl.solvers.problem import Point

_SCORE_SWEEPS = 16


class SampledLikelihood(Objective):
    """The mean negative log-likelihood, at the θ whose `convergence` was checked or any other.

    `settled` are chains at the former.
    """

    dense = False

    def __init__(
        self, sample: Sample, penalty: Penalty, convergence: Convergence, seed: int, settled: Equilibrium | None
    ) -> None:
        super().__init__(sample)
        self.convex = self.kernels.linear and not sample.has_gaps
        self.target, self.convergence, self._rng = (
            Target(sample, penalty),
            convergence,
            np.random.default_rng([seed, 1]),
        )
        self._point = SampledPoint(self.target, settled, self._rng) if settled else None

    def at(self, theta: Floats) -> SampledPoint:
        if self._point is None or not np.array_equal(theta, self._point.theta):
            self._point = SampledPoint(self.target, self.target.settled(theta, self._rng), self._rng)
        return self._point

    def scores(self, theta: Floats) -> Parts:
        yield slice(None), self.at(theta).scores()

    def scorer(self, theta: Floats) -> Scorer | None:
        if not self.target.by_blocks:
            return None
        return partial(_centred_scores, theta, self.sample.strata.rows, self.at(theta).model_means)

    def reference_hessian(self) -> Floats:
        """Rows drawn at θ = 0 would never have a low or a high total, whose weights would then look aliased."""
        target, rng, zeros = self.target, self._rng, np.zeros(self.kernels.size)
        count = 8 * len(zeros) + 2_000
        evidence = target.evidence.take(rng.choice(len(target.evidence), count, p=target.model.weights))
        space, width = target.kernels.space, len(self.kernels.variables)
        near = space.filled(evidence, rng, scattered(target.kernels, evidence, rng))
        # Most pairs differ in a few cells, and the others count for less, or they would drown the faint directions.
        redrawn = rng.random((count, width)) < float(width) ** -rng.random((count, 1))
        far = space.filled(evidence, rng, Rows(np.where(redrawn, MISSING, near.states), near.reals))
        weights = 1 / (1 + redrawn.sum(axis=1)) ** 2
        return outer_sum(target.kernels, zeros, near, far, weights / weights.sum(), np.float64)


def _centred_scores(theta: Floats, strata: Rows, means: Floats, block: Sample) -> Parts:
    stratum = block.stratum_among(strata)
    for part, jacobian in block.batch.at(theta).jacobian():
        yield part, jacobian - means[:, stratum[part]]


class SampledPoint(Point):
    def __init__(self, target: Target, chains: Equilibrium, rng: np.random.Generator) -> None:
        self.theta, self.value = chains.theta, math.nan
        self._target, self._chains, self._rng = target, chains, rng

    def likelihood(self) -> Likelihood:
        target, chains = self._target, self._chains
        gaps = (chains.gaps, target.gaps) if chains.gaps and target.gaps else None
        return settled_likelihood(target.sample.patterns, (chains.model, target.model), gaps, self._rng)

    def fall(self, step: Floats) -> float:
        """How far the mean of step · ϕ falls when the chains that began at the data go from θ to θ - step."""
        near = self._chains.model.near
        moved = Chains(near.kernels, self.theta - step, near.evidence, self._rng, near.rows())
        moved.sweep(count=_SCORE_SWEEPS)
        return float(np.mean(near.joint().push(step) - moved.joint().push(step)))

    @cached_property
    def gradient(self) -> Floats:
        return -self.scores() @ self._target.sample.shares

    def product(self, direction: Floats) -> Floats:
        return self.information.matrix @ direction

    def hessian(self) -> Floats:
        return self.information.matrix.copy()

    @cached_property
    def information(self) -> Information:
        return information(self._target, self._chains, self._rng)

    def scores(self) -> Floats:
        target, chains = self._target, self._chains
        sample, scores = target.sample, np.zeros((len(self.theta), len(target.sample.patterns)))
        if len(target.whole):
            logs = target.kernels.psi.on(sample.patterns.rows.take(target.whole)).at(self.theta)
            for part, jacobian in logs.jacobian():
                scores[:, target.whole[part]] = jacobian
        if chains.gaps and target.gaps:
            scores[:, target.partial] = self._means(chains.gaps, target.gaps.group)
        scores -= self.model_means if sample.strata.count == 1 else self.model_means[:, sample.strata.of_row]
        return scores

    @cached_property
    def model_means(self) -> Floats:
        """Of ∇ψ, as (θ, strata)."""
        return self._means(self._chains.model, self._target.model.group)

    def _means(self, settled: Settled, group: Ints) -> Floats:
        """Of ∇ψ in each group of chains."""
        counts = np.bincount(group)
        means, weights = np.zeros((len(self.theta), len(counts))), 1 / (2 * _SCORE_SWEEPS * counts[group])
        for chains in (settled.near, settled.far):
            for _ in range(_SCORE_SWEEPS):
                chains.sweep()
                for part, jacobian in chains.psi().jacobian():
                    add_segment_sums(jacobian, weights[part], group[part], means)
        return means
