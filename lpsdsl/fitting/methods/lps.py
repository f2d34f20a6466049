"""`--method lps`: the localized pseudo-spherical divergence."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lpsdsl.arrays import Floats, sums_by
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.estimators.halo import Halo
from lpsdsl.estimators.lps import Exponents, LocalizedPS, log_weights
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.fitting.checks.coverage import Coverage, sparse_warning
from lpsdsl.fitting.checks.reliability import squared_distance
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods.minimising import Minimising, with_hidden_terms
from lpsdsl.fitting.starts import independent_start
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Rows
from lpsdsl.solvers.directions import IterativeSystem

# In squared standard errors per weight. benchmarks/accuracy.py sets the choices that follow against the truth.
TOLERATED_BIAS = 0.1


class Lps(Minimising):
    name, title = "lps", "localized pseudo-spherical divergence"
    localized = True

    @property
    def exponents(self) -> Exponents:
        return Exponents.of(self.options.alpha, self.options.alpha_prime, self.options.gamma)

    @property
    def settings(self) -> str:
        exponents = self.exponents
        return f"α = {exponents.alpha:g}, α′ = {exponents.alpha_prime:g}, γ = {exponents.gamma:.4g}"

    def cost(self, sample: Sample) -> tuple[float, str]:
        self.require(sample)
        return with_hidden_terms(sample, len(sample.patterns), "the observed patterns")

    def objective(self, sample: Sample) -> Objective:
        self.require(sample)
        return LocalizedPS(sample, self.exponents)

    def start(self, sample: Sample, penalty: Penalty) -> Floats:
        return independent_start(sample)

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        if not self.exponents.alpha > 1 > self.exponents.alpha_prime:
            raise FitError("a fit needs alpha > 1 > alpha-prime: with both on one side of 1 the minimum is at infinity")
        return super().fit(sample, penalty, start, mapper)

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        if cause := (not fitted.sample.is_long and Coverage.of(fitted.sample).against_lps) or measured_bias(fitted):
            return sparse_warning(self, fitted.sample, cause, "Its weights are biased")
        return None

    def bias(self, warnings: Iterable[LpsdslWarning]) -> str | None:
        biased = any(warning.code == "sparse-patterns" for warning in warnings)
        return "the bias of `lps` on this data would make its intervals wrong" if biased else None

    def at_maximum(self, fitted: Estimate) -> bool:
        return fitted.solution.converged and not fitted.warning


def measured_bias(fitted: Estimate) -> str | None:
    """How far `halo`, which lacks the bias, would move the estimate; None if that is negligible."""
    sample = fitted.sample
    bias = _unseen_bias(fitted) if sample.is_long else squared_distance(Halo(Neighbourhood(sample)), fitted)
    if bias < TOLERATED_BIAS:
        return None
    if bias == np.inf:
        return "most rows occur only once"
    return f"the bias is about {np.sqrt(bias):,.{2 if bias < 1 else 1}f} standard errors per weight"


def _unseen_bias(fitted: Estimate) -> float:
    """The same without neighbours, which lie in other shards, in squared standard errors per weight.

    `lps` is near the maximum of a likelihood that lacks the unseen patterns. After Good and Turing, those seen once
    stand for them, so the gradient that is missed is Σ (∇ψ - its stratum's mean) / n over these.
    """
    sample, theta = fitted.sample, fitted.solution.theta
    lone = sample.summed(_seen_once, sample.strata.rows)
    if lone.sum() > sample.n / 2:
        # Most of the mass is then unseen, and the patterns that were seen say nothing of where it lies.
        return np.inf
    missed = sample.summed(_missed, theta, sample.strata.rows, lone / (sample.n * sample.stratum_shares)) / sample.n
    pilot = Penalised(LocalizedPS(sample.pilot, Exponents.of(None, None, None)), fitted.penalty)
    system = IterativeSystem(pilot.at(theta).product, sample.scale, None, True, 0.0)
    step = system.solve(missed, None, 1 / sample.pilot.n)
    return abs(sample.patterns.effective_total * float(missed @ step)) / max(len(theta), 1)


def _seen_once(block: Sample, strata: Rows) -> Floats:
    return sums_by(block.stratum_among(strata), block.patterns.counts * (block.patterns.repeats == 1), len(strata))


def _missed(block: Sample, theta: Floats, strata: Rows, lone_shares: Floats) -> Floats:
    centred = (block.patterns.repeats == 1) - lone_shares[block.stratum_among(strata)]
    return log_weights(block, theta).pull(block.patterns.counts * centred)


METHOD = Lps
