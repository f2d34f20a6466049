"""Residuals as a result."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lpsdsl.fitting.missing import amount, rows_counted
from lpsdsl.inference.residuals import Activity, Cells, Residuals
from lpsdsl.inference.triplets import Triplets
from lpsdsl.outputs.result import CellColumns, Columns, Result, whole_if_possible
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


def _against(table: Residuals | Activity | Triplets) -> dict[str, Any]:
    return {"observed": table.observed, "fitted": table.fitted, "fitted_se": table.fitted_se}


def _degrees_of_freedom(variables: Sequence[Variable], residuals: Residuals, df_model: int | None) -> int | None:
    """Known only for a maximum of the likelihood of these very rows, for which `df_model` is given."""
    if residuals.cells is None or df_model is None or residuals.complete < residuals.n or residuals.surveyed:
        return None
    strata = len(np.unique(residuals.cells.rows.states[:, with_role(variables, "given")], axis=0))
    return len(residuals.cells.observed) - strata - df_model


def residuals_result(structure: Structure, residuals: Residuals, df_model: int | None) -> Result:
    names, variables, n = structure.weight_names, structure.variables, residuals.n
    df = _degrees_of_freedom(variables, residuals, df_model)
    values = {
        "n": whole_if_possible(n),
        "exact": residuals.exact,
        "statistics": Columns(name=names, **_against(residuals), residual=residuals.standardized),
        **dict.fromkeys(["active", "triplets", "cells", "pearson"]),
        "df_resid": df,
    }
    beyond = int((np.abs(residuals.standardized) > 3).sum())
    note = f"A residual is in standard deviations under the model; {beyond:,} of {len(names):,} are beyond 3."
    title = f"The mean of each statistic over {rows_counted(n)}"
    listings = [_means(title, "statistic", names.__getitem__, residuals, _MOST_STATISTICS, 4, note)]
    if activity := residuals.activity:
        values["active"] = Columns(active=np.arange(len(activity.observed)), **_against(activity))
        listings.append(_activity(activity, n))
    if cells := residuals.cells:
        which = [*with_role(variables, "given"), *with_role(variables, "visible")]
        figures = {"observed": cells.observed, "fitted": cells.fitted, "residual": cells.residual}
        columns = CellColumns(variables, which, cells.rows, **figures)
        values |= {"cells": columns, "pearson": cells.pearson}
        listings.append(_cells(columns.cells(), cells, df))
    if triplets := residuals.triplets:
        labels = np.array([variable.label for variable in variables], object)[triplets.variables]
        members = zip(("first", "second", "third"), labels.T.tolist(), strict=True)
        values["triplets"] = Columns(members, **_against(triplets), residual=triplets.standardized)
        listings.append(_triplets(labels, triplets, n))
    notes = _SURVEY_NOTE * residuals.surveyed, _GAPS_NOTE * (residuals.complete < n)
    return Result([*listings, *notes], values, residuals.warnings)


def _shown(residuals: np.ndarray, most: int) -> tuple[list[int], str]:
    if len(residuals) <= most:
        return list(range(len(residuals))), ""
    worst = np.argsort(-np.abs(np.nan_to_num(residuals)), kind="stable")[:_WORST]
    return worst.tolist(), f"; the {_WORST} largest residuals of {len(residuals):,} (--json has all)"


def _fixed(value: float, digits: int) -> str:
    """Rounding noise reads better as 0 than with an exponent."""
    return number(round(float(value), digits), digits)


def _activity(activity: Activity, n: float) -> Listing:
    observed, fitted = n * activity.observed, n * activity.fitted
    errors = n * activity.fitted_se
    which = np.flatnonzero((observed > 0) | (fitted >= 0.05))
    rows = [
        (str(k), amount(observed[k]), _fixed(fitted[k], 1), _fixed(errors[k], 1) if errors[k] else "") for k in which
    ]
    title = f"The number of variables in their high state, in {rows_counted(n)}"
    return Listing(title, ("active", "observed", "fitted", "± se"), rows, ">>>>")


def _means(
    title: str, noun: str, name: Callable[[int], str], table: Residuals | Triplets, most: int, digits: int, note: str
) -> Listing:
    which, cut = _shown(table.standardized, most)
    rows = [
        (
            name(i),
            _fixed(table.observed[i], digits),
            _fixed(table.fitted[i], digits),
            monte_carlo_error(table.fitted_se[i], digits),
            _fixed(table.standardized[i], 2),
        )
        for i in which
    ]
    return Listing(title + cut, (noun, "observed", "fitted", "± se", "residual"), rows, "<>>>>", note, "\n")


def _triplets(labels: np.ndarray, triplets: Triplets, n: float) -> Listing:
    observed, missed, residual = (
        np.sqrt(np.mean(np.nan_to_num(values) ** 2))
        for values in (triplets.observed, triplets.observed - triplets.fitted, triplets.standardized)
    )
    note = (
        f"Root mean squares over all triplets: observed {observed:.3g}, observed - fitted {missed:.3g}, residual "
        f"{residual:.2f}, where chance alone gives at most about 1. "
        f"{int((np.abs(triplets.standardized) > 3).sum()):,} of {len(triplets.observed):,} residuals are beyond 3."
    )
    title = f"Connected correlations of three variables, in {rows_counted(n)}"
    return _means(title, "triplet", lambda i: ",".join(map(spelled, labels[i])), triplets, _WORST, 6, note)


def _cells(states: Sequence[Mapping[str, str]], cells: Cells, df: int | None) -> Listing:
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
