"""Runs the method that the options name, or the one that `auto` picks. Only this file ranks methods."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.coverage import Coverage, localization_obstacle
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.goodness import exact_is_cheap
from lpsdsl.fitting.methods import method_class, method_named
from lpsdsl.fitting.methods.lps import measured_bias
from lpsdsl.fitting.missing import Kept, incomplete_share, keep_rows
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.reliability import safer_method
from lpsdsl.fitting.uncertainty.flatness import from_hessian
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.schema import Patterns

MOST_INCOMPLETE = 0.05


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

    def rows_for(self, method: str) -> tuple[Kept, Sample]:
        missing = self.options.missing or ("marginalize" if method_class(method).sums_missing else "drop")
        if missing not in self._kept:
            self._kept[missing] = keep_rows(self.kernels, self.patterns, missing)
        kept = self._kept[missing]
        return kept, self._samples.setdefault(kept.patterns, Sample(self.kernels, kept.patterns))

    @cached_property
    def coverage(self) -> Coverage | None:
        sample = self.rows_for("lps")[1]
        return None if localization_obstacle(sample) else Coverage.of(sample)

    def fit(self) -> Estimate:
        if self.options.method != "auto":
            return self._judged(self.options.method)
        method, reason = self.plan()
        if method == "lps":
            fitted, against = self.try_lps()
            if against is None:
                return fitted
            method, reason = self.beyond_lps(against)
        fitted = self._judged(method)
        if method == "halo" and fitted.doubt:
            return replace(self._judged("pl"), reason="the exact likelihood is costly, and `halo` kept misplacing mass")
        return replace(fitted, reason=reason)

    def plan(self) -> tuple[str, str]:
        """What `auto` tries first, and why. Only `lps` can still be turned down after its fit."""
        share = incomplete_share(self.kernels, self.patterns)
        if self.options.missing == "marginalize" and share > 0:
            return "mle", "it alone can sum out missing cells"
        if self.options.missing is None and share > MOST_INCOMPLETE:
            if exact_is_cheap(self.rows_for("mle")[1]):
                return "mle", f"{share:.0%} of the rows are incomplete, and it sums out missing cells"
            return self.beyond_lps(None)
        sample = self.rows_for("lps")[1]
        if not self.kernels.has_psi:
            return self.beyond_lps(None)
        if self.coverage is None:
            method, reason = self.beyond_lps(None)
            return method, f"{reason}; `lps` {localization_obstacle(sample)}"
        if against := self.coverage.against_lps:
            return self.beyond_lps(against)
        return "lps", "the patterns look dense enough"

    def try_lps(self) -> tuple[Estimate, str | None]:
        """The `lps` fit, and what speaks against it."""
        fitted = replace(self._run("lps"), reason="the patterns are dense enough for its bias to be negligible")
        return fitted, _against_lps(fitted)

    def beyond_lps(self, against: str | None) -> tuple[str, str]:
        method, reason = safer_method(self.rows_for("lps")[1], self.coverage)
        return method, f"{reason}; for `lps` {against}" if against and against not in reason else reason

    def _run(self, method: str) -> Estimate:
        sample = self.rows_for(method)[1]
        return method_named(method, self.options).fit(sample, Penalty.of(sample), self._start, self._mapper)

    def _judged(self, method: str) -> Estimate:
        fitted = self._run(method)
        return replace(fitted, doubt=fitted.method.doubt(fitted))


def selecting_method(options: FitOptions) -> str:
    """The method whose risk a selection follows."""
    if options.method != "auto":
        return options.method
    return "mle" if options.missing == "marginalize" else "pl"


def _against_lps(fitted: Estimate) -> str | None:
    solution = fitted.solution
    if not solution.converged:
        return "its solver did not converge"
    if against := measured_bias(fitted):
        return against
    if fitted.objective and solution.hessian is not None:
        flatness = from_hessian(fitted, fitted.objective, solution.hessian)
        if (flatness.aliased | flatness.infinite).any():
            return "the observed patterns leave some weights open"
    return None
