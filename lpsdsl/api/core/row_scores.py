"""A score for each row, such as each sequence of an alignment."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.data import Dataset, to_frame
from lpsdsl.errors import FitError, LpsdslWarning, counted, some_of
from lpsdsl.inference.sequences import focus_row, row_log_weights
from lpsdsl.patterns import Rows

_FEW_CHANGES, _SHARE_OF_SITES = 3, 0.1


def row_scores(model: ModelAt, dataset: Dataset) -> tuple[Any, tuple[LpsdslWarning, ...]]:
    """The frame, and any warnings. `dataset` was read in its order."""
    kernels, rows = model.compiled.kernels, dataset.patterns.rows
    if kernels.structure.hidden_lag is not None:
        raise FitError("a hidden lag ties the rows together, so none has a log weight of its own; leave out --rows")
    values = row_log_weights(kernels, model.theta, rows)
    names = {"name": list(dataset.row_names)} if dataset.row_names else {"row": list(range(1, len(rows) + 1))}
    columns: dict[str, Any] = {**names, "log_weight": values}
    warnings = [*dataset.warnings, *model.warnings_on(dataset.variables, dataset.patterns)]
    if focus := focus_row(kernels.variables):
        columns["effect"] = values - row_log_weights(kernels, model.theta, focus)
        if len(outside := _changed_outside(dataset, focus)):
            columns["effect"][outside] = np.nan
            message = (
                f"No effect is given for {some_of(dataset.row_names[row] for row in outside)}: each differs from the "
                "focus at a site that the model left out, where the focus has a small letter or a gap."
            )
            warnings.append(LpsdslWarning("rows-unanswered", message))
    warnings += unscored_warning(int(np.isnan(values).sum()), len(rows))
    return to_frame(columns).fill_nan(None), tuple(warnings)


def unscored_warning(unscored: int, rows: int) -> list[LpsdslWarning]:
    message = f"{unscored:,} of {counted(rows, 'row')} have a missing cell, and so no score."
    return [LpsdslWarning("rows-unanswered", message)] if unscored else []


def _changed_outside(dataset: Dataset, focus: Rows) -> list[int]:
    """The variants of the focus with a change that the model cannot see. A distant homologue is no variant."""
    changes = (dataset.patterns.rows.states != focus.states).sum(axis=1)
    if (alignment := dataset.alignment) is None or changes.min() > 0:
        return []
    reference = alignment.left_out(int(changes.argmin()) if alignment.focus is None else alignment.focus)
    variants = np.flatnonzero(changes <= max(_FEW_CHANGES, _SHARE_OF_SITES * focus.states.size))
    return [row for row in variants.tolist() if alignment.left_out(row) != reference]
