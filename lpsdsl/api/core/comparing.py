"""Comparing fits of the same data, and models that are yet to be fitted to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl import progress
from lpsdsl.api.core.compiled import Compiled, compile_program, require_data_for
from lpsdsl.api.core.conditions import generator
from lpsdsl.api.core.derived import fitted_rows
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.series import constants_of, fit_variant, ranges_of, series_warnings, variants
from lpsdsl.api.core.shared_rows import shared_rows
from lpsdsl.comparison.bootstrap import require_replicates, with_bootstrap_tests
from lpsdsl.comparison.bridging import bridged
from lpsdsl.comparison.entries import Entry, require_comparable
from lpsdsl.comparison.ratio_tests import compare
from lpsdsl.data import ReadOptions
from lpsdsl.errors import DataError, FitError, LpsdslWarning
from lpsdsl.fitting.options import FitOptions, flag
from lpsdsl.inference.likelihood import likelihood
from lpsdsl.language import Program
from lpsdsl.outputs.comparison import comparison_result
from lpsdsl.outputs.result import Result
from lpsdsl.parallel.workers import Workers

# The options of `fit` that `compare` passes on to the fits that it makes.
FITTING = ("method", "restarts", "missing", "max_iter")


def compare_named(
    things: Sequence[tuple[str, Fitted | Program]],
    data: Any,
    reading: ReadOptions,
    options: FitOptions,
    constants: Mapping[str, Any] | None,
    workers: Workers,
) -> Result:
    """`options.bootstrap` is the number of replicates of each test."""
    models, replicates = [thing for _, thing in things if isinstance(thing, Program)], options.bootstrap
    _require_used(bool(models), data, reading, options, bool(constants), workers)
    ranges, options = ranges_of(constants), replace(options, bootstrap=None)
    listed: list[tuple[str, Fitted | Program]] = []
    for name, thing in things:
        many = isinstance(thing, Program) and variants(name, thing, ranges, models, len(things) == 1)
        listed += many or [(name, thing)]
    if len(listed) < 2:
        declared = [name for model in models for name in constants_of(model)]
        ranging = f", or give a range, as in --set {declared[0]}=1..5" if declared else ""
        raise FitError(f"it takes two or more fits to compare; name another{ranging}")
    compiled = [_compiled(thing, data, reading, workers) for _, thing in listed]
    entries, made, warnings = [], [], list[LpsdslWarning]()
    with progress.task("Fitting the models", len(listed)) as advance:
        for (name, thing), model in zip(listed, compiled, strict=True):
            if isinstance(thing, Program):
                dataset, dropped = shared_rows(model, compiled, data, reading)
                thing = fit_variant(name, model, dataset, options, workers)
                made.append((name, thing))
                warnings += [warning for warning in dropped if warning not in warnings]
                rows = fitted_rows(thing, dataset)
            else:
                rows = None if data is None else fitted_rows(thing, model.read(data, reading))
            entries.append(Entry(name, model.kernels, thing.record, rows))
            advance(1)
    require_comparable(entries)
    if data is not None and (others := [entry.name for entry in entries if entry.rows is None]):
        raise DataError(f"{others[0]} was fitted to other rows than these; `score` takes any data")
    rng, warnings = generator(options.seed), warnings + series_warnings(made)
    for place, entry in enumerate(entries):
        if entry.log_likelihood is None and entry.rows:
            estimate, record = likelihood(entry.kernels, entry.record.theta, entry.rows, rng), entry.record
            total, se = record.n * estimate.mean, record.n * estimate.se
            goodness = replace(record.goodness, log_likelihood=total, log_likelihood_se=se)
            entries[place] = replace(entry, record=replace(record, goodness=goodness))
            warnings += [LpsdslWarning(each.code, f"{entry.name}: {each.message}") for each in estimate.warnings]
    entries = bridged(entries, rng)
    if not replicates:
        return comparison_result(compare(entries, options.seed, workers), warnings + workers.warnings)
    tested, failures = with_bootstrap_tests(entries, replicates, options.seed, workers)
    return comparison_result(tested, warnings + failures + workers.warnings)


def _compiled(thing: Fitted | Program, data: Any, reading: ReadOptions, workers: Workers) -> Compiled:
    return compile_program(thing, data, reading, workers) if isinstance(thing, Program) else thing.compiled


def _require_used(
    has_models: bool, data: Any, reading: ReadOptions, options: FitOptions, has_constants: bool, workers: Workers
) -> None:
    """Nothing that the caller gave may be ignored."""
    if data is None and (has_models or options.bootstrap):
        raise FitError(f"{'a model is fitted first' if has_models else '--bootstrap refits'}, so give the --data")
    require_data_for(reading, data)
    for_models = [flag(name) for name in FITTING if getattr(options, name) != getattr(FitOptions, name)]
    if not has_models and (unused := for_models + ["--set"] * has_constants):
        raise FitError(f"{unused[0]} is for model files, and these are all fitted already")
    if workers.option and not (has_models or options.bootstrap):
        raise FitError(f"{workers.option} spreads fits and replicates over workers, and there are none to make")
    if options.bootstrap:
        require_replicates(options.bootstrap)
