"""lpsdsl compare."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError
from lpsdsl.fitting.options import FitOptions


def _values(name: str, text: str) -> Sequence[float]:
    if ends := re.fullmatch(r"(-?[0-9]{1,15}) *\.\. *(-?[0-9]{1,15})", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    try:
        return [float(value) for value in text.split(",")]
    except ValueError:
        raise LpsdslError(f"--set {name} takes a number, a range (1..5) or a list (2,4), not `{text}`") from None


@shared.reads_data
def compare(
    fits: Annotated[
        list[str], Argument(metavar="FIT...", help="Saved fits of the same data, or .bm files.", show_default=False)
    ],
    data: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="The data: for .bm files, --bootstrap, or a fit without a log-likelihood."),
    ] = None,
    constants: Annotated[
        list[str] | None, Option("--set", metavar="NAME=1..5", help="Fit once for each value of a const.")
    ] = None,
    bootstrap: Annotated[
        int | None, Option(metavar="B", help="Test each fit against the next smaller, on B simulated data sets.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="For .bm files; auto is maximum likelihood.")] = "auto",
    restarts: Annotated[int | None, Option(metavar="R", help="For .bm files: the number of starts.")] = None,
    max_iter: Annotated[int | None, Option(help="For .bm files: the most steps.")] = None,
    missing: shared.Missing = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Spread replicates and restarts over N processes.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Spread them over this Dask cluster.")] = None,
    seed: shared.Seed = 0,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Compare fits or models on the same data. Gives log-likelihood, AIC, BIC and likelihood-ratio tests."""
    from lpsdsl.api.core.comparing import compare_named
    from lpsdsl.parallel.workers import Workers

    if "-" in (data or ()):
        raise LpsdslError("--data is read once for each fit, so it cannot be standard input")
    options = FitOptions.of(
        method=method, restarts=restarts, max_iter=max_iter, missing=missing, seed=seed, bootstrap=bootstrap
    )
    ranges = {name: _values(name, text) for name, text in shared.assignments("--set", constants)}
    named = [
        (file, shared.open_program(file, None) if file.endswith(".bm") else shared.open_fit(file)) for file in fits
    ]
    with Workers(jobs, scheduler) as workers:
        result = compare_named(named, data, reading, options, ranges, workers)
    console.show(result, json)
