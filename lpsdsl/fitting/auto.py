"""Runs the method that the options name, or the one that `auto` picks, and says how far it can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.scouting import TOLERATED_MASS
from lpsdsl.fitting import reliability
from lpsdsl.fitting.estimation import Estimate, Mapper, estimate, localization_obstacle
from lpsdsl.fitting.missing import Kept, incomplete_share, keep_rows
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.uncertainty.flatness import from_hessian
from lpsdsl.schema import Patterns


@dataclass(frozen=True, eq=False)
class Outcome:
    """`reason` is `auto`'s. `doubt` warns that the method cannot be trusted here."""

    kept: Kept
    sample: Sample
    estimate: Estimate
    reason: str | None = None
    doubt: LpsdslWarning | None = None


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
        missing = self.options.missing or ("marginalize" if method == "mle" else "drop")
        if missing not in self._kept:
            self._kept[missing] = keep_rows(self.kernels, self.patterns, missing)
        kept = self._kept[missing]
        return kept, self._samples.setdefault(kept.patterns, Sample(self.kernels, kept.patterns))

    @cached_property
    def coverage(self) -> reliability.Coverage | None:
        return reliability.coverage_of(self.rows_for("lps")[1])

    def fit(self) -> Outcome:
        if self.options.method != "auto":
            return self._run(self.options.method)
        method, reason = self.plan()
        if method == "lps":
            outcome, against = self.try_lps()
            if against is None:
                return outcome
            method, reason = self.beyond_lps(against)
        outcome = self._run(method)
        if method == "halo" and outcome.doubt:
            return replace(self._run("pl"), reason="the exact likelihood is costly, and `halo` kept misplacing mass")
        return replace(outcome, reason=reason)

    def plan(self) -> tuple[str, str]:
        """What `auto` tries first, and why. Only `lps` can still be turned down after its fit."""
        share = incomplete_share(self.kernels, self.patterns)
        if self.options.missing == "marginalize" and share > 0:
            return "mle", "it alone can sum out missing cells"
        if self.options.missing is None and share > reliability.MOST_INCOMPLETE:
            sample = self.rows_for("mle")[1]
            if reliability.exact_is_cheap(sample):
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

    def try_lps(self) -> tuple[Outcome, str | None]:
        """The `lps` fit, and what speaks against it."""
        outcome = replace(self._run("lps"), reason="the patterns are dense enough for its bias to be negligible")
        return outcome, self._against_lps(outcome)

    def beyond_lps(self, against: str | None) -> tuple[str, str]:
        method, reason = reliability.beyond_lps(self.rows_for("lps")[1], self.coverage)
        return method, f"{reason}; for `lps` {against}" if against and against not in reason else reason

    def _run(self, method: str) -> Outcome:
        kept, sample = self.rows_for(method)
        fitted = estimate(sample, replace(self.options, method=method), Penalty.of(sample), self._start, self._mapper)
        outcome = Outcome(kept, sample, fitted)
        if method in ("pmm", "mf"):
            return replace(outcome, doubt=reliability.closed_form_doubt(sample, fitted))
        if method in ("pl", "rm") or (method == "cd" and not self.options.persistent):
            return replace(outcome, doubt=reliability.local_doubt(sample, fitted, self.options.seed))
        named = self.options.method == method
        cause = None
        if method == "lps" and named and self.coverage:
            cause = self.coverage.against_lps or reliability.against_lps_estimate(sample, fitted)
        elif method == "halo" and fitted.stray_mass > TOLERATED_MASS:
            cause = "after every round of scouting the fit still puts mass far from the data"
        elif method == "halo" and named and self.coverage and self.coverage.space_share < 0.25:
            cause = self.coverage.against_halo
        if cause is None:
            return outcome
        better = reliability.beyond_lps(sample, self.coverage if method == "lps" else None)[0]
        return replace(outcome, doubt=reliability.sparse_warning(method, cause, better))

    def _against_lps(self, outcome: Outcome) -> str | None:
        fitted, solution = outcome.estimate, outcome.estimate.solution
        if not solution.converged:
            return "its solver did not converge"
        if against := reliability.against_lps_estimate(outcome.sample, fitted):
            return against
        if fitted.objective and solution.hessian is not None:
            flatness = from_hessian(fitted, fitted.objective, solution.hessian)
            if (flatness.aliased | flatness.infinite).any():
                return "the observed patterns leave some weights open"
        return None
