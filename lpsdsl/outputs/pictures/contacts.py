"""The contact map of an alignment."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from lpsdsl.inference.contacts import APART, contacts, has_contacts
from lpsdsl.outputs.pictures.canvas import FAINT, FONT_SIZE, INK, POSITIVE, Picture, Undrawable, tidy
from lpsdsl.outputs.pictures.subject import Look, Subject

_SCORES = LinearSegmentedColormap.from_list("scores", ["white", "#9CC8E4", POSITIVE, "#002B47"])


def contacts_picture(subject: Subject, look: Look) -> Picture:
    structure = subject.kernels.structure
    if not has_contacts(structure):
        raise Undrawable("the picture `contacts` needs a model of pairs of `potts`, `protein` or `rna` variables")
    contact_map = contacts(structure, subject.record.theta)
    numbers = np.asarray(contact_map.numbers)
    first, second = contact_map.strongest(len(numbers), apart=APART)
    low, span = int(numbers.min()), int(np.ptp(numbers)) + 1
    # Sites that the alignment leaves out stay blank, so that the axes can bear the sequence's own numbers.
    grid = np.full((span, span), np.nan)
    grid[np.ix_(numbers - low, numbers - low)] = contact_map.scores
    grid[np.tril_indices(span)] = np.nan
    top = float(np.nanquantile(contact_map.scores[first, second] if len(first) else contact_map.scores, 0.9))
    limits = (low - 0.5, low + span - 0.5)

    def draw(ax: Axes) -> None:
        extent = (*limits, *limits[::-1])
        image = ax.imshow(grid, cmap=_SCORES, vmin=0, vmax=max(top, 1e-9), extent=extent, interpolation="none")
        x, y = np.sort([numbers[first], numbers[second]], axis=0)
        sizes = np.clip(contact_map.scores[first, second] / max(top, 1e-9), 0.05, 1.0) * np.clip(500 / span, 3, 9) ** 2
        ax.scatter(x, y, sizes, INK, linewidths=0)
        ax.plot(limits, limits, color=FAINT, linewidth=0.6)
        tidy(ax, "site", "site")
        ax.spines[:].set(visible=True, color=FAINT)
        ax.locator_params(integer=True)
        ax.set(xlim=limits, ylim=limits[::-1])
        bar = ax.figure.colorbar(image, ax=ax, shrink=0.6, aspect=24, pad=0.03, extend="max")
        bar.set_label("contact score", fontsize=FONT_SIZE, color=INK)
        bar.ax.tick_params(labelsize=FONT_SIZE - 1, length=2, labelcolor=INK)
        bar.ax.spines[:].set_linewidth(0.3)

    caption = (
        f"Above the diagonal, the score of every pair of sites. Below it, the {len(first):,} best pairs that lie at "
        f"least {APART} sites apart; a dot's area follows its score."
    )
    return Picture("Contact map", caption, (6.2, 5.3), draw)
