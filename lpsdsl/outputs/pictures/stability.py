"""How well the centralities survive the dropping of rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.networks.centrality import TITLES
from lpsdsl.outputs.pictures.canvas import MUTED, Picture, Undrawable, legend, series, tidy
from lpsdsl.outputs.pictures.centrality import chosen_measures
from lpsdsl.outputs.pictures.subject import Look, Subject


def stability_picture(subject: Subject, look: Look) -> Picture:
    stability = subject.centralities.stability
    if stability is None:
        raise Undrawable("the picture `stability` needs a fit made with --stability")
    measures = chosen_measures(look, stability)

    def draw(ax: Axes) -> None:
        ax.axhline(0.7, color=MUTED, linewidth=0.8, linestyle="--")
        for measure in measures:
            stability_of, (colour, marker) = stability[measure], series(list(stability).index(measure))
            label = (
                f"{TITLES[measure]} (CS = {stability_of.cs:.2f})" if np.isfinite(stability_of.cs) else TITLES[measure]
            )
            ax.fill_between(
                stability_of.dropped, stability_of.low, stability_of.high, color=colour, alpha=0.12, linewidth=0
            )
            # Where no edge is negative, strength is expected influence, and must show from under it.
            thickness = 2.0 if measure == "strength" and "expected_influence" in measures else 1.0
            look: dict[str, Any] = {"markersize": 3.6 * thickness, "linewidth": 1.3 * thickness, "label": label}
            ax.plot(stability_of.dropped, stability_of.mean, color=colour, marker=marker, **look)
        tidy(ax, "share of rows dropped", "correlation with the whole sample")
        ax.xaxis.set_major_formatter("{x:.0%}")
        ax.set(xlim=(0, 0.8), ylim=(min(ax.get_ylim()[0], 0), 1.02))
        legend(ax, loc="lower left")

    caption = (
        "Lines are mean correlations, and bands hold 95% of the refits. The CS coefficient is the largest share "
        "that can be dropped while 95% of the refits stay above the dashed line."
    )
    return Picture("Stability", caption, (4.8, 3.8), draw)
