"""`classes --outcome`: other columns of the data, by class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.api.core.fitted import Fitted
from lpsdsl.data import Dataset, ReadOptions, reread_data
from lpsdsl.data.cells import is_number, shown
from lpsdsl.errors import DataError, FitError
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.fitting.outcomes import Outcome, outcome
from lpsdsl.patterns import MISSING, Patterns
from lpsdsl.schema import Domain, Variable

_MOST_LEVELS = 20


def outcomes_of(fitted: Fitted, names: Any, data: Any, options: ReadOptions, classes: Sequence[int]) -> list[Outcome]:
    """`names` is one column's, several, or None."""
    kernels, variables, outcomes = fitted.compiled.kernels, fitted.compiled.variables, []
    for name in dict.fromkeys([names] if isinstance(names, str) else names or ()):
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
