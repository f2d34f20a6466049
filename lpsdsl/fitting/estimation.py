"""What a method gives back, and the one way in which risks are handed to Newton's method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.fitting.options import FitOptions
from lpsdsl.solvers.newton import minimize
from lpsdsl.solvers.problem import NewtonSettings, Solution

if TYPE_CHECKING:
    from lpsdsl.fitting.methods.base import Method

DEFAULT_TOL = 1e-10
DEFAULT_MAX_ITER = 200
# A table has weights for totals that few rows have, whose curvature vanishes after one step too far.
_CAUTION_WITH_TABLES = 0.01


@dataclass(frozen=True, eq=False)
class Estimate:
    """One method's fit to one sample. `objective` is None for the methods that minimise none.

    `doubt` warns that the method cannot be trusted here, and `reason` says why `auto` chose it.
    `near_maximum` says that `auto` found it as good as the maximum of the likelihood.
    """

    method: Method
    sample: Sample
    solution: Solution
    penalty: Penalty
    objective: Objective | None = None
    starts: int = 1
    doubt: LpsdslWarning | None = None
    reason: str | None = None
    near_maximum: bool = False
    # How many of the starts came to the best value, where that can be told.
    reached: int | None = None


def solve(
    objective: Objective, penalty: Penalty, start: Floats, options: FitOptions, roughly: float | None = None
) -> Solution:
    """One run of Newton's method. `roughly` is a tolerance for a result that is only a start for another run."""
    sample, tol = objective.sample, roughly or options.tol or DEFAULT_TOL
    settings = NewtonSettings(
        scale=sample.scale,
        tol=tol,
        flat=tol if roughly or penalty.covers.all() else float(np.clip(1e-7 / sample.resolution, 1e-13, 1e-11)),
        max_iter=options.max_iter or DEFAULT_MAX_ITER,
        dense=objective.dense,
        reuse=objective.convex and objective.products_are_cheap and not penalty.rate.any(),
        convex=objective.convex,
        caution=_CAUTION_WITH_TABLES if sample.kernels.structure.tables else 0.0,
        lasso=penalty.lasso,
    )
    return minimize(Penalised(objective, penalty), start, settings)
