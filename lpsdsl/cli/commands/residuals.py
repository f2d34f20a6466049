"""lpsdsl residuals."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def residuals(
    fit: shared.FitFile,
    data: shared.DataFiles,
    order: Annotated[int, Option(metavar="2|3", help="3 adds the connected correlations of triplets.")] = 2,
    seed: shared.Seed = 0,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Set what the data shows against what a fit expects."""
    fitted = shared.open_fit(fit)
    dataset = fitted.compiled.read(data, reading)
    console.show_notes(dataset)
    console.show(fitted.residual_tables(dataset, missing, seed, order), json)
