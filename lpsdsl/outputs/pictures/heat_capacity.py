"""Heat capacity against temperature."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.outputs.pictures.canvas import MUTED, Picture, legend, series, tidy
from lpsdsl.outputs.pictures.subject import Look, Subject

_TEMPERATURES = tuple(np.geomspace(0.5, 2.0, 25).tolist())


def heat_capacity_picture(subjects: Sequence[Subject], look: Look) -> Picture:
    curves = [subject.entropy(look.temperatures or _TEMPERATURES) for subject in subjects]

    def draw(ax: Axes) -> None:
        ax.axvline(1, color=MUTED, linewidth=0.8, linestyle="--")
        for place, (subject, entropy) in enumerate(zip(subjects, curves, strict=True)):
            (colour, marker), x, y = series(place), entropy.temperatures, entropy.heat_capacity
            reach = 2 * entropy.heat_capacity_se
            ax.fill_between(x, y - reach, y + reach, color=colour, alpha=0.15, linewidth=0)
            ax.plot(x, y, color=colour, marker=marker, markersize=2.5, linewidth=1.4, label=subject.name)
        tidy(ax, "temperature, T", "heat capacity, Var(ψ) / T²")
        ax.set_ylim(bottom=0)
        if any(subject.name for subject in subjects):
            legend(ax)

    caption = "The fit itself is at T = 1, the dashed line; at another temperature every weight is divided by T."
    caption += " Bands reach two Monte Carlo errors." * any(entropy.heat_capacity_se.any() for entropy in curves)
    warnings = tuple(warning for entropy in curves for warning in entropy.warnings)
    return Picture("Heat capacity", caption, (4.6, 3.6), draw, warnings=warnings)
