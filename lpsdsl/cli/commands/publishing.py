"""Publish it: `plot`, `report` and `export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.sections import Section
from lpsdsl.errors import LpsdslError
from lpsdsl.read_options import ReadOptions

SECTION = Section("Publish it")
# A test holds this to pictures.kinds.KINDS, which would slow down --help.
_KINDS = (
    "network, heatmap, weights, edges, centrality, strength, stability, differences, path, criterion, inclusion, "
    "classes, contacts, correlations, activity, triplets or heat-capacity."
)
Repeated = list[str] | None


@SECTION.command("fit.json -o network.pdf --data data.csv")
def plot(
    fits: Annotated[list[str], Argument(metavar="FIT...", help="Saved fits.", show_default=False)],
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help=".png, .svg or .pdf.", show_default=False)],
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help=_KINDS)] = None,
    groups: shared.Groups = None,
    layout: Annotated[str | None, Option(metavar="spring|circle|layers|FILE", help="Where the nodes go.")] = None,
    save_layout: Annotated[str | None, Option(metavar="FILE", help="Write the nodes' places, for --layout.")] = None,
    minimum: Annotated[float | None, Option(metavar="WEIGHT", help="Leave out weaker edges.")] = None,
    maximum: Annotated[float | None, Option(metavar="WEIGHT", help="The end of the scale of weights.")] = None,
    given: Annotated[
        Repeated, Option(metavar="LABEL=VALUE", help="The network at this value of a moderator; repeat it for panels.")
    ] = None,
    title: Annotated[Repeated, Option(metavar="TEXT", help="A heading; one for each panel.")] = None,
    measure: Annotated[
        Repeated, Option(metavar="NAME,...", help="Centralities to show; or edges, in differences.")
    ] = None,
    temperatures: Annotated[str | None, Option(metavar="T,...", help="For heat-capacity.")] = None,
    data: Annotated[
        Repeated, Option(metavar="FILE", help="For predictability, as rings or a column, and activity.")
    ] = None,
    by: Annotated[Repeated, Option(metavar="COLUMN=VALUE", help="The rows of the data for each panel in turn.")] = None,
    dpi: Annotated[int, Option(min=30, max=1200, help="The resolution of a PNG, in dots per inch.")] = 300,
    seed: shared.Seed = 0,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Draw a figure of a fit. Several fits share one layout and one scale."""
    from lpsdsl.api.core.plotting import PlotOptions, picture_of
    from lpsdsl.outputs.files import replacing
    from lpsdsl.outputs.pictures import FORMATS
    from lpsdsl.outputs.result import Result

    form = Path(output).suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise LpsdslError(f"cannot tell the format of {output}; end its name in .png, .svg or .pdf")
    inputs = [*fits, *(data or ()), *(groups or ())]
    shared.check_output(output, *inputs, layout or "")
    shared.check_output(save_layout, *inputs)
    opened = [(name, shared.open_fit(file)) for name, file in zip(_names(fits), fits, strict=True)]
    options = PlotOptions(
        given=_collected("--given", given),
        title=title or None,
        data=data,
        by=_collected("--by", by),
        missing=missing,
        seed=seed,
        groups=shared.groups(groups),
        layout=layout,
        save_layout=save_layout,
        minimum=minimum,
        maximum=maximum,
        measure=_items(measure) if measure else None,
        temperatures=None if temperatures is None else _items([temperatures]),
    )
    kind, picture = picture_of(opened, kind, options, reading)
    content, in_drawing = picture.saved_as(form, dpi)
    with replacing(output) as stream:
        stream.buffer.write(content)
    of_fits = [warning for _, fitted in opened for warning in fitted.record.warnings]
    warnings = list(dict.fromkeys([*of_fits, *picture.warnings, *in_drawing]))
    files = [file for file in (output, save_layout) if file]
    described = {"kind": kind, "files": files, "caption": picture.caption, "layout": picture.places}
    console.show(Result([], described, warnings), json)


def _names(files: list[str]) -> list[str]:
    stems = [Path(file).stem for file in files]
    return stems if len(set(stems)) == len(stems) else files


def _items(lists: list[str]) -> list[str]:
    return [item.strip() for item in ",".join(lists).split(",") if item.strip()]


def _collected(option: str, items: Repeated) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for name, value in shared.assignments(option, items):
        values.setdefault(name, []).append(value)
    return values


@SECTION.command("fit.json data.csv -o report.html")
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
    reading: ReadOptions,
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


@SECTION.command("fit.json --to csv -o weights.csv")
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
