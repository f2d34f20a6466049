"""The report's sections, and the page that holds them."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
from markupsafe import Markup

from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.record import FitRecord
from lpsdsl.inference.residuals import Residuals
from lpsdsl.outputs import markup
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.pictures.agreement import agreement_pictures
from lpsdsl.outputs.pictures.canvas import Picture, shortened
from lpsdsl.outputs.pictures.heatmap import heatmap_picture
from lpsdsl.outputs.pictures.intervals import family_pictures
from lpsdsl.outputs.pictures.links import Links
from lpsdsl.outputs.pictures.network import network_picture
from lpsdsl.outputs.pictures.selection import criterion_picture, inclusion_picture, path_picture, strength_picture
from lpsdsl.outputs.saved import Blueprint
from lpsdsl.outputs.summary import describe_model
from lpsdsl.outputs.text import counted
from lpsdsl.symbolic.structure import Structure

MOST_LISTED = 2_000
_PIXELS_PER_INCH = 102


@dataclass(frozen=True)
class Comparison:
    """The residuals on some data, and whether that is known to be the data that was fitted."""

    residuals: Residuals
    same_data: bool


@dataclass(frozen=True)
class _Section:
    name: str
    title: str
    text: str
    pictures: Sequence[Picture | None] = ()


def report_html(blueprint: Blueprint, structure: Structure, record: FitRecord, comparison: Comparison | None) -> str:
    table = ParameterTable.of(structure, record)
    warnings: tuple[LpsdslWarning, ...] = record.warnings + (comparison.residuals.warnings if comparison else ())
    formula, statistics = markup.formula_parts(structure)
    constants = ", ".join(f"{name} = {value:g}" for name, value in blueprint.constants.items())
    escaped_parts = {
        "warnings": markup.warnings_html(dict.fromkeys(warnings)),
        "facts": markup.facts_html(structure, record),
        "source": markup.preformatted(blueprint.source.strip("\n")),
        "formula": formula,
        "statistics": statistics,
        "weights": markup.weights_html(table, MOST_LISTED),
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["embedded"] = _embedded
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    name = os.path.basename(blueprint.file)
    return template.render(
        title=f"Fit of {shortened(name, 80)}" if name.endswith(".bm") else "Model fit",
        description=describe_model(structure),
        conditional=any(variable.role == "given" for variable in structure.variables),
        constants=constants,
        sections=list(_sections(table, record, comparison)),
        pixels_per_inch=_PIXELS_PER_INCH,
        **{name: Markup(part) for name, part in escaped_parts.items()},
    )


def _embedded(picture: Picture) -> str:
    """As an image, an SVG can neither run a script nor clash with the names in another."""
    return "data:image/svg+xml;base64," + base64.b64encode(picture.svg()).decode()


def _sections(table: ParameterTable, record: FitRecord, comparison: Comparison | None) -> Iterator[_Section]:
    structure, links = table.structure, Links.of(table)
    has_pairs = bool(links.values[links.network.edges].any())
    if len(links.joining):
        text = "Variables without a link are independent when all the others are held fixed."
        if any(variable.role == "hidden" for variable in structure.variables):
            text += " Another numbering or sign of the hidden variables can give the same fit."
        yield _Section(
            "network", "Network", text, [network_picture(links), heatmap_picture(links) if has_pairs else None]
        )
    else:
        yield _Section("network", "Network", "No weight links two variables: in this fit they are all independent.")
    text = "A positive weight makes its statistic larger on average."
    if record.se_note.startswith("none: ") and record.bootstrap is None:
        text += f" There are no intervals: {record.se_note.removeprefix('none: ')}."
    yield _Section("weights", "Weights", text, family_pictures(table))
    if record.selection:
        text = f"The penalty was chosen on the {record.selection.loss}."
        yield _Section("selection", "Selection", text, [path_picture(record), criterion_picture(record.selection)])
    if record.bootstrap:
        text = f"The model was fitted to {counted(record.bootstrap.requested, 'resample')} of the rows"
        text += f"; {record.bootstrap.failed:,} of these fits failed." if record.bootstrap.failed else "."
        pictures = [inclusion_picture(table, record), strength_picture(links, record) if has_pairs else None]
        yield _Section("bootstrap", "Bootstrap", text, pictures)
    if comparison:
        which = "that were fitted" if comparison.same_data else "given for this report"
        text = f"The model is compared with the {comparison.residuals.n:,.10g} rows {which}."
        yield _Section(
            "agreement", "Observed against fitted", text, agreement_pictures(structure, comparison.residuals)
        )
