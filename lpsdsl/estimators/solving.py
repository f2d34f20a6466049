"""The one way in which a risk and its penalty are handed to Newton's method."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Objective
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.solvers.newton import minimize
from lpsdsl.solvers.problem import NewtonSettings, Solution

DEFAULT_TOL = 1e-10
DEFAULT_MAX_ITER = 200
# A table has weights for totals that few rows have, whose curvature vanishes after one step too far.
_CAUTION_WITH_TABLES = 0.01


def solve(
    objective: Objective,
    penalty: Penalty,
    start: Floats,
    tol: float | None = None,
    max_iter: int | None = None,
    roughly: float | None = None,
) -> Solution:
    """One run of Newton's method. `roughly` is a tolerance for a result that is only a start for another run."""
    sample, tol = objective.sample, roughly or tol or DEFAULT_TOL
    settings = NewtonSettings(
        scale=sample.scale,
        tol=tol,
        flat=tol if roughly or penalty.covers.all() else float(np.clip(1e-7 / sample.resolution, 1e-13, 1e-11)),
        max_iter=max_iter or DEFAULT_MAX_ITER,
        dense=objective.dense,
        reuse=objective.convex and objective.products_are_cheap and not penalty.rate.any(),
        convex=objective.convex,
        caution=_CAUTION_WITH_TABLES if sample.kernels.structure.tables else 0.0,
    )
    return minimize(Penalised(objective, penalty), start, settings, penalty.lasso)
