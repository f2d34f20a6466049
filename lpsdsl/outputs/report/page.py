"""The report's sections, and the page that holds them."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
from markupsafe import Markup

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.fitting.record import FitRecord
from lpsdsl.inference.residuals import Residuals
from lpsdsl.outputs import markup
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.pictures.agreement import agreement_pictures, misfit_warnings
from lpsdsl.outputs.pictures.canvas import Picture, shortened
from lpsdsl.outputs.pictures.classes import class_profiles, classes_picture
from lpsdsl.outputs.pictures.heatmap import heatmap_picture
from lpsdsl.outputs.pictures.intervals import family_pictures
from lpsdsl.outputs.pictures.links import Links
from lpsdsl.outputs.pictures.network import network_picture
from lpsdsl.outputs.pictures.selection import criterion_picture, inclusion_picture, path_picture, strength_picture
from lpsdsl.outputs.saved import Blueprint
from lpsdsl.outputs.summary import describe_model

MOST_LISTED = 2_000
_PIXELS_PER_INCH = 100


@dataclass(frozen=True)
class Comparison:
    """The residuals on some data, and whether that is known to be the data that was fitted."""

    residuals: Residuals
    same_data: bool

    @property
    def warnings(self) -> tuple[LpsdslWarning, ...]:
        return self.residuals.warnings + misfit_warnings(self.residuals)


@dataclass(frozen=True)
class _Section:
    name: str
    title: str
    text: str
    pictures: Sequence[Picture | None] = ()


def report_html(blueprint: Blueprint, kernels: Kernels, record: FitRecord, comparison: Comparison | None) -> str:
    """The whole page, which needs no other file. Without a `comparison`, it has no observed against fitted."""
    structure = kernels.structure
    warnings = record.warnings + (comparison.warnings if comparison else ())
    table = ParameterTable.of(structure, record)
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
        sections=list(_sections(kernels, table, record, comparison)),
        pixels_per_inch=_PIXELS_PER_INCH,
        **{name: Markup(part) for name, part in escaped_parts.items()},
    )


def _embedded(picture: Picture) -> str:
    """As an image, an SVG can neither run a script nor clash with the names in another."""
    return "data:image/svg+xml;base64," + base64.b64encode(picture.svg()).decode()


def _sections(
    kernels: Kernels, table: ParameterTable, record: FitRecord, comparison: Comparison | None
) -> Iterator[_Section]:
    structure, links = table.structure, Links.of(table)
    edges = links.network.edges
    has_pairs = bool(links.values[edges[~links.unsettled[edges]]].any())
    if len(links.joining):
        text = "A link is a direct dependence: one that remains when all other variables are held fixed."
        if any(v.domain.kind == "categorical" and v.domain.size == 2 for v in structure.variables):
            text += " The sign of a link refers to the second level of a variable that has two."
        if any(variable.role == "hidden" for variable in structure.variables):
            text += " Another numbering or sign of the hidden variables can give the same fit."
        profiles = class_profiles(kernels, record.theta)
        pictures = [
            network_picture(links),
            classes_picture(profiles) if profiles else None,
            heatmap_picture(links) if has_pairs else None,
        ]
        yield _Section("network", "Network", text, pictures)
    else:
        yield _Section("network", "Network", "No weight links two variables: in this fit they are all independent.")
    text = "A positive weight makes its statistic larger on average."
    if not record.has_errors and record.bootstrap is None:
        text += f" There are no intervals (standard errors: {record.se_note})."
    yield _Section("weights", "Weights", text, family_pictures(table))
    if record.selection:
        text = f"The penalty was chosen on the {record.selection.loss}."
        yield _Section("selection", "Selection", text, [path_picture(record), criterion_picture(record.selection)])
    if record.bootstrap:
        text = f"The model was fitted to {counted(record.bootstrap.requested, 'resample')} of the rows"
        text += f"; {record.bootstrap.failed:,} of these fits failed." if record.bootstrap.failed else "."
        has_strengths = has_pairs and len(links.network.coupled) > 0
        pictures = [inclusion_picture(table, record), strength_picture(links, record) if has_strengths else None]
        yield _Section("bootstrap", "Bootstrap", text, pictures)
    if comparison:
        which = "that were fitted" if comparison.same_data else "given for this report"
        text = f"The model is compared with the {comparison.residuals.n:,.10g} rows {which}."
        yield _Section(
            "agreement", "Observed against fitted", text, agreement_pictures(structure, comparison.residuals)
        )
