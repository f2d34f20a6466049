"""lpsdsl score, residuals and compare."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError

Seed = Annotated[int, Option(help="For answers that must be sampled; the same seed gives the same answer.")]


def score(
    fit: shared.FitFile,
    data: shared.DataFiles,
    seed: Seed = 0,
    counts: shared.Counts = None,
    where: shared.Where = None,
    na: shared.Na = None,
    missing: shared.Missing = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    json: shared.Json = False,
) -> None:
    """Print the mean log-likelihood and pseudo-log-likelihood of data under a fit."""
    from lpsdsl.api.inputs import read_options
    from lpsdsl.fitting import scoring
    from lpsdsl.outputs.answers import score_document, score_text

    fitted, options = shared.open_fit(fit), read_options(counts, shared.reading(where, na, sep, encoding, header))
    kept, likelihood = fitted._likelihood(fitted.model._read(shared.one_or_many(data), options), missing, seed)
    kernels = fitted.model._kernels
    found = scoring.score(kernels, fitted.theta, kept.patterns, kept.rows_dropped, likelihood)
    if json:
        console.document(score_document(found))
    else:
        console.result(score_text(found, conditional=len(kernels.given) > 0))
    for warning in likelihood.warnings:
        console.warning(warning)


def residuals(
    fit: shared.FitFile,
    data: shared.DataFiles,
    seed: Seed = 0,
    counts: shared.Counts = None,
    where: shared.Where = None,
    na: shared.Na = None,
    missing: shared.Missing = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    json: shared.Json = False,
) -> None:
    """Set what the data shows against what a fit expects."""
    from lpsdsl.api.inputs import read_options
    from lpsdsl.outputs.residuals import residuals_document, residuals_text

    fitted, options = shared.open_fit(fit), read_options(counts, shared.reading(where, na, sep, encoding, header))
    dataset = fitted.model._read(shared.one_or_many(data), options)
    found, spent = fitted._residuals(dataset, missing, seed), fitted._weights_spent_on(dataset, missing)
    names, variables = fitted.model._structure.weight_names, fitted.model._variables
    if json:
        console.document(residuals_document(names, variables, found, spent))
    else:
        console.result(residuals_text(names, variables, found, spent))
    for warning in found.warnings:
        console.warning(warning)


def compare(
    fits: Annotated[list[str], Argument(metavar="FIT FIT...", help="Saved fits of the same data.", show_default=False)],
    data: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="The fitted data, to estimate a log-likelihood that a fit lacks; may be repeated."),
    ] = None,
    seed: Seed = 0,
    counts: shared.Counts = None,
    where: shared.Where = None,
    na: shared.Na = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    json: shared.Json = False,
) -> None:
    """Compare fits by log-likelihood, AIC and BIC, and test nested ones."""
    from lpsdsl.api.comparing import compare_named
    from lpsdsl.api.inputs import read_options
    from lpsdsl.outputs.answers import records, warning_entries
    from lpsdsl.outputs.comparison import comparison_columns, comparison_text

    if "-" in (data or ()):
        raise LpsdslError("--data is read once for each fit, so it cannot be standard input")
    options = read_options(counts, shared.reading(where, na, sep, encoding, header))
    named = [(file, shared.open_fit(file)) for file in fits]
    found, warnings = compare_named(named, shared.one_or_many(data), options, seed)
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
