"""lpsdsl predict."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError


@shared.reads_data
def predict(
    fit: shared.FitFile,
    data: shared.DataFiles,
    output: shared.CsvFile = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy this column into the output; may be repeated.")
    ] = None,
    seed: shared.Seed = 0,
    missing: Annotated[str | None, Option(metavar="marginalize", help="Missing cells are always predicted.")] = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Infer each row's hidden variables and missing cells. Writes their posterior as CSV."""
    from lpsdsl.api.core.row_answers import RowAnswers
    from lpsdsl.data import kept_columns

    shared.check_output(output, fit, *data)
    if missing not in (None, "marginalize"):
        raise LpsdslError(f"predict answers every row and fills in its missing cells, so it has no --missing {missing}")
    fitted = shared.open_fit(fit)
    dataset = fitted.compiled.rows_to_complete(data, reading, may_stream=True)
    console.show_notes(dataset)
    kept = kept_columns(data, fitted.compiled.variables, reading, keep or ())
    answers = RowAnswers(fitted, dataset)
    frames = map(kept.beside, answers.predictions(seed) if dataset.stream else list(answers.predictions(seed)))
    console.write_rows(frames, output, answers, json)
