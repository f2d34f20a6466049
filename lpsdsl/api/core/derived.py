"""The tables that follow from a fit: a network's centralities, and latent classes with their outcomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.plot_choices import members_of
from lpsdsl.data import Dataset, ReadOptions, reread_data
from lpsdsl.data.cells import is_number, shown
from lpsdsl.errors import DataError, FitError, LpsdslWarning, counted
from lpsdsl.fitting.classes import class_table, is_class_model, separation
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.fitting.outcomes import Outcome, outcome
from lpsdsl.fitting.simulation import TRUTH
from lpsdsl.fitting.uncertainty.probabilities import has_errors
from lpsdsl.networks.centrality import centralities, edge_figures
from lpsdsl.networks.graph import Graph
from lpsdsl.outputs.centrality import centrality_result
from lpsdsl.outputs.classes import ClassReport
from lpsdsl.outputs.result import Result
from lpsdsl.patterns import MISSING, Patterns
from lpsdsl.schema import Domain, Variable
from lpsdsl.warning_codes import Affects, affecting

_MOST_LEVELS = 20


def centralities_of(fitted: Fitted, data: Any, reading: ReadOptions, groups: Any) -> Result:
    """With what spoils them: the warnings from reading, and those of the fit that bear on its edges."""
    compiled, record = fitted.compiled, fitted.record
    Graph(compiled.structure).require_network("centrality")
    dataset = compiled.read_if_given(data, reading)
    kept = fitted.kept(dataset, "drop") if dataset else None
    members = None if groups is None else members_of(groups, [variable.label for variable in compiled.variables])
    measures = centralities(compiled.kernels, record, kept.patterns if kept else None, members)
    warnings = (kept.warnings if kept else ()) + affecting(Affects.EDGES, record.warnings)
    return centrality_result(measures, edge_figures(compiled.structure, record), warnings)


def classes_of(fitted: Fitted, data: Any, options: ReadOptions, outcome: Any = None) -> Result:
    """Other rows than the fitted ones are only classified."""
    kernels = fitted.compiled.kernels
    if not is_class_model(kernels):
        raise FitError(
            f"classes are the states of a model's one hidden variable, and this model has "
            f"{counted(len(kernels.hidden), 'hidden variable')}; `query --intervals` gives any probability"
        )
    dataset = fitted.compiled.read_if_given(data, options)
    fitted_data = fitted.fitted_rows(dataset)
    fitted = fitted.with_errors(fitted_data)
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
        warnings.append(LpsdslWarning("no-errors", f"No errors are shown, since {fitted.why_no_errors(fitted_data)}."))
    outcomes = outcomes_of(fitted, outcome, data, options, classes.states)
    return ClassReport(kernels.structure, record, classes, outcomes).result(warnings)


def outcomes_of(fitted: Fitted, names: Any, data: Any, options: ReadOptions, classes: Sequence[int]) -> list[Outcome]:
    """`names` is one column's, several, or None."""
    kernels, variables, outcomes = fitted.compiled.kernels, fitted.compiled.variables, []
    for name in dict.fromkeys(conditions.listed(names)):
        if data is None:
            raise FitError("--outcome takes a column of the data, which the fit does not hold; name the data")
        if any(variable.lag for variable in variables):
            raise FitError("--outcome is for classes that rows keep, and this model has lags")
        if any(variable.column and variable.column.casefold() == str(name).casefold() for variable in variables):
            raise FitError(f"{shown(name)} is in the model, so it helped to make the classes, and is no outcome")
        dataset = _with_column(variables, str(name), data, options)
        patterns = dataset.patterns.take(dataset.patterns.rows.states[:, -1] != MISSING)
        if not len(patterns):
            raise DataError(f"every cell of {shown(name)} is missing")
        patterns = Patterns.surveyed(patterns.rows, patterns.design) if patterns.design else patterns
        patterns = keep_rows(kernels, patterns, "marginalize").patterns
        outcomes.append(outcome(kernels, fitted.record, patterns, dataset.variables[-1], np.array(classes)))
    return outcomes


def _with_column(variables: Sequence[Variable], name: str, data: Any, options: ReadOptions) -> Dataset:
    """The column has levels if it holds a few words or value labels, and is otherwise a number."""
    column = Variable(name, name, "given", Domain("categorical"), name, time=variables[0].time)
    try:
        dataset = reread_data(data, [*variables, column], options)
        levels = dataset.variables[-1].domain.levels
        if len(levels) <= _MOST_LEVELS and not all(map(is_number, levels)):
            return dataset
    except DataError:
        # There may be too many values for levels. Any other fault comes up again.
        pass
    return reread_data(data, [*variables, replace(column, domain=Domain("real"))], options)
