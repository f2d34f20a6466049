"""`query`: the table of some variables, perhaps with its sampling errors; or the likeliest rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.data import ReadOptions
from lpsdsl.errors import DataError, FitError, some_of
from lpsdsl.fitting.classes import is_class_model
from lpsdsl.fitting.uncertainty.probabilities import has_errors
from lpsdsl.fitting.uncertainty.queries import query_intervals
from lpsdsl.inference import queries
from lpsdsl.inference.likeliest import MOST_ROWS, likeliest
from lpsdsl.inference.queries import ProbabilityTable
from lpsdsl.outputs.answers import likeliest_result, query_result
from lpsdsl.outputs.result import Result
from lpsdsl.patterns import MISSING
from lpsdsl.warning_codes import Affects, affecting


def query(model: ModelAt, labels: Sequence[str], given: Any, seed: int, most_likely: int | None) -> Result:
    if most_likely is not None:
        return _likeliest_rows(model, most_likely, labels, given, seed)
    return query_result(model.compiled.variables, _table(model, labels, given, seed), given, None)


def query_fit(
    fitted: Fitted,
    labels: Sequence[str],
    given: Any,
    seed: int,
    most_likely: int | None,
    intervals: bool,
    data: Any,
    reading: ReadOptions,
) -> Result:
    """`data`, the fitted rows, is needed only for `intervals` where the covariance was not saved."""
    if not intervals:
        if data is not None or reading.any_given:
            raise FitError("a query reads data only for --intervals")
        return query(fitted, labels, given, seed, most_likely)
    compiled = fitted.compiled
    rows = fitted.fitted_rows(compiled.read_if_given(data, reading))
    if data is not None and not rows:
        raise DataError("the fit was made from other rows than these, so they cannot give its errors")
    fitted = fitted.with_errors(rows)
    if not has_errors(fitted.record):
        raise FitError(f"there are no intervals, since {fitted.why_no_errors(rows)}")
    table, row = _table(fitted, labels, given, seed), conditions.one_row(compiled, given)
    errors = query_intervals(compiled.kernels, fitted.record, table, row, conditions.generator(seed))
    codes = {warning.code for warning in table.warnings}
    more = (warning for warning in affecting(Affects.INTERVALS, fitted.record.warnings) if warning.code not in codes)
    table = replace(table, probability=errors.estimate, warnings=(*table.warnings, *more))
    return query_result(compiled.variables, table, given, errors)


def _table(model: ModelAt, labels: Sequence[str], given: Any, seed: int) -> ProbabilityTable:
    variables = model.compiled.variables
    if not labels:
        modelled = some_of(v.label for v in variables if v.role != "given")
        raise FitError(f"name one or more variables to query, out of {modelled}")
    asked = [conditions.variable_named(variables, label) for label in labels]
    row = conditions.held(model.compiled, given)
    for v in asked:
        label = variables[v].label
        if variables[v].role == "given":
            raise FitError(f"`{label}` is declared `given`, so the model says nothing of its distribution")
        if asked.count(v) > 1 or row.states[0, v] != MISSING:
            raise FitError(
                f"`{label}` is named twice" if asked.count(v) > 1 else f"`{label}` is both asked for and given"
            )
    row, rng = conditions.one_row(model.compiled, given), conditions.generator(seed)
    answer = queries.query(model.compiled.kernels, model.theta, np.array(asked), row, rng)
    warnings, kernels = answer.warnings + model.warnings_given(row), model.compiled.kernels
    # Infinite weights can decide an answer given unseen values, but a profile within a class is safe from them.
    if is_class_model(kernels) and np.isin(np.flatnonzero(row.states[0] != MISSING), kernels.hidden).all():
        warnings = tuple(warning for warning in warnings if warning.code != "no-finite-estimate")
    return replace(answer, warnings=warnings)


def _likeliest_rows(model: ModelAt, count: Any, labels: Sequence[str], given: Any, seed: int) -> Result:
    """Without `labels`, all visible variables that are not given are searched."""
    kernels, variables = model.compiled.kernels, model.compiled.variables
    evidence = conditions.one_row(model.compiled, given)
    if (count := conditions.whole_number("--most-likely", count, 1)) > MOST_ROWS:
        raise FitError(f"--most-likely gives at most {MOST_ROWS:,} rows")
    named = np.unique([conditions.variable_named(variables, label) for label in labels]).astype(np.intp)
    if len(held := np.setdiff1d(named, evidence.open_variables)):
        raise FitError(f"`{variables[held[0]].label}` is both asked for and given")
    asked = named if len(named) else np.intersect1d(kernels.visible, evidence.open_variables)
    if not len(asked):
        raise FitError("every visible variable is given" + "; name the hidden ones to search" * (not kernels.linear))
    best = likeliest(kernels, model.theta, evidence, asked, count, conditions.generator(seed))
    return likeliest_result(variables, best, asked, model.fit_warnings(beyond_data=True))
