"""How long the standard errors of thousands of weights will take, since that can be most of a fit's time."""

from __future__ import annotations

import time

import numpy as np

from lpsdsl import progress
from lpsdsl.estimators.scores import has_few_rows
from lpsdsl.solvers.symmetric import BAND

_NOTICED_SECONDS = 2.0


def error_seconds(size: int, columns: int) -> float:
    """About how long this machine takes over the errors of `size` weights, with so many `columns` in a sandwich."""
    sandwich = (3 * columns if has_few_rows(size, columns) else columns + 3 * size) * size**2
    # Factoring runs at half the speed of a product, and the passes over memory add about a third.
    return 1.3 * (2.0 * size**3 + sandwich) * _seconds_per_operation()


def eigen_seconds(size: int) -> float:
    """The same for the two eigendecompositions that find which weights the data leave open."""
    return 60.0 * size**3 * _seconds_per_operation()


def _seconds_per_operation() -> float:
    block, times = np.ones((BAND, BAND), np.float32), []
    for _ in range(3):
        start = time.perf_counter()
        np.matmul(block, block)
        times.append(time.perf_counter() - start)
    return sorted(times)[1] / (2 * BAND**3)


def give_notice(step: str, seconds: float) -> None:
    """Lest the user wait unawares for errors that cost far more than the estimates did."""
    if seconds > _NOTICED_SECONDS:
        wait = progress.duration(seconds)
        progress.announce(f"The estimates are ready. {step} will take about {wait}; --no-se leaves that out.")
