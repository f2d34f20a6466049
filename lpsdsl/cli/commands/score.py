"""lpsdsl score."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError


@shared.reads_data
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
    reading: shared.Reading,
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
