"""lpsdsl init."""

from __future__ import annotations

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def init(
    data: shared.DataFiles,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Print a starter model for a data file."""
    from lpsdsl.data import starter_model
    from lpsdsl.fitting.options import FitOptions

    FitOptions.of(missing=missing)
    text = starter_model(shared.one_or_many(data), reading)
    if json:
        console.document({"model": text})
    else:
        console.result(text.rstrip("\n"))
