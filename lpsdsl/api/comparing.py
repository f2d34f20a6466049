"""Comparing fits of the same data."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from lpsdsl.api.core.comparing import FITTING, compare_named
from lpsdsl.api.core.compiled import parsed
from lpsdsl.api.core.fitted import Fitted, open_fitted
from lpsdsl.api.inputs import READING, issue, read_options, require_known
from lpsdsl.api.model import Fit
from lpsdsl.data import to_frame
from lpsdsl.errors import FitError
from lpsdsl.fitting.options import FitOptions
from lpsdsl.language import Program
from lpsdsl.parallel.workers import Workers


def compare(
    *fits: Fit | str | os.PathLike[str],
    data: Any = None,
    counts: Any = None,
    seed: int = 0,
    constants: Mapping[str, Any] | None = None,
    bootstrap: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Any:
    """A polars frame with one row per fit: log-likelihood, AIC, BIC, and its test against a smaller fit.

    A `.bm` path or a model's text is fitted to `data` first, once for each value in `constants`, such as
    `{"K": range(1, 7)}`. `data` also lets a log-likelihood that a fit lacks be estimated. `bootstrap` is the number of
    replicates of a parametric bootstrap test. `options` are `method`, `restarts`, `missing`, `max_iter`, and those for
    reading data.
    """
    require_known(options, (*FITTING, *READING))
    fitting = {name: options.pop(name) for name in FITTING if name in options}
    settings = FitOptions.of(seed=seed, bootstrap=bootstrap, **fitting)
    named = [_named(place, fit) for place, fit in enumerate(fits, 1)]
    with Workers(jobs, scheduler) as workers:
        result = compare_named(named, data, read_options(counts, options), settings, constants, workers)
    issue(result.warnings)
    return to_frame(result.values["fits"])


def _named(place: int, fit: Any) -> tuple[str, Fitted | Program]:
    if isinstance(fit, Fit):
        return f"fit {place}", fit._core
    if not isinstance(fit, str | os.PathLike):
        raise FitError(f"compare takes fits, saved fits' paths, or models' paths or text, not {type(fit).__name__}")
    name = os.fspath(fit)
    if "\n" in name:
        return f"model {place}", parsed(name, None)
    return name, parsed(fit, None) if name.endswith(".bm") else open_fitted(fit)
