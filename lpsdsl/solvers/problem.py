"""What a solver is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lpsdsl.arrays import Floats

Operator = Callable[[Floats], Floats]


class Point(ABC):
    """A function and its derivatives at `theta`. Only the value is computed up front."""

    theta: Floats
    value: float
    # About how far rounding may have moved the value, as a share of it.
    rounding = 1e-14

    @property
    @abstractmethod
    def gradient(self) -> Floats: ...

    @abstractmethod
    def product(self, direction: Floats) -> Floats:
        """The Hessian times `direction`. A float32 direction allows a quicker, rougher answer."""

    def preconditioner(self, precision: Floats) -> Operator | None:
        """About the inverse of the Hessian plus diag(precision), if the function has a cheap one of its own."""
        return None

    def hessian(self) -> Floats:
        size = len(self.theta)
        matrix = np.array([self.product(direction) for direction in np.eye(size)]).reshape(size, size)
        return (matrix + matrix.T) / 2


class Smooth(Protocol):
    def at(self, theta: Floats) -> Point: ...

    def preconditioner(self, point: Point, rough: bool) -> Operator | None:
        """Something like the inverse Hessian near `point`; in single precision if `rough`."""


@dataclass(frozen=True, eq=False)
class NewtonSettings:
    """`scale` is the effect of a unit of each coordinate; steps are measured in it.

    The solver stops when the squared Newton decrement is below `tol`, or below the share `relative_tol` of the first,
    and the step is under `short`. On the way to a minimum at infinity the step stays long,
    so there it goes on to `flat`.
    `dense` forms Hessians; with `reuse`, the last one preconditions conjugate gradients while θ stays near.
    A convex problem begins with the relative `damping` given, for weights that a full step would throw far.
    """

    scale: Floats
    tol: float = 1e-10
    flat: float = 1e-12
    max_iter: int = 200
    dense: bool = True
    reuse: bool = False
    convex: bool = True
    damping: float = 0.0
    relative_tol: float = 0.0
    short: float = 0.01
    # The largest share of its squared residual that a solve by conjugate gradients may leave.
    loosest: float = 0.05


@dataclass(frozen=True, eq=False)
class Solution:
    """`step` is the last full Newton step, which gains half the `decrement`. `hessian` is the one it used, if any."""

    theta: Floats
    value: float
    converged: bool
    iterations: int
    step: Floats
    hessian: Floats | None = None
    decrement: float = 0.0

    @classmethod
    def exact(cls, theta: Floats) -> Solution:
        """The result of a closed form."""
        return cls(theta, np.nan, True, 0, np.zeros(len(theta)))
