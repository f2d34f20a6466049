"""Newton's method under a group-lasso term, made for runs of nearby problems: it keeps its Hessian between them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Protocol

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.solvers.problem import Operator, Point

MOST_DENSE = 3_000
_FEWEST_ENTERING = 60
_MOST_CG_STEPS = 200
# A Hessian is formed again once a step with it shrinks the decrement by less than this.
_SLOW = 0.2
# Groups whose gradient is this near to entering are worth a place in the next Hessian.
_NEAR = 0.75
# A decrement of so many tolerances is gone after one more step.
NEGLIGIBLE = 10
_NEARLY_ON_PATH, _NEARLY_REFITTED = 0.1, 0.03
# Over a longer step the curvature changes too much for its gain to be foreseen.
_SHORT_STEP = 0.5


class Groups:
    """`of` gives each coordinate's group. The last group, number `count`, holds those that are never penalised."""

    def __init__(self, of: Ints, count: int) -> None:
        self.of, self.count = of, count
        self.sizes = np.bincount(of, minlength=count + 1)

    def sums(self, vector: Floats) -> Floats:
        return np.bincount(self.of, vector, self.count + 1).astype(float, copy=False)

    def norms(self, vector: Floats) -> Floats:
        return np.sqrt(self.sums(vector * vector))

    @cached_property
    def by_size(self) -> list[tuple[Ints, Ints]]:
        """The groups of each size, and their coordinates as (groups, size)."""
        order, starts = np.argsort(self.of, kind="stable"), np.cumsum(self.sizes) - self.sizes
        alike = [np.flatnonzero(self.sizes[:-1] == size) for size in np.unique(self.sizes[:-1]) if size]
        return [(own, order[starts[own, None] + np.arange(self.sizes[own[0]])]) for own in alike]

    def within(self, coordinates: Ints) -> Groups:
        return Groups(self.of[coordinates], self.count)


class Screened(Protocol):
    """A smooth function in coordinates of about unit curvature, whose Hessian is cheaper on fewer of them."""

    convex: bool

    def at(self, theta: Floats) -> Point: ...

    def hessian(self, point: Point, wanted: Flags) -> tuple[Flags, Floats]:
        """Some coordinates that include the wanted ones, and the Hessian on them."""


class GroupSolver:
    """Minimises the function plus Σ rate · ‖group‖, until the squared Newton decrement is below `tol`."""

    def __init__(self, problem: Screened, groups: Groups, tol: float, max_iter: int) -> None:
        self.problem, self.groups, self.tol, self.max_iter = problem, groups, tol, max_iter
        self.converged = True
        self._held = np.zeros(len(groups.of), bool)
        self._hessian: Floats = np.zeros((0, 0))

    def lasso(self, start: Point, rates: Floats) -> Point:
        """A convex run ends after a step that gained little, without the solve that would confirm it."""
        return self._run(start, rates, rates == 0, _NEARLY_ON_PATH)[0]

    def refit(self, start: Point, kept: Flags) -> Point:
        """Without a penalty, on the kept groups. The others must be zero at the start."""
        return self._run(start, np.zeros(len(kept)), kept, 0.0)[0]

    def foreseen_refit(self, start: Point, kept: Flags, roughly: bool) -> tuple[Point, Floats]:
        """A point near that minimum, and the small Newton step that is left, which spares the last evaluations."""
        # A Hessian from the last support would understate what is left to gain.
        self._held = np.zeros_like(self._held)
        return self._run(start, np.zeros(len(kept)), kept, _NEARLY_REFITTED if roughly else 1e-9)

    def _run(self, point: Point, rates: Floats, loose: Flags, nearly: float) -> tuple[Point, Floats]:
        """A decrement is small below the share `nearly` of the first one, or if it is NEGLIGIBLE."""
        groups, of = self.groups, self.groups.of
        previous, stale, small, still = math.inf, False, 0.0, np.zeros(len(of))
        for _ in range(self.max_iter):
            theta, gradient = point.theta, point.gradient
            norms, pulls = groups.norms(theta), groups.norms(gradient)
            active = (norms > 0) & (rates > 0)
            entering = _strongest(np.where(active | (rates == 0), 0.0, pulls / np.maximum(rates, 1e-300)), active)
            moving = active | entering
            free = (moving | loose)[of]
            if not free.any():
                return point, still
            unit = np.where(active[of], theta, -gradient) * (moving / _floored(np.where(active, norms, pulls)))[of]
            slope = gradient + rates[of] * unit
            # The norm bends across its radius; an entering group's radius is guessed from a gradient step.
            bend = moving * rates / _floored(np.where(active, norms, pulls - rates))
            fresh = free.sum() > MOST_DENSE
            if not fresh and (stale or (free & ~self._held).any()):
                near = free | ((rates > 0) & (pulls > _NEAR * rates))[of]
                self._held, self._hessian = self.problem.hessian(point, near if near.sum() <= MOST_DENSE else free)
                fresh = True
            system = _System(self, point, np.flatnonzero(free), unit, bend)
            step = system.step(slope)
            decrement = -float(slope @ step)
            if previous == math.inf and nearly and self.problem.convex:
                small = max(NEGLIGIBLE * self.tol, nearly * decrement)
            if 0 <= decrement < small and not rates.any() and np.abs(step).max() < _SHORT_STEP:
                return point, step
            if abs(decrement) < self.tol:
                return point, still
            found, whole = self._search(point, rates, system.up_to_kinks(slope, step, moving), slope, unit)
            if found is None and fresh:
                break
            if found and whole and decrement < small and rates.any():
                return found, still
            stale = not whole or (not fresh and decrement > _SLOW * previous)
            point, previous = found or point, decrement
        self.converged = False
        return point, still

    def _search(
        self, point: Point, rates: Floats, step: Floats, slope: Floats, unit: Floats
    ) -> tuple[Point | None, bool]:
        """A point of sufficient decrease, and whether the whole step led there. No group may pass through zero."""
        groups = self.groups
        value = point.value + rates @ groups.norms(point.theta)
        fraction = min(1.0, max(3.0, float(np.abs(point.theta).max())) / (float(np.abs(step).max()) or 1.0))
        for _ in range(25):
            theta = point.theta + fraction * step
            theta[(groups.sums(theta * unit) < 0)[groups.of]] = 0.0
            trial = self.problem.at(theta)
            gain = value - trial.value - rates @ groups.norms(theta)
            if gain > max(0.0, -0.01 * float(slope @ (theta - point.theta))):
                return trial, fraction == 1.0
            fraction /= 2
        return None, False


