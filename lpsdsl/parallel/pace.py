"""This machine's speed, from which waits are foretold."""

from __future__ import annotations

from functools import cache
from timeit import repeat

import numpy as np

from lpsdsl.parallel.threads import side_by_side

_SIDE = 256


@cache
def seconds_per_operation() -> float:
    """In a single-precision matrix product, on one thread."""
    block = np.ones((_SIDE, _SIDE), np.float32)
    with side_by_side():
        return min(repeat(lambda: block @ block, number=1, repeat=9)) / (2 * _SIDE**3)
