"""Comparing fits of the same data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.api.core.conditions import generator
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.data import ReadOptions
from lpsdsl.errors import DataError, FitError, LpsdslWarning
from lpsdsl.fitting import comparison
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.inference.likelihood import likelihood


def compare_named(
    fits: Sequence[tuple[str, Fitted]], data: Any, options: ReadOptions, seed: int
) -> tuple[comparison.Comparison, list[LpsdslWarning]]:
    if data is None and options.any_given:
        raise FitError("options for reading go with the data, and none is given")
    entries = [
        comparison.Entry(name, fit.compiled.kernels, fit.record, fit.record.goodness.log_likelihood)
        for name, fit in fits
    ]
    comparison.require_comparable(entries)
    rng, warnings = generator(seed), []
    for place, (name, fit) in enumerate(fits):
        if entries[place].log_likelihood is None and data is not None:
            kernels, record = fit.compiled.kernels, fit.record
            dataset = fit.compiled.read(data, options)
            patterns = keep_rows(
                kernels, dataset.patterns, "marginalize" if record.rows_incomplete else "drop"
            ).patterns
            if not fit.was_fitted_to(dataset.variables, patterns):
                raise DataError(f"{name} was fitted to other rows than these; `score` takes any data")
            found = likelihood(kernels, record.theta, patterns, rng)
            entries[place] = replace(entries[place], log_likelihood=record.n * found.mean, se=record.n * found.se)
            warnings += [LpsdslWarning(doubt.code, f"{name}: {doubt.message}") for doubt in found.warnings]
    return comparison.compare(entries), warnings
