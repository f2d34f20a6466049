"""`--method mcmle`: maximum likelihood by sampling."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import counted
from lpsdsl.estimators.margins import empty_cells, unseen_cells
from lpsdsl.estimators.mcmle import cost
from lpsdsl.estimators.mcmle.convergence import TOLERANCE, Convergence
from lpsdsl.estimators.mcmle.fit import maximise
from lpsdsl.estimators.mcmle.gradient import Target, needs_first_order
from lpsdsl.estimators.mcmle.objective import SampledLikelihood
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.solving import DEFAULT_MAX_ITER
from lpsdsl.fitting.checks.reliability import sampling_cost
from lpsdsl.fitting.covariance.assessment import assess
from lpsdsl.fitting.covariance.flatness import aliased_by_rules
from lpsdsl.fitting.covariance.recession import receding
from lpsdsl.fitting.descent import is_nearly_deterministic
from lpsdsl.fitting.estimation import Estimate, Method, Uncertainty
from lpsdsl.fitting.goodness import Goodness, exact_is_cheap, with_criteria
from lpsdsl.fitting.hidden.order import in_order
from lpsdsl.fitting.starts import independent_start, past_empty_cells, random_start
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.parallel.threads import thread_count
from lpsdsl.progress import announce, duration
from lpsdsl.solvers.problem import Solution
from lpsdsl.solvers.symmetric import LARGE

# A weight whose variance is smaller rests on several rows, and so is finite.
_FEW_ROWS = 0.01
# A fit's speed grows about as this power of the threads.
_SCALING = 0.6
_ANNOUNCED_SECONDS, _NEARLY_RULES, _WIDEST_PRIOR = 20, 4, 0.5


@dataclass(frozen=True, eq=False)
class _Run:
    """One start's result, without its chains. `loss` is the negative log posterior per row, with its `error`."""

    convergence: Convergence
    steps: int
    loss: float
    error: float


class Mcmle(Method):
    name, title = "mcmle", "maximum likelihood by sampling"
    maximises_likelihood = True

    def cost(self, sample: Sample) -> tuple[float, str]:
        return sampling_cost(sample)

    def seconds(self, sample: Sample) -> float:
        self.cost(sample)
        seconds = cost.seconds(sample, self.options.max_iter or DEFAULT_MAX_ITER) * cost.machine_pace()
        # Couplings that are nearly rules take a second round, with many more conjugate gradients.
        return seconds * (_NEARLY_RULES if is_nearly_deterministic(sample) else 1) / thread_count() ** _SCALING

    def memory(self, sample: Sample, penalty: Penalty) -> float:
        return cost.memory(sample)

    def has_tasks(self, kernels: Kernels, started: bool) -> bool:
        return True

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        if (seconds := self.seconds(sample)) > _ANNOUNCED_SECONDS:
            announce(f"Fitting by `mcmle` should take about {duration(seconds)}, if its chains mix.")
        seed, count = self.options.seed, max(self.options.restarts or 1, 1)
        rng = np.random.default_rng(seed)
        if start is None and sample.kernels.linear:
            # A pseudo-likelihood fit is nearer in its weights, but often has nearly all its mass in a false mode.
            start = past_empty_cells(sample, penalty, independent_start(sample))
        starts = [] if start is None else [start]
        starts += [random_start(sample, rng) for _ in range(count - len(starts))]
        most, settled = self.options.max_iter or DEFAULT_MAX_ITER, None
        if count == 1:
            ordered = partial(in_order, sample, penalty)
            convergence, settled, steps = maximise(Target(sample, penalty), starts[0], ordered, most, rng)
        else:
            runs = mapper(partial(_restart, sample, penalty, seed, most), list(enumerate(starts)))
            best = _best(list(runs))
            convergence, steps = best.convergence, best.steps
        objective = SampledLikelihood(sample, penalty, convergence, seed, settled)
        solution = Solution(
            convergence.theta.astype(float), math.nan, convergence.passed, steps, np.zeros(sample.kernels.size)
        )
        return Estimate(self, sample, solution, penalty, objective, count)

    def shortfall(self, fitted: Estimate) -> str:
        convergence, steps = _sampled(fitted).convergence, counted(fitted.solution.iterations, "step")
        prior = "a narrower prior" if fitted.penalty.covers.all() else "a prior"
        if not convergence.mixed:
            return (
                f"After {steps}, chains that start at the data and chains that start far away do not agree, so the "
                f"fit cannot be checked. Weaker couplings are easier to sample: use {prior} on them, such as "
                f"normal(0, {_narrower_width(fitted):.2g})."
            )
        if convergence.distance > TOLERANCE:
            miss = f"put this fit {convergence.distance:,.2f} standard errors per weight from the maximum"
        elif convergence.margins > 1:
            miss = "show that the maximum has other margins than this fit"
        else:
            miss = f"cannot show that this fit is within {TOLERANCE} standard errors per weight of the maximum"
        most = self.options.max_iter or DEFAULT_MAX_ITER
        # No prior makes up for a search that was cut short.
        advice = f"`--max-iter {max(2 * most, DEFAULT_MAX_ITER)}`" + f", or use {prior}" * (most >= DEFAULT_MAX_ITER)
        return f"After {steps}, fresh chains {miss}. Go on for longer with {advice}."

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        objective = _sampled(fitted)
        if objective.target.kernels is not fitted.sample.kernels:
            withheld = withheld or "the hidden variables are too entangled to measure the information; use --bootstrap"
        if not withheld and fitted.sample.has_gaps and is_nearly_deterministic(fitted.sample):
            withheld = "too many pairs of levels never occur to measure what missing cells hide"
        assessed = assess(fitted, withheld, False, 0.0)
        flatness = assessed.flatness
        if assessed.covariance is None or flatness.inverse is None:
            kernels, aliased = fitted.sample.kernels, flatness.aliased
            if kernels.linear and kernels.space.restricted and kernels.size < LARGE:
                aliased = aliased | aliased_by_rules(objective, ~fitted.penalty.covers)
            infinite = (flatness.infinite | _emptied(fitted) | _receding(fitted, np.inf)) & ~aliased
            return replace(assessed, flatness=replace(flatness, infinite=infinite, aliased=aliased))
        # Sampling left the estimate this far from the maximum, in the units of the variance itself.
        covariance = assessed.covariance * (1 + objective.convergence.distance**2)
        measured = objective.at(fitted.solution.theta).information
        # A far mode may keep a trace of mass in an empty cell, and so give its weight some curvature.
        infinite = flatness.infinite | _emptied(fitted) & ~flatness.aliased
        # A design's sandwich would not show such a weight: no row's score has a part in it.
        infinite |= _receding(fitted, ~infinite * flatness.inverse.diagonal() / fitted.sample.n) & ~flatness.aliased
        unresolved = measured.unresolved & ~infinite
        covariance[unresolved | infinite] = covariance[:, unresolved | infinite] = np.nan
        lost = max(flatness.lost_rank, measured.lost)
        flatness = replace(flatness, infinite=infinite, aliased=flatness.aliased | unresolved, lost_rank=lost)
        note = f"{assessed.note}; sampled, and with that noise"
        return replace(assessed, flatness=flatness, covariance=covariance, note=note)

    def goodness(self, fitted: Estimate, df_model: int) -> Goodness:
        sample = fitted.sample
        if exact_is_cheap(sample):
            return super().goodness(fitted, df_model)
        if needs_first_order(sample.kernels, fitted.penalty):
            return Goodness(df_model)
        sampled = _sampled(fitted).at(fitted.solution.theta).likelihood()
        if sampled.warnings:
            return Goodness(df_model)
        log_z, log_z_se = (None, None) if len(sample.kernels.given) else (sampled.log_z, sampled.log_z_se)
        total, error = sampled.mean * sample.n, sampled.se * sample.n
        figures = Goodness(df_model, total, log_z, log_likelihood_se=error, log_z_se=log_z_se)
        if (convergence := _sampled(fitted).convergence).passed:
            # Many weights, each a little off, add up to enough to upset a comparison of two models.
            total, error = total + convergence.gain, math.hypot(error, convergence.gain_error)
            figures = replace(figures, log_likelihood=total, log_likelihood_se=error)
            figures = replace(figures, remaining_gain=convergence.gain, remaining_gain_se=convergence.gain_error)
        return with_criteria(sample, figures) if self.at_maximum(fitted) else figures


