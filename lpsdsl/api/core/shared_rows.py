"""The rows to which all the models of a comparison can be fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.api.core.compiled import Compiled
from lpsdsl.arrays import distinct_rows
from lpsdsl.data import Dataset, ReadOptions, reread_data
from lpsdsl.errors import DataError, LpsdslWarning, some_of
from lpsdsl.fitting.missing import amount
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.schema import Variable


def shared_rows(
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
