"""Comparing fits of the same data; and model files, which are fitted to it once for each value of their constants."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl import progress
from lpsdsl.api.core.compiled import Compiled, compile_program, require_data_for
from lpsdsl.api.core.conditions import generator
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.arrays import distinct_rows
from lpsdsl.comparison.bootstrap import require_replicates, with_bootstrap_tests
from lpsdsl.comparison.bridging import bridged
from lpsdsl.comparison.entries import Entry, require_comparable
from lpsdsl.comparison.ratio_tests import compare
from lpsdsl.data import Dataset, ReadOptions, reread_data
from lpsdsl.errors import DataError, FitError, LpsdslWarning, ModelError, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.checks.reliability import likelihood_method
from lpsdsl.fitting.driver import fit_dataset
from lpsdsl.fitting.missing import amount, keep_rows
from lpsdsl.fitting.options import FitOptions, flag
from lpsdsl.inference.likelihood import likelihood
from lpsdsl.language import Program, parse
from lpsdsl.language.program import Constant
from lpsdsl.outputs.comparison import comparison_result
from lpsdsl.outputs.result import Result
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.parallel.workers import Workers
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.schema import Variable

# The options of `fit` that `compare` passes on to the fits that it makes.
FITTING = ("method", "restarts", "missing", "max_iter")
_MOST_FITS = 200
# These speak of single weights, which a comparison does not show.
_OF_WEIGHTS = ("no-finite-estimate", "few-rows")


def compare_named(
    named: Sequence[tuple[str, Fitted | Program]],
    data: Any,
    reading: ReadOptions,
    options: FitOptions,
    constants: Mapping[str, Any] | None,
    workers: Workers,
) -> Result:
    """`options.bootstrap` is the number of replicates of each test."""
    models, replicates = [source for _, source in named if isinstance(source, Program)], options.bootstrap
    _require_used(bool(models), data, reading, options, bool(constants), workers)
    ranges, options = _ranges_of(constants), replace(options, bootstrap=None)
    listed: list[tuple[str, Fitted | Program]] = []
    for name, source in named:
        many = isinstance(source, Program) and _variants(name, source, ranges, models, len(named) == 1)
        listed += many or [(name, source)]
    if len(listed) < 2:
        declared = [name for model in models for name in _constants_of(model)]
        ranging = f", or give a range, as in --set {declared[0]}=1..5" if declared else ""
        raise FitError(f"it takes two or more fits to compare; name another{ranging}")
    compiled = [
        compile_program(source, data, reading, workers) if isinstance(source, Program) else source.compiled
        for _, source in listed
    ]
    entries, made, warnings = [], [], list[LpsdslWarning]()
    for (name, source), model in zip(progress.track("Fitting the models", listed), compiled, strict=True):
        if isinstance(source, Program):
            dataset, dropped = _shared_rows(model, compiled, data, reading)
            source = _fit_variant(name, model, dataset, options, workers)
            made.append((name, source))
            warnings += [warning for warning in dropped if warning not in warnings]
            rows = source.fitted_rows(dataset)
        else:
            rows = source.fitted_rows(model.read_if_given(data, reading))
        entries.append(Entry(name, model.kernels, source.record, rows))
    require_comparable(entries)
    if data is not None and (others := [entry.name for entry in entries if entry.rows is None]):
        raise DataError(f"{others[0]} was fitted to other rows than these; `score` takes any data")
    rng, warnings = generator(options.seed), warnings + _fit_warnings(made)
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


def _ranges_of(constants: Mapping[str, Any] | None) -> dict[str, list[float]]:
    """Each constant's values, from a number or several."""
    ranges = {}
    for name, given in (constants or {}).items():
        several = isinstance(given, Iterable) and not isinstance(given, str)
        ranges[name] = list(dict.fromkeys(itertools.islice(given, _MOST_FITS + 1))) if several else [given]
        if not ranges[name]:
            raise FitError(f"the range of {name} is empty")
    if math.prod(map(len, ranges.values())) > _MOST_FITS:
        raise FitError(f"these ranges make more than {_MOST_FITS} fits of each model, which is the limit")
    return ranges


def _constants_of(program: Program) -> list[str]:
    return [name for name, meaning in program.names.meanings.items() if isinstance(meaning, Constant)]


