"""lpsdsl init."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def init(
    data: shared.DataFiles,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the model here, not to standard output.")
    ] = None,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Write a starter model for a data file."""
    from lpsdsl.data import starter_model
    from lpsdsl.fitting.options import FitOptions
    from lpsdsl.outputs.files import replacing
    from lpsdsl.outputs.result import Result
    from lpsdsl.outputs.text import Verbatim

    FitOptions.of(missing=missing)
    output = None if output == "-" else output
    shared.check_output(output, *data)
    starter = starter_model(data, reading, output)
    text = starter.text.rstrip("\n")
    if output is not None:
        with replacing(output) as stream:
            stream.write(starter.text)
        text = "".join(f"{line}\n" for line in [*starter.reading, ""] if starter.reading)
        text += f"Wrote {output}. Read it, and then fit it with\n  {starter.command}"
    console.show(Result([Verbatim(text)], {"model": starter.text, "command": starter.command}, starter.warnings), json)
