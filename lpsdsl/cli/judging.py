"""lpsdsl score, residuals and compare."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError

if TYPE_CHECKING:
    from lpsdsl.data import Dataset

Seed = Annotated[int, Option(help="For answers that must be sampled; the same seed gives the same answer.")]


def show_notes(dataset: Dataset) -> None:
    """How the data was read, as the summary of a fit says it."""
    for note in dataset.notes:
        console.notice(f"note: {note}")


@shared.reads_data
def score(
    fit: shared.FitFile,
    data: shared.DataFiles,
    seed: Seed = 0,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Print how likely some data is. Gives the mean log-likelihood and pseudo-log-likelihood."""
    from lpsdsl.fitting import scoring
    from lpsdsl.outputs.answers import score_document, score_text

    fitted = shared.open_fit(fit)
    dataset = fitted.model._read(shared.one_or_many(data), reading)
    show_notes(dataset)
    kept, likelihood = fitted._likelihood(dataset, missing, seed)
    kernels = fitted.model._kernels
    found = scoring.score(kernels, fitted.theta, kept.patterns, kept.rows_dropped, likelihood)
    if json:
        console.document(score_document(found))
    else:
        console.result(score_text(found, conditional=len(kernels.given) > 0))
    for warning in likelihood.warnings:
        console.warning(warning)


@shared.reads_data
def residuals(
    fit: shared.FitFile,
    data: shared.DataFiles,
    seed: Seed = 0,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Set what the data shows against what a fit expects."""
    from lpsdsl.outputs.residuals import residuals_document, residuals_text

    fitted = shared.open_fit(fit)
    dataset = fitted.model._read(shared.one_or_many(data), reading)
    show_notes(dataset)
    found, spent = fitted._residuals(dataset, missing, seed), fitted._weights_spent_on(dataset, missing)
    names, variables = fitted.model._structure.weight_names, fitted.model._variables
    if json:
        console.document(residuals_document(names, variables, found, spent))
    else:
        console.result(residuals_text(names, variables, found, spent))
    for warning in found.warnings:
        console.warning(warning)


@shared.reads_data
def compare(
    fits: Annotated[list[str], Argument(metavar="FIT FIT...", help="Saved fits of the same data.", show_default=False)],
    data: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="The fitted data, to estimate a log-likelihood that a fit lacks; may be repeated."),
    ] = None,
    seed: Seed = 0,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Compare fits of the same data. Gives log-likelihood, AIC and BIC, and tests nested fits."""
    from lpsdsl.api.comparing import compare_named
    from lpsdsl.outputs.answers import records
    from lpsdsl.outputs.comparison import comparison_columns, comparison_text
    from lpsdsl.outputs.saved import warning_entries

    if "-" in (data or ()):
        raise LpsdslError("--data is read once for each fit, so it cannot be standard input")
    named = [(file, shared.open_fit(file)) for file in fits]
    found, warnings = compare_named(named, shared.one_or_many(data), reading, seed)
    if json:
        console.document(
            {
                "n": named[0][1].nobs,
                "fits": records(comparison_columns(found)),
                "notes": list(found.notes),
                "warnings": warning_entries(warnings),
            }
        )
    else:
        console.result(comparison_text(found))
    for warning in warnings:
        console.warning(warning)
