"""Latent classes by their profiles, which stay meaningful where the weights are infinite."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.fitting.classes import is_class_model
from lpsdsl.outputs.pictures.canvas import FAINT, Picture, Undrawable, legend, named_rows, note, series, tidy
from lpsdsl.outputs.pictures.subject import Look, Subject
from lpsdsl.schema import with_role

MOST_ROWS = 64


def classes_picture(subject: Subject, look: Look) -> Picture:
    if not is_class_model(subject.kernels):
        raise Undrawable("the picture `classes` needs a model with exactly one hidden variable")
    table = subject.classes
    if table is None:
        raise Undrawable("this fit holds no profiles of its classes; `lpsdsl classes FIT` says why")
    variables = subject.kernels.variables
    hidden = variables[with_role(variables, "hidden")[0]]
    visible = [variables[v] for v in with_role(variables, "visible")]
    names = [f"{variable.label} = {state}" for variable in visible for state in variable.state_names]
    sizes = np.array([len(variable.state_names) for variable in visible])
    owner = np.repeat(np.arange(len(visible)), sizes)
    # One state says all about a variable that has two.
    telling = np.concatenate([np.arange(size) >= (size == 2) for size in sizes])
    profiles = table.profiles
    spread = np.zeros(len(visible))
    np.maximum.at(spread, owner, np.ptp(np.nan_to_num(profiles.estimate), axis=0))
    ranked = np.argsort(-spread, kind="stable")
    kept = ranked[: max(np.searchsorted(np.cumsum(np.bincount(owner, telling)[ranked]), MOST_ROWS, "right"), 1)]
    shown = np.flatnonzero(telling & np.isin(owner, kept))
    # A line runs through the levels of one variable or, if each has a single row, through all of them.
    breaks = np.flatnonzero(np.diff(owner[shown])) + 1 if len(shown) > len(kept) else np.zeros(0, int)
    count = len(table.states)

    def draw(ax: Axes) -> None:
        for k, state in enumerate(table.states):
            (colour, marker), x = series(k), profiles.estimate[k, shown]
            y = np.arange(len(shown)) + 0.6 * ((k + 0.5) / count - 0.5)
            ax.plot(np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan), color=colour, linewidth=0.7, alpha=0.45)
            ax.hlines(y, profiles.low[k, shown], profiles.high[k, shown], colour, linewidth=1.2)
            label = f"{hidden.label} {hidden.state_names[state]} ({table.shares.estimate[k]:.0%})"
            ax.plot(x, y, color=colour, marker=marker, markersize=4.2, linestyle="", label=label)
        tidy(ax, "probability within the class")
        named_rows(ax, [names[row] for row in shown])
        ax.grid(False)
        ax.grid(axis="x", color=FAINT, linewidth=0.4)
        ax.hlines(breaks - 0.5, -0.03, 1.03, FAINT, linewidth=0.6)
        ax.set_xlim(-0.03, 1.03)
        legend(ax, above=count)
        if len(kept) < len(visible):
            note(ax, f"the {len(kept)} of {len(visible):,} variables that differ most")

    caption = "Each colour is one class, with its share of the rows."
    if np.isfinite(profiles.low).any():
        caption += " Bars are 95% intervals; a probability on the boundary, at 0 or 1, has none."
    width = 4.0 + 0.065 * min(max(len(names[row]) for row in shown), 36)
    height = 1.0 + 0.18 * -(-count // 3) + len(shown) * min(0.14 + 0.04 * count, max(8.5 / len(shown), 0.14))
    return Picture("Classes", caption, (width, max(height, 2.8)), draw)
