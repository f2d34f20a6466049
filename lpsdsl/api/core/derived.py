"""Probabilities of a fit with their sampling errors: the tables of a class model, and `query --intervals`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import require_data_for
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.outcomes import outcomes_of
from lpsdsl.data import Dataset, ReadOptions
from lpsdsl.errors import DataError, FitError, LpsdslWarning, counted
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.classes import class_table, is_class_model, separation
from lpsdsl.fitting.derived import Probabilities
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.fitting.simulation import TRUTH
from lpsdsl.fitting.uncertainty.probabilities import has_errors, why_no_errors
from lpsdsl.fitting.uncertainty.queries import query_intervals
from lpsdsl.fitting.uncertainty.reassessing import can_reassess, reassessed
from lpsdsl.inference.queries import ProbabilityTable
from lpsdsl.outputs.classes import ClassReport
from lpsdsl.outputs.result import Result
from lpsdsl.patterns import MISSING, Patterns
from lpsdsl.warning_codes import Affects, affecting


def fitted_rows(fitted: Fitted, dataset: Dataset) -> Patterns | None:
    """The rows of the data that the fit used, or None if it was fitted to others."""
    sums_out = fitted.record.rows_incomplete or fitted.compiled.structure.hidden_lag is not None
    missing = "marginalize" if sums_out else "drop"
    try:
        patterns = keep_rows(fitted.compiled.kernels, dataset.patterns, missing).patterns
    except DataError:
        return None
    return patterns if fitted.was_fitted_to(dataset.variables, patterns) else None


def _read(fitted: Fitted, data: Any, options: ReadOptions) -> Dataset | None:
    require_data_for(options, data)
    return None if data is None else fitted.compiled.read(data, options)


def _with_errors(fitted: Fitted, rows: Patterns | None) -> Fitted:
    """A fit that was saved without a covariance gets one from its rows."""
    kernels, record = fitted.compiled.kernels, fitted.record
    if rows is None or has_errors(record) or not can_reassess(record):
        return fitted
    # Clusters and strata leave the counts alone, so the fitted rows can be read without them.
    survey, design = record.survey, rows.design
    if survey and not (
        design and design.df == survey.df and (design.population is not None) == survey.finite_population
    ):
        raise DataError(
            "the errors depend on the fit's design; read the data with the same --cluster, --strata or --fpc"
        )
    return replace(fitted, record=replace(reassessed(Sample(kernels, rows), record), classes=None))


def _no_errors(fitted: Fitted, rows: Patterns | None) -> str:
    if rows is None and can_reassess(fitted.record):
        design = ", with the options of its design" * bool(fitted.record.survey)
        return f"the fit holds no covariance; name the fitted data too{design}, and it is computed"
    return why_no_errors(fitted.record)


def classes_of(fitted: Fitted, data: Any, options: ReadOptions, outcome: Any = None) -> Result:
    """Other rows than the fitted ones are only classified."""
    kernels = fitted.compiled.kernels
    if not is_class_model(kernels):
        raise FitError(
            f"classes are the states of a model's one hidden variable, and this model has "
            f"{counted(len(kernels.hidden), 'hidden variable')}; `query --intervals` gives any probability"
        )
    dataset = _read(fitted, data, options)
    fitted_data = fitted_rows(fitted, dataset) if dataset else None
    fitted = _with_errors(fitted, fitted_data)
    record = fitted.record
    warnings = [*fitted.fit_warnings(beyond_data=False), *affecting(Affects.INTERVALS, record.warnings)]
    classes = class_table(kernels, record, fitted_data)
    if dataset and not fitted_data:
        kept = fitted.kept(dataset, None)
        warnings += kept.warnings
        if classes:
            classes = replace(
                classes, separation=separation(kernels, record.theta, kept.patterns, np.array(classes.states))
            )
        classes = classes or class_table(kernels, record, kept.patterns)
        message = "These are not the fitted rows, so the entropy and the classification are not those of the fit."
        warnings += [LpsdslWarning("other-data", message)] * (record.method != TRUTH)
    if classes is None and dataset is None and len(kernels.given):
        raise FitError("the shares depend on the given variables, whose values this fit does not hold; name the data")
    if classes is None:
        raise FitError("the sums behind these profiles are out of reach; `query --intervals` samples them one by one")
    if not (np.isfinite(classes.profiles.se).any() or has_errors(record) or record.method == TRUTH):
        warnings.append(LpsdslWarning("no-errors", f"No errors are shown, since {_no_errors(fitted, fitted_data)}."))
    outcomes = outcomes_of(fitted, outcome, data, options, classes.states)
    return ClassReport(kernels.structure, record, classes, outcomes).result(warnings)


def _query(fitted: Fitted, labels: Sequence[str], given: Any, seed: int) -> ProbabilityTable:
    """Infinite weights can decide an answer given unseen values, but a profile within a class is safe from them."""
    table, kernels = fitted.query(labels, given, seed), fitted.compiled.kernels
    held = np.flatnonzero(conditions.held(fitted.compiled, given).states[0] != MISSING)
    if is_class_model(kernels) and np.isin(held, kernels.hidden).all():
        return replace(
            table, warnings=tuple(warning for warning in table.warnings if warning.code != "no-finite-estimate")
        )
    return table


def queried(
    fitted: Fitted, labels: Sequence[str], given: Any, seed: int, intervals: bool, data: Any, options: ReadOptions
) -> tuple[ProbabilityTable, Probabilities | None]:
    """`data`, the fitted rows, is needed only for `intervals` where the covariance was not saved."""
    if not intervals:
        if data is not None or options.any_given:
            raise FitError("a query reads data only for --intervals")
        return _query(fitted, labels, given, seed), None
    compiled, dataset = fitted.compiled, _read(fitted, data, options)
    fitted_data = fitted_rows(fitted, dataset) if dataset else None
    if dataset and not fitted_data:
        raise DataError("the fit was made from other rows than these, so they cannot give its errors")
    fitted = _with_errors(fitted, fitted_data)
    if not has_errors(fitted.record):
        raise FitError(f"there are no intervals, since {_no_errors(fitted, fitted_data)}")
    table, row = _query(fitted, labels, given, seed), conditions.one_row(compiled, given)
    errors = query_intervals(compiled.kernels, fitted.record, table, row, conditions.generator(seed))
    codes = {warning.code for warning in table.warnings}
    warnings = (
        *table.warnings,
        *(warning for warning in affecting(Affects.INTERVALS, fitted.record.warnings) if warning.code not in codes),
    )
    return replace(table, probability=errors.estimate, warnings=warnings), errors
