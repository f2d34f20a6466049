"""The warnings that are particular to a class model."""

from __future__ import annotations

from collections.abc import Iterator

from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.hidden.identification import most_classes


def class_warnings(fitted: Estimate) -> Iterator[LpsdslWarning]:
    """With several hidden units, maxima are many and much alike, so the summary's count of them is enough."""
    kernels = fitted.sample.kernels
    if len(kernels.hidden) != 1:
        return
    if fitted.reached == 1 < fitted.starts and fitted.solution.converged:
        message = (
            f"Only one of {fitted.starts:,} starts reached the best value, so a better fit may exist. "
            f"Try --restarts {5 * fitted.starts}, or fewer classes."
        )
        yield LpsdslWarning("local-maximum", message)
    count = int(kernels.sizes[kernels.hidden[0]])
    if (most := most_classes(fitted.sample)) < count:
        message = (
            f"With these variables and terms, no amount of data can identify {count} classes: the most is {most}. "
            "Other shares and profiles can fit just as well. Use fewer classes or more items, or `fix` some weights."
        )
        yield LpsdslWarning("not-identified", message)
