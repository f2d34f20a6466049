"""Comparing fits of the same data."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.api.compiling import load_fit
from lpsdsl.api.conditions import generator
from lpsdsl.api.fit import Fit
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.data import ReadOptions, to_frame
from lpsdsl.errors import DataError, FitError, LpsdslWarning
from lpsdsl.fitting import comparison
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.inference.likelihood import likelihood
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
        named.append((f"fit {place}", fit) if isinstance(fit, Fit) else (os.fspath(fit), load_fit(fit)))
    found, warnings = compare_named(named, data, read_options(counts, reading), seed)
    issue(warnings)
    return to_frame(comparison_columns(found))


def compare_named(
    fits: Sequence[tuple[str, Fit]], data: Any, options: ReadOptions, seed: int
) -> tuple[comparison.Comparison, list[LpsdslWarning]]:
    if data is None and options.any_given:
        raise FitError("options for reading go with the data, and none is given")
    entries = [comparison.Entry(name, fit.model._kernels, fit._record, fit.llf) for name, fit in fits]
    comparison.require_comparable(entries)
    rng, warnings = generator(seed), []
    for place, (name, fit) in enumerate(fits):
        if fit.llf is None and data is not None:
            kernels, record = fit.model._kernels, fit._record
            dataset = fit.model._read(data, options)
            patterns = keep_rows(
                kernels, dataset.patterns, "marginalize" if record.rows_incomplete else "drop"
            ).patterns
            if not fit._was_fitted_to(dataset.variables, patterns):
                raise DataError(f"{name} was fitted to other rows than these; `score` takes any data")
            found = likelihood(kernels, record.theta, patterns, rng)
            entries[place] = replace(entries[place], log_likelihood=record.n * found.mean, se=record.n * found.se)
            warnings += [LpsdslWarning(doubt.code, f"{name}: {doubt.message}") for doubt in found.warnings]
    return comparison.compare(entries), warnings