def _narrower_width(fitted: Estimate) -> float:
    """Of a normal prior under which the couplings would be weaker. Many rows outweigh a wide one.

    With half the couplings as h, θ - h is the posterior's mode along h if σ² = |h|² / (n · the fall in E[h · ϕ]).
    """
    sample, theta, objective = fitted.sample, fitted.solution.theta, _sampled(fitted)
    couplings = sample.kernels.statistics.orders > 1
    if not couplings.any():
        return _WIDEST_PRIOR
    width = _WIDEST_PRIOR / math.sqrt(max(fitted.penalty.precision[couplings].min() * sample.n, 1))
    half = theta * couplings / 2
    # A model for first-order steps has few rows for each weight, so there half the width is enough.
    if objective.target.first_order or (fall := objective.at(theta).fall(half)) <= 0:
        return width
    return min(width, math.sqrt(half @ half / (sample.n * fall)))


def _emptied(fitted: Estimate) -> Flags:
    """The weights of empty cells. The search stops once such a cell holds less than a row, so they look like others."""
    sample, unpenalised = fitted.sample, ~fitted.penalty.covers
    return unseen_cells(sample, unpenalised) if sample.has_gaps else empty_cells(sample, unpenalised)[0]


def _receding(fitted: Estimate, variances: Floats | float) -> Flags:
    sample = fitted.sample
    suspect = ~fitted.penalty.covers & (variances * sample.scale**2 > _FEW_ROWS)
    return receding(fitted) if sample.kernels.linear and suspect.any() else np.zeros(len(suspect), bool)


def _sampled(fitted: Estimate) -> SampledLikelihood:
    assert isinstance(fitted.objective, SampledLikelihood)
    return fitted.objective


def _restart(sample: Sample, penalty: Penalty, seed: int, most_steps: int, start: tuple[int, Floats]) -> _Run:
    rng, ordered = np.random.default_rng([seed, 2, start[0]]), partial(in_order, sample, penalty)
    convergence, settled, steps = maximise(Target(sample, penalty), start[1], ordered, most_steps, rng)
    sampled = SampledLikelihood(sample, penalty, convergence, seed, settled).at(convergence.theta).likelihood()
    return _Run(convergence, steps, penalty.value(convergence.theta) - sampled.mean, sampled.se)


def _best(runs: list[_Run]) -> _Run:
    """The least loss; but a run that converged, if sampling cannot tell its loss from that."""
    lowest = min(runs, key=lambda run: (not run.convergence.mixed, run.loss))
    equals = [run for run in runs if run.loss - lowest.loss <= 3 * math.hypot(run.error, lowest.error)]
    return min((run for run in equals if run.convergence.passed), key=lambda run: run.loss, default=lowest)


METHOD = Mcmle
