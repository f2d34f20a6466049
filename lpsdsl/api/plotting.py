"""Several fits in one picture."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lpsdsl.api.model import Fit
from lpsdsl.api.publishing import figure_of
from lpsdsl.errors import LpsdslError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot(
    fits: Sequence[Fit] | Mapping[str, Fit], kind: str | None = None, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """Draw several fits on one layout and one scale. A mapping gives their titles; the rest is as in `Fit.plot`."""
    if not isinstance(fits, Mapping):
        listed: Any = fits if isinstance(fits, list | tuple) else [fits]
        fits = {f"fit {place + 1}": fit for place, fit in enumerate(listed)}
    for fit in fits.values():
        if not isinstance(fit, Fit):
            raise LpsdslError(f"plot takes fits, not {type(fit).__name__}; `load_fit` opens a saved one")
    return figure_of([(str(name), fit._core) for name, fit in fits.items()], kind, ax, options)
