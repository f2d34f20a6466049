"""The likelihood around a sampled fit: its value, its curvature and each pattern's score."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.estimators.mcmle.curvature import local_inverse, single_suffices
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.estimators.mcmle.information import drawn_pairs, outer_sum, pairs_drawn
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.inference.design import Parts
from lpsdsl.inference.gibbs import filled_at_random
from lpsdsl.inference.likelihood import Likelihood, bridged_likelihood
from lpsdsl.inference.modes.fresh import Twins
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.solvers.problem import Point

_PROBES = 6
_SCORE_SWEEPS = 16


class SampledLikelihood(Objective):
    """The mean negative log-likelihood. `settled` are chains that may be used where θ is theirs.

    `noise` is the variance that sampling left in the estimate, over the variance that the data leaves in it.
    """

    dense = False

    def __init__(
        self, sample: Sample, penalty: Penalty, seed: int, noise: float, settled: Equilibrium | None = None
    ) -> None:
        super().__init__(sample)
        self.convex = self.kernels.linear and not sample.incomplete.any()
        self.target, self.noise, self._settled = Target(sample, penalty), noise, settled
        self._rng = np.random.default_rng([seed, 1])

    def at(self, theta: Floats) -> SampledPoint:
        if self._settled is None or not np.array_equal(theta, self._settled.theta):
            self._settled = self.target.settled(theta, self._rng)
        return SampledPoint(self.target, self._settled, self._rng)

    def scores(self, theta: Floats) -> Parts:
        yield slice(None), self.at(theta).scores()

    def reference_hessian(self) -> Floats:
        target, rng, zeros = self.target, self._rng, np.zeros(self.kernels.size)
        count = 4 * len(zeros) + 200
        evidence = target.evidence.take(rng.choice(len(target.evidence), count, p=target.model.weights))
        near, far = (filled_at_random(target.kernels, evidence, rng) for _ in range(2))
        return outer_sum(target.kernels, zeros, near, far, np.full(count, 1 / count), np.float64)


class SampledPoint(Point):
    def __init__(self, target: Target, chains: Equilibrium, rng: np.random.Generator) -> None:
        self.theta, self.value = chains.theta, math.nan
        self._target, self._chains, self._rng = target, chains, rng

    def likelihood(self) -> Likelihood:
        target, chains = self._target, self._chains
        gaps = (chains.gaps, target.gaps) if chains.gaps and target.gaps else None
        return bridged_likelihood(target.sample.patterns, (chains.model, target.model), gaps, self._rng)

    @cached_property
    def gradient(self) -> Floats:
        return -self.scores() @ self._target.sample.shares

    def product(self, direction: Floats) -> Floats:
        return self._information @ direction

    def hessian(self) -> Floats:
        return self._information.copy()

    @cached_property
    def _probes(self) -> Floats:
        """Random directions, each with about the covariance of the estimate. A row that moves them much is rare."""
        target, rng = self._target, self._rng
        sample, ridge = target.sample, target.penalty.precision + target.sample.scale**2 / (10 * target.sample.n)
        imputed = self._chains.gaps.near if self._chains.gaps else None
        rows = target.completed(np.arange(len(sample.patterns)), imputed, rng)
        inverse, logs = (
            local_inverse(target, self.theta, ridge, imputed, rng),
            target.kernels.psi.on(rows).at(self.theta),
        )
        signs = rng.standard_normal((_PROBES, len(rows))) * np.sqrt(sample.shares)
        probes = np.array([inverse(logs.pull(own - own.sum() * sample.shares)) for own in signs])
        return probes.astype(np.float32) if single_suffices(rows) else probes

    @cached_property
    def _information(self) -> Floats:
        """Per row: the model's covariance of ϕ, less its covariance given what each row shows."""
        target, chains, theta, rng = self._target, self._chains, self.theta, self._rng
        kernels, sample, precision = target.kernels, target.sample, target.penalty.precision
        # Only double precision tells a flat direction from a rare statistic, and priors leave none flat.
        dtype = np.float32 if precision.all() and single_suffices(sample.patterns.rows) else np.float64
        drawn = pairs_drawn(kernels, sample.n)
        near, far, weights = drawn_pairs(chains.model, target.model, drawn, self._probes, rng)
        information = outer_sum(kernels, theta, near, far, weights, dtype)
        # The inverse of a sampled covariance is too large, by the share of the draws that the weights use up.
        used = np.sum(information.diagonal() / (information.diagonal() + precision + 1e-300))
        information /= 1 - used / len(weights)
        if not kernels.linear:
            information += kernels.psi.on(near).at(theta).curvature_matrix(weights)
            whole = sample.patterns.rows.take(target.whole)
            if len(whole):
                information -= kernels.psi.on(whole).at(theta).curvature_matrix(sample.shares[target.whole])
        if chains.gaps and target.gaps:
            near, far, weights = drawn_pairs(chains.gaps, target.gaps, drawn, self._probes, rng)
            information -= outer_sum(kernels, theta, near, far, weights, dtype)
            if not kernels.linear:
                information -= kernels.psi.on(near).at(theta).curvature_matrix(weights)
        return information

    def scores(self) -> Floats:
        target, chains = self._target, self._chains
        sample, scores = target.sample, np.zeros((len(self.theta), len(target.sample.patterns)))
        if len(target.whole):
            logs = target.kernels.psi.on(sample.patterns.rows.take(target.whole)).at(self.theta)
            for part, jacobian in logs.jacobian():
                scores[:, target.whole[part]] = jacobian
        if chains.gaps and target.gaps:
            scores[:, target.partial] = self._means(chains.gaps, target.gaps.group)
        means = self._means(chains.model, target.model.group)
        scores -= means if sample.strata.count == 1 else means[:, sample.strata.of_row]
        return scores

    def _means(self, twins: Twins, group: Ints) -> Floats:
        """Of ∇ψ in each group of chains."""
        counts = np.bincount(group)
        means, weights = np.zeros((len(self.theta), len(counts))), 1 / (2 * _SCORE_SWEEPS * counts[group])
        for population in (twins.near, twins.far):
            for _ in population.run(_SCORE_SWEEPS, twins.proposal, twins.period):
                for part, jacobian in population.logs().jacobian():
                    add_segment_sums(jacobian, weights[part], group[part], means)
        return means
