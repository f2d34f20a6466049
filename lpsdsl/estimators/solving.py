"""The one way in which a risk and its penalty are handed to Newton's method."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats
from lpsdsl.estimators.blockwise import SubsampledHessian
from lpsdsl.estimators.objective import Objective
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.solvers.newton import Newton, minimize
from lpsdsl.solvers.problem import NewtonSettings, Solution

DEFAULT_TOL = 1e-10
DEFAULT_MAX_ITER = 200
# A table has weights for totals that few rows have, whose curvature vanishes after one step too far.
_DAMPING_WITH_TABLES = 0.01
_SUBSAMPLED_STEPS, _QUICK_FALL = 12, 0.2


def solve(
    objective: Objective,
    penalty: Penalty,
    start: Floats,
    tol: float | None = None,
    max_iter: int | None = None,
    roughly: float | None = None,
) -> Solution:
    """One run of Newton's method. `roughly` is a tolerance for a result that is only a start for another run.

    On long data the steps take their curvature from a subsample for as long as that serves, so each is one pass.
    """
    sample, tol = objective.sample, roughly or tol or DEFAULT_TOL
    settings = NewtonSettings(
        scale=sample.scale,
        tol=tol,
        flat=tol if roughly or penalty.covers.all() else float(np.clip(1e-7 / sample.resolution, 1e-13, 1e-11)),
        max_iter=max_iter or DEFAULT_MAX_ITER,
        dense=objective.dense,
        reuse=objective.convex and objective.products_are_cheap and not penalty.rate.any(),
        convex=objective.convex,
        damping=_DAMPING_WITH_TABLES if sample.kernels.structure.tables else 0.0,
    )
    if objective.pilot is None:
        return minimize(Penalised(objective, penalty), start, settings, penalty.lasso)
    subsampled = SubsampledHessian(objective.rough() if tol >= DEFAULT_TOL else objective)
    first_settings = replace(
        settings, max_iter=min(settings.max_iter, _SUBSAMPLED_STEPS), dense=subsampled.dense, reuse=False, loosest=1e-3
    )
    newton = Newton(Penalised(subsampled, penalty), first_settings, penalty.lasso)
    with progress.task("Fitting") as advance:
        first = newton.run(start, advance)
    *_, before, last = np.inf, np.inf, *np.abs(newton.decrements)
    # Steps that shrink slowly show that the pilot has some curvature wrong, and then its decrement cannot be trusted.
    if (first.converged and last <= _QUICK_FALL * before) or first.iterations == settings.max_iter:
        return replace(first, hessian=None)
    rest = replace(settings, max_iter=settings.max_iter - first.iterations)
    solution = minimize(Penalised(objective, penalty), first.theta, rest, penalty.lasso)
    return replace(solution, iterations=first.iterations + solution.iterations)
