"""Estimates in rows, each with its interval."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.arrays import Ints
from lpsdsl.fitting.record import ALIASED, FIXED, INFINITE, STATUSES, ZEROED
from lpsdsl.networks.figures import Figures
from lpsdsl.outputs.parameters import ParameterTable, listed_families
from lpsdsl.outputs.pictures.canvas import (
    FONT_SIZE,
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    Picture,
    named_rows,
    note,
    short_labels,
    tidy,
)
from lpsdsl.outputs.pictures.subject import Look, Subject

MOST_ROWS = 50
_LEADERS = 30
_MOST_PANELS = 6
_MOST_RANKED = 2_000
_BOX = {"facecolor": "white", "linewidth": 0, "pad": 1}
_REMARK: dict[str, Any] = {"va": "center", "size": FONT_SIZE, "color": INK, "bbox": _BOX}


def rows_picture(title: str, caption: str, rows: Figures, remarks: Sequence[str], axis: str, omissions: str) -> Picture:
    """A row with a remark has no estimate to draw, and shows the remark instead."""
    labels, estimate, low, high = short_labels(rows.labels, 36), rows.values, rows.low, rows.high
    assert low is not None and high is not None
    size = max(4.6, 3.0 + 0.065 * max(map(len, labels), default=0)), 0.85 + 0.175 * np.clip(len(labels), 2, MOST_ROWS)

    def draw(ax: Axes) -> None:
        y, colours = np.flatnonzero([not remark for remark in remarks]), np.where(estimate < 0, NEGATIVE, POSITIVE)
        ax.axvline(0, color=MUTED, linewidth=0.8)
        if len(known := y[np.isfinite(low[y]) & np.isfinite(high[y])]):
            ax.hlines(known, low[known], high[known], colours[known].tolist(), linewidth=1.3)
        ax.scatter(estimate[y], y, 18, colours[y].tolist() or None, zorder=3, linewidths=0)
        for row, remark in enumerate(remarks):
            if remark:
                place, side = (0.01, "left") if estimate[row] < 0 else (0.99, "right")
                ax.text(place, row, remark, ha=side, transform=ax.get_yaxis_transform(), **_REMARK)
        tidy(ax, axis)
        if not len(y):
            ax.set(xlim=(-1, 1), xticks=[0])
        named_rows(ax, rows.labels)
        note(ax, omissions)

    return Picture(title, caption, size, draw)


def weights_picture(subject: Subject, look: Look) -> Picture:
    return _span_picture(subject.table)


def _span_picture(table: ParameterTable, title: str = "Weights", span: slice = slice(None)) -> Picture:
    """The weights in `span`, in the model's order; of many, the largest in order of size."""
    weights: Ints = np.arange(len(table.estimate))[span]
    total, omissions = len(weights), ""
    if total > MOST_ROWS >= np.count_nonzero(table.estimate[weights]) > 0:
        weights = weights[table.estimate[weights] != 0]
        omissions = f"the {len(weights)} of {total:,} weights that are not 0"
    elif total > MOST_ROWS:
        weights = _leaders(table, weights, _LEADERS)
        weights = weights[np.argsort(-table.estimate[weights], kind="stable")]
        omissions = f"the {len(weights)} largest estimates of {total:,} weights"
    status, estimate = table.status[weights], table.estimate[weights]
    labels = [table.structure.weight_name(weight) for weight in weights]
    labels = [
        f"{text} ({STATUSES[s]})" if s in (FIXED, ZEROED) else text for text, s in zip(labels, status, strict=True)
    ]
    infinite = np.where(estimate < 0, "−∞", "+∞")
    remarks = np.where(status == INFINITE, infinite, np.where(status == ALIASED, "aliased", "")).tolist()
    rows = Figures(labels, estimate, table.ci_low[weights], table.ci_high[weights])
    return rows_picture(title, "", rows, remarks, _axis(table, weights), omissions)


def _leaders(table: ParameterTable, weights: Ints, most: int) -> Ints:
    """The largest of these weights, leaving out zeros and those without an estimate if any others remain."""
    kept = weights[~np.isin(table.status[weights], [INFINITE, ALIASED]) & (table.estimate[weights] != 0)]
    kept = kept if len(kept) else weights
    return kept[np.argsort(-np.abs(table.estimate[kept]), kind="stable")[:most]]


def _axis(table: ParameterTable, weights: Ints) -> str:
    return "weight, with its 95% interval" if np.isfinite(table.ci_low[weights]).any() else "weight"


def _ranked_picture(table: ParameterTable, title: str, weights: Ints, total: int) -> Picture:
    """Too many weights to name: their spread, and how it compares with their intervals."""
    ranked = weights[np.argsort(table.estimate[weights], kind="stable")]
    ranks = np.unique(np.linspace(0, len(ranked) - 1, _MOST_RANKED).round().astype(int))
    shown = ranked[ranks]

    def draw(ax: Axes) -> None:
        low, high = table.ci_low[shown], table.ci_high[shown]
        known = np.isfinite(low) & np.isfinite(high)
        colours = np.where(low > 0, POSITIVE, np.where(high < 0, NEGATIVE, "#B5B5B5"))[known].tolist()
        if known.any():
            width = float(np.clip(200 / len(shown), 0.25, 1.3))
            ax.hlines(ranks[known] + 1, low[known], high[known], colours, linewidth=width, rasterized=len(shown) > 300)
        ax.axvline(0, color=MUTED, linewidth=0.8)
        ax.plot(table.estimate[shown], ranks + 1, color=INK, linewidth=1.2)
        tidy(ax, _axis(table, shown), "rank")
        ax.margins(y=0.01)
        parts = [f"{len(shown):,} of {total:,} weights" if len(shown) < total else f"all {total:,} weights"]
        note(ax, "; ".join(parts + ["grey intervals hold 0"] * bool(known.any())))

    return Picture(title, "", (4.6, 0.85 + 0.175 * _LEADERS), draw)


def family_pictures(table: ParameterTable) -> list[Picture]:
    """A panel for each term statement, since their scales differ; one for all, if they are many or tiny."""
    spans = {family.name: slice(family.start, family.stop) for family in listed_families(table.structure)}
    if len(spans) > _MOST_PANELS or len(table.estimate) <= 12:
        spans = {"All terms": slice(0, len(table.estimate))}
    pictures = []
    for name, span in spans.items():
        weights = np.arange(span.start, span.stop)
        if len(weights):
            pictures.append(_span_picture(table, name, span))
        settled = weights[~np.isin(table.status[weights], [INFINITE, ALIASED])]
        if np.count_nonzero(table.estimate[settled]) > MOST_ROWS:
            pictures.append(_ranked_picture(table, f"{name}, ranked", settled, len(weights)))
    return pictures
