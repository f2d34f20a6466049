"""`--method mcmle`: maximum likelihood by sampling."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import Refusal
from lpsdsl.estimators.mcmle.fit import MOST_WORK, maximise, work
from lpsdsl.estimators.mcmle.gradient import Target
from lpsdsl.estimators.mcmle.objective import SampledLikelihood
from lpsdsl.estimators.mcmle.verdict import Verdict
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.estimation import DEFAULT_MAX_ITER, Estimate
from lpsdsl.fitting.goodness import Goodness, exact_is_cheap, with_criteria
from lpsdsl.fitting.methods.base import Method
from lpsdsl.fitting.starts import independent_start, past_empty_cells, random_start
from lpsdsl.fitting.uncertainty.covariance import Uncertainty, assess
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution

_UPDATES_PER_SECOND = 5e7


@dataclass(frozen=True, eq=False)
class _Run:
    """One start's result, without its chains. `loss` is the negative log posterior per row."""

    verdict: Verdict
    steps: int
    loss: float


class Mcmle(Method):
    name, title = "mcmle", "maximum likelihood by sampling"
    takes = ("restarts", "max_iter")
    sums_missing = maximises_likelihood = honours_design = True

    def cost(self, sample: Sample) -> tuple[float, str]:
        updates = work(sample)
        seconds = updates / _UPDATES_PER_SECOND
        time = f"{seconds / 3600:,.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes"
        if updates > MOST_WORK:
            cause = f"would take about {time} to sample {sample.kernels.size:,} weights for {sample.n:,.0f} rows"
            raise Refusal(self.name, cause, "Use `pl`, which fits each variable given the others, or a smaller model")
        return updates, "sampled; about " + (time if seconds > 90 else f"{math.ceil(seconds)} s")

    def has_tasks(self, kernels: Kernels, started: bool) -> bool:
        return (self.options.restarts or 1) > 1

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        self.cost(sample)
        seed, count = self.options.seed, max(self.options.restarts or 1, 1)
        rng = np.random.default_rng(seed)
        if start is None and sample.kernels.linear:
            # A pseudo-likelihood fit is nearer in its weights, but often has nearly all its mass in a false mode.
            start = past_empty_cells(sample, penalty, independent_start(sample))
        starts = [] if start is None else [start]
        starts += [random_start(sample, rng) for _ in range(count - len(starts))]
        most, settled = self.options.max_iter or DEFAULT_MAX_ITER, None
        if count == 1:
            verdict, settled, steps = maximise(Target(sample, penalty), starts[0], rng, most)
        else:
            runs = mapper(partial(_restart, sample, penalty, seed, most), list(enumerate(starts)))
            best = min(runs, key=lambda run: (not run.verdict.mixed, run.loss))
            verdict, steps = best.verdict, best.steps
        objective = SampledLikelihood(sample, penalty, seed, verdict.distance**2, settled)
        solution = Solution(verdict.theta, math.nan, verdict.passed, steps, np.zeros(sample.kernels.size))
        return Estimate(self, sample, solution, penalty, objective, count)

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        found = assess(fitted, withheld, False, 0.0)
        if found.covariance is None:
            return found
        covariance = found.covariance * (1 + _sampled(fitted).noise)
        return replace(found, covariance=covariance, note=f"{found.note}; sampled, and with that noise")

    def goodness(self, fitted: Estimate, df_model: int) -> Goodness:
        sample = fitted.sample
        if exact_is_cheap(sample):
            return super().goodness(fitted, df_model)
        found = _sampled(fitted).at(fitted.solution.theta).likelihood()
        if found.warnings:
            return Goodness(df_model)
        log_z, log_z_se = (None, None) if len(sample.kernels.given) else (found.log_z, found.log_z_se)
        total, error = found.mean * sample.n, found.se * sample.n
        figures = Goodness(df_model, total, log_z, log_likelihood_se=error, log_z_se=log_z_se)
        return with_criteria(sample, figures) if self.at_maximum(fitted) else figures


def _sampled(fitted: Estimate) -> SampledLikelihood:
    assert isinstance(fitted.objective, SampledLikelihood)
    return fitted.objective


def _restart(sample: Sample, penalty: Penalty, seed: int, most_steps: int, start: tuple[int, Floats]) -> _Run:
    rng = np.random.default_rng([seed, 2, start[0]])
    verdict, settled, steps = maximise(Target(sample, penalty), start[1], rng, most_steps)
    found = SampledLikelihood(sample, penalty, seed, 0.0, settled).at(verdict.theta).likelihood()
    return _Run(verdict, steps, penalty.value(verdict.theta) - found.mean)


METHOD = Mcmle
