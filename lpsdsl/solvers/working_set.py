"""Newton's method for a run of nearby group-lasso problems, with one Hessian on a working set kept between them."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.solvers.directions import DenseSystem, IterativeSystem, System
from lpsdsl.solvers.groups import Face, Groups, Lasso
from lpsdsl.solvers.newton import MOST_DENSE, Newton
from lpsdsl.solvers.problem import NewtonSettings, Point, Smooth, Solution

# A Hessian is formed again once a step with it shrinks the decrement by less than this.
_SLOW = 0.2
# Groups whose gradient is this near to entering are worth a place in the next Hessian.
_NEAR = 0.75
# A decrement of so many tolerances is gone after one more step.
NEGLIGIBLE = 10
_NEARLY_ON_PATH, _NEARLY_REFITTED = 0.1, 0.03
# Over a longer step the curvature changes too much for its gain to be foreseen.
_SHORT_STEP = 0.5
# A rate that no gradient outweighs.
_EXCLUDED = 1e30


class Screened(Smooth, Protocol):
    """A smooth function in coordinates of about unit curvature, whose Hessian is cheaper on fewer of them."""

    convex: bool

    def hessian(self, point: Point, wanted: Flags) -> tuple[Flags, Floats]:
        """Some coordinates that include the wanted ones, and the Hessian on them."""


class GroupSolver:
    """`tol` is for the squared Newton decrement. With over `most_dense` free coordinates no Hessian is formed."""

    def __init__(self, problem: Screened, groups: Groups, tol: float, max_iter: int, most_dense: int = MOST_DENSE):
        self.problem, self.groups, self.tol, self.max_iter = problem, groups, tol, max_iter
        self.most_dense, self.converged = most_dense, True
        self.held: Flags = np.zeros(len(groups.of), bool)
        self.hessian: Floats = np.zeros((0, 0))

    def lasso(self, start: Floats, rates: Floats) -> Solution:
        """Near enough to the minimum of the function plus Σ rate · ‖group‖ to tell its support."""
        return self._run(start, rates, _NEARLY_ON_PATH)

    def refit(self, start: Floats, kept: Flags, roughly: bool = False) -> Solution:
        """Without a penalty, on the kept groups. `roughly` allows an error of about a hundredth of the gain."""
        # A Hessian from the last support would understate what is left to gain.
        self.held = np.zeros_like(self.held)
        return self._run(start * kept[self.groups.of], ~kept * _EXCLUDED, _NEARLY_REFITTED * roughly)

    def _run(self, start: Floats, rates: Floats, share: float) -> Solution:
        """A convex run ends with a step whose gain is foreseen, which spares the evaluation that would confirm it."""
        convex = self.problem.convex
        settings = NewtonSettings(
            np.ones(len(start)),
            tol=self.tol * (NEGLIGIBLE if convex else 1),
            flat=self.tol,
            max_iter=self.max_iter,
            dense=False,
            convex=convex,
            relative_tol=share * convex,
            short=_SHORT_STEP,
        )
        solution = _OnWorkingSet(self, settings, Lasso(rates, self.groups)).run(start)
        self.converged &= solution.converged
        return solution


class _OnWorkingSet(Newton):
    lasso: Lasso
    furthest = 1.0

    def __init__(self, solver: GroupSolver, settings: NewtonSettings, lasso: Lasso) -> None:
        super().__init__(solver.problem, settings, lasso)
        self._solver, self._fresh = solver, True

    def face(self, point: Point) -> Face:
        return self.lasso.face(point.theta, point.gradient, gradually=True)

    def system(self, point: Point, face: Face | None, exact: bool) -> System:
        assert face
        solver, groups, free = self._solver, self.lasso.groups, np.flatnonzero(face.free)
        if len(free) > solver.most_dense:

            def product(direction: Floats) -> Floats:
                across = direction - face.unit * groups.sums(direction * face.unit)[groups.of]
                return point.product(direction) + face.bend[groups.of] * across

            return IterativeSystem(product, self.settings.scale, None, False, self.tol, 1e-3)
        slow = len(self.decrements) > 1 and self.decrements[-1] > _SLOW * self.decrements[-2]
        self._fresh = (slow and not self._fresh) or bool(self.relative_damping) or not solver.held[free].all()
        if self._fresh:
            near = face.free | (groups.norms(point.gradient) > _NEAR * self.lasso.rates)[groups.of]
            wanted = near if np.count_nonzero(near) <= solver.most_dense else face.free
            solver.held, solver.hessian = solver.problem.hessian(point, wanted)
        places = np.cumsum(solver.held)[free] - 1
        matrix, unit = solver.hessian.take(places, 0).take(places, 1), face.unit[free]
        for alike, at in groups.within(free).by_size if face.bend.any() else ():
            across = np.eye(at.shape[1]) - unit[at][:, :, None] * unit[at][:, None]
            matrix[at[:, :, None], at[:, None]] += face.bend[alike, None, None] * across
        return DenseSystem(matrix, self.settings.scale, self.settings.convex, free)
