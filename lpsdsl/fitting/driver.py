"""One fit, from the data to its record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.estimators.lps import LocalizedPS
from lpsdsl.estimators.mle import exact_is_affordable
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.auto import Runner, likely_method, replicating_method
from lpsdsl.fitting.checks.causes import aliased_warning, infinite_warning
from lpsdsl.fitting.checks.classes import class_warnings
from lpsdsl.fitting.checks.few_rows import with_few_rows
from lpsdsl.fitting.classes import class_table
from lpsdsl.fitting.digests import digests
from lpsdsl.fitting.estimation import Estimate, Flatness
from lpsdsl.fitting.goodness import with_adjusted_df
from lpsdsl.fitting.imputation import sums_out_quickly
from lpsdsl.fitting.methods import method_class, method_named
from lpsdsl.fitting.missing import Kept, rows_answered
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import ESTIMATED, ZEROED, FitRecord, statuses
from lpsdsl.fitting.refitting import Refitter
from lpsdsl.fitting.resampling import FOLDS, require_rows, split
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.fitting.selection.rules.base import Selected, Selector
from lpsdsl.fitting.survey.figures import survey_warnings, surveyed
from lpsdsl.fitting.uncertainty.bootstrap import bootstrapped, require_bootstrap
from lpsdsl.fitting.uncertainty.subsamples import require_stability, with_stability
from lpsdsl.inference.family import sketch_family
from lpsdsl.inference.markov import answered, is_start
from lpsdsl.parallel.tasks import Mapper, in_turn
from lpsdsl.patterns import Patterns

MOST_CLASSES = 200


def fit_dataset(
    kernels: Kernels, dataset: Dataset, options: FitOptions, start: Floats | None = None, mapper: Mapper = in_turn
) -> FitRecord:
    """`mapper` runs the restarts, folds and replicates."""
    patterns = dataset.patterns
    if start is not None and options.method != "auto" and not method_class(options.method).iterates:
        raise FitError(f"method `{options.method}` is a closed form, and does not take --start")
    if options.bootstrap:
        require_bootstrap(kernels, patterns, options.bootstrap)
    if options.stability:
        require_stability(kernels, patterns, options.stability)
    _require_few_states(kernels)
    _require_whole_series(kernels, patterns, options)
    selector, kept = None, np.ones(kernels.size, bool)
    if options.select:
        selector, sample, chosen, fitted, record = _selected(kernels, patterns, options, start, mapper)
        name, kept = selector.method.name, chosen.kept
    else:
        fitted, record = _fitted(Runner(kernels, patterns, options, start, mapper), options)
        name, sample = replicating_method(options, fitted), fitted.sample
    if options.bootstrap or options.stability:
        refitter = Refitter(sample, replace(options, method=name, restarts=None), record.theta, selector)
        if name != record.method:
            refitter = refitter.centred(fitted.sample, kept, record.status == ESTIMATED)
        record = bootstrapped(record, refitter, mapper) if options.bootstrap else record
        record = with_stability(record, refitter, mapper) if options.stability else record
    record = replace(record, classes=class_table(kernels, record, fitted.sample.patterns))
    record = replace(record, family=sketch_family(kernels, fitted.sample.patterns.pilot))
    visible, given = digests(dataset.variables, fitted.sample.patterns)
    warnings = record.warnings + dataset.warnings
    return replace(record, data_digest=visible, given_digests=given, notes=dataset.notes, warnings=warnings)


def has_tasks(kernels: Kernels, options: FitOptions, started: bool) -> bool:
    """Whether the fit has replicates, folds or restarts to spread over workers."""
    method = method_named(likely_method(kernels, options), options)
    folded = options.select and rule_class(options.select).folded
    return bool(options.bootstrap or options.stability or folded or method.has_tasks(kernels, started))


def _require_few_states(kernels: Kernels) -> None:
    for variable in (kernels.variables[v] for v in kernels.hidden):
        if variable.domain.kind == "categorical" and variable.domain.size > MOST_CLASSES:
            raise FitError(
                f"`{variable.label}` has {variable.domain.size:,} classes, and a fit takes at most {MOST_CLASSES}. "
                "`compare` finds how many the data support"
            )


def _require_whole_series(kernels: Kernels, patterns: Patterns, options: FitOptions) -> None:
    if kernels.structure.hidden_lag is None or not (options.bootstrap or options.stability or options.select):
        return
    if options.select:
        raise FitError("--select does not serve a hidden Markov model; `compare` chooses among such models")
    assert patterns.design and patterns.design.cluster is not None
    if np.diff(patterns.design.cluster)[~is_start(kernels, patterns.rows)[1:]].any():
        raise FitError(
            "a hidden Markov model is resampled by whole units, but here the clusters cut through them. "
            "The fit has standard errors without --bootstrap and --stability"
        )


def _selected(
    kernels: Kernels, patterns: Patterns, options: FitOptions, start: Floats | None, mapper: Mapper
) -> tuple[Selector, Sample, Selected, Estimate, FitRecord]:
    """The rule, the rows that it saw, its choice, and the fit and record of the chosen model."""
    rule, choosing = rule_class(str(options.select)), options
    missing = options.missing
    if options.method == "auto" and missing in (None, "marginalize") and not (rule.shrinks or kernels.ignores_gaps):
        whole = Sample(kernels, patterns)
        exact = exact_is_affordable(whole) if missing else whole.has_gaps and sums_out_quickly(whole)
        missing, choosing = "marginalize", replace(options, missing="marginalize" if exact else None)
    if options.method == "auto" and not (rule.shrinks or kernels.space.connected):
        # Pseudo-likelihood cannot weigh rows that no single change connects.
        choosing = replace(choosing, method="mle")
    kept, sample = Runner(kernels, patterns, replace(options, missing=missing)).rows_for(rule.method_for(choosing))
    folds = None
    if rule.folded:
        require_rows(sample.patterns, f"--select {options.select}", 2 * FOLDS)
        if not sample.is_long:
            folds = split(sample.patterns, np.random.default_rng(options.seed))
    selector = rule.of(sample, choosing, start, mapper)
    chosen = selector.choose(sample, folds, mapper)
    if fitted := selector.shrunken_estimate(chosen, sample):
        record = _record(fitted, kept, options)
    else:
        fitted, record = _last_fit(chosen, patterns, options, mapper)
    return selector, sample, chosen, fitted, _with_zeros(chosen, record)


def _last_fit(chosen: Selected, patterns: Patterns, options: FitOptions, mapper: Mapper) -> tuple[Estimate, FitRecord]:
    # With hidden variables the restarts were spent before the path.
    last = options if chosen.kernels.linear else replace(options, restarts=None)
    return _fitted(Runner(chosen.kernels, patterns, last, chosen.start, mapper), options)


def _with_zeros(chosen: Selected, record: FitRecord) -> FitRecord:
    """The record of the chosen model's fit, with the weights that it lacks put back."""
    size = len(chosen.kept)
    theta, status = np.zeros(size), np.full(size, ZEROED, np.int8)
    theta[chosen.kept], status[chosen.kept] = record.theta, record.status
    if record.converged and not chosen.converged:
        message = "Some fits on the path stopped short of a minimum, so the choice may be wrong. Raise --max-iter."
        record = replace(record, converged=False, warnings=(LpsdslWarning("not-converged", message), *record.warnings))
    record = replace(record, undetermined=record.undetermined and record.undetermined.among(chosen.kept))
    return replace(record, theta=theta, status=status, se=np.full(size, np.nan), selection=chosen.selection)


