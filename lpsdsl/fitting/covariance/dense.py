"""How long the standard errors of thousands of weights will take, since that can be most of a fit's time."""

from __future__ import annotations

from lpsdsl import progress
from lpsdsl.estimators.scores import has_few_rows
from lpsdsl.parallel.pace import seconds_per_operation
from lpsdsl.parallel.threads import thread_count

_NOTICED_SECONDS = 2.0


def error_seconds(size: int, columns: int) -> float:
    """About how long this machine takes over the errors of `size` weights, with so many `columns` in a sandwich."""
    sandwich = (3 * columns if has_few_rows(size, columns) else columns + 3 * size) * size**2
    # Factoring runs at half the speed of a product, and the passes over memory add about a third.
    return 1.3 * (2.0 * size**3 + sandwich) * seconds_per_operation() / thread_count()


def eigen_seconds(size: int) -> float:
    """The same for the two eigendecompositions that find which weights the data leave open."""
    return 60.0 * size**3 * seconds_per_operation() / thread_count()


def give_notice(step: str, seconds: float) -> None:
    """Lest the user wait unawares for errors that cost far more than the estimates did."""
    if seconds > _NOTICED_SECONDS:
        wait = progress.duration(seconds)
        progress.announce(f"The estimates are ready. {step} will take about {wait}; --no-se leaves that out.")
