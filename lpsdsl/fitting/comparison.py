"""Fits of the same data side by side, with the likelihood-ratio test where it holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import DataError, FitError, some_of
from lpsdsl.fitting.methods import method_class
from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.record import INFINITE, FitRecord
from lpsdsl.fitting.simulation import TRUTH
from lpsdsl.fitting.survey.figures import MOST_WEIGHTS_TO_TEST
from lpsdsl.fitting.survey.rao_scott import ratio_test
from lpsdsl.fitting.survey.record import FTest
from lpsdsl.inference.nesting import is_nested, restated
from lpsdsl.inference.tails import chi_squared_tail


@dataclass(frozen=True, eq=False)
class Entry:
    """A fit and its total log-likelihood, if that is known; `se` is 0 unless log Z was sampled."""

    name: str
    kernels: Kernels
    record: FitRecord
    log_likelihood: float | None
    se: float = 0.0
    test: RatioTest | None = None


@dataclass(frozen=True)
class RatioTest:
    """Against the fit named `against`, which is nested in the one that holds this.

    Under a survey's design the p-value is that of `corrected`.
    """

    against: str
    statistic: float
    df: int
    p_value: float
    corrected: FTest | None = None


@dataclass(frozen=True, eq=False)
class FitComparison:
    entries: tuple[Entry, ...]
    notes: tuple[str, ...]
    # Of the bootstrap, if the tests are its own.
    replicates: int | None = None


def require_comparable(entries: Sequence[Entry]) -> None:
    if len(entries) < 2:
        raise FitError("it takes two or more fits to compare")
    for entry in entries:
        if entry.record.method == TRUTH:
            raise FitError(f"{entry.name} holds true weights, and was fitted to no data; use `score` on it")
    for first, entry in combinations(entries, 2):
        if difference := _difference(first, entry):
            raise DataError(
                f"{first.name} and {entry.name} were fitted to different data, so their likelihoods "
                f"cannot be compared: {difference}"
            )


def _difference(first: Entry, second: Entry) -> str | None:
    if first.record.data_digest == second.record.data_digest:
        if first.record.design_df != second.record.design_df:
            return "they have other clusters or strata; give both the same --weights, --cluster and --strata"
        others = second.record.given_digests
        unlike = [f"`{name}`" for name, own in first.record.given_digests.items() if others.get(name, own) != own]
        return f"they have other values in the given column {some_of(unlike)}" if unlike else None
    mine, theirs = ({v.column or v.label for v in e.kernels.variables if v.role == "visible"} for e in (first, second))
    if mine != theirs:
        return f"only one of them models the column {some_of(f'`{name}`' for name in sorted(mine ^ theirs))}"
    if first.record.n == second.record.n:
        return "they have as many rows, but other values, levels or weights"
    counts = f"they have {amount(first.record.n)} and {amount(second.record.n)} rows"
    if first.record.rows_dropped != second.record.rows_dropped:
        return f"{counts}, since rows with missing cells were dropped; fit both with the same --missing"
    return counts


def compare(entries: Sequence[Entry]) -> FitComparison:
    """Each fit is tested against the largest of the others that is nested in it."""
    testable = [entry for entry in entries if not _untestable(entry)]
    by_size = sorted(testable, key=lambda entry: -entry.record.goodness.df_model)
    tested = [replace(entry, test=_test(entry, by_size)) if entry in testable else entry for entry in entries]
    return FitComparison(tuple(tested), tuple(_notes(tested)))


def _untestable(entry: Entry) -> str | None:
    record, structure = entry.record, entry.kernels.structure
    if not (method_class(record.method).maximises_likelihood or record.near_maximum):
        return f"for `{record.method}`, only at the maximum of the likelihood"
    if record.selection:
        return "after a selection on the same data"
    if any(
        family.prior and np.isnan(structure.fixed[family.start : family.stop]).any() for family in structure.families
    ):
        return "with a prior"
    if not entry.kernels.linear:
        return "with hidden variables" + ("" if record.survey else ". --bootstrap 99 gives one that does")
    if not record.converged or entry.log_likelihood is None:
        return "short of convergence"
    if record.survey and (record.survey.information is None or not np.isfinite(record.se).all()):
        return f"for a survey, unless it has at most {MOST_WEIGHTS_TO_TEST} weights and each has a standard error"
    return None


def _test(large: Entry, candidates: Sequence[Entry]) -> RatioTest | None:
    for small in candidates:
        df = large.record.goodness.df_model - small.record.goodness.df_model
        if df > 0 and is_nested(small.kernels, large.kernels):
            statistic = max(0.0, 2 * ((large.log_likelihood or 0.0) - (small.log_likelihood or 0.0)))
            if large.record.survey:
                corrected = _corrected(statistic, df, small.kernels, large)
                return RatioTest(small.name, statistic, df, corrected.p_value, corrected) if corrected else None
            # Sampled likelihoods add noise. Each further degree of freedom adds 2 to the variance, and 1 to the mean.
            more = 2 * (large.se**2 + small.se**2)
            return RatioTest(small.name, statistic, df, chi_squared_tail(statistic + more, df + more))
    return None


def _corrected(statistic: float, df: int, small: Kernels, large: Entry) -> FTest | None:
    record = large.record
    assert record.survey and record.survey.information is not None and record.covariance is not None
    # θ = 0 and each unit vector of the smaller model, as weights of the larger.
    corners = np.array([restated(small, large.kernels, theta) for theta in np.eye(small.size + 1, small.size, -1)])
    within = (corners[1:] - corners[0]).T
    return ratio_test(statistic, record.survey.information, record.covariance, within, df, record.survey.df)


def likelihood_notes(entries: Sequence[Entry]) -> Iterator[str]:
    if unknown := [entry.name for entry in entries if entry.log_likelihood is None]:
        yield (
            f"No log-likelihood is saved in {some_of(unknown)}, since the exact one is costly, and an estimate "
            "needs the rows themselves: give the fitted data with --data."
        )
    if short := [e.name for e in entries if e.log_likelihood is not None and e.record.goodness.aic is None]:
        yield f"AIC and BIC presume the maximum of the likelihood, which was not sought or reached in {some_of(short)}."
        if entries[0].record.survey:
            yield "For a survey they also need the formula's standard errors, which give the design effect."
    inexact = [e for e in entries if not (method_class(e.record.method).maximises_likelihood or e.record.near_maximum)]
    if inexact and len({entry.record.method for entry in entries}) > 1:
        yield "The methods differ, so a gap in log-likelihood may be due to them and not to the models."


def _notes(entries: Sequence[Entry]) -> Iterator[str]:
    yield from likelihood_notes(entries)
    reasons = [(entry.name, reason) for entry in entries if (reason := _untestable(entry))]
    for reason in dict.fromkeys(reason for _, reason in reasons):
        names = some_of(name for name, own in reasons if own == reason)
        yield f"No likelihood-ratio test for {names}: it does not hold {reason}."
    tests = [(entry.name, entry.test.against) for entry in entries if entry.test]
    if not tests and len(entries) - len(reasons) > 1:
        yield "There is no likelihood-ratio test, since no model is a smaller case of another."
    for entry in entries:
        if entry.test and entry.test.corrected:
            yield f"The p-value of {entry.name} has Rao and Scott's correction for the design: {entry.test.corrected}."
    if tests and any(entry.se for entry in entries):
        yield "The p-values allow for the Monte Carlo errors of the likelihoods."
    involved = {name for pair in tests for name in pair}
    if edge := [e.name for e in entries if e.name in involved and (e.record.status == INFINITE).any()]:
        yield (
            f"Some weights have no finite estimate in {some_of(edge)}, so the test's degrees of freedom "
            "may be too many, and its p-value too large."
        )
