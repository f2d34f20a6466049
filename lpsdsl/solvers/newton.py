"""Newton's method with a line search, for a smooth function plus perhaps a group lasso.

Each step solves (H + λ · diag(scale²)) · step = -slope, where H is the Hessian and λ is Levenberg and Marquardt's
damping. Under a lasso that is done on the face where it is smooth, and no group may pass through its kink, as in
Andrew and Gao's (2007) orthant-wise method.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats
from lpsdsl.solvers.directions import MOST_CG_STEPS, DenseSystem, IterativeSystem, System
from lpsdsl.solvers.groups import Face, Lasso
from lpsdsl.solvers.problem import NewtonSettings, Operator, Point, Smooth, Solution

_SHORTEST = 1e-10
_LOOSE = 1e-3
# A preconditioner is built anew once the distance from its point times the steps that it needed exceeds this.
_STALE = 20.0
# A Hessian is reused only this near its point, and while it needs no more steps than this.
_NEAR = 0.5
_FEW_STEPS = 6
# Near separation, conjugate gradients can stall for good. Then a Hessian takes over, if it fits.
_MOST_STALLS = 2
MOST_DENSE = 3_000
_HOPELESS_STALLS = 12
_MOST_DAMPING = 1e6


def minimize(problem: Smooth, start: Floats, settings: NewtonSettings, lasso: Lasso | None = None) -> Solution:
    with progress.task("Fitting") as advance:
        return Newton(problem, settings, lasso).run(start, advance)


@dataclass(frozen=True, eq=False)
class _Proposal:
    """A Newton step against `slope`. `along` gives the point at a fraction of it."""

    slope: Floats
    step: Floats
    decrement: float
    along: Callable[[float], Floats]
    hessian: Floats | None


class Newton:
    """One run. A subclass may choose its own `face` and `system`."""

    # The line search tries up to this multiple of a step.
    furthest = 4.0

    def __init__(self, problem: Smooth, settings: NewtonSettings, lasso: Lasso | None = None) -> None:
        self.problem, self.settings, self.lasso, self.tol = problem, settings, lasso, settings.tol
        self.preconditioner: Operator | None = None
        self.preconditioned_at: Floats | None = None
        self.rough = True
        # Conjugate-gradient steps in the last solve, and how often they have run out.
        self.last_steps, self.stalls = 1, 0
        self.decrements: list[float] = []
        # The damping, as a multiple of the slope's size so that it fades near the minimum.
        self.relative_damping = settings.damping if settings.convex else 1.0

    def total(self, point: Point) -> float:
        value = point.value + (self.lasso.value(point.theta) if self.lasso else 0.0)
        return value if math.isfinite(value) else math.inf

    def length(self, step: Floats) -> float:
        return float(np.abs(step * self.settings.scale).max(initial=0.0))

    def finished(self, decrement: float, step: Floats) -> bool:
        settings = self.settings
        return abs(decrement) < (self.tol if self.length(step) < settings.short else min(settings.tol, settings.flat))

    def face(self, point: Point) -> Face | None:
        return self.lasso.face(point.theta, point.gradient) if self.lasso else None

    def system(self, point: Point, face: Face | None, exact: bool) -> System:
        """The equations for a step. These leave out a face's bend, which groups of one coordinate do not have."""
        settings = self.settings
        moved = math.inf if self.preconditioned_at is None else self.length(point.theta - self.preconditioned_at)
        if self.stalls >= _MOST_STALLS and settings.convex and len(point.theta) <= MOST_DENSE:
            return DenseSystem(point.hessian(), settings.scale, settings.convex)
        if settings.dense:
            # Far out along a flat direction θ moves much, but the curvature changes in that direction alone.
            far = moved > (_NEAR if self.rough else 10 * _NEAR)
            if exact or not settings.reuse or far or self.last_steps > _FEW_STEPS:
                system = DenseSystem(point.hessian(), settings.scale, settings.convex)
                self.preconditioner = lambda residual: system.inverse_times(residual, self.rough)
                self.preconditioned_at, self.last_steps = point.theta, 1
                return system
        elif (exact and moved > 0) or moved * self.last_steps > _STALE:
            self.preconditioner = None  # frees its memory before the next is built
            self.preconditioner = self.problem.preconditioner(point, self.rough)
            self.preconditioned_at = point.theta
        loosest = 1e-6 if exact else settings.loosest
        return IterativeSystem(point.product, settings.scale, self.preconditioner, self.rough, settings.tol, loosest)

    def propose(self, point: Point) -> _Proposal:
        settings, face = self.settings, self.face(point)
        slope, free = (face.slope, face.free) if face else (point.gradient, None)
        damping = self.relative_damping and self.relative_damping * float(np.linalg.norm(slope / settings.scale))
        system = self.system(point, face, exact=False)
        step = system.solve(slope, free, damping)
        if isinstance(system, IterativeSystem):
            self.last_steps, self.stalls = max(system.steps, 1), self.stalls + (system.steps >= MOST_CG_STEPS)
        if not self.decrements:
            self.tol = max(settings.tol, -settings.relative_tol * float(slope @ step))
        # Only an undamped step, and where possible an exact one, may end the run.
        # A loose solve can also miss a flat direction along which θ is still on its way to infinity.
        flat = settings.convex and not self.rough and self.length(step) < settings.short
        inexact = (settings.dense or flat) and system.hessian is None and settings.tol < _LOOSE
        if (damping or inexact) and self.finished(-float(slope @ step), step):
            system = self.system(point, face, exact=True) if inexact else system
            step, damping = system.solve(slope, free, 0.0), 0.0
        self.decrements.append(-float(slope @ step))
        along = _path(self.lasso, face, point.theta, step, system, damping)
        return _Proposal(slope, step, self.decrements[-1], along, system.hessian)

    def run(self, theta: Floats, advance: progress.Advance = lambda _: None) -> Solution:
        point: Point | None
        point = self.problem.at(theta)
        value, step = self.total(point), np.zeros_like(theta)
        if len(theta) == 0:
            return Solution(theta, value, True, 0, step, np.zeros((0, 0)))
        for iteration in range(1, self.settings.max_iter + 1):
            advance(1)
            proposal = self.propose(point or self.problem.at(theta))
            step, decrement = proposal.step, proposal.decrement
            if self.finished(decrement, step):
                last = proposal.along(1.0) if self.length(step) < self.settings.short else theta
                return Solution(last, value - decrement / 2, True, iteration, step, proposal.hessian, decrement)
            # Single precision cannot see curvature this far below the largest.
            self.rough &= decrement > 3e-5 * self.length(step) ** 2
            point = None  # a large point holds several arrays of the data's size
            point = self.search(theta, value, proposal)
            at_rounding = abs(decrement) < self.settings.tol and (point is None or self.total(point) >= value)
            if (
                at_rounding
                or self.stalls >= _HOPELESS_STALLS
                or (point is None and self.relative_damping >= _MOST_DAMPING)
            ):
                return Solution(theta, value, at_rounding, iteration, step, proposal.hessian, decrement)
            if point is None:
                self.relative_damping, self.rough = max(100 * self.relative_damping, 1.0), False
            else:
                theta, value = point.theta, self.total(point)
        return Solution(theta, value, False, self.settings.max_iter, step)

    def search(self, theta: Floats, value: float, proposal: _Proposal) -> Point | None:
        """Backtrack to a sufficient decrease, or go further where the function falls off like an exponential."""
        slope, along, length = proposal.slope, proposal.along, self.length(proposal.step)
        longest = max(8.0, 2.0 * self.length(theta)) / length if length else 1.0
        fraction = first = min(1.0, longest)
        while fraction > _SHORTEST * first:
            trial = self.problem.at(along(fraction))
            gain, promised = value - self.total(trial), -float(slope @ (trial.theta - theta))
            if promised > 0 and gain >= 1e-4 * promised - (noise := trial.rounding * max(1.0, abs(value))):
                break
            del trial
            fraction /= 2 if gain > -promised else 4
        else:
            return None
        good = fraction == first and gain > 0.25 * promised
        self.relative_damping = self.relative_damping / 3 if good else self.relative_damping * 4
        while good and gain > 0.58 * promised + noise and fraction * 2 <= min(longest, self.furthest):
            fraction *= 2
            further = self.problem.at(along(fraction))
            if self.total(further) >= self.total(trial):
                break
            trial, gain = further, value - self.total(further)
            promised = gain / 0.6 if gain > 0.4 * promised * fraction else math.inf
        return trial


def _path(
    lasso: Lasso | None, face: Face | None, theta: Floats, step: Floats, system: System, damping: float
) -> Callable[[float], Floats]:
    """The points that the line search tries."""
    if lasso is None or face is None or not face.unit.any():
        return lambda fraction: theta + fraction * step
    pinned, chosen = ~face.free, step
    # Clipping alone spoils a Newton step, so pin the groups that cross and solve for the others again.
    for _ in range(6):
        if not (crossing := lasso.crossed(theta + chosen, face) & ~pinned).any():
            break
        pinned |= crossing
        jump = (lasso.centre - theta) * pinned
        revised = jump + system.solve(face.slope + system.product(jump), ~pinned, damping)
        if face.slope @ revised >= 0:
            break
        chosen = revised

    def along(fraction: float) -> Floats:
        # Taken from the centre, so that a pinned group lands exactly on it.
        moved = lasso.centre + (theta - lasso.centre + fraction * chosen)
        return np.where(lasso.crossed(moved, face), lasso.centre, moved)

    return along
