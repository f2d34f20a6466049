"""Which edges, or which nodes' centralities, differ from each other."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from lpsdsl.networks.centrality import TITLES, Figures
from lpsdsl.outputs.pictures.canvas import (
    FONT_SIZE,
    INK,
    LITERAL,
    Picture,
    Undrawable,
    note,
    short_labels,
    text_width,
)
from lpsdsl.outputs.pictures.centrality import MOST_NAMED, bootstrapped_edges, chosen_measures
from lpsdsl.outputs.pictures.panels import beside
from lpsdsl.outputs.pictures.subject import Look, Subject

_SAME, _DIFFERENT = "#DCDCDC", "#1B3A57"
_MOST_NUMBERED = 24


def differences_picture(subject: Subject, look: Look) -> Picture:
    tested = {name: measured for name, measured in subject.centralities.measures.items() if measured.draws is not None}
    tested["edges"] = bootstrapped_edges(subject, "differences")
    measures = chosen_measures(look, tested) if look.measures else list(tested)[:1]
    titles = [TITLES.get(measure, "edge weight") for measure in measures]
    pictures = [_grid(tested[name], title, name == "edges") for name, title in zip(measures, titles, strict=True)]
    return beside(pictures, [""] * len(pictures))


def _grid(figures: Figures, title: str, without_zeros: bool) -> Picture:
    present = np.flatnonzero(np.isfinite(figures.values) & ((figures.values != 0) | (not without_zeros)))
    if len(present) < 2:
        raise Undrawable(f"this fit has no two values of {title} to compare")
    shown = present[np.argsort(-np.abs(figures.values[present]), kind="stable")[:MOST_NAMED]]
    shown = shown[np.argsort(-figures.values[shown], kind="stable")]
    labels, values = short_labels((figures.labels[item] for item in shown), 36), figures.values[shown]
    count = len(shown)
    cell = 0.3 if count <= _MOST_NUMBERED else max(4.5 / count, 0.1)
    font = min(FONT_SIZE - 1, 62 * cell)

    def draw(ax: Axes) -> None:
        cells = np.ma.masked_array(figures.differs(shown), np.eye(count, dtype=bool))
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
        note(ax, f"the {count} largest of {len(present):,}" if count < len(present) else "")

    caption = "A dark cell marks two whose difference has a 95% bootstrap interval without 0, uncorrected for the "
    caption += "number of tests." + (count <= _MOST_NUMBERED) * " The diagonal holds the values."
    side = max(count * cell, 2.6) + 0.2 + font / 72 * max(map(text_width, labels))
    return Picture(f"Differences in {title}", caption, (side, side + 0.3), draw)
