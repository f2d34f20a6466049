"""lpsdsl fit."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.fit_options import fits
from lpsdsl.fitting.options import FitOptions

NOT_CONVERGED = 3


@shared.reads_data
@fits
def fit(
    model: shared.ModelFile,
    data: shared.DataFiles,
    output: Annotated[str | None, Option("-o", "--output", metavar="FILE", help="Save as JSON, or NAME.npz.")] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Spread replicates, folds, restarts and files over N processes.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread them, or long data, over this Dask cluster.")
    ] = None,
    start: Annotated[str | None, Option(metavar="FIT", help="Begin at this fit's weights.")] = None,
    constants: shared.Constants = None,
    json: shared.Json = False,
    *,
    options: FitOptions,
    reading: shared.Reading,
) -> None:
    """Fit a model to data, and print a summary."""
    with shared.loading():
        from lpsdsl.api.core.compiled import compile_program
        from lpsdsl.api.core.fitted import fit_compiled
        from lpsdsl.parallel.workers import Workers

    shared.check_output(output, model, *data)
    first = None if start is None else shared.open_fit(start)
    program = shared.open_program(model, constants)
    with Workers(jobs, scheduler) as workers:
        compiled = compile_program(program, data, reading, workers)
        fitted = fit_compiled(compiled, compiled.read(None, shared.Reading()), options, first, workers, len(data) > 1)
    # The file comes first, in case the pipe closes.
    try:
        if output not in (None, "-"):
            fitted.save(str(output))
    finally:
        console.show(fitted.result(), json or output == "-")
    if not fitted.record.converged:
        raise Exit(NOT_CONVERGED)
