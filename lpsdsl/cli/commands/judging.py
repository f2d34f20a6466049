"""Judge a fit: `score`, `residuals` and `compare`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.sections import Section
from lpsdsl.errors import LpsdslError
from lpsdsl.fitting.options import FitOptions
from lpsdsl.read_options import ReadOptions

SECTION = Section("Judge a fit")


@SECTION.command("fit.json test.csv")
def score(
    fit: shared.FitFile,
    data: shared.OptionalDataFiles = None,
    seed: shared.Seed = 0,
    missing: shared.Missing = None,
    rows: Annotated[bool, Option("--rows", help="Give each row's or sequence's log weight, as CSV.")] = False,
    variants: Annotated[
        str | None, Option(metavar="FILE", help="Give the effect of each variant in this list, such as V29A:K30D.")
    ] = None,
    bounds: Annotated[
        int | None, Option(metavar="STEPS", min=1, help="Bound a sampled log Z from both sides; try 1000 steps.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Read and sum on this Dask cluster.")] = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Print how likely some data is. Gives the mean log-likelihood and pseudo-log-likelihood."""
    from lpsdsl.api.core.row_answers import RowAnswers
    from lpsdsl.api.core.variants import variant_scores
    from lpsdsl.data import read_in_order
    from lpsdsl.outputs.result import Result
    from lpsdsl.parallel.workers import Workers

    if variants is not None:
        if data or rows or bounds or missing or scheduler or reading.any_given:
            raise LpsdslError("--variants scores its own list, and takes no data and no other option")
        frame, warnings = variant_scores(shared.open_fit(fit), variants)
        return console.write_rows([frame], None, Result([], {"n": len(frame)}, warnings), json)
    if not data:
        raise LpsdslError("name the DATA to score, or a list of --variants")
    if rows and missing:
        raise LpsdslError(f"--rows answers every row, so it has no --missing {missing}")
    if rows and scheduler:
        raise LpsdslError("--rows writes the rows in their order from this process, so it has no --scheduler")
    if rows and bounds:
        raise LpsdslError("--rows gives log weights, which need no log Z, so it has no --bounds")
    fitted = shared.open_fit(fit)
    if rows:
        dataset = read_in_order(data, fitted.compiled.variables, reading, may_stream=True)
        console.show_notes(dataset)
        answers = RowAnswers(fitted, dataset)
        return console.write_rows(answers.scores() if dataset.stream else list(answers.scores()), None, answers, json)
    if bounds and len(fitted.compiled.kernels.given):
        raise LpsdslError(
            "--bounds is for one log Z, and this model has one for each value of its given variables. "
            "In Python, fit.log_z_bounds(data, given=...) bounds any of them"
        )
    with Workers(scheduler=scheduler) as workers:
        dataset = fitted.compiled.read(data, reading, workers)
    console.show_notes(dataset)
    console.show(fitted.score(dataset, missing, seed, bounds), json)


@SECTION.command("fit.json data.csv")
def residuals(
    fit: shared.FitFile,
    data: shared.DataFiles,
    order: Annotated[int, Option(metavar="2|3", help="3 adds the connected correlations of triplets.")] = 2,
    seed: shared.Seed = 0,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Set what the data shows against what a fit expects."""
    fitted = shared.open_fit(fit)
    dataset = fitted.compiled.read(data, reading)
    console.show_notes(dataset)
    console.show(fitted.residual_tables(dataset, missing, seed, order), json)


@SECTION.command("model.bm --data data.csv --set K=1..5")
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
    reading: ReadOptions,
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


def _values(name: str, text: str) -> Sequence[float]:
    if ends := re.fullmatch(r"(-?[0-9]{1,15}) *\.\. *(-?[0-9]{1,15})", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    try:
        return [float(value) for value in text.split(",")]
    except ValueError:
        raise LpsdslError(f"--set {name} takes a number, a range (1..5) or a list (2,4), not `{text}`") from None
