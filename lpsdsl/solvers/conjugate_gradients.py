"""Preconditioned conjugate gradients."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.solvers.problem import Operator

# Whether to stop, given rᵀM⁻¹r of the present residual r, and what each step so far has added to bᵀx.
Enough = Callable[[float, list[float]], bool]


def conjugate_gradients(
    product: Operator, right: Floats, precondition: Operator, enough: Enough, most_steps: int, shift: float = 0.0
) -> tuple[Floats, int]:
    """x with (A + shift · M) x = b, and the number of products taken. All vectors are (m,).

    `product` applies the symmetric A, `right` is b, and `precondition` applies M⁻¹. M itself is never needed, since
    M times each direction follows the same recurrence as the direction. Where A shows a curvature that is not positive,
    the iteration ends with a direction of descent (Nocedal and Wright 2006, algorithms 5.3 and 7.1).
    """
    solution, residual = np.zeros(len(right)), right
    direction, unconditioned = precondition(right), right
    size, gains = float(residual @ direction), list[float]()
    while len(gains) < most_steps and size > 0 and not enough(size, gains):
        image, floor = product(direction), 0.0
        if shift:
            image, floor = image + shift * unconditioned, shift * float(direction @ unconditioned) / 2
        if (curvature := float(direction @ image)) <= floor:
            last = size / floor * direction if floor > 0 else 0.0 if gains else direction
            return solution + last, len(gains) + 1
        solution += size / curvature * direction
        residual = residual - size / curvature * image
        gains.append(size**2 / curvature)
        preconditioned = precondition(residual)
        size, previous = float(residual @ preconditioned), size
        direction = preconditioned + size / previous * direction
        if shift:
            unconditioned = residual + size / previous * unconditioned
    return solution, len(gains)
