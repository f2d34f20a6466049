"""lpsdsl plot."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError

# A test holds this to pictures.kinds.KINDS, which would slow down --help.
_KINDS = (
    "network, heatmap, weights, edges, centrality, strength, stability, differences, path, criterion, inclusion, "
    "classes, contacts, correlations, activity, triplets or heat-capacity."
)
Repeated = list[str] | None


@shared.reads_data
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
    reading: shared.Reading,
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