def _variants(
    name: str, program: Program, ranges: Mapping[str, Sequence[float]], models: Sequence[Program], alone: bool
) -> Iterator[tuple[str, Program]]:
    """A model takes the constants that it has. One that none of the `models` has is left for the parser to refuse."""
    known = {key for other in models for key in _constants_of(other)}
    declared = [key for key in ranges if key in _constants_of(program) or key not in known]
    for values in itertools.product(*(ranges[key] for key in declared)):
        constants = dict(zip(declared, values, strict=True))
        varied = parse(program.text, program.file, constants) if constants else program
        setting = " ".join(f"{key}={value:g}" for key, value in constants.items() if len(ranges[key]) > 1)
        yield (setting if alone and setting else f"{name} {setting}".rstrip()), varied


def _fit_variant(name: str, compiled: Compiled, dataset: Dataset, options: FitOptions, mapper: Mapper) -> Fitted:
    """Unless told otherwise, at the maximum of the likelihood: a gap between two estimators would pass for evidence."""
    kernels = compiled.kernels
    if options.method == "auto":
        patterns = keep_rows(kernels, dataset.patterns, options.missing or "marginalize").patterns
        if (method := likelihood_method(Sample(kernels, patterns))) is None:
            raise ModelError(f"{name} is too large for maximum likelihood; name one --method for all the fits")
        options = replace(options, method=method)
    record = fit_dataset(kernels, dataset, options, None, mapper)
    return Fitted.of(compiled.fitted_to(dataset), record)


def _fit_warnings(fits: Sequence[tuple[str, Fitted]]) -> list[LpsdslWarning]:
    """Each once, with the names of its fits unless all have it."""
    owners: dict[tuple[str, str], list[str]] = {}
    for name, fit in fits:
        for warning in fit.record.warnings:
            if warning.code not in _OF_WEIGHTS:
                owners.setdefault((warning.code, warning.message), []).append(name)
    return [
        LpsdslWarning(code, message if len(names) == len(fits) > 1 else f"{', '.join(names)}: {message}")
        for (code, message), names in owners.items()
    ]


def _shared_rows(
    model: Compiled, models: Sequence[Compiled], data: Any, reading: ReadOptions
) -> tuple[Dataset, list[LpsdslWarning]]:
    """The model's data without the rows that lack a given variable of any of the `models`."""
    dataset, given = model.read(None, ReadOptions()), [_given(other) for other in models]
    if model.structure.hidden_lag is not None or all(each.keys() == given[0].keys() for each in given):
        return dataset, []
    width, read = len(dataset.variables), {v.column_name for v in dataset.variables}
    further = {column: variable for each in given for column, variable in each.items() if column not in read}
    variables = [*dataset.variables, *further.values()]
    patterns = reread_data(data, variables, reading).patterns if further else dataset.patterns
    absent = (patterns.rows.states == MISSING) & [variable.role == "given" for variable in variables]
    # The reader has already left out the rows that lack a lag.
    lags = {column for each in given for column, variable in each.items() if variable.lag}
    lags -= set.intersection(*map(set, given))
    if not (absent.any() or lags):
        return dataset, []
    lost = absent.any(axis=1)
    columns = sorted({str(v.column) for v, a in zip(variables, absent.T, strict=True) if a.any()} | lags)
    if lost.all():
        raise DataError(f"no row has a value in all of {some_of(columns)}, so these models have no rows in common")
    of = "" if lags else f" of {amount(patterns.total)}"
    message = (
        f"Every model is fitted to the {amount(patterns.repeats @ ~lost)}{of} rows that have "
        f"a value for {some_of(columns)}, so that their likelihoods can be compared."
    )
    return replace(dataset, patterns=_narrowed(patterns.take(~lost), width)), [LpsdslWarning("rows-dropped", message)]


def _given(model: Compiled) -> dict[str, Variable]:
    """Those whose lack costs a row. A hidden Markov model fills its own in."""
    chain = model.structure.hidden_lag is not None
    return {v.column_name: v for v in model.variables if v.role == "given" and not chain}


def _narrowed(patterns: Patterns, width: int) -> Patterns:
    """The patterns of the first `width` variables."""
    rows = Rows(patterns.rows.states[:, :width], {v: reals for v, reals in patterns.rows.reals.items() if v < width})
    if patterns.design is None:
        return Patterns.of(rows, patterns.counts)
    first, rank = distinct_rows(rows.states)
    return Patterns.surveyed(rows.take(first), replace(patterns.design, pattern=rank[patterns.design.pattern]))
