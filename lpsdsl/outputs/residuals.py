"""Residuals as text and as JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lpsdsl.fitting.missing import amount, rows_counted
from lpsdsl.inference.residuals import Activity, Cells, Residuals
from lpsdsl.inference.triplets import Triplets
from lpsdsl.outputs.answers import records
from lpsdsl.outputs.saved import warning_entries
from lpsdsl.outputs.text import number, table, wrapped
from lpsdsl.schema import Variable, with_role
from lpsdsl.symbolic.names import spelled

_MOST_STATISTICS, _MOST_CELLS, _WORST = 60, 64, 20
_SURVEY_NOTE = (
    "The statistics' residuals allow for the survey's design. Those of triplets allow for its weights alone, and "
    "those of cells, like X², for neither: the fit's summary has Rao and Scott's test."
)


def statistic_columns(names: Sequence[str], found: Residuals) -> dict[str, Any]:
    return {
        "name": names,
        "observed": found.observed,
        "fitted": found.fitted,
        "fitted_se": found.fitted_se,
        "residual": found.standardized,
    }


def activity_columns(activity: Activity) -> dict[str, Any]:
    return {
        "active": np.arange(len(activity.observed)),
        "observed": activity.observed,
        "fitted": activity.fitted,
        "fitted_se": activity.fitted_se,
    }


def cell_columns(cells: Cells) -> dict[str, Any]:
    return {"observed": cells.observed, "fitted": cells.fitted, "residual": cells.residual}


def triplet_columns(variables: Sequence[Variable], found: Triplets) -> dict[str, Any]:
    labels = np.array([variable.label for variable in variables], object)[found.variables]
    return {
        **{name: column.tolist() for name, column in zip(("first", "second", "third"), labels.T, strict=True)},
        "observed": found.observed,
        "fitted": found.fitted,
        "fitted_se": found.fitted_se,
        "residual": found.standardized,
    }


def _cell_states(variables: Sequence[Variable], cells: Cells) -> list[dict[str, str]]:
    which = [*with_role(variables, "given"), *with_role(variables, "visible")]
    return [{variables[v].label: variables[v].state_names[row[v]] for v in which} for row in cells.rows.states]


def _degrees_of_freedom(variables: Sequence[Variable], found: Residuals, df_model: int | None) -> int | None:
    """Known only for a maximum of the likelihood of these very rows, for which `df_model` is given."""
    if found.cells is None or df_model is None or found.complete < found.n or found.surveyed:
        return None
    strata = len(np.unique(found.cells.rows.states[:, with_role(variables, "given")], axis=0))
    return len(found.cells.observed) - strata - df_model


def residuals_document(
    names: Sequence[str], variables: Sequence[Variable], found: Residuals, df_model: int | None
) -> dict[str, Any]:
    cells = found.cells
    return {
        "n": int(found.n) if found.n % 1 == 0 else found.n,
        "exact": found.exact,
        "statistics": records(statistic_columns(names, found)),
        "active": records(activity_columns(found.activity)) if found.activity else None,
        "triplets": records(triplet_columns(variables, found.triplets)) if found.triplets else None,
        "cells": records({"cell": _cell_states(variables, cells), **cell_columns(cells)}) if cells else None,
        "pearson": cells.pearson if cells else None,
        "df_resid": _degrees_of_freedom(variables, found, df_model),
        "warnings": warning_entries(found.warnings),
    }


def residuals_text(names: Sequence[str], variables: Sequence[Variable], found: Residuals, df_model: int | None) -> str:
    sections = [_statistics(names, found)]
    if found.activity:
        sections.append(_activity(found.activity, found.complete))
    if found.cells:
        sections.append(_cells(variables, found.cells, _degrees_of_freedom(variables, found, df_model)))
    if found.triplets:
        sections.append(_triplets(variables, found.triplets, found.complete))
    if found.surveyed:
        sections.append(wrapped(_SURVEY_NOTE))
    return "\n\n".join(sections)


def _shown(residuals: np.ndarray, most: int) -> tuple[list[int], str]:
    if len(residuals) <= most:
        return list(range(len(residuals))), ""
    worst = np.argsort(-np.abs(np.nan_to_num(residuals)), kind="stable")[:_WORST]
    return worst.tolist(), f"; the {_WORST} largest residuals of {len(residuals):,} (--json has all)"


def _error(se: float) -> str:
    return number(max(se, 1e-4)) if se else ""


def _fixed(value: float, digits: int) -> str:
    """Rounding noise reads better as 0 than with an exponent."""
    return number(round(float(value), digits), digits)


def _statistics(names: Sequence[str], found: Residuals) -> str:
    which, cut = _shown(found.standardized, _MOST_STATISTICS)
    rows = [
        (
            names[i],
            _fixed(found.observed[i], 4),
            _fixed(found.fitted[i], 4),
            _error(found.fitted_se[i]),
            _fixed(found.standardized[i], 2),
        )
        for i in which
    ]
    title = f"The mean of each statistic over {rows_counted(found.n)}{cut}"
    beyond = int((np.abs(found.standardized) > 3).sum())
    note = f"A residual is in standard deviations under the model; {beyond:,} of {len(names):,} are beyond 3."
    return _section(title, table(("statistic", "observed", "fitted", "± se", "residual"), rows, "<>>>>"), note)


def _activity(activity: Activity, complete: float) -> str:
    observed, fitted = complete * activity.observed, complete * activity.fitted
    errors = complete * activity.fitted_se
    which = np.flatnonzero((observed > 0) | (fitted >= 0.05))
    rows = [
        (str(k), amount(observed[k]), _fixed(fitted[k], 1), _fixed(errors[k], 1) if errors[k] else "") for k in which
    ]
    title = f"The number of variables in their high state, in {amount(complete)} complete rows"
    return _section(title, table(("active", "observed", "fitted", "± se"), rows, ">>>>"))


def _triplets(variables: Sequence[Variable], found: Triplets, complete: float) -> str:
    which, cut = _shown(found.standardized, _WORST)
    rows = [
        (
            ",".join(spelled(variables[v].label) for v in found.variables[i]),
            _fixed(found.observed[i], 6),
            _fixed(found.fitted[i], 6),
            number(max(found.fitted_se[i], 1e-6), 6) if found.fitted_se[i] else "",
            _fixed(found.standardized[i], 2),
        )
        for i in which
    ]
    observed, missed, residual = (
        np.sqrt(np.mean(np.nan_to_num(values) ** 2))
        for values in (found.observed, found.observed - found.fitted, found.standardized)
    )
    note = (
        f"Root mean squares over all triplets: observed {observed:.3g}, observed - fitted {missed:.3g}, residual "
        f"{residual:.2f}, where chance alone gives at most about 1. "
        f"{int((np.abs(found.standardized) > 3).sum()):,} of {len(found.observed):,} residuals are beyond 3."
    )
    title = f"Connected correlations of three variables, in {amount(complete)} complete rows{cut}"
    return _section(title, table(("triplet", "observed", "fitted", "± se", "residual"), rows, "<>>>>"), note)


def _cells(variables: Sequence[Variable], cells: Cells, df: int | None) -> str:
    states: Sequence[Mapping[str, str]] = _cell_states(variables, cells)
    residual = cells.residual
    which, cut = _shown(residual, _MOST_CELLS)
    rows = [
        (*states[i].values(), amount(round(cells.observed[i], 6)), _fixed(cells.fitted[i], 2), _fixed(residual[i], 2))
        for i in which
    ]
    note = f"Pearson's X² = {number(cells.pearson, 3)}"
    note += f" over {len(residual):,} cells." if df is None else f" on {df:,} degrees of freedom."
    if (sparse := int((cells.fitted < 5).sum())) > len(residual) / 5:
        note += f" {sparse:,} cells expect fewer than 5 rows, so it need not follow χ²."
    layout = table((*states[0], "observed", "fitted", "residual"), rows, "<" * len(states[0]) + ">>>")
    return _section(f"The cells of the table{cut}", layout, note)


def _section(title: str, body: str, note: str = "") -> str:
    return "\n".join([wrapped(title), "", body, *([wrapped(note)] if note else [])])