def _floored(values: Floats) -> Floats:
    return np.maximum(values, 1e-12)


def _strongest(excess: Floats, active: Flags) -> Flags:
    """The groups whose gradient outweighs their rate, but never so many that the active set more than doubles."""
    entering, most = excess > 1, max(_FEWEST_ENTERING, int(active.sum()))
    return entering if entering.sum() <= most else excess >= np.partition(excess, -most)[-most]


class _System:
    """The Newton equations on the coordinates `free`: the Hessian, plus bend · (I - unit · unitᵀ) in each group."""

    def __init__(self, solver: GroupSolver, point: Point, free: Ints, unit: Floats, bend: Floats) -> None:
        self._point, self._free, self._convex = point, free, solver.problem.convex
        self._groups, self._unit, self._bend = solver.groups.within(free), unit[free], bend
        self._matrix = None
        if len(free) <= MOST_DENSE:
            places = np.cumsum(solver._held)[free] - 1
            self._matrix = solver._hessian.take(places, 0).take(places, 1)
            for own, at in self._groups.by_size if bend.any() and solver.groups.sizes[:-1].max() > 1 else ():
                across = np.eye(at.shape[1]) - self._unit[at][:, :, None] * self._unit[at][:, None]
                self._matrix[at[:, :, None], at[:, None]] += bend[own, None, None] * across

    def _whole(self, own: Floats) -> Floats:
        vector = np.zeros(len(self._point.theta))
        vector[self._free] = own
        return vector

    def _product(self, own: Floats) -> Floats:
        if self._matrix is not None:
            return self._matrix @ own
        of = self._groups.of
        across = own - self._unit * self._groups.sums(own * self._unit)[of]
        return self._point.product(self._whole(own))[self._free] + self._bend[of] * across

    def _solve(self, right: Floats, loose: Flags | None = None) -> Floats:
        if self._matrix is None:
            mask = 1.0 if loose is None else loose
            return _conjugate_gradients(lambda vector: self._product(vector) * mask, right * mask)
        own, step = slice(None) if loose is None else loose, np.zeros(len(right))
        matrix = self._matrix if loose is None else self._matrix[loose][:, loose]
        if self._convex:
            step[own] = np.linalg.solve(matrix, right[own])
        else:
            values, vectors = np.linalg.eigh(matrix)
            step[own] = vectors @ (right[own] @ vectors / np.maximum(np.abs(values), 1e-8))
        return step

    def step(self, slope: Floats) -> Floats:
        return self._whole(self._solve(-slope[self._free]))

    def up_to_kinks(self, slope: Floats, step: Floats, moving: Flags) -> Floats:
        """Clipping alone spoils a Newton step, so pin the groups that pass through zero and solve for the rest."""
        theta, slope, chosen = self._point.theta[self._free], slope[self._free], step[self._free]
        pinned = np.zeros(len(moving), bool)
        for _ in range(6 if moving.any() else 0):
            crossing = (self._groups.sums((theta + chosen) * self._unit) < 0) & ~pinned
            if not crossing.any():
                break
            pinned |= crossing
            jump = -theta * pinned[self._groups.of]
            revised = jump + self._solve(-slope - self._product(jump), ~pinned[self._groups.of])
            if slope @ revised >= 0:
                break
            chosen = revised
        return self._whole(chosen)


def _conjugate_gradients(product: Operator, right: Floats) -> Floats:
    step, residual, direction = np.zeros(len(right)), right.copy(), right
    size = first = float(right @ right)
    for count in range(_MOST_CG_STEPS):
        if size <= 1e-3 * first:
            break
        image = product(direction)
        if (curvature := float(direction @ image)) <= 0:
            return step if count else direction
        step += size / curvature * direction
        residual -= size / curvature * image
        size, previous = float(residual @ residual), size
        direction = residual + size / previous * direction
    return step
