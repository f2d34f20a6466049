"""Comparing fits of the same data."""

from __future__ import annotations

import os
from typing import Any

from lpsdsl.api.core.comparing import compare_named
from lpsdsl.api.core.fitted import open_fitted
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.api.model import Fit
from lpsdsl.data import to_frame
from lpsdsl.errors import FitError
from lpsdsl.outputs.comparison import comparison_columns


def compare(
    *fits: Fit | str | os.PathLike[str], data: Any = None, counts: Any = None, seed: int = 0, **reading: Any
) -> Any:
    """A polars frame with one row per fit: log-likelihood, AIC, BIC, and its test against a nested fit.

    `data`, the rows that all were fitted to, lets a log-likelihood that a fit lacks be estimated.
    """
    named = []
    for place, fit in enumerate(fits, 1):
        if not isinstance(fit, Fit | str | os.PathLike):
            raise FitError(f"compare takes fits or the paths of saved fits, not {type(fit).__name__}")
        named.append((f"fit {place}", fit._core) if isinstance(fit, Fit) else (os.fspath(fit), open_fitted(fit)))
    found, warnings = compare_named(named, data, read_options(counts, reading), seed)
    issue(warnings)
    return to_frame(comparison_columns(found))
