"""The pair correlations of sequences drawn from a fit, against its family's."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.inference.evidence import blank
from lpsdsl.inference.family import match_family
from lpsdsl.inference.sampler import Sampler
from lpsdsl.outputs.pictures.canvas import MUTED, POSITIVE, Picture, Undrawable, note, tidy
from lpsdsl.outputs.pictures.subject import Look, Subject


def correlations_picture(subject: Subject, look: Look) -> Picture:
    kernels, family = subject.kernels, subject.record.family
    if family is None:
        raise Undrawable("correlations are kept only in a fit to an alignment, without --ignore-gaps")
    sampler = Sampler(kernels, subject.record.theta, blank(kernels), np.random.default_rng(0), watched=kernels.visible)
    match = match_family(family, sampler)

    def draw(ax: Axes) -> None:
        ax.scatter(match.observed, match.fitted, 9, POSITIVE, alpha=0.5, linewidths=0, rasterized=True, zorder=2)
        ends = min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
        ax.plot(ends, ends, color=MUTED, linewidth=0.8, zorder=1)
        ax.set(xlim=ends, ylim=ends)
        tidy(ax, "pair correlation in the family", "in sequences drawn from the fit")
        ax.locator_params(nbins=5)
        note(ax, f"over all pairs: r = {match.r:.2f}, slope {match.slope:.2f}")

    caption = "Each point is P(a, b) − P(a)·P(b) for two letters at two sites. The stronger pairs are shown."
    return Picture("Pair correlations", caption, (4.6, 3.9), draw, warnings=sampler.warnings)
