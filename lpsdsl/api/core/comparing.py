"""Comparing fits of the same data, and models that are yet to be fitted to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl import progress
from lpsdsl.api.core.conditions import generator
from lpsdsl.api.core.derived import fitted_rows
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.series import fit_variant, ranges_of, series_warnings, variants
from lpsdsl.data import ReadOptions
from lpsdsl.errors import DataError, FitError, LpsdslWarning
from lpsdsl.fitting import comparison
from lpsdsl.fitting.options import FitOptions, flag
from lpsdsl.fitting.ratio_bootstrap import require_replicates, with_bootstrap_tests
from lpsdsl.inference.likelihood import likelihood
from lpsdsl.language import Program
from lpsdsl.parallel.workers import Workers
from lpsdsl.schema import Patterns

# The options of `fit` that `compare` passes on to the fits that it makes.
FITTING = ("method", "restarts", "missing", "max_iter")


def compare_named(
    things: Sequence[tuple[str, Fitted | Program]],
    data: Any,
    reading: ReadOptions,
    options: FitOptions,
    constants: Mapping[str, Any] | None,
    workers: Workers,
) -> tuple[comparison.FitComparison, list[LpsdslWarning]]:
    """`options.bootstrap` is the number of replicates of each test."""
    models, replicates = [thing for _, thing in things if isinstance(thing, Program)], options.bootstrap
    _require_used(bool(models), data, reading, options, bool(constants), workers)
    ranges, options = ranges_of(constants), replace(options, bootstrap=None)
    listed: list[tuple[str, Fitted | Program]] = []
    for name, thing in things:
        many = isinstance(thing, Program) and variants(name, thing, ranges, models, len(things) == 1)
        listed += many or [(name, thing)]
    if len(listed) < 2:
        raise FitError("it takes two or more fits to compare" + "; give a range, as in --set K=1..5" * bool(models))
    fits, made = [], []
    with progress.task("Fitting the models", len(listed)) as advance:
        for name, thing in listed:
            if isinstance(thing, Program):
                thing = fit_variant(name, thing, data, reading, options, workers)
                made.append((name, thing))
            fits.append((name, thing))
            advance(1)
    entries = [_entry(name, fit) for name, fit in fits]
    comparison.require_comparable(entries)
    rng, warnings = generator(options.seed), series_warnings(made)
    for place, (name, fit) in enumerate(fits):
        if entries[place].log_likelihood is None and data is not None:
            found, n = likelihood(fit.compiled.kernels, fit.theta, _rows(name, fit, data, reading), rng), fit.record.n
            entries[place] = replace(entries[place], log_likelihood=n * found.mean, se=n * found.se)
            warnings += [LpsdslWarning(doubt.code, f"{name}: {doubt.message}") for doubt in found.warnings]
    if not replicates:
        return comparison.compare(entries), warnings + workers.warnings
    rows = [_rows(name, fit, data, reading) for name, fit in fits]
    tested, doubts = with_bootstrap_tests(entries, rows, replicates, options.seed, workers)
    return tested, warnings + doubts + workers.warnings


def _entry(name: str, fit: Fitted) -> comparison.Entry:
    found = fit.record.goodness
    return comparison.Entry(name, fit.compiled.kernels, fit.record, found.log_likelihood, found.log_likelihood_se or 0)


def _require_used(
    has_models: bool, data: Any, reading: ReadOptions, options: FitOptions, has_constants: bool, workers: Workers
) -> None:
    """Nothing that the caller gave may be ignored."""
    if data is None and (has_models or options.bootstrap):
        raise FitError(f"{'a model is fitted first' if has_models else '--bootstrap refits'}, so give the --data")
    if data is None and reading.any_given:
        raise FitError("options for reading go with the data, and none is given")
    for_models = [flag(name) for name in FITTING if getattr(options, name) != getattr(FitOptions, name)]
    if not has_models and (unused := for_models + ["--set"] * has_constants):
        raise FitError(f"{unused[0]} is for model files, and these are all fitted already")
    if workers.option and not (has_models or options.bootstrap):
        raise FitError(f"{workers.option} spreads fits and replicates over workers, and there are none to make")
    if options.bootstrap:
        require_replicates(options.bootstrap)


def _rows(name: str, fit: Fitted, data: Any, reading: ReadOptions) -> Patterns:
    if (patterns := fitted_rows(fit, fit.compiled.read(data, reading))) is None:
        raise DataError(f"{name} was fitted to other rows than these; `score` takes any data")
    return patterns
