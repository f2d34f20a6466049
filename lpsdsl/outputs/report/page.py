"""The report's page, and its sections in their order. One with nothing to show for a fit is left out."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.resources import files

import jinja2
from markupsafe import Markup

from lpsdsl import progress
from lpsdsl.compiler.tiles import is_protein_sized
from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.language import Program
from lpsdsl.networks.centrality import edge_figures
from lpsdsl.outputs import markup
from lpsdsl.outputs.centrality import centrality_listings, edge_listings
from lpsdsl.outputs.classes import ClassReport
from lpsdsl.outputs.facts import describe_model, summary_facts
from lpsdsl.outputs.pictures.agreement import agreement_pictures, misfit_warnings
from lpsdsl.outputs.pictures.canvas import Picture, Undrawable, shortened
from lpsdsl.outputs.pictures.intervals import family_pictures
from lpsdsl.outputs.pictures.kinds import KINDS
from lpsdsl.outputs.pictures.subject import Look, Subject
from lpsdsl.outputs.report.methods import methods_paragraph
from lpsdsl.outputs.summary import contact_listings, weights_listing
from lpsdsl.outputs.text import Facts, Listing

_PIXELS_PER_INCH = 100
_MOST_LISTED, _OF_EACH_TERM = 2_000, 500


@dataclass(frozen=True)
class Section:
    """`text` is plain. `before` and `after` hold HTML from `markup`, which stands before and after the pictures."""

    name: str
    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    warnings: tuple[LpsdslWarning, ...] = ()


def report_html(
    program: Program, subject: Subject, warnings: Sequence[LpsdslWarning]
) -> tuple[str, tuple[LpsdslWarning, ...]]:
    """The whole page, which needs no other file; and its warnings, but for the fit's own.

    `warnings` are those from reading the data.
    """
    sections = _sections(program, subject)
    new = tuple(dict.fromkeys([*warnings, *(warning for section in sections for warning in section.warnings)]))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    name = os.path.basename(program.file)
    with progress.task("Drawing", sum(len(section.pictures) for section in sections)) as advance:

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
            sections=sections,
            pixels_per_inch=_PIXELS_PER_INCH,
        )
    return page, new


def _sections(program: Program, subject: Subject) -> list[Section]:
    structure, record = subject.kernels.structure, subject.record
    sections = [Section("fit", "Fit", before=[markup.part_html(Facts(list(summary_facts(structure, record))))])]
    for make in (_classes, _contacts, _network, _centrality, _stability, _weights, _selection, _bootstrap, _agreement):
        sections += make(subject)
    sections.append(_model(program, subject))
    if paragraph := methods_paragraph(subject):
        text = "A draft for a paper, from this fit's settings. Adapt it, and add how the data were gathered."
        sections.append(Section("methods", "Methods", text, before=[f"<p>{markup.prose(paragraph)}</p>"]))
    return sections


def _drawn(subject: Subject, *kinds: str, look: Look | None = None) -> list[Picture]:
    """Those of these kinds that the fit can supply."""
    pictures = []
    for kind in kinds:
        with suppress(Undrawable):
            pictures.append(KINDS[kind].make([subject], look or Look()))
    return pictures


def _folded(listings: Iterable[Listing]) -> list[str]:
    return [markup.folded(listing.title, markup.part_html(listing)) for listing in listings]


def _classes(subject: Subject) -> Iterator[Section]:
    if table := subject.classes:
        report = ClassReport(subject.kernels.structure, subject.record, table, subject.outcomes)
        shares, *others = map(markup.part_html, report.listings())
        yield Section("classes", "Classes", "", _drawn(subject, "classes"), before=[shares], after=others)


def _contacts(subject: Subject) -> Iterator[Section]:
    if listings := list(contact_listings(subject.kernels.structure, subject.record)):
        tables = [markup.part_html(listing) for listing in listings]
        yield Section("contacts", "Contacts", "", _drawn(subject, "contacts"), after=tables)


def _network(subject: Subject) -> Iterator[Section]:
    if subject.is_alignment:
        return
    links, variables = subject.links, subject.kernels.variables
    if not len(links.joining):
        if not subject.kernels.structure.tables:
            yield Section("network", "Network", "No weight links two variables: in this fit they are all independent.")
        return
    text = "A link is a direct dependence: one that remains when all other variables are held fixed."
    if any(variable.domain.kind == "categorical" and variable.domain.size == 2 for variable in variables):
        text += " The sign of a link refers to the second level of a variable that has two."
    if any(variable.role == "hidden" for variable in variables):
        text += " Another numbering or sign of the hidden variables can give the same fit."
    edges = links.network.edges
    has_pairs = bool(links.values[edges[~links.unsettled[edges]]].any())
    # Where there can be no rings, the network is drawn as if there were no data.
    look = Look(groups=subject.groups or {})
    network = _drawn(subject, "network", look=look) or _drawn(replace(subject, data=None), "network", look=look)
    yield Section("network", "Network", text, network + _drawn(subject, *["heatmap"] * has_pairs))


def _centrality(subject: Subject) -> Iterator[Section]:
    if not subject.is_studied:
        return
    text = (
        "Strength adds up the absolute weights of a node's edges, and expected influence their signed weights. "
        "Closeness and betweenness come from shortest paths, on which a strong edge is short."
    )
    if "predictability" in subject.centralities.measures:
        text += " Predictability is how much of a variable the others explain, from 0 to 1."
    tables = _folded(centrality_listings(replace(subject.centralities, stability=None)))
    yield Section("centrality", "Centrality", text, _drawn(subject, "centrality", "differences"), after=tables)


def _stability(subject: Subject) -> Iterator[Section]:
    if (stability := subject.record.stability) and subject.is_studied:
        text = f"The model was fitted to {counted(len(stability.refits), 'subsample')} of the rows"
        table = markup.part_html(centrality_listings(subject.centralities)[-1])
        text += _failed(sum(stability.failures.values()))
        yield Section("stability", "Stability", text, _drawn(subject, "stability"), after=[table])


def _failed(count: int) -> str:
    return f"; {count:,} of these fits failed." if count else "."


def _weights(subject: Subject) -> Iterator[Section]:
    record, text = subject.record, "A positive weight makes its statistic larger on average."
    if not record.has_errors and record.bootstrap is None:
        text += f" There are no intervals (standard errors: {record.se_note})."
    listed = markup.part_html(weights_listing(subject.table, record, _MOST_LISTED, _OF_EACH_TERM))
    table = markup.folded("Table of weights", listed)
    yield Section("weights", "Weights", text, family_pictures(subject.table), after=[table])


def _selection(subject: Subject) -> Iterator[Section]:
    if (selection := subject.record.selection) and (pictures := _drawn(subject, "path", "criterion")):
        yield Section("selection", "Selection", f"The penalty was chosen on the {selection.loss}.", pictures)


def _bootstrap(subject: Subject) -> Iterator[Section]:
    if bootstrap := subject.record.bootstrap:
        text = f"The model was fitted to {counted(bootstrap.requested, 'resample')} of the rows"
        text += _failed(bootstrap.failed)
        if not subject.is_studied:
            yield Section("bootstrap", "Bootstrap", text, _drawn(subject, "inclusion", "strength"))
            return
        pictures = _drawn(subject, "edges", "inclusion", "differences", look=Look(measures=("edges",)))
        tables = _folded(edge_listings(edge_figures(subject.kernels.structure, subject.record)))
        yield Section("bootstrap", "Bootstrap", text, pictures, after=tables)


def _agreement(subject: Subject) -> Iterator[Section]:
    if subject.data and is_protein_sized(subject.kernels):
        text = "Not compared: drawing rows from a model this large takes long. `lpsdsl residuals` does it."
        yield Section("agreement", "Observed against fitted", text)
    elif data := subject.data:
        residuals = data.residuals(2)
        which = "that were fitted" if data.were_fitted else "given for this report"
        text = f"The model is compared with the {residuals.n:,.10g} rows {which}."
        pictures = agreement_pictures(subject.kernels.structure, residuals)
        selection = subject.record.selection
        shrunken = bool(selection and rule_class(selection.rule).shrinks)
        warnings = residuals.warnings + misfit_warnings(residuals, shrunken)
        yield Section("agreement", "Observed against fitted", text, pictures, warnings=warnings)


def _model(program: Program, subject: Subject) -> Section:
    formula, statistics = markup.formula_parts(subject.kernels.structure)
    blocks = [markup.source_html(program.text.strip("\n"))]
    if constants := ", ".join(f"{name} = {value:g}" for name, value in program.constants.items()):
        blocks.append(f"<p>Constants: {markup.escaped(constants)}.</p>")
    given = ", given its covariates" * any(variable.role == "given" for variable in subject.kernels.variables)
    blocks.append(f"<p>A row has the probability exp(ψ) / Z{given}, where</p>{formula}")
    return Section("model", "Model", before=[*blocks, markup.folded("Variables and statistics", statistics)])
