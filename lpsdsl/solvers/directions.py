"""Two ways to solve for a Newton step: with the whole Hessian, or with its products alone."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.solvers.conjugate_gradients import conjugate_gradients
from lpsdsl.solvers.problem import Operator

# Keeps steps along flat directions finite, and is still above the rounding error of a Hessian.
_RIDGE = 1e-12
# The same for single-precision products.
_ROUGH_RIDGE = 1e-6
MOST_CG_STEPS = 250


class DenseSystem:
    """(H + damping · diag(scale²)) · step = -slope. If `among` is given, H covers only those coordinates."""

    def __init__(self, hessian: Floats, scale: Floats, convex: bool, among: Ints | None = None) -> None:
        self.hessian, self._among = hessian, slice(None) if among is None else among
        self._scale, self._convex = scale[self._among], convex
        self._inverses: dict[bool, Floats] = {}
        self._scaled = hessian if (self._scale == 1).all() else hessian / self._scale / self._scale[:, None]
        self._ridge = _RIDGE * float(self._scaled.diagonal().max(initial=0.01))

    def product(self, direction: Floats) -> Floats:
        product = np.zeros(len(direction))
        product[self._among] = self.hessian @ direction[self._among]
        return product

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        return np.linalg.eigh(self._scaled)

    def inverse_times(self, residual: Floats, rough: bool) -> Floats:
        if rough not in self._inverses:
            inverse = np.linalg.inv(self._scaled + (_ROUGH_RIDGE if rough else self._ridge) * np.eye(len(residual)))
            self._inverses[rough] = inverse / self._scale / self._scale[:, None]
        return self._inverses[rough] @ residual

    def solve(self, slope: Floats, free: Flags | None, damping: float) -> Floats:
        """The step in the `free` coordinates. Negative curvature counts as positive."""
        moving = None if free is None or free[self._among].all() else np.flatnonzero(free[self._among])
        part = slice(None) if moving is None else moving
        matrix = self._scaled if moving is None else self._scaled.take(moving, 0).take(moving, 1)
        right, scaled = -(slope[self._among] / self._scale)[part], np.zeros(len(self._scale))
        if self._convex:
            matrix = matrix.copy() if moving is None else matrix
            matrix.flat[:: len(matrix) + 1] += self._ridge + damping
            scaled[part] = np.linalg.solve(matrix, right)
        else:
            values, vectors = self._spectrum if moving is None else np.linalg.eigh(matrix)
            scaled[part] = vectors @ (right @ vectors / (np.abs(values) + self._ridge + damping))
        step = np.zeros(len(slope))
        step[self._among] = scaled / self._scale
        return step


class IterativeSystem:
    """The same by conjugate gradients, which end once the squared residual has fallen to a share of the first.

    That share is at most `loosest`, and smaller near the minimum, but no smaller than a decrement of `tol` needs.
    If `rough`, `product` is asked in single precision.
    """

    hessian = None

    def __init__(
        self,
        product: Operator,
        scale: Floats,
        preconditioner: Operator | None,
        rough: bool,
        tol: float,
        loosest: float = 0.05,
    ) -> None:
        self._product, self._squares, self._tol, self._loosest = product, scale**2, tol, loosest
        self._precondition = preconditioner or (lambda residual: residual / scale**2)
        self._dtype = np.float32 if rough else np.float64
        self.steps = 0

    def product(self, direction: Floats) -> Floats:
        # Unit size keeps single precision clear of its denormal numbers.
        size = float(np.abs(direction).max()) or 1.0
        return self._product((direction / size).astype(self._dtype, copy=False)) * size

    def solve(self, slope: Floats, free: Flags | None, damping: float) -> Floats:
        mask, goal = True if free is None else free, 0.0

        def enough(size: float, gains: list[float]) -> bool:
            nonlocal goal
            if not gains:
                goal = size * min(self._loosest, max(size**0.5, 1e-3, 0.01 * self._tol / size))
            return size <= goal

        step, steps = conjugate_gradients(
            lambda direction: self.product(direction) * mask + (_RIDGE + damping) * self._squares * direction,
            -slope * mask,
            lambda residual: self._precondition(residual) * mask,
            enough,
            MOST_CG_STEPS,
        )
        self.steps += steps
        return step


System = DenseSystem | IterativeSystem
