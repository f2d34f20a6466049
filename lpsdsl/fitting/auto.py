"""Runs the method that the options name, or the one that `auto` picks. Only this file ranks methods."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import Refusal
from lpsdsl.estimators.mle import exact_is_affordable
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.fitting.checks.coverage import Coverage, localization_obstacle, percent
from lpsdsl.fitting.checks.distribution import distribution_warning
from lpsdsl.fitting.checks.reliability import sampling_obstacle
from lpsdsl.fitting.covariance.flatness import from_hessian
from lpsdsl.fitting.descent import only_pl_serves, require_skipping
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.goodness import exact_is_cheap, log_likelihood
from lpsdsl.fitting.imputation import usable
from lpsdsl.fitting.methods import method_class, method_named
from lpsdsl.fitting.methods.lps import measured_bias
from lpsdsl.fitting.methods.minimising import minimising
from lpsdsl.fitting.missing import Kept, keep_rows
from lpsdsl.fitting.options import FitOptions
from lpsdsl.parallel.memory import shortage
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Patterns

# `lps` stands in for the maximum of the likelihood if its total log-likelihood is this close.
TOLERATED_GAP = 0.05
# The expected gap is rough, so only one this large saves the fit.
_HOPELESS_GAP = 50.0
# With more, a local risk takes longer than sampling does, and its fit rarely passes the check.
MOST_HIDDEN_FOR_LOCAL = 4
# `check` tries `lps`, to measure its bias, only where that takes a moment.
_QUICK_LPS_WORK = 2e9


@dataclass(frozen=True)
class Plan:
    """The methods that `auto` tries until one holds, and why it begins with the first."""

    methods: tuple[str, ...]
    reason: str


class Runner:
    """Fits one data set by any method, sharing the work between tries."""

    def __init__(
        self,
        kernels: Kernels,
        patterns: Patterns,
        options: FitOptions,
        start: Floats | None = None,
        mapper: Mapper = map,
    ) -> None:
        self.kernels, self.patterns, self.options = kernels, patterns, options
        self._start, self._mapper = start, mapper
        self._samples: dict[Patterns, Sample] = {}
        self._kept: dict[str, Kept] = {}
        self._fits: dict[str, Estimate] = {}

    def rows_for(self, method: str) -> tuple[Kept, Sample]:
        if self.kernels.structure.hidden_lag is not None and method != "mle":
            raise Refusal(method, "treats each row on its own, but a hidden lag ties the rows together", "Use `mle`")
        keeps_rows = method_class(method).maximises_likelihood or (self.options.method, method) == ("auto", "pl")
        missing = self.options.missing or ("marginalize" if keeps_rows else "drop")
        if self.kernels.ignores_gaps:
            require_skipping(method_class(method), self.options)
            missing = "marginalize"
        if missing not in self._kept:
            self._kept[missing] = keep_rows(self.kernels, self.patterns, missing)
        kept = self._kept[missing]
        return kept, self._samples.setdefault(kept.patterns, Sample(self.kernels, kept.patterns))

    @cached_property
    def coverage(self) -> Coverage | None:
        sample = self.rows_for("lps")[1]
        return None if sample.is_long or localization_obstacle(sample) else Coverage.of(sample)

    def fit(self) -> Estimate:
        if self.options.method != "auto":
            return self._judged(self.options.method)
        plan = self.plan()
        if plan.methods[0] == "lps":
            fitted, against = self.try_lps()
            if against is None:
                return fitted
            plan = self.beyond_lps(against)
        reason = plan.reason
        for method in plan.methods[:-1]:
            if not (fitted := self._judged(method)).warning and fitted.solution.converged:
                return replace(fitted, reason=f"{reason}; rows drawn from this fit match the data")
            failure = "pass the check of its distribution" if fitted.solution.converged else "converge"
            reason = f"the exact likelihood is costly, and the `{method}` fit did not {failure}"
        return replace(self._judged(plan.methods[-1]), reason=reason)

    def plan(self) -> Plan:
        """A plan that begins with `lps` goes on with `beyond_lps`."""
        if self.kernels.structure.hidden_lag is not None:
            return Plan(("mle",), "the forward–backward algorithm gives the exact likelihood of a hidden Markov model")
        if reason := only_pl_serves(self.kernels):
            return Plan(("pl",), reason)
        kernels, sample = self.kernels, self.rows_for("mle")[1]
        many_hidden = len(kernels.hidden) > MOST_HIDDEN_FOR_LOCAL and not sampling_obstacle(sample)
        most = budget().likelihood_terms_if_many_hidden if many_hidden else np.inf
        cheap = exact_is_cheap(sample) and kernels.partition.summation.cost <= most
        if share := sample.incomplete_rows / sample.n:
            amount = "some" if share < 0.01 else f"{share:.0%}"
            if cheap or self.options.missing or not (obstacle := sampling_obstacle(sample)):
                reason = f"{amount} of the rows are incomplete, and it sums out missing cells"
                return Plan(("mle" if cheap else "mcmle",), reason)
            if kernels.has_psi and kernels.space.connected:
                return Plan(("pl",), f"{amount} of the rows are incomplete, and `mcmle` {obstacle}")
        if cheap and not kernels.linear:
            # One estimator for any number of hidden states keeps a series of such models comparable.
            return Plan(("mle",), "the exact likelihood is cheap, and there are hidden variables")
        if cheap and self.patterns.design:
            # How near `lps` must come to the maximum is known only for independent rows of equal weight.
            return Plan(("mle",), "the exact likelihood is cheap, and the rows have weights, strata or clusters")
        if not kernels.has_psi:
            return Plan(("mcmle",), "the hidden variables are too entangled to sum out")
        if many_hidden:
            return Plan(("mcmle",), "the exact likelihood is costly, and there are many hidden variables")
        if sample.is_long:
            # Neighbours lie in other shards, and so many rows would show the bias of `lps`.
            if kernels.linear and kernels.partition.summation.cost * sample.strata.count <= budget().most_terms:
                return Plan(("mle",), "the data is long, and beside that the exact likelihood is cheap")
            return self.beyond_lps(None)
        if self.coverage is None:
            plan = self.beyond_lps(None)
            return replace(plan, reason=f"{plan.reason}; `lps` {localization_obstacle(self.rows_for('lps')[1])}")
        if against := self.coverage.against_lps:
            return self.beyond_lps(against)
        return Plan(("lps",), "the patterns look dense enough")

    def preview(self) -> tuple[Plan, dict[str, str]]:
        """The whole plan, for `check`, and what a trial showed against a method."""
        plan = self.plan()
        if plan.methods[0] != "lps":
            return plan, {}
        if self.kernels.size**2 * len(self.patterns) > _QUICK_LPS_WORK:
            return replace(plan, methods=("lps", *self.beyond_lps(None).methods)), {}
        fitted, against = self.try_lps()
        if against:
            return self.beyond_lps(against), {"lps": against}
        return replace(plan, reason=str(fitted.reason)), {}

    def try_lps(self) -> tuple[Estimate, str | None]:
        """The `lps` fit, and what speaks against it. Where it would plainly fail, the `mle` fit comes in its place."""
        sample = self.rows_for("lps")[1]
        if not exact_is_cheap(sample):
            fitted = replace(self._run("lps"), reason="the patterns are dense enough for its bias to be negligible")
            against = _against_lps(fitted) or measured_bias(fitted)
            if against is None and distribution_warning(fitted):
                against = "the fit did not pass the check of its distribution"
            return fitted, against
        best = self._run("mle")
        if _expected_gap(best) > _HOPELESS_GAP:
            return best, "the log-likelihood would be far below the maximum"
        reason = f"the patterns are dense enough: its log-likelihood is within {TOLERATED_GAP} of the maximum"
        fitted = replace(self._run("lps"), reason=reason, near_maximum=best.solution.converged)
        if (gap := _log_posterior(best) - _log_posterior(fitted)) > TOLERATED_GAP:
            return fitted, f"the log-likelihood is {gap:,.2f} below the maximum"
        return fitted, _against_lps(fitted)

    def beyond_lps(self, against: str | None) -> Plan:
        sample, coverage, reason = self.rows_for("lps")[1], self.coverage, "the exact likelihood is costly"
        if exact_is_cheap(sample):
            methods, reason = ["mle"], "the exact likelihood is cheap"
        elif not sample.kernels.space.connected:
            methods = ["mle" if exact_is_affordable(sample) else "mcmle"]
            reason = "changes of one variable may not connect the possible rows"
        elif coverage and not coverage.against_halo:
            methods = ["halo", "pl"]
            reason += f", and {percent(coverage.rows_with_neighbour)} of the rows have an observed neighbour"
        else:
            methods = ["pl"]
            reason += f", and for `halo` {coverage.against_halo}" if coverage else ""
        if against and against not in reason:
            reason += f"; for `lps` {against}"
        if "pl" in methods and (obstacle := sampling_obstacle(sample)):
            reason += f"; `mcmle` {obstacle}"
        elif "pl" in methods:
            methods.append("mcmle")
        return Plan(tuple(methods), reason)

    def _run(self, name: str) -> Estimate:
        if name not in self._fits:
            method = method_named(name, self.options)
            sample = usable(self.rows_for(name)[1], method)
            penalty = Penalty.of(sample)
            if lack := shortage(method.memory(sample, penalty)):
                raise Refusal(name, f"would need {lack}", "Take fewer variables, levels or rows, or a larger machine")
            self._fits[name] = method.relabelled(method.fit(sample, penalty, self._start, self._mapper))
        return self._fits[name]

    def _judged(self, name: str) -> Estimate:
        """A fit that stopped short is not checked: it has a warning of its own."""
        fitted = self._run(name)
        fitted = replace(fitted, warning=fitted.method.warning(fitted))
        if not (fitted.warning or fitted.method.maximises_likelihood) and fitted.solution.converged:
            fitted = replace(fitted, warning=distribution_warning(replace(fitted, sample=fitted.sample.pilot)))
        # A fit to imputed rows is checked against those, but its record tells of the rows as they were.
        return replace(fitted, sample=self.rows_for(name)[1])


def likely_method(kernels: Kernels, options: FitOptions) -> str:
    """Before the data is read: the method that may well end up fitting it."""
    if options.method != "auto":
        return options.method
    return "mle" if kernels.partition.summation.cost <= budget().likelihood_terms else "mcmle"


def replicating_method(options: FitOptions, fitted: Estimate) -> str:
    """The method of the bootstrap's replicates. Where `auto` chose a costly one, they keep a cheaper."""
    sample = fitted.sample
    if options.method == "auto" and fitted.method.name == "mcmle" and sample.kernels.linear:
        return "mcmle" if sample.has_gaps or not sample.kernels.space.connected else "pl"
    return fitted.method.name


def _log_posterior(fitted: Estimate) -> float:
    theta = fitted.solution.theta
    return log_likelihood(fitted.sample, theta)[0] - fitted.sample.n * fitted.penalty.value(theta)


def _expected_gap(best: Estimate) -> float:
    """What a Newton step on the risk of `lps` would lose from the maximum, if both had the same curvature."""
    solution, penalty = best.solution, best.penalty
    if solution.hessian is None or not (solution.converged and penalty.lasso is None):
        return 0.0
    slope = (
        Penalised(minimising("lps", best.method.options).objective(best.sample), penalty).at(solution.theta).gradient
    )
    ridge = np.diag(best.sample.scale**2 / best.sample.n)
    return best.sample.n * float(slope @ np.linalg.solve(solution.hessian + ridge, slope)) / 2


def _against_lps(fitted: Estimate) -> str | None:
    solution = fitted.solution
    if not solution.converged:
        return "its solver did not converge"
    if fitted.objective and solution.hessian is not None:
        flatness = from_hessian(fitted, fitted.objective, solution.hessian)
        if (flatness.aliased | flatness.infinite).any():
            return "the observed patterns leave some weights open"
    return None