def _fitted(runner: Runner, options: FitOptions) -> tuple[Estimate, FitRecord]:
    fitted = runner.fit()
    return fitted, _record(fitted, runner.rows_for(fitted.method.name)[0], options)


def _record(fitted: Estimate, kept: Kept, options: FitOptions) -> FitRecord:
    sample, method = fitted.sample, fitted.method
    theta, penalty, objective = fitted.solution.theta, fitted.penalty, fitted.objective
    withheld = None if options.se else "not asked for"
    if options.select or options.bootstrap:
        withheld = "a formula would ignore that the data chose the model; use --bootstrap"
    uncertainty = method.uncertainty(fitted, method.bias(filter(None, [fitted.warning])) or withheld)
    flatness = uncertainty.flatness
    status = statuses(flatness.aliased, flatness.infinite, (penalty.rate > 0) & (theta == penalty.centre))
    note, crowding = with_few_rows(fitted, uncertainty)
    goodness = method.goodness(fitted, len(theta) - flatness.lost_rank - int((status == ZEROED).sum()))
    goodness = with_adjusted_df(sample, goodness, flatness.infinite, ~penalty.covers)
    survey, goodness = surveyed(fitted, uncertainty, goodness)
    n, incomplete = rows_answered(sample.kernels, sample.patterns), sample.incomplete_rows
    if sample.is_markov:
        incomplete = float(
            sample.patterns.repeats @ (sample.incomplete & answered(sample.kernels, sample.patterns.rows))
        )
    return FitRecord(
        method=method.name,
        reason=fitted.reason,
        options=options,
        converged=fitted.solution.converged,
        iterations=fitted.solution.iterations,
        starts=fitted.starts,
        reached=fitted.reached,
        undetermined=uncertainty.undetermined,
        n=n,
        patterns=len(sample.occasions.kinds if sample.is_markov else sample.patterns),
        rows_dropped=kept.rows_dropped,
        rows_incomplete=incomplete * (not sample.kernels.ignores_gaps),
        theta=theta,
        status=status,
        se=uncertainty.se,
        covariance=uncertainty.covariance,
        se_note=note,
        goodness=goodness,
        survey=survey,
        risk=objective.kappa * (fitted.solution.value - penalty.value(theta)) if objective else None,
        localized_log_z=objective.localized_log_z(theta) if isinstance(objective, LocalizedPS) else None,
        warnings=(*_warnings(fitted, flatness), *crowding, *survey_warnings(fitted), *kept.warnings),
        near_maximum=fitted.near_maximum,
    )


def _warnings(fitted: Estimate, flatness: Flatness) -> Iterator[LpsdslWarning]:
    if fitted.warning:
        yield fitted.warning
    if not fitted.solution.converged:
        yield LpsdslWarning("not-converged", fitted.method.shortfall(fitted))
    if flatness.infinite.any():
        yield infinite_warning(fitted, flatness.infinite)
    yield from (of_classes := list(class_warnings(fitted)))
    if flatness.aliased.any() and all(warning.code != "not-identified" for warning in of_classes):
        yield aliased_warning(fitted, flatness.aliased, flatness.infinite)
