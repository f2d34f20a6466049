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
from lpsdsl.schema import MISSING, Patterns, Rows, Variable


def shared_rows(
    model: Compiled, given: Sequence[Variable], data: Any, reading: ReadOptions
) -> tuple[Dataset, list[LpsdslWarning]]:
    """The model's data without the rows that lack one of `given`, which are the given variables of all the models."""
    dataset = model.read(None, ReadOptions())
    width, read = len(dataset.variables), {variable.column for variable in dataset.variables}
    further = list({variable.column: variable for variable in given if variable.column not in read}.values())
    if not further:
        return dataset, []
    variables = [*dataset.variables, *further]
    patterns = reread_data(data, variables, reading).patterns
    absent = (patterns.rows.states == MISSING) & [variable.role == "given" for variable in variables]
    if not absent[:, width:].any():
        return dataset, []
    lost, columns = (
        absent.any(axis=1),
        sorted(str(v.column) for v, a in zip(variables, absent.T, strict=True) if a.any()),
    )
    if lost.all():
        raise DataError(f"no row has a value in all of {some_of(columns)}, so these models have no rows in common")
    message = (
        f"Every model is fitted to the {amount(patterns.repeats @ ~lost)} of {amount(patterns.total)} rows that have "
        f"a value for {some_of(columns)}, so that their likelihoods can be compared."
    )
    return replace(dataset, patterns=_narrowed(patterns.take(~lost), width)), [LpsdslWarning("rows-dropped", message)]


def _narrowed(patterns: Patterns, width: int) -> Patterns:
    """The patterns of the first `width` variables."""
    rows = Rows(patterns.rows.states[:, :width], {v: reals for v, reals in patterns.rows.reals.items() if v < width})
    if patterns.design is None:
        return Patterns.of(rows, patterns.counts)
    first, rank = distinct_rows(rows.states)
    return Patterns.surveyed(rows.take(first), replace(patterns.design, pattern=rank[patterns.design.pattern]))
