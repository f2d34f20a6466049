"""Residuals as a result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lpsdsl.fitting.missing import amount, rows_counted
from lpsdsl.inference.residuals import Activity, Cells, Residuals
from lpsdsl.inference.triplets import Triplets
from lpsdsl.outputs.result import Columns, Result, whole_if_possible
from lpsdsl.outputs.text import Listing, monte_carlo_error, number
from lpsdsl.schema import Variable, with_role
from lpsdsl.symbolic.names import spelled
from lpsdsl.symbolic.structure import Structure

_MOST_STATISTICS, _MOST_CELLS, _WORST = 60, 64, 20
_GAPS_NOTE = "The model fills in the missing cells of the observed figures, so the residuals tend to be too small."
_SURVEY_NOTE = (
    "The statistics' residuals allow for the survey's design. Those of triplets allow for its weights alone, and "
    "those of cells, like X², for neither: the fit's summary has Rao and Scott's test."
)


def cell_columns(cells: Cells) -> dict[str, Any]:
    return {"observed": cells.observed, "fitted": cells.fitted, "residual": cells.residual}


def _against(table: Residuals | Activity | Triplets) -> dict[str, Any]:
    return {"observed": table.observed, "fitted": table.fitted, "fitted_se": table.fitted_se}


def _triplet_columns(variables: Sequence[Variable], triplets: Triplets) -> Columns:
    first, second, third = np.array([variable.label for variable in variables], object)[triplets.variables].T.tolist()
    return Columns(first=first, second=second, third=third, **_against(triplets), residual=triplets.standardized)


def _cell_states(variables: Sequence[Variable], cells: Cells) -> list[dict[str, str]]:
    which = [*with_role(variables, "given"), *with_role(variables, "visible")]
    return [{variables[v].label: variables[v].state_names[row[v]] for v in which} for row in cells.rows.states]


def _degrees_of_freedom(variables: Sequence[Variable], residuals: Residuals, df_model: int | None) -> int | None:
    """Known only for a maximum of the likelihood of these very rows, for which `df_model` is given."""
    if residuals.cells is None or df_model is None or residuals.complete < residuals.n or residuals.surveyed:
        return None
    strata = len(np.unique(residuals.cells.rows.states[:, with_role(variables, "given")], axis=0))
    return len(residuals.cells.observed) - strata - df_model


def residuals_result(structure: Structure, residuals: Residuals, df_model: int | None) -> Result:
    names, variables = structure.weight_names, structure.variables
    activity, cells, triplets = residuals.activity, residuals.cells, residuals.triplets
    df = _degrees_of_freedom(variables, residuals, df_model)
    parts: list[Listing | str] = [
        _statistics(names, residuals),
        _activity(activity, residuals.n) if activity else "",
        _cells(variables, cells, df) if cells else "",
        _triplets(variables, triplets, residuals.n) if triplets else "",
        _SURVEY_NOTE * residuals.surveyed,
        _GAPS_NOTE * (residuals.complete < residuals.n),
    ]
    values = {
        "n": whole_if_possible(residuals.n),
        "exact": residuals.exact,
        "statistics": Columns(name=names, **_against(residuals), residual=residuals.standardized),
        "active": activity and Columns(active=np.arange(len(activity.observed)), **_against(activity)),
        "triplets": triplets and _triplet_columns(variables, triplets),
        "cells": cells and Columns(cell=_cell_states(variables, cells), **cell_columns(cells)),
        "pearson": cells and cells.pearson,
        "df_resid": df,
    }
    return Result(parts, values, residuals.warnings, titled=True)


def _shown(residuals: np.ndarray, most: int) -> tuple[list[int], str]:
    if len(residuals) <= most:
        return list(range(len(residuals))), ""
    worst = np.argsort(-np.abs(np.nan_to_num(residuals)), kind="stable")[:_WORST]
    return worst.tolist(), f"; the {_WORST} largest residuals of {len(residuals):,} (--json has all)"


def _fixed(value: float, digits: int) -> str:
    """Rounding noise reads better as 0 than with an exponent."""
    return number(round(float(value), digits), digits)


def _statistics(names: Sequence[str], residuals: Residuals) -> Listing:
    which, cut = _shown(residuals.standardized, _MOST_STATISTICS)
    rows = [
        (
            names[i],
            _fixed(residuals.observed[i], 4),
            _fixed(residuals.fitted[i], 4),
            monte_carlo_error(residuals.fitted_se[i]),
            _fixed(residuals.standardized[i], 2),
        )
        for i in which
    ]
    title = f"The mean of each statistic over {rows_counted(residuals.n)}{cut}"
    beyond = int((np.abs(residuals.standardized) > 3).sum())
    note = f"A residual is in standard deviations under the model; {beyond:,} of {len(names):,} are beyond 3."
    return Listing(title, ("statistic", "observed", "fitted", "± se", "residual"), rows, "<>>>>", note, "\n")


def _activity(activity: Activity, n: float) -> Listing:
    observed, fitted = n * activity.observed, n * activity.fitted
    errors = n * activity.fitted_se
    which = np.flatnonzero((observed > 0) | (fitted >= 0.05))
    rows = [
        (str(k), amount(observed[k]), _fixed(fitted[k], 1), _fixed(errors[k], 1) if errors[k] else "") for k in which
    ]
    title = f"The number of variables in their high state, in {rows_counted(n)}"
    return Listing(title, ("active", "observed", "fitted", "± se"), rows, ">>>>")


def _triplets(variables: Sequence[Variable], residuals: Triplets, n: float) -> Listing:
    which, cut = _shown(residuals.standardized, _WORST)
    rows = [
        (
            ",".join(spelled(variables[v].label) for v in residuals.variables[i]),
            _fixed(residuals.observed[i], 6),
            _fixed(residuals.fitted[i], 6),
            monte_carlo_error(residuals.fitted_se[i], 6),
            _fixed(residuals.standardized[i], 2),
        )
        for i in which
    ]
    observed, missed, residual = (
        np.sqrt(np.mean(np.nan_to_num(values) ** 2))
        for values in (residuals.observed, residuals.observed - residuals.fitted, residuals.standardized)
    )
    note = (
        f"Root mean squares over all triplets: observed {observed:.3g}, observed - fitted {missed:.3g}, residual "
        f"{residual:.2f}, where chance alone gives at most about 1. "
        f"{int((np.abs(residuals.standardized) > 3).sum()):,} of {len(residuals.observed):,} residuals are beyond 3."
    )
    title = f"Connected correlations of three variables, in {rows_counted(n)}{cut}"
    return Listing(title, ("triplet", "observed", "fitted", "± se", "residual"), rows, "<>>>>", note, "\n")


def _cells(variables: Sequence[Variable], cells: Cells, df: int | None) -> Listing:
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
    header, align = (*states[0], "observed", "fitted", "residual"), "<" * len(states[0]) + ">>>"
    return Listing(f"The cells of the table{cut}", header, rows, align, note, "\n")
