"""How a sparse model was chosen, and how stable it is."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from lpsdsl.fitting.record import Selection
from lpsdsl.outputs.pictures.canvas import (
    FAINT,
    FONT_SIZE,
    INK,
    LITERAL,
    MUTED,
    NEGATIVE,
    POSITIVE,
    Picture,
    Undrawable,
    note,
    short_labels,
    tidy,
)
from lpsdsl.outputs.pictures.intervals import MOST_ROWS
from lpsdsl.outputs.pictures.subject import Look, Subject

_MOST_PATHS = 300
_SIZE = (4.6, 3.4)


def _penalty_axis(ax: Axes, selection: Selection, y_label: str) -> None:
    """The model grows from left to right."""
    lasso = selection.kind == "lasso"
    tidy(ax, "lasso penalty λ" if lasso else "standard deviation of the prior", y_label)
    if (selection.penalties > 0).all():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        low, high = np.log10([selection.penalties.min(), selection.penalties.max()])
        steps = (1,) if high - low > 3 else (1, 2, 5) if high - low > 1 else (1, 1.5, 2, 3, 5, 7)
        ticks = [step * 10.0**power for power in range(int(np.floor(low)), int(np.ceil(high)) + 1) for step in steps]
        ax.set_xticks([tick for tick in ticks if low <= np.log10(tick) <= high] or selection.penalties[:1])
        ax.tick_params(which="minor", bottom=False, labelbottom=False)
    ax.xaxis.set_inverted(lasso)
    ax.axvline(selection.penalties[selection.chosen], color=INK, linewidth=0.9, linestyle="--")


def _with_path(subject: Subject, kind: str) -> Selection:
    selection = subject.record.selection
    if selection is None or not len(selection.penalties):
        nodewise = "; under nodewise each variable has its own path" * bool(selection)
        raise Undrawable(f"the picture `{kind}` needs a fit made with --select ebic or cv{nodewise}")
    return selection


def criterion_picture(subject: Subject, look: Look) -> Picture:
    selection = _with_path(subject, "criterion")
    ebic = selection.rule == "ebic"
    caption = "Lower is better, and the dashed line marks the chosen penalty."
    refined = ebic and not np.isclose(selection.final_criterion, selection.criterion[selection.chosen], 1e-9)
    if refined:
        caption += " Single additions and removals then led to the fit, marked by the star."
    if selection.criterion_se is not None:
        caption += " The band is one standard error."

    def draw(ax: Axes) -> None:
        x, y = selection.penalties, np.where(np.isfinite(selection.criterion), selection.criterion, np.nan)
        if selection.criterion_se is not None:
            ax.fill_between(x, y - selection.criterion_se, y + selection.criterion_se, color=FAINT, linewidth=0)
        ax.plot(x, y, color=POSITIVE, marker="o", markersize=3, linewidth=1.2)
        if refined:
            ax.plot(x[selection.chosen], selection.final_criterion, "*", color=NEGATIVE, markersize=10, zorder=3)
        _penalty_axis(ax, selection, f"EBIC (γ = {selection.gamma:g})" if ebic else "held-out loss per row")
        if selection.kind == "lasso":
            note(ax, f"the fit keeps {selection.groups_kept:,} of {selection.groups:,} candidates")

    return Picture("EBIC" if ebic else f"Cross-validation, {selection.folds} folds", caption, _SIZE, draw)


def path_picture(subject: Subject, look: Look) -> Picture:
    record, selection = subject.record, _with_path(subject, "path")
    if selection.weights is None:
        raise Undrawable("this fit has too many weights to keep their paths; the picture `criterion` shows the choice")
    paths = selection.weights
    entered = np.flatnonzero(selection.candidates & paths.any(axis=0))
    kept = record.theta != 0
    shown = entered[np.lexsort([np.abs(paths[:, entered]).max(axis=0), kept[entered]])][-_MOST_PATHS:]

    def draw(ax: Axes) -> None:
        ax.axhline(0, color=MUTED, linewidth=0.8)
        lines = [np.column_stack([selection.penalties, paths[:, weight]]) for weight in shown]
        colours = np.where(kept[shown], np.where(record.theta[shown] > 0, POSITIVE, NEGATIVE), "#B5B5B5").tolist()
        if lines:
            ax.add_collection(LineCollection(lines, colors=colours, linewidths=1.0 if len(lines) < 80 else 0.5))
        _penalty_axis(ax, selection, "penalised weight")
        ax.autoscale_view()
        note(ax, f"{len(shown):,} of {len(entered):,} paths" if len(shown) < len(entered) else "")

    caption = "Each line is one weight as the penalty is relaxed."
    caption += "" if kept[shown].all() else " The fit leaves out the grey ones."
    return Picture(f"{selection.kind.capitalize()} path", caption, _SIZE, draw)


def inclusion_picture(subject: Subject, look: Look) -> Picture:
    table, record = subject.table, subject.record
    if table.inclusion is None or record.bootstrap is None or not np.isfinite(table.inclusion).any():
        raise Undrawable("the picture `inclusion` needs a fit made with both --select and --bootstrap")
    shares, kept = table.inclusion, table.estimate != 0
    ranked = np.flatnonzero(np.isfinite(shares))
    ranked = ranked[np.lexsort([-np.abs(table.estimate[ranked]), -shares[ranked]])]
    named = len(ranked) <= MOST_ROWS or (kept[ranked].sum() < MOST_ROWS and not kept[ranked[MOST_ROWS:]].any())
    shown = ranked[:MOST_ROWS] if named else ranked[shares[ranked] > 0]
    omissions = f"the {len(shown):,} most chosen of {len(ranked):,} candidates" if len(shown) < len(ranked) else ""
    shown = shown if named else shown[:: -(-len(shown) // 1_000) or 1]

    def draw(ax: Axes) -> None:
        rows = np.arange(len(shown))
        for members, colour, label in ((kept[shown], POSITIVE, "in the fit"), (~kept[shown], "#B5B5B5", "left out")):
            if members.any():
                height = 0.7 if named else 1.0
                ax.barh(rows[members], shares[shown[members]], height, color=colour, label=label, rasterized=not named)
        tidy(ax, "share of resamples that keep the weight", "" if named else "weights, by that share")
        labels = short_labels(map(table.structure.weight_name, shown), 36) if named else []
        ax.set_yticks(range(len(labels)), labels, fontsize=FONT_SIZE - 1, **LITERAL)
        ax.tick_params(axis="y", length=0)
        ax.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6))
        ax.xaxis.set_major_formatter("{x:.0%}")
        ax.grid(axis="x", color=FAINT, linewidth=0.4)
        if len(shown):
            ax.legend(loc="lower right", fontsize=FONT_SIZE - 1, edgecolor="white")
        note(ax, omissions)

    caption = f"The selection was repeated on {len(record.bootstrap.replicates):,} resamples of the rows."
    return Picture(
        "How often each edge is chosen", caption, (4.8, 0.85 + 0.175 * min(max(len(shown), 4), MOST_ROWS)), draw
    )
