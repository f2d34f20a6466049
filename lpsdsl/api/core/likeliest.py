"""`query --most-likely`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.frames import states_then
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.errors import FitError
from lpsdsl.inference.likeliest import MOST_ROWS, likeliest
from lpsdsl.outputs.answers import likeliest_result
from lpsdsl.outputs.result import Result
from lpsdsl.patterns import MISSING


def most_likely(model: ModelAt, count: Any, labels: Sequence[str], given: Any, seed: int) -> tuple[Result, Any]:
    """With its rows as a frame. Without `labels`, all visible variables that are not given are searched."""
    kernels, variables = model.compiled.kernels, model.compiled.variables
    evidence = conditions.one_row(model.compiled, given)
    if (count := conditions.whole_number("--most-likely", count, 1)) > MOST_ROWS:
        raise FitError(f"--most-likely gives at most {MOST_ROWS:,} rows")
    named = np.unique([conditions.variable_named(variables, label) for label in labels]).astype(np.intp)
    if len(held := np.setdiff1d(named, evidence.open_variables)):
        raise FitError(f"`{variables[held[0]].label}` is both asked for and given")
    asked = named if len(named) else np.intersect1d(kernels.visible, evidence.open_variables)
    if not len(asked):
        raise FitError("every visible variable is given" + "; name the hidden ones to search" * (not kernels.linear))
    best = likeliest(kernels, model.theta, evidence, asked, count, conditions.generator(seed))
    shown = np.flatnonzero(best.rows.states[0] != MISSING)
    frame = states_then(
        best.rows, variables, shown, {"log_weight": best.log_weight, "exact": [best.exact] * len(best.rows)}
    )
    return likeliest_result(
        variables, best, asked, frame.to_dict(as_series=False), model.fit_warnings(beyond_data=True)
    ), frame
