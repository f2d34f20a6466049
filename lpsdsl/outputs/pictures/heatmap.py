"""Pairs of variables as a table of colours: their weights, or the contacts of an alignment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import AxesImage

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.inference.contacts import APART, contacts, has_contacts
from lpsdsl.outputs.pictures.canvas import (
    FAINT,
    FONT_SIZE,
    INK,
    LITERAL,
    NEGATIVE,
    POSITIVE,
    Picture,
    Undrawable,
    beside,
    note,
    short_labels,
    tidy,
)
from lpsdsl.outputs.pictures.graph import Links
from lpsdsl.outputs.pictures.subject import Look, Subject

MOST_VARIABLES = 300
_MOST_LABELS = 100
_MOST_NUMBERED = 12

_SIGNED = LinearSegmentedColormap.from_list(
    "signed", ["#7F3500", NEGATIVE, "#F2BE95", "#F6F6F6", "#9CC8E4", POSITIVE, "#003F66"]
)
_UNSIGNED = LinearSegmentedColormap.from_list("unsigned", ["#F6F6F6", "#333333"])
_SCORES = LinearSegmentedColormap.from_list("scores", ["white", "#9CC8E4", POSITIVE, "#002B47"])


@dataclass(frozen=True, eq=False)
class _Grid:
    """The variables along each side. Two layers with no pair within either get a side each."""

    links: Links
    rows: Ints
    columns: Ints
    omissions: str

    @classmethod
    def of(cls, links: Links) -> _Grid:
        network = links.network
        ends = network.scopes[network.edges, :2]
        paired = np.unique(ends)
        kept = links.most_linked(paired, MOST_VARIABLES)
        omissions = f"the {len(kept):,} most linked of {len(paired):,} variables" if len(kept) < len(paired) else ""
        first, second = (np.intersect1d(side, kept) for side in ends.T)
        if len(paired) > 3 and len(first) and len(second) and not np.isin(first, second).any():
            shorter, longer = sorted([first, second], key=len)
            return cls(links, shorter, longer, omissions)
        return cls(links, kept, kept, omissions)

    def cells(self, by_link: Floats, which: Flags) -> Floats:
        """NaN where the model has no such pair."""
        network = self.links.network
        edges = network.edges[which[network.edges]]
        result = np.full((len(self.rows), len(self.columns)), np.nan)
        for row, column in (network.scopes[edges, :2].T, network.scopes[edges, 1::-1].T):
            inside = np.isin(row, self.rows) & np.isin(column, self.columns)
            places = np.searchsorted(self.rows, row[inside]), np.searchsorted(self.columns, column[inside])
            result[places] = by_link[edges[inside]]
        return result

    def labels(self, side: Ints) -> list[str]:
        return short_labels(self.links.network.structure.variables[v].label for v in side)

    @property
    def size(self) -> tuple[float, float]:
        rows, columns = len(self.rows), len(self.columns)
        cell = 0.38 if columns <= _MOST_NUMBERED else min(8.0, 2.8 + 0.1 * columns) / columns
        cell = max(cell, min(0.45, 7.0 / columns)) if rows < columns else cell
        scales = len(np.unique(self.links.network.signed[self.links.network.edges]))
        left, below = (0.07 * max(map(len, self.labels(side))) + 0.3 for side in (self.rows, self.columns))
        return max(cell * columns, 2.2) + left + 0.8 * scales + 0.2, max(cell * rows, 1.8) + below + 0.2


def heatmap_picture(subjects: Sequence[Subject], look: Look) -> Picture:
    all_links = [subject.links for subject in subjects]
    if not all(len(links.network.edges) for links in all_links):
        raise Undrawable("the picture `heatmap` shows pairs, and this model has none")
    # One end for the scale of magnitudes and one for that of signed weights, over all the fits.
    reaches = [look.maximum or _reach(all_links, signed) for signed in (False, True)]
    return beside([_picture(links, reaches) for links in all_links], [subject.name for subject in subjects])


def _picture(links: Links, reaches: Sequence[float]) -> Picture:
    grid = _Grid.of(links)
    edges = links.network.edges
    caption = "Each cell is the weight of one pair; a pair that the model lacks is blank."
    if not links.network.signed[edges].all():
        caption += " A pair with several weights has a magnitude: the root mean square of its log odds ratios."
    if links.unsettled[edges].any():
        caption += " A cross marks a weight that is infinite or aliased."
    return Picture("Pair weights", caption, grid.size, lambda ax: _draw(ax, grid, reaches))


def _draw(ax: Axes, grid: _Grid, reaches: Sequence[float]) -> None:
    links, network = grid.links, grid.links.network
    side = max(len(grid.rows), len(grid.columns))
    scales = [(network.signed, _SIGNED, -1, "weight"), (~network.signed, _UNSIGNED, 0, "magnitude (no sign)")]
    for which, colours, low, title in scales:
        which = which & ~links.unsettled
        edges = network.edges[which[network.edges]]
        if not len(edges):
            continue
        reach = reaches[low < 0]
        cells = grid.cells(links.values, which)
        image = ax.imshow(cells, cmap=colours, vmin=low * reach, vmax=reach, interpolation="none")
        beyond = [(sign * links.values[edges] > reach).any() for sign in (-1, 1)]
        extend = ("neither", "min", "max", "both")[beyond[0] + 2 * beyond[1]]
        _colour_bar(ax, image, title, 0.75 if side <= 30 else 0.5, extend).spines[:].set_visible(False)
        if side <= _MOST_NUMBERED or (cells.size <= 80 and side <= 16):
            _number(ax, cells, reach)
    rows, columns = np.nonzero(~np.isnan(grid.cells(links.values, links.unsettled)))
    if len(rows):
        size = min(7.0, 200 / side)
        ax.scatter(columns, rows, size**2, INK, marker="x", linewidths=size / 7, rasterized=len(rows) > 2_000)
    ax.set(xlim=(-0.5, len(grid.columns) - 0.5), ylim=(len(grid.rows) - 0.5, -0.5), aspect="equal")

    font = float(np.clip(460 / min(side, _MOST_LABELS), 5, FONT_SIZE))
    for axis, variables in ((ax.yaxis, grid.rows), (ax.xaxis, grid.columns)):
        step, labels = -(-len(variables) // _MOST_LABELS), grid.labels(variables)
        upright = axis is ax.xaxis and (max(map(len, labels)) > 4 or side > 16)
        axis.set_ticks(
            range(0, len(labels), step), labels[::step], fontsize=font, color=INK, rotation=90 * upright, **LITERAL
        )
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_color(FAINT)
    if side <= 40:
        ax.hlines(np.arange(1, len(grid.rows)) - 0.5, -0.5, len(grid.columns) - 0.5, "white", linewidth=1)
        ax.vlines(np.arange(1, len(grid.columns)) - 0.5, -0.5, len(grid.rows) - 0.5, "white", linewidth=1)
    note(ax, grid.omissions)


def _colour_bar(ax: Axes, image: AxesImage, label: str, shrink: float, extend: str) -> Axes:
    bar = ax.figure.colorbar(image, ax=ax, shrink=shrink, aspect=24, pad=0.03, extend=extend)
    bar.set_label(label, fontsize=FONT_SIZE, color=INK)
    bar.ax.tick_params(labelsize=FONT_SIZE - 1, length=2, labelcolor=INK)
    return bar.ax


def _reach(all_links: Sequence[Links], signed: bool) -> float:
    """Among many pairs, a few extreme ones would leave all the rest pale."""
    kept = ((links, (links.network.order == 2) & (links.network.signed == signed)) for links in all_links)
    sizes = np.abs(np.concatenate([links.values[which & ~links.unsettled] for links, which in kept]))
    return float(np.quantile(sizes[sizes > 0], 0.99) if np.count_nonzero(sizes) > 500 else sizes.max(initial=0)) or 1.0


def _number(ax: Axes, cells: Floats, reach: float) -> None:
    form = ".0e" if not 0.005 <= reach < 1e4 else ".3f" if reach < 0.05 else ".2f" if reach < 10 else ".0f"
    for row, column in np.argwhere(np.nan_to_num(cells) != 0):
        text = format(cells[row, column], "z" + form).replace("-", "−")
        ink = "white" if abs(cells[row, column]) > 0.5 * reach else INK
        ax.text(column, row, text, ha="center", va="center", fontsize=FONT_SIZE - 2, color=ink)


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
        _colour_bar(ax, image, "contact score", 0.6, "max").spines[:].set_linewidth(0.3)

    caption = (
        f"Above the diagonal, the score of every pair of sites. Below it, the {len(first):,} best pairs that lie at "
        f"least {APART} sites apart; a dot's area follows its score."
    )
    return Picture("Contact map", caption, (6.2, 5.3), draw)
