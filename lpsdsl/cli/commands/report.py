"""lpsdsl report."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError


@shared.reads_data
def report(
    fit: shared.FitFile,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The page to write.", show_default=False)],
    data: shared.OptionalDataFiles = None,
    seed: Annotated[int, Option(help="For the draws from a model that is too large to sum over.")] = 0,
    missing: shared.Missing = None,
    groups: shared.Groups = None,
    outcome: shared.Outcomes = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Write one offline HTML page about a fit. With data, it compares observed with fitted."""
    from lpsdsl.api.core.plotting import report_of
    from lpsdsl.outputs.files import replacing
    from lpsdsl.outputs.result import Result

    if json and output == "-":
        raise LpsdslError("--json and the page cannot both go to standard output; give -o a file")
    shared.check_output(output, fit, *data or (), *groups or ())
    fitted = shared.open_fit(fit)
    page, warnings = report_of(fitted, data, reading, missing, seed, shared.groups(groups), outcome)
    if output == "-":
        console.print_file(page)
    else:
        with replacing(output) as stream:
            stream.write(page)
    warnings = tuple(dict.fromkeys([*fitted.record.warnings, *warnings]))
    console.show(Result([], {"files": [output]}, warnings), json)
