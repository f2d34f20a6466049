"""lpsdsl fit."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console

NOT_CONVERGED = 3


@shared.reads_data
def fit(
    model: shared.ModelFile,
    data: shared.DataFiles,
    output: Annotated[str | None, Option("-o", "--output", metavar="FILE", help="Save the fit as JSON.")] = None,
    method: Annotated[str, Option(metavar="NAME", help="auto, lps, halo, mle, pl, rm, ps, cd, pmm or mf.")] = "auto",
    alpha: Annotated[float | None, Option(help="lps: the exponent above 1 (1.01).")] = None,
    alpha_prime: Annotated[float | None, Option(help="lps: the exponent below 1 (0.01).")] = None,
    gamma: Annotated[float | None, Option(help="lps: by default the value that makes it convex. ps: 0.1.")] = None,
    sweeps: Annotated[int | None, Option(metavar="K", help="cd: Gibbs sweeps per step (1).")] = None,
    persistent: Annotated[bool, Option("--persistent", help="cd: keep the chains between steps.")] = False,
    select: Annotated[str | None, Option(metavar="ebic|cv", help="Choose which interactions to keep.")] = None,
    ebic_gamma: Annotated[float | None, Option(help="ebic: larger values keep fewer (0.25).")] = None,
    penalize: Annotated[
        list[str] | None, Option(metavar="TERM,...", help="Select among these terms' weights instead.")
    ] = None,
    ridge: Annotated[
        bool, Option("--ridge", help="cv: keep every weight, and choose the width of a normal prior.")
    ] = False,
    bootstrap: Annotated[int | None, Option(metavar="B", help="Intervals from B refits to resampled rows.")] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Spread replicates, folds, restarts and files over N processes.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Spread them over this Dask cluster.")] = None,
    restarts: Annotated[
        int | None, Option(metavar="R", help="The number of starts, if there are local minima.")
    ] = None,
    start: Annotated[str | None, Option(metavar="FIT", help="Begin at this fit's weights.")] = None,
    no_se: Annotated[bool, Option("--no-se", help="Leave out the standard errors.")] = False,
    max_iter: Annotated[int | None, Option(help="The most Newton steps (200); cd: its steps (1000).")] = None,
    tol: Annotated[float | None, Option(help="Stop when a step would lower the mean risk by less (1e-10).")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same fit.")] = 0,
    constants: shared.Constants = None,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Fit a model to data, and print a summary."""
    with shared.loading():
        from lpsdsl.api.compiling import compile_program
        from lpsdsl.data import ReadOptions
        from lpsdsl.fitting.options import FitOptions
        from lpsdsl.outputs.summary import summary
        from lpsdsl.parallel.workers import Workers

    shared.check_output(output, model, *data)
    options = FitOptions(
        method=method,
        alpha=alpha,
        alpha_prime=alpha_prime,
        gamma=gamma,
        sweeps=sweeps,
        persistent=persistent,
        restarts=restarts,
        max_iter=max_iter,
        tol=tol,
        missing=missing,
        se=not no_se,
        seed=seed,
        select=select,
        ebic_gamma=ebic_gamma,
        penalize=tuple(",".join(penalize).split(",")) if penalize else None,
        ridge=ridge,
        bootstrap=bootstrap,
    ).checked()
    first = None if start is None else shared.open_fit(start)
    program, source = shared.open_program(model, constants), shared.one_or_many(data)
    with Workers(jobs, scheduler) as workers:
        compiled = compile_program(program, source, reading, workers)
        fitted = compiled._fit(compiled._read(None, ReadOptions()), options, first, workers, len(data) > 1)
    # The warnings come last, where the eye falls after a long table; the file first, in case the pipe closes.
    try:
        if output not in (None, "-"):
            fitted.save(str(output))
    finally:
        if json or output == "-":
            console.document(fitted._document())
        else:
            console.result(summary(compiled._structure, fitted._record, with_warnings=False))
        for warning in fitted.warnings:
            console.warning(warning)
    if not fitted.converged:
        raise Exit(NOT_CONVERGED)
