"""lpsdsl compare."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError


@shared.reads_data
def compare(
    fits: Annotated[list[str], Argument(metavar="FIT FIT...", help="Saved fits of the same data.", show_default=False)],
    data: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="The fitted data, to estimate a log-likelihood that a fit lacks; may be repeated."),
    ] = None,
    seed: shared.Seed = 0,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Compare fits of the same data. Gives log-likelihood, AIC and BIC, and tests nested fits."""
    from lpsdsl.api.core.comparing import compare_named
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
