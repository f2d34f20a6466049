"""lpsdsl export."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


def export(
    fit: shared.FitFile,
    to: Annotated[
        str,
        Option(metavar="FORMAT", help="csv, matrix, graphml, uai, dimod, contacts or mutations.", show_default=False),
    ],
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write here instead of standard output.")
    ] = None,
    coding: Annotated[
        str | None, Option(metavar="spin|binary", help="Convert two-state variables to -1/+1 or to 0/1.")
    ] = None,
    diagonal: Annotated[bool, Option("--diagonal", help="matrix: put the biases on the diagonal.")] = False,
    given: shared.Given = None,
    json: shared.Json = False,
) -> None:
    """Write a fit in a format that other tools read."""
    from json import loads

    from lpsdsl.outputs.result import Result

    path = None if output == "-" else output
    shared.check_output(path, fit)
    exported = shared.open_at(fit, given).export(to, coding, diagonal)
    beside = None if path is None else exported.names_path(path)
    if path is not None:
        shared.check_output(beside, fit)
        exported.write(path)
    values = {
        "to": to,
        "files": [file for file in (path, beside) if file],
        "text": exported.text if json and path is None else None,
        "names": exported.names and loads(exported.names),
    }
    console.show(Result([], values, exported.warnings), json)
    if json:
        return
    if path is None:
        console.print_file(exported.text)
    if exported.names:
        where = f"they are in {beside}" if beside else "with -o FILE they are written beside it"
        console.notice(f"{to} holds no names of variables or states; {where}")
