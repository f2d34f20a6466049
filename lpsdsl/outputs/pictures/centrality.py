"""A study of a network: how central each node is, how well each edge is known, what differs, and what is stable."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from lpsdsl.arrays import Floats
from lpsdsl.errors import did_you_mean, printable
from lpsdsl.networks.centrality import TITLES, edge_figures
from lpsdsl.networks.figures import Figures
from lpsdsl.outputs.pictures.canvas import (
    FONT_SIZE,
    INK,
    LITERAL,
    MUTED,
    Picture,
    Undrawable,
    beside,
    legend,
    named_rows,
    note,
    series,
    short_labels,
    split,
    text_width,
    tidy,
)
from lpsdsl.outputs.pictures.intervals import MOST_ROWS, rows_picture
from lpsdsl.outputs.pictures.subject import Look, Subject

_MOST_NAMED = 80
_SAME, _DIFFERENT = "#DCDCDC", "#1B3A57"
_MOST_NUMBERED = 24


def _chosen_measures(look: Look, present: Iterable[str]) -> list[str]:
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
    measures = _chosen_measures(look, (name for name in by_fit[0] if all(name in other for other in by_fit)))
    if not measures:
        raise Undrawable("these fits share no measure: one has lagged edges alone, and another none")
    # In a network that is not connected every closeness is 0, which needs no column.
    if not look.measures and "closeness" in measures and not any(each["closeness"].values.any() for each in by_fit):
        measures.remove("closeness")
    leading = [by_name[measures[0]] for by_name in by_fit]
    labels = list(dict.fromkeys(label for figures in leading for label in figures.labels))

    def by_label(figures: Figures, values: Floats | None) -> Floats:
        known = {} if values is None else dict(zip(figures.labels, values, strict=True))
        return np.array([known.get(label, np.nan) for label in labels])

    first = [np.nan_to_num(by_label(figures, figures.values), posinf=0) for figures in leading]
    ranked = np.argsort(-np.sum(first, axis=0), kind="stable")[:_MOST_NAMED]
    omissions = f"the first {len(ranked)} of {len(labels):,} variables" if len(ranked) < len(labels) else ""

    def draw(ax: Axes) -> None:
        panels = split(ax, len(measures), len(measures))
        for panel, measure in zip(panels, measures, strict=True):
            for place, (subject, by_name) in enumerate(zip(subjects, by_fit, strict=True)):
                figures, (colour, marker) = by_name[measure], series(place)
                x, low, high = (by_label(figures, v)[ranked] for v in (figures.values, figures.low, figures.high))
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

    with_bars = any(figures.low is not None for figures in leading)
    caption = "Values are on their own scales, not standardised." + with_bars * " Bars are 95% bootstrap intervals."
    margin = 0.4 + 0.065 * min(max(map(len, labels)), 36)
    size = margin + max(1.45 * len(measures), 3.2), min(0.9 + (0.15 + 0.04 * len(subjects)) * max(len(ranked), 4), 10)
    return Picture("Centrality", caption, size, draw)


def _bootstrapped_edges(subject: Subject, kind: str) -> Figures:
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
    figures = _bootstrapped_edges(subject, "edges")
    rows, present = figures.largest(figures.values != 0, _MOST_NAMED).descending(), np.count_nonzero(figures.values)
    remarks = ["" if np.isfinite(value) else "no finite estimate" for value in rows.values]
    omissions = f"the {len(remarks)} strongest of {present:,} edges" if len(remarks) < present else ""
    caption = "Under selection an interval shows how well a weight is known, and is no test of whether it is 0."
    caption *= subject.record.selection is not None
    return rows_picture("Edge weights", caption, rows, remarks, "weight, with its 95% bootstrap interval", omissions)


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
    rows = Figures([variable.label for variable in variables], strength, low, high).take(shown)
    axis = "strength, with its 95% interval" if np.isfinite(low[shown]).any() else "strength"
    omissions = f"the {len(shown)} strongest of {len(nodes):,} variables" if len(shown) < len(nodes) else ""
    caption = "A variable's strength is the sum of the absolute weights of its pairs, without given variables."
    return rows_picture("Node strength", caption, rows, remarks, axis, omissions)


def differences_picture(subject: Subject, look: Look) -> Picture:
    tested = {name: measured for name, measured in subject.centralities.measures.items() if measured.draws is not None}
    tested["edges"] = _bootstrapped_edges(subject, "differences")
    measures = _chosen_measures(look, tested) if look.measures else list(tested)[:1]
    titles = [TITLES.get(measure, "edge weight") for measure in measures]
    pictures = [_grid(tested[name], title, name == "edges") for name, title in zip(measures, titles, strict=True)]
    return beside(pictures, [""] * len(pictures))


def _grid(figures: Figures, title: str, without_zeros: bool) -> Picture:
    present = np.isfinite(figures.values) & ((figures.values != 0) | (not without_zeros))
    if (total := int(present.sum())) < 2:
        raise Undrawable(f"this fit has no two values of {title} to compare")
    shown = figures.largest(present, _MOST_NAMED).descending()
    labels, values, count = short_labels(shown.labels, 36), shown.values, len(shown.labels)
    cell = 0.3 if count <= _MOST_NUMBERED else max(4.5 / count, 0.1)
    font = min(FONT_SIZE - 1, 62 * cell)

    def draw(ax: Axes) -> None:
        cells = np.ma.masked_array(shown.differs(), np.eye(count, dtype=bool))
        edges, colours = np.arange(count + 1) - 0.5, ListedColormap([_SAME, _DIFFERENT])
        ax.pcolormesh(edges, edges, cells, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=3 * cell)
        for place, value in enumerate(values if count <= _MOST_NUMBERED else ()):
            text = f"{value:.2g}" if abs(value) < 1 else f"{value:.1f}" if abs(value) < 100 else f"{value:.0f}"
            size = min(6.5, 19 / text_width(text))
            ax.text(place, place, text.replace("-", "−"), ha="center", va="center_baseline", size=size, color=INK)
        ax.set_yticks(range(count), labels, fontsize=font, color=INK, **LITERAL)
        ax.set_xticks(range(count), labels, fontsize=font, color=INK, rotation=90, **LITERAL)
        ax.set(ylim=(count - 0.5, -0.5), aspect="equal")
        ax.tick_params(length=0)
        ax.grid(False)
        ax.spines[:].set_visible(False)
        key = [Patch(color=_DIFFERENT, label=f"differ in {title}"), Patch(color=_SAME, label="no difference shown")]
        look: dict[str, Any] = {"frameon": False, "fontsize": FONT_SIZE - 1, "handlelength": 0.8, "borderaxespad": 0.1}
        ax.legend(handles=key, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, **look)
        note(ax, f"the {count} largest of {total:,}" if count < total else "")

    caption = "A dark cell marks two whose difference has a 95% bootstrap interval without 0, uncorrected for the "
    caption += "number of tests." + (count <= _MOST_NUMBERED) * " The diagonal holds the values."
    side = max(count * cell, 2.6) + 0.2 + font / 72 * max(map(text_width, labels))
    return Picture(f"Differences in {title}", caption, (side, side + 0.3), draw)


def stability_picture(subject: Subject, look: Look) -> Picture:
    stability = subject.centralities.stability
    if stability is None:
        raise Undrawable("the picture `stability` needs a fit made with --stability")
    measures = _chosen_measures(look, stability)

    def draw(ax: Axes) -> None:
        ax.axhline(0.7, color=MUTED, linewidth=0.8, linestyle="--")
        for measure in measures:
            curve, (colour, marker) = stability[measure], series(list(stability).index(measure))
            label = f"{TITLES[measure]} (CS = {curve.cs:.2f})" if np.isfinite(curve.cs) else TITLES[measure]
            ax.fill_between(curve.dropped, curve.low, curve.high, color=colour, alpha=0.12, linewidth=0)
            # Where no edge is negative, strength is expected influence, and must show from under it.
            thickness = 2.0 if measure == "strength" and "expected_influence" in measures else 1.0
            look: dict[str, Any] = {"markersize": 3.6 * thickness, "linewidth": 1.3 * thickness, "label": label}
            ax.plot(curve.dropped, curve.mean, color=colour, marker=marker, **look)
        tidy(ax, "share of rows dropped", "correlation with the whole sample")
        ax.xaxis.set_major_formatter("{x:.0%}")
        ax.set(xlim=(0, 0.8), ylim=(min(ax.get_ylim()[0], 0), 1.02))
        legend(ax, loc="lower left")

    caption = (
        "Lines are mean correlations, and bands hold 95% of the refits. The CS coefficient is the largest share "
        "that can be dropped while 95% of the refits stay above the dashed line."
    )
    return Picture("Stability", caption, (4.8, 3.8), draw)
