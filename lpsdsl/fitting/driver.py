"""One fit, from the data to its record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset
from lpsdsl.errors import FitError, LpsdslWarning, counted
from lpsdsl.estimators.lps import LocalizedPS
from lpsdsl.fitting.auto import Outcome, Runner
from lpsdsl.fitting.digests import digests
from lpsdsl.fitting.estimation import Mapper
from lpsdsl.fitting.goodness import Goodness, generic_rank, goodness
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import ALIASED, ESTIMATED, INFINITE, ZEROED, FitRecord
from lpsdsl.fitting.reliability import exact_is_cheap
from lpsdsl.fitting.resampling import FOLDS, require_rows, split
from lpsdsl.fitting.selection.selectors import Choice, selector
from lpsdsl.fitting.uncertainty.bootstrap import bootstrapped, require_bootstrap
from lpsdsl.fitting.uncertainty.causes import aliased_warning, infinite_warning
from lpsdsl.fitting.uncertainty.covariance import assess
from lpsdsl.fitting.uncertainty.flatness import Flatness
from lpsdsl.parallel.tasks import in_turn
from lpsdsl.schema import Patterns


def fit_dataset(
    kernels: Kernels, dataset: Dataset, options: FitOptions, start: Floats | None = None, mapper: Mapper = in_turn
) -> FitRecord:
    """`mapper` runs the restarts, folds and replicates."""
    options, patterns = options.checked(), dataset.patterns
    if start is not None and options.method in ("pmm", "mf"):
        raise FitError(f"method `{options.method}` is a closed form, and does not take --start")
    if options.bootstrap:
        require_bootstrap(kernels, patterns, options.bootstrap)
    runner, chooser = Runner(kernels, patterns, options, start, mapper), None
    if options.select:
        sample, folds = runner.rows_for(options.method)[1], None
        if options.select == "cv":
            require_rows(sample.patterns, "--select cv", 2 * FOLDS)
            folds = split(sample.patterns, np.random.default_rng(options.seed))
        chooser = selector(sample, options, start, mapper)
        record = _selected(chooser.choose(sample, folds, mapper), patterns, options, mapper)
    else:
        outcome = runner.fit()
        sample, record = outcome.sample, _record(outcome, options)
    if options.bootstrap:
        record = bootstrapped(record, sample, chooser, mapper)
    visible, given = digests(dataset.variables, sample.patterns)
    warnings = record.warnings + dataset.warnings
    return replace(record, data_digest=visible, given_digests=given, notes=dataset.notes, warnings=warnings)


def has_tasks(kernels: Kernels, options: FitOptions, started: bool) -> bool:
    """Whether the fit has replicates, folds or restarts to spread over workers."""
    by_default = not (kernels.linear or started or options.method == "cd")
    restarts = by_default if options.restarts is None else options.restarts > 1
    return bool(options.bootstrap or options.select == "cv" or restarts)


def _selected(choice: Choice, patterns: Patterns, options: FitOptions, mapper: Mapper) -> FitRecord:
    """The chosen model's own fit, with the weights that it lacks put back as zeros."""
    # With hidden variables the restarts were spent before the path.
    last = options if choice.kernels.linear else replace(options, restarts=None)
    record = _record(Runner(choice.kernels, patterns, last, choice.start, mapper).fit(), options)
    size = len(choice.kept)
    theta, status = np.zeros(size), np.full(size, ZEROED, np.int8)
    theta[choice.kept], status[choice.kept] = record.theta, record.status
    if record.converged and not choice.converged:
        message = "Some fits on the path stopped short of a minimum, so the choice may be wrong. Raise --max-iter."
        record = replace(record, converged=False, warnings=(LpsdslWarning("not-converged", message), *record.warnings))
    return replace(record, theta=theta, status=status, se=np.full(size, np.nan), selection=choice.selection)


def _record(outcome: Outcome, options: FitOptions) -> FitRecord:
    sample, fitted = outcome.sample, outcome.estimate
    theta, penalty, objective = fitted.solution.theta, fitted.penalty, fitted.objective
    withheld = None if options.se else "not asked for"
    if options.select or options.bootstrap:
        withheld = "a formula would ignore that the data chose the model; use --bootstrap"
    if fitted.method == "lps" and outcome.doubt:
        withheld = "the bias of `lps` on this data would make its intervals wrong"
    uncertainty = assess(fitted, sample, withheld)
    flatness, covariance = uncertainty.flatness, uncertainty.covariance
    status = np.full(len(theta), ESTIMATED, np.int8)
    status[(penalty.rate > 0) & (theta == penalty.centre)] = ZEROED
    status[flatness.infinite], status[flatness.aliased] = INFINITE, ALIASED
    localized = isinstance(objective, LocalizedPS) and not len(sample.kernels.given)
    return FitRecord(
        method=fitted.method,
        reason=outcome.reason,
        options=options,
        converged=fitted.solution.converged,
        iterations=fitted.solution.iterations,
        starts=fitted.starts,
        n=sample.n,
        patterns=len(sample.patterns),
        rows_dropped=outcome.kept.rows_dropped,
        rows_incomplete=float(sample.patterns.counts @ sample.incomplete),
        theta=theta,
        status=status,
        se=np.full(len(theta), np.nan) if covariance is None else np.sqrt(np.abs(covariance.diagonal())),
        covariance=covariance,
        se_note=uncertainty.note,
        goodness=_goodness(outcome, flatness, int((status == ZEROED).sum())),
        risk=objective.kappa * (fitted.solution.value - penalty.value(theta)) if objective else None,
        localized_log_z=objective.localized_log_z(theta) if isinstance(objective, LocalizedPS) and localized else None,
        warnings=tuple(_warnings(outcome, flatness)),
    )


def _goodness(outcome: Outcome, flatness: Flatness, zeroed: int) -> Goodness:
    sample, fitted = outcome.sample, outcome.estimate
    df_model = sample.kernels.size - flatness.lost_rank - zeroed
    if fitted.method != "mle" and not exact_is_cheap(sample):
        return Goodness(df_model)
    # Where `lps` is trusted, it is as good as at the maximum.
    at_maximum = fitted.solution.converged and (
        fitted.method == "mle" or (fitted.method == "lps" and not outcome.doubt)
    )
    if at_maximum and not sample.kernels.linear:
        df_model = min(df_model, generic_rank(sample))
    return goodness(sample, fitted.solution.theta, df_model, at_maximum)


def _warnings(outcome: Outcome, flatness: Flatness) -> Iterator[LpsdslWarning]:
    fitted = outcome.estimate
    if outcome.doubt:
        yield outcome.doubt
    if not fitted.solution.converged:
        steps = counted(fitted.solution.iterations, "iteration")
        mend = "Raise --max-iter" + ("" if fitted.penalty.covers.all() else ", or add a prior")
        yield LpsdslWarning("not-converged", f"The solver stopped after {steps}, short of a minimum. {mend}.")
    if flatness.infinite.any():
        yield infinite_warning(outcome.sample, flatness.infinite, fitted.method)
    if flatness.aliased.any():
        yield aliased_warning(outcome.sample, flatness.aliased, fitted.method)
    yield from outcome.kept.warnings
