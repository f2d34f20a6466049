"""The page that holds the report's sections."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from lpsdsl import progress
from lpsdsl.errors import LpsdslWarning
from lpsdsl.language import Program
from lpsdsl.outputs import markup
from lpsdsl.outputs.facts import describe_model
from lpsdsl.outputs.pictures.canvas import Picture, shortened
from lpsdsl.outputs.pictures.subject import Subject
from lpsdsl.outputs.report.sections import sections

_PIXELS_PER_INCH = 100


def report_html(
    program: Program, subject: Subject, warnings: Sequence[LpsdslWarning]
) -> tuple[str, tuple[LpsdslWarning, ...]]:
    """The whole page, which needs no other file; and its warnings, but for the fit's own.

    `warnings` are those from reading the data.
    """
    all_sections = sections(program, subject)
    new = tuple(dict.fromkeys([*warnings, *(warning for section in all_sections for warning in section.warnings)]))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    name = os.path.basename(program.file)
    with progress.task("Drawing", sum(len(section.pictures) for section in all_sections)) as advance:

        def embedded(picture: Picture) -> str:
            """As an image, an SVG can neither run a script nor clash with the names in another."""
            content, _ = picture.saved_as("svg")
            advance(1)
            return "data:image/svg+xml;base64," + base64.b64encode(content).decode()

        environment.filters |= {"embedded": embedded, "prose": lambda text: Markup(markup.prose(text))}
        template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
        page = template.render(
            title=f"Fit of {shortened(name, 80)}" if name.endswith(".bm") else "Model fit",
            description=describe_model(subject.kernels.structure),
            warnings=Markup(markup.warnings_html(dict.fromkeys([*subject.record.warnings, *new]))),
            sections=all_sections,
            pixels_per_inch=_PIXELS_PER_INCH,
        )
    return page, new
