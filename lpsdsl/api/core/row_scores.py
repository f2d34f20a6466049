"""A score for each row, such as each sequence of an alignment."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.data import Dataset, to_frame
from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.inference.sequences import focus_row, row_log_weights


def row_scores(model: ModelAt, dataset: Dataset) -> tuple[Any, tuple[LpsdslWarning, ...]]:
    """The frame, and any doubts. `dataset` was read in its order."""
    kernels, rows = model.compiled.kernels, dataset.patterns.rows
    values = row_log_weights(kernels, model.theta, rows)
    names = {"name": list(dataset.row_names)} if dataset.row_names else {"row": list(range(1, len(rows) + 1))}
    columns: dict[str, Any] = {**names, "log_weight": values}
    if focus := focus_row(kernels.variables):
        columns["effect"] = values - row_log_weights(kernels, model.theta, focus)
    warnings = [*dataset.warnings, *model.doubts_on(dataset.variables, dataset.patterns)]
    if unscored := int(np.isnan(values).sum()):
        message = f"{unscored:,} of {counted(len(rows), 'row')} have a missing cell, and so no score."
        warnings.append(LpsdslWarning("rows-unanswered", message))
    return to_frame(columns).fill_nan(None), tuple(warnings)
