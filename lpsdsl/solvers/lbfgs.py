"""L-BFGS: for the long first stretch of a non-convex problem, and for problems too large for Newton steps.

It works in the precision of its start, and keeps no vector that it can do without, since one may hold millions.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, chunks
from lpsdsl.solvers.problem import Operator, Point, Smooth, Solution

# A step, the change of the gradient along it, and their product.
History = deque[tuple[Floats, Floats, float]]
# Whether a point is near enough to the minimum, given the decrease that the next step promises.
Enough = Callable[[Point, float], bool]


def descend(
    problem: Smooth,
    start: Floats,
    scale: Floats | float,
    steps: int,
    tol: float | Enough,
    memory: int = 30,
    refresh: int = 25,
) -> Solution:
    """Take up to `steps` steps, or stop once one promises less than `tol`, which may be a rule instead.

    `scale` is the effect of a unit of each coordinate. The last `memory` steps shape the next, and the
    preconditioner is made anew after every `refresh`.
    """
    point, history = problem.at(start), History()
    count, converged = 0, False
    enough = tol if callable(tol) else lambda _, promised: promised < tol
    with progress.task("Fitting") as advance:
        while count < steps:
            advance(1)
            if count % refresh == 0:
                precondition = problem.preconditioner(point, True) or (lambda gradient: gradient / scale**2)
            step = _direction(history, point.gradient, precondition)
            if (excess := _length(step, scale) / max(1.0, _length(point.theta, scale))) > 1:
                step /= excess
            promised = -float(point.gradient @ step)
            if converged := bool(history or promised <= 0) and enough(point, promised):
                break
            if len(history) == memory:
                history.popleft()
            for _ in range(30):
                trial = problem.at(point.theta + step)
                if trial.value <= point.value - 1e-4 * promised:
                    break
                step /= 2
                promised /= 2
            else:
                converged = enough(point, promised * 2**30)
                break
            change = trial.gradient - point.gradient
            if (curvature := float(step @ change)) > 0:
                history.append((step, change, curvature))
            point, count = trial, count + 1
    return Solution(point.theta, point.value, converged, count, np.zeros(len(start)))


def _length(vector: Floats, scale: Floats | float) -> float:
    if isinstance(scale, float):
        return scale * float(max(vector.max(initial=0.0), -vector.min(initial=0.0)))
    return _length(vector * scale, 1.0)


def _direction(history: History, gradient: Floats, precondition: Operator) -> Floats:
    """-H⁻¹ · gradient by the two-loop recursion (Nocedal and Wright 2006, algorithm 7.4). All vectors are (m,)."""
    result, shares = -gradient, []
    for step_taken, change, curvature in reversed(history):
        shares.append(float(step_taken @ result) / curvature)
        add_multiple(result, -shares[-1], change)
    result = precondition(result)
    if history:
        _, change, curvature = history[-1]
        result *= curvature / float(change @ precondition(change))
    for step_taken, change, curvature in history:
        add_multiple(result, shares.pop() - float(change @ result) / curvature, step_taken)
    return result


def add_multiple(total: Floats, factor: float, vector: Floats) -> None:
    """total += factor · vector, in pieces that stay in the cache."""
    for part in chunks(len(total), 1, 1 << 16):
        total[part] += factor * vector[part]
