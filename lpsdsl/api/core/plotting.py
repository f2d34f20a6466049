"""From fits and the options of `plot` to a picture, and from a fit to its report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from itertools import product
from typing import TYPE_CHECKING, Any

from lpsdsl.api.core.compiled import require_data_for
from lpsdsl.api.core.conditions import as_number, listed
from lpsdsl.api.core.derived import outcomes_of
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.plot_choices import groups_of, layout_of, save_layout
from lpsdsl.errors import LpsdslError, LpsdslWarning, counted
from lpsdsl.networks.graph import Graph
from lpsdsl.outputs.pictures import require_extra
from lpsdsl.read_options import ReadOptions

if TYPE_CHECKING:
    from lpsdsl.outputs.pictures.canvas import Picture
    from lpsdsl.outputs.pictures.subject import Look, Subject

_MOST_PANELS = 12


@dataclass(frozen=True)
class PlotOptions:
    """As the user gave them; docs/plot.md says what each means."""

    given: Mapping[str, Any] | None = None
    title: Any = None
    data: Any = None
    by: Mapping[str, Any] | None = None
    missing: str | None = None
    seed: int = 0
    groups: Any = None
    layout: Any = None
    save_layout: Any = None
    minimum: float | None = None
    maximum: float | None = None
    measure: Any = None
    temperatures: Any = None


OPTIONS = tuple(option.name for option in fields(PlotOptions))
_OF_EVERY_KIND = ("given", "title", "by", "missing", "seed")


def picture_of(
    fits: Sequence[tuple[str, Fitted]], kind: str | None, options: PlotOptions, reading: ReadOptions
) -> tuple[str, Picture]:
    """The kind that was drawn, and its picture. Each fit comes with its name. This also saves the layout, if asked."""
    require_extra("plotting")
    from lpsdsl.outputs.pictures.kinds import KINDS, kind_name

    require_data_for(reading, options.data, options.missing, options.by)
    subjects: list[Subject] = []
    warnings: list[LpsdslWarning] = []
    for name, whole, held, panel_reading in _panels(fits, options, reading):
        # A heat capacity needs no network, and so is known under rules and totals too.
        fitted = whole if kind == "heat-capacity" else whole.at(held)
        subject, of_reading = _subject(name, fitted, options.data, panel_reading, options.missing, options.seed, held)
        subjects.append(subject)
        warnings += of_reading
    used = [name for name in OPTIONS if name not in _OF_EVERY_KIND and getattr(options, name) is not None]
    kind = kind_name(kind, subjects, used)
    picture = KINDS[kind].make(subjects, _look(options, subjects))
    if options.save_layout is not None and picture.places:
        save_layout(picture.places, options.save_layout)
    return kind, replace(picture, warnings=tuple(dict.fromkeys([*warnings, *picture.warnings])))


def report_of(
    fitted: Fitted, data: Any, reading: ReadOptions, missing: str | None, seed: int, groups: Any, outcome: Any
) -> tuple[str, tuple[LpsdslWarning, ...]]:
    """The page, and the warnings that making it gave."""
    require_extra("the report", "jinja2")
    from lpsdsl.outputs.report.page import report_html

    require_data_for(reading, data, missing)
    subject, warnings = _subject("", fitted, data, reading, missing, seed)
    if groups is not None:
        Graph(fitted.compiled.structure).require_network("--groups")
        subject = replace(subject, groups=groups_of(groups, [variable.label for variable in subject.kernels.variables]))
    if outcome:
        if subject.classes is None:
            raise LpsdslError("--outcome compares latent classes, and this fit has none")
        subject = replace(subject, outcomes=outcomes_of(fitted, outcome, data, reading, subject.classes.states))
    return report_html(fitted.compiled.program, subject, warnings)


def _subject(
    name: str, fitted: Fitted, data: Any, reading: ReadOptions, missing: str | None, seed: int, given: Any = None
) -> tuple[Subject, tuple[LpsdslWarning, ...]]:
    """With the warnings from reading the data. Its entropy is at the `given` values."""
    from lpsdsl.outputs.pictures.subject import Data, Subject

    subject = Subject(name, fitted.compiled.kernels, fitted.record, partial(fitted.entropy, given=given, seed=seed))
    if data is None:
        return subject, ()
    dataset = fitted.compiled.read(data, reading)
    kept, residuals = fitted.kept(dataset, missing), cache(partial(fitted.residuals, dataset, missing, seed))
    rows = Data(kept.patterns, residuals, fitted.was_fitted_to(dataset.variables, kept.patterns))
    return replace(subject, data=rows), kept.warnings


def _panels(
    fits: Sequence[tuple[str, Fitted]], options: PlotOptions, reading: ReadOptions
) -> Iterator[tuple[str, Fitted, dict[str, Any], ReadOptions]]:
    """One for each fit at each choice of the given values, with its name, those values and the way to read its rows."""
    for option in ("given", "by"):
        if not isinstance(getattr(options, option) or {}, Mapping):
            raise LpsdslError(f'{option} maps a name to its values, as in {option}={{"group": [0, 1]}}')
    levels = [[(label, value) for value in listed(values)] for label, values in (options.given or {}).items()]
    panels = list(product(fits, product(*levels)))
    if not 0 < len(panels) <= _MOST_PANELS:
        raise LpsdslError(f"a picture holds 1 to {_MOST_PANELS} fits, and this would hold {len(panels)}")
    titles = _one_each("--title", options.title, len(panels))
    rows = {column: _one_each(f"--by {column}", values, len(panels)) for column, values in (options.by or {}).items()}
    for place, ((name, fitted), held) in enumerate(panels):
        parts = [name] * (len(fits) > 1) + [f"{label} = {value}" for label, value in held]
        where = {**reading.where, **{column: str(values[place]) for column, values in rows.items()}}
        name = str(titles[place]) if titles else ", ".join(parts)
        yield name, fitted, dict(held), replace(reading, where=where)


def _one_each(option: str, given: Any, count: int) -> list[Any]:
    values = listed(given)
    if given is not None and len(values) != count:
        raise LpsdslError(f"{option} takes one value for each panel: {counted(count, 'value')}, not {len(values)}")
    return values


def _look(options: PlotOptions, subjects: Sequence[Subject]) -> Look:
    from lpsdsl.outputs.pictures.subject import Look

    labels = list(dict.fromkeys(variable.label for subject in subjects for variable in subject.kernels.variables))
    return Look(
        groups={} if options.groups is None else groups_of(options.groups, labels),
        layout=None if options.layout is None else layout_of(options.layout, labels),
        minimum=None if options.minimum in (None, 0) else _positive("--minimum", options.minimum),
        maximum=None if options.maximum is None else _positive("--maximum", options.maximum),
        measures=tuple(dict.fromkeys(str(name).replace("-", "_") for name in listed(options.measure))),
        temperatures=tuple(sorted({_positive("--temperatures", value) for value in listed(options.temperatures)})),
    )


def _positive(option: str, value: Any) -> float:
    if not 0 < (number := as_number(value)) < math.inf:
        raise LpsdslError(f"{option} takes numbers above 0, not {value!r}")
    return number
