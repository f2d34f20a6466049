"""The answers of inference as polars frames, in the data's own spellings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags
from lpsdsl.data import rows_to_frame, to_frame
from lpsdsl.fitting.derived import Probabilities
from lpsdsl.inference.queries import Posteriors, ProbabilityTable
from lpsdsl.inference.residuals import Cells
from lpsdsl.outputs.answers import query_columns
from lpsdsl.outputs.residuals import cell_columns
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.schema import Variable, with_role


def _add(columns: dict[str, Any], name: str, values: Any) -> None:
    """A variable may be called `probability` too, and keeps its name."""
    while name in columns:
        name += "_"
    columns[name] = values


def states_then(rows: Rows, variables: Sequence[Variable], which: Any, figures: dict[str, Any]) -> Any:
    columns: dict[str, Any] = {}
    for v in which:
        _add(columns, variables[v].label, rows_to_frame(rows, variables, [v]).to_series())
    for name, values in figures.items():
        _add(columns, name, values)
    return to_frame(columns)


def query_frame(variables: Sequence[Variable], table: ProbabilityTable, errors: Probabilities | None = None) -> Any:
    return states_then(table.rows, variables, table.variables, query_columns(table, errors))


def prediction_frame(
    variables: Sequence[Variable], posteriors: Posteriors, answered: Flags, with_se: bool | None = None
) -> Any:
    """Each variable's likeliest state and its states' probabilities; rows that are not `answered` stay empty."""
    from_answers = np.where(answered, np.cumsum(answered) - 1, -1)

    def padded(values: Any) -> Any:
        return to_frame({"": values}).to_series().extend_constant(None, 1).gather(from_answers)

    columns: dict[str, Any] = {}
    start = 0
    for v in posteriors.variables.tolist():
        variable = variables[v]
        chances = posteriors.chances[start : start + variable.domain.size]
        start += len(chances)
        likeliest = np.append(chances.argmax(axis=0), MISSING)[from_answers, None]
        _add(columns, variable.label, rows_to_frame(Rows(likeliest), [variable], [0]).to_series())
        for state in range(variable.domain.is_two_state, len(chances)):
            _add(columns, f"{variable.label}={variable.state_names[state]}", padded(chances[state]))
    if posteriors.se.any() if with_se is None else with_se:
        _add(columns, "se", padded(posteriors.se))
    return to_frame(columns)


def cell_frame(variables: Sequence[Variable], cells: Cells) -> Any:
    which = [*with_role(variables, "given"), *with_role(variables, "visible")]
    return states_then(cells.rows, variables, which, cell_columns(cells))
