"""L-BFGS, for the long first stretch of a non-convex problem, where curvature is not yet worth its cost."""

from __future__ import annotations

from collections import deque

from lpsdsl import progress
from lpsdsl.arrays import Floats
from lpsdsl.solvers.problem import Operator, Point, Smooth

_MEMORY = 30
_REFRESH = 25


def descend(problem: Smooth, start: Floats, scale: Floats, steps: int, tol: float) -> Point:
    """Take up to `steps` steps, or stop once a step promises less than `tol`."""
    point = problem.at(start)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    with progress.task("Descending", steps) as advance:
        for count in range(steps):
            advance(1)
            if count % _REFRESH == 0:
                precondition = problem.preconditioner(point, True) or (lambda gradient: gradient / scale**2)
            step = -_inverse_times(history, point.gradient, precondition)
            longest = max(1.0, float(abs(point.theta * scale).max(initial=0.0)))
            step /= max(1.0, float(abs(step * scale).max(initial=0.0)) / longest)
            promised = -float(point.gradient @ step)
            if history and promised < tol:
                break
            for halving in range(30):
                trial = problem.at(point.theta + step / 2**halving)
                if trial.value <= point.value - 1e-4 * promised / 2**halving:
                    break
            else:
                break
            moved, turned = trial.theta - point.theta, trial.gradient - point.gradient
            if (curvature := float(moved @ turned)) > 0:
                history.append((moved, turned, curvature))
            point = trial
    return point


def _inverse_times(history: deque[tuple[Floats, Floats, float]], gradient: Floats, precondition: Operator) -> Floats:
    result = gradient.copy()
    shares = []
    for moved, turned, curvature in reversed(history):
        shares.append(moved @ result / curvature)
        result -= shares[-1] * turned
    result = precondition(result)
    if history:
        _, turned, curvature = history[-1]
        result *= curvature / (turned @ precondition(turned))
    for moved, turned, curvature in history:
        result += (shares.pop() - turned @ result / curvature) * moved
    return result
