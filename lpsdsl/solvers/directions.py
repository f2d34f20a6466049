"""Two ways to solve for a Newton step: with the whole Hessian, or with its products alone."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.solvers.problem import Operator, Point

# Keeps steps along flat directions finite, and is still above the rounding error of a Hessian.
_RIDGE = 1e-12
# The same for single-precision products.
_ROUGH_RIDGE = 1e-6
MOST_CG_STEPS = 250


class DenseSystem:
    def __init__(self, point: Point, scale: Floats, convex: bool) -> None:
        self.hessian = point.hessian()
        self._scale, self._convex = scale, convex
        self._inverses: dict[bool, Floats] = {}
        self._scaled = self.hessian / scale / scale[:, None]
        self._ridge = _RIDGE * max(float(self._scaled.diagonal().max()), 0.01)

    def product(self, direction: Floats) -> Floats:
        return self.hessian @ direction

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        return np.linalg.eigh(self._scaled)

    def inverse_times(self, residual: Floats, rough: bool) -> Floats:
        if rough not in self._inverses:
            inverse = np.linalg.inv(self._scaled + (_ROUGH_RIDGE if rough else self._ridge) * np.eye(len(residual)))
            self._inverses[rough] = inverse / self._scale / self._scale[:, None]
        return self._inverses[rough] @ residual

    def solve(self, slope: Floats, free: Flags | None, damping: float) -> Floats:
        """The step against `slope` in the `free` coordinates. Negative curvature counts as positive."""
        own = slice(None) if free is None else free
        matrix = self._scaled if free is None else self._scaled[free][:, free]
        right = -(slope / self._scale)[own]
        step = np.zeros(len(slope))
        if self._convex:
            matrix = matrix.copy()
            matrix.flat[:: len(matrix) + 1] += self._ridge + damping
            step[own] = np.linalg.solve(matrix, right)
        else:
            values, vectors = self._spectrum if free is None else np.linalg.eigh(matrix)
            step[own] = vectors @ (right @ vectors / (np.abs(values) + self._ridge + damping))
        return step / self._scale


class IterativeSystem:
    """Preconditioned conjugate gradients, solved the more exactly the nearer the minimum is."""

    hessian = None

    def __init__(
        self, point: Point, scale: Floats, preconditioner: Operator | None, rough: bool, tol: float, exact: bool = False
    ) -> None:
        self._point, self._squares, self._tol = point, scale**2, tol
        self._precondition = preconditioner or (lambda residual: residual / scale**2)
        self._dtype = np.float32 if rough else np.float64
        self.steps, self._loosest = 0, 1e-6 if exact else 0.05

    def product(self, direction: Floats) -> Floats:
        # Unit size keeps single precision clear of its denormal numbers.
        size = float(np.abs(direction).max()) or 1.0
        return self._point.product((direction / size).astype(self._dtype, copy=False)) * size

    def solve(self, slope: Floats, free: Flags | None, damping: float) -> Floats:
        def masked(vector: Floats) -> Floats:
            return vector if free is None else vector * free

        step = np.zeros(len(slope))
        residual = masked(-slope)
        direction = masked(self._precondition(residual))
        size = float(residual @ direction)
        goal = size * min(self._loosest, max(abs(size) ** 0.5, 1e-3, 0.01 * self._tol / max(size, 1e-300)))
        for count in range(MOST_CG_STEPS):
            if size <= goal:
                break
            self.steps += 1
            product = masked(self.product(direction)) + (_RIDGE + damping) * self._squares * direction
            curvature = float(direction @ product)
            if curvature <= 0:
                return step if count else direction
            step += size / curvature * direction
            residual -= size / curvature * product
            preconditioned = masked(self._precondition(residual))
            size, previous = float(residual @ preconditioned), size
            direction = preconditioned + size / previous * direction
        return step
