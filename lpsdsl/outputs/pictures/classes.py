"""Latent classes by their profiles, which stay meaningful where the weights are infinite."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference import evidence
from lpsdsl.inference.queries import query
from lpsdsl.outputs.pictures.canvas import (
    ACCENT,
    FAINT,
    FONT_SIZE,
    INK,
    LITERAL,
    NEGATIVE,
    POSITIVE,
    Picture,
    Undrawable,
    short_labels,
    shortened,
    tidy,
)
from lpsdsl.outputs.pictures.subject import Look, Subject

_MOST_ROWS = 60
_LOOKS = [
    (POSITIVE, "o"),
    (NEGATIVE, "s"),
    ("#009E73", "^"),
    (INK, "D"),
    ("#CC79A7", "v"),
    (ACCENT, "P"),
    ("#56B4E9", "X"),
]


@dataclass(frozen=True, eq=False)
class Profiles:
    """`chances` is (classes, states): the probability of each of `states` within each class."""

    classes: list[str]
    shares: Floats
    states: list[str]
    chances: Floats


def class_profiles(kernels: Kernels, theta: Floats) -> Profiles | None:
    """For a small model with one hidden variable and no given ones, where the sums are exact."""
    hidden, sizes = kernels.hidden, kernels.sizes[kernels.visible]
    if len(hidden) != 1 or len(kernels.given) or kernels.sizes[hidden[0]] > len(_LOOKS):
        return None
    count = int(kernels.sizes[hidden[0]])
    # One state says all about a variable that has two.
    shown = np.concatenate([np.arange(size) >= (size == 2) for size in sizes])
    if shown.sum() > _MOST_ROWS or not evidence.is_exact(evidence.summing(kernels, kernels.visible), count):
        return None
    rng = np.random.default_rng(0)
    classes = query(kernels, theta, hidden, evidence.blank(kernels), rng)
    within = _within_classes(kernels, theta, rng)
    states = [f"{v.label} = {name}" for v in kernels.variables if v.role == "visible" for name in v.state_names]
    variable = kernels.variables[hidden[0]]
    names = [f"{variable.label} = {name}" for name in variable.state_names]
    return Profiles(names, classes.probability, [states[i] for i in np.flatnonzero(shown)], within[:, shown])


def _within_classes(kernels: Kernels, theta: Floats, rng: np.random.Generator) -> Floats:
    """Every visible variable's distribution within each class, as (classes, states)."""
    count, parts = int(kernels.sizes[kernels.hidden[0]]), []
    for variable in kernels.visible:
        joint = query(kernels, theta, np.array([kernels.hidden[0], variable]), evidence.blank(kernels), rng)
        table = joint.probability.reshape(count, -1)
        totals = table.sum(axis=1, keepdims=True)
        parts.append(table / np.where(totals > 0, totals, np.nan))
    return np.hstack(parts)


def classes_picture(subject: Subject, look: Look) -> Picture:
    if (profiles := class_profiles(subject.kernels, subject.record.theta)) is None:
        raise Undrawable("the picture `classes` needs a model with one hidden variable")
    return _picture(profiles)


def _picture(profiles: Profiles) -> Picture:
    labels = short_labels(profiles.states, 36)

    def draw(ax: Axes) -> None:
        rows, count = np.arange(len(labels)), len(profiles.classes)
        for k, (colour, marker) in enumerate(_LOOKS[:count]):
            name = f"{shortened(profiles.classes[k])} ({profiles.shares[k]:.0%})"
            apart = 0.35 * (k / (count - 1 or 1) - 0.5)
            ax.plot(
                profiles.chances[k], rows + apart, color=colour, marker=marker, markersize=5, linewidth=0.7, label=name
            )
        tidy(ax, "probability within the class")
        ax.set_yticks(rows, labels, fontsize=FONT_SIZE - 1, **LITERAL)
        ax.set(xlim=(-0.03, 1.03), ylim=(len(labels) - 0.4, -0.6))
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        ax.grid(axis="x", color=FAINT, linewidth=0.4)
        legend = ax.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=min(count, 3),
            frameon=False,
            fontsize=FONT_SIZE - 1,
            columnspacing=1,
            handletextpad=0.2,
        )
        for text in legend.get_texts():
            text.set(**LITERAL)

    size = 4.3 + 0.065 * max(map(len, labels)), max(3.4, 1.3 + 0.2 * len(labels))
    return Picture("Classes", "Each line is one state of the hidden variable, with its share of the rows.", size, draw)
