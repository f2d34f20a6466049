"""How central each node is, and how well each edge is known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.arrays import Floats
from lpsdsl.errors import did_you_mean, printable
from lpsdsl.networks.centrality import TITLES, edge_figures
from lpsdsl.networks.figures import Figures
from lpsdsl.outputs.pictures.canvas import FONT_SIZE, Picture, Undrawable, legend, named_rows, note, series, tidy
from lpsdsl.outputs.pictures.intervals import MOST_ROWS, IntervalRows, rows_picture
from lpsdsl.outputs.pictures.panels import split
from lpsdsl.outputs.pictures.subject import Look, Subject

MOST_NAMED = 80


def chosen_measures(look: Look, present: Iterable[str]) -> list[str]:
    known = list(present)
    for measure in look.measures:
        if measure not in known:
            hint = did_you_mean(measure, known) or f"there are {', '.join(known)}"
            needs_data = measure == "predictability"
            raise Undrawable(
                f"this picture has no measure `{printable(measure)}`; {hint}"
                + needs_data * ". The picture `centrality` shows it, given --data"
            )
    return list(look.measures) or known


def centrality_picture(subjects: Sequence[Subject], look: Look) -> Picture:
    """A column for each measure, and in it a mark for each fit. The rows follow the first measure."""
    by_fit = [subject.centralities.measures for subject in subjects]
    measures = chosen_measures(look, (name for name in by_fit[0] if all(name in other for other in by_fit)))
    if not measures:
        raise Undrawable("these fits share no measure: one has lagged edges alone, and another none")
    # In a network that is not connected every closeness is 0, which needs no column.
    if (
        not look.measures
        and "closeness" in measures
        and not any(np.any(by_name["closeness"].values) for by_name in by_fit)
    ):
        measures.remove("closeness")
    labels = list(dict.fromkeys(label for by_name in by_fit for label in by_name[measures[0]].labels))

    def by_label(by_name: Sequence[str], values: Floats | None) -> Floats:
        known = {} if values is None else dict(zip(by_name, values, strict=True))
        return np.array([known.get(label, np.nan) for label in labels])

    first = [
        np.nan_to_num(by_label(by_name[measures[0]].labels, by_name[measures[0]].values), posinf=0)
        for by_name in by_fit
    ]
    ranked = np.argsort(-np.sum(first, axis=0), kind="stable")[:MOST_NAMED]
    omissions = f"the first {len(ranked)} of {len(labels):,} variables" if len(ranked) < len(labels) else ""

    def draw(ax: Axes) -> None:
        panels = split(ax, len(measures), len(measures))
        for panel, measure in zip(panels, measures, strict=True):
            for place, (subject, by_name) in enumerate(zip(subjects, by_fit, strict=True)):
                figures, (colour, marker) = by_name[measure], series(place)
                x, low, high = (
                    by_label(figures.labels, v)[ranked] for v in (figures.values, figures.low, figures.high)
                )
                y = np.arange(len(ranked)) + 0.6 * ((place + 0.5) / len(subjects) - 0.5)
                panel.hlines(y, low, high, colour, linewidth=1.1, alpha=0.55)
                panel.plot(x, y, color=colour, marker=marker, markersize=4, linestyle="", label=subject.name)
            tidy(panel, TITLES[measure])
            named_rows(panel, [labels[row] for row in ranked], shown=panel is panels[0])
            panel.update_datalim([(0, 0)])
            panel.autoscale_view(scaley=False)
            panel.locator_params(axis="x", nbins=3)
            panel.tick_params(axis="x", labelsize=FONT_SIZE - 1)
        note(panels[-1], omissions)
        if any(subject.name for subject in subjects):
            legend(panels[len(panels) // 2], above=len(subjects))

    with_bars = any(by_name[measures[0]].low is not None for by_name in by_fit)
    caption = "Values are on their own scales, not standardised." + with_bars * " Bars are 95% bootstrap intervals."
    margin = 0.4 + 0.065 * min(max(map(len, labels)), 36)
    size = margin + max(1.45 * len(measures), 3.2), min(0.9 + (0.15 + 0.04 * len(subjects)) * max(len(ranked), 4), 10)
    return Picture("Centrality", caption, size, draw)


def bootstrapped_edges(subject: Subject, kind: str) -> Figures:
    figures = edge_figures(subject.kernels.structure, subject.record)
    if not figures.labels:
        raise Undrawable(f"the picture `{kind}` shows edges, and this model has none")
    if subject.record.bootstrap is None:
        raise Undrawable(f"the picture `{kind}` needs a fit made with --bootstrap; `weights` needs none")
    if figures.draws is None:
        raise Undrawable(
            f"this fit's bootstrap gave no intervals, which the picture `{kind}` needs; `weights` needs none"
        )
    return figures


def edges_picture(subject: Subject, look: Look) -> Picture:
    figures = bootstrapped_edges(subject, "edges")
    assert figures.low is not None and figures.high is not None
    present = np.flatnonzero(figures.values != 0)
    shown = present[np.argsort(-np.abs(figures.values[present]), kind="stable")[:MOST_NAMED]]
    shown = shown[np.argsort(-figures.values[shown], kind="stable")]
    values = figures.values[shown]
    remarks = ["" if np.isfinite(value) else "no finite estimate" for value in values]
    rows = IntervalRows(
        [figures.labels[edge] for edge in shown], values, figures.low[shown], figures.high[shown], remarks
    )
    omissions = f"the {len(shown)} strongest of {len(present):,} edges" if len(shown) < len(present) else ""
    caption = "Under selection an interval shows how well a weight is known, and is no test of whether it is 0."
    caption *= subject.record.selection is not None
    return rows_picture("Edge weights", caption, rows, "weight, with its 95% bootstrap interval", omissions)


def strength_picture(subject: Subject, look: Look) -> Picture:
    links, network, bootstrap = subject.links, subject.links.network, subject.record.bootstrap
    if not len(network.edges):
        raise Undrawable("the picture `strength` shows pairs, and this model has none")
    if not len(network.coupled):
        raise Undrawable("the picture `strength` leaves out given variables, and every pair of this model has one")
    variables, nodes = network.structure.variables, network.coupled
    strength = network.strengths(links.values)
    low, high = (bootstrap.strength_low, bootstrap.strength_high) if bootstrap else (strength * np.nan,) * 2
    unsettled = network.strengths(links.unsettled.astype(float)) > 0
    shown = nodes[np.argsort(-np.where(unsettled, -1.0, strength)[nodes], kind="stable")[:MOST_ROWS]]
    remarks = np.where(unsettled[shown], "has an infinite or aliased weight", "").tolist()
    rows = IntervalRows([variables[v].label for v in shown], strength[shown], low[shown], high[shown], remarks)
    axis = "strength, with its 95% interval" if np.isfinite(low[shown]).any() else "strength"
    omissions = f"the {len(shown)} strongest of {len(nodes):,} variables" if len(shown) < len(nodes) else ""
    caption = "A variable's strength is the sum of the absolute weights of its pairs, without given variables."
    return rows_picture("Node strength", caption, rows, axis, omissions)
