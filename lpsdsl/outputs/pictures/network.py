"""The network: variables as nodes, pairs as lines, and terms of more variables as diamonds."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from lpsdsl.arrays import Floats, Ints
from lpsdsl.outputs.pictures.canvas import (
    FONT_SIZE,
    INK,
    LITERAL,
    MUTED,
    NEGATIVE,
    POSITIVE,
    Picture,
    note,
    short_labels,
)
from lpsdsl.outputs.pictures.layout import in_layers, places, routes
from lpsdsl.outputs.pictures.links import Links
from lpsdsl.schema import Variable

MOST_NODES = 300
MOST_LABELS = 130
MOST_FACTORS = 40

_FILLS = {"visible": "white", "hidden": "#CFCFCF", "given": "#F7EFA0"}
_UNSIGNED = "#444444"
_UNCLEAR_OPACITY = 0.22
_DOTS = (0, (1, 1.6))


@dataclass(frozen=True, eq=False)
class _Drawn:
    """The variables and links that fit in one picture."""

    links: Links
    nodes: Ints
    chosen: Ints

    @classmethod
    def of(cls, links: Links) -> _Drawn:
        network = links.network
        nodes = links.most_linked(np.arange(len(network.structure.variables)), MOST_NODES)
        among = links.joining[np.isin(network.scopes[links.joining], np.append(nodes, -1)).all(axis=1)]
        doubt = np.where(links.unsettled[among], 1, 2 * links.unclear[among])
        ranked = among[np.lexsort([-np.abs(links.values[among]), doubt])]
        is_factor = network.order[ranked] > 2
        ranked = ranked[~is_factor | (np.cumsum(is_factor) <= min(len(nodes) + 2, MOST_FACTORS))]
        # A lattice is drawn whole; a dense network only as far as single lines can be followed.
        most = len(ranked) if len(ranked) <= max(70, 3 * len(nodes)) else max(60, 2 * len(nodes))
        # Each variable keeps its best link, lest it seem to have none.
        members, first = np.unique(network.scopes[ranked], return_index=True)
        is_best = np.isin(np.arange(len(ranked)), first[members >= 0] // network.scopes.shape[1])
        kept = is_best | (np.cumsum(~is_best) <= most - is_best.sum())
        return cls(links, nodes, ranked[kept][::-1])

    @property
    def variables(self) -> list[Variable]:
        return [self.links.network.structure.variables[v] for v in self.nodes]

    @property
    def labels(self) -> list[str]:
        return short_labels((variable.label for variable in self.variables), 24 if len(self.nodes) <= 30 else 14)

    @property
    def omissions(self) -> str:
        links, network = self.links, self.links.network
        counts = [(len(self.nodes), len(network.structure.variables), "variables")]
        for noun, kind in (("pairs", network.order == 2), ("larger terms", network.order > 2)):
            counts.append((int(kind[self.chosen].sum()), int(kind[links.joining].sum()), noun))
        parts = [f"{shown:,} of {total:,} {noun}" for shown, total, noun in counts if shown < total]
        return f"drawn: {', '.join(parts)}" if parts else ""

    def lines(self) -> tuple[Ints, Ints, Ints]:
        """The two nodes and the link of each line, and the links that are factors. Their nodes come last."""
        network = self.links.network
        factors = self.chosen[network.order[self.chosen] > 2]
        ends, owners = [], []
        for link in self.chosen.tolist():
            members = np.searchsorted(self.nodes, network.scopes[link, : network.order[link]]).tolist()
            hub = len(self.nodes) + int((factors == link).argmax()) if len(members) > 2 else members.pop()
            ends += [(member, hub) for member in members]
            owners += [link] * len(members)
        return np.array(ends, int).reshape(-1, 2), np.array(owners, int), factors


def network_picture(links: Links) -> Picture:
    drawn = _Drawn.of(links)
    count = len(drawn.nodes) + int((links.network.order[drawn.chosen] > 2).sum())
    side = float(np.clip(2.0 + 1.15 * math.sqrt(count), 4.6, 9.5))
    width = min(side + 0.13 * max(max(map(len, drawn.labels)) - 8, 0), 10.5)
    caption = "A line's width follows the size of its weight."
    if drawn.omissions:
        caption += " Each variable's strongest link is drawn, then the strongest of the rest; doubtful ones come last."
    return Picture("Network", caption, (width, (0.82 if count > 4 else 0.62) * side), lambda ax: _draw(ax, drawn))


def _draw(ax: Axes, drawn: _Drawn) -> None:
    links, variables = drawn.links, drawn.variables
    ends, owners, factors = drawn.lines()
    room = np.array(ax.bbox.size) * 72 / ax.figure.dpi * 1.12
    font = float(np.clip(math.sqrt(room.prod() / len(variables)) / 9, 6.5, FONT_SIZE + 1))
    hidden = np.array([v.role == "hidden" for v in variables] + [False] * len(factors))
    if in_layers(ends, hidden):
        font = min(font, room[1] / max(hidden.sum(), (~hidden).sum()) / 2.5)
    labels = drawn.labels
    longest = max(map(len, labels))
    labelled, round_nodes = len(variables) <= MOST_LABELS, longest <= 4 and not in_layers(ends, hidden)
    radius = font * max(1.15, 0.36 * longest + 0.4) if labelled else 3.0
    halves = np.full((len(variables) + len(factors), 2), 5.0)
    halves[: len(variables)] = (
        radius if round_nodes or not labelled else [(font * (0.3 * len(text) + 0.6), font) for text in labels]
    )

    reach = links.reach(drawn.chosen)
    sizes = np.minimum(np.abs(links.values[owners]) / reach, 1.0)
    points = places(ends, sizes * np.where(links.unclear[owners], 0.2, 1.0), halves, room, hidden, len(variables))

    widest = 5.0 if len(variables) <= 30 else 3.2
    widths = np.where(links.unsettled[owners], 1.6, 0.3 + (widest - 0.3) * sizes)
    styles: list[Any] = [_DOTS if unsettled else "solid" for unsettled in links.unsettled[owners]]
    if len(owners):
        ax.add_collection(
            LineCollection(
                list(routes(points, ends, halves, room) if labelled else points[ends]),
                colors=_colours(links, owners),
                linewidths=widths,
                linestyles=styles,
            )
        )
    edge: dict[str, Any] = {"edgecolor": INK, "linewidth": 0.8, "zorder": 3}
    if len(factors):
        fills = _colours(links, factors)
        fills[:, :3], fills[:, 3] = 1 - (1 - fills[:, :3]) * fills[:, 3:], 1
        ax.scatter(points[len(variables) :, 0], points[len(variables) :, 1], s=40, marker="D", facecolor=fills, **edge)
    if round_nodes or not labelled:
        colours = [_FILLS[v.role] for v in variables]
        xs, ys = points[: len(variables)].T
        ax.scatter(xs, ys, s=4 * radius**2, facecolor=colours, clip_on=False, **edge)
    for variable, text, (x, y) in zip(variables, labels if labelled else [], points, strict=False):
        box = {"boxstyle": "round,pad=0.45,rounding_size=0.9", "facecolor": _FILLS[variable.role], **edge}
        style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "fontsize": font, "color": INK, **LITERAL}
        ax.text(x, y, f" {text} " if len(text) == 1 else text, bbox=None if round_nodes else box, zorder=4, **style)

    ax.set(xlim=(-room[0] / 2, room[0] / 2), ylim=(-room[1] / 2, room[1] / 2))
    ax.set_axis_off()
    note(ax, drawn.omissions)
    if handles := _legend(drawn, reach, widest):
        ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=len(handles) if len(handles) <= 3 else -(-len(handles) // 2),
            frameon=False,
            fontsize=FONT_SIZE - 1,
            labelcolor=INK,
            columnspacing=1.5,
        )


def _colours(links: Links, which: Ints) -> Floats:
    names = np.where(links.network.signed[which], np.where(links.values[which] > 0, POSITIVE, NEGATIVE), _UNSIGNED)
    faint = links.unclear[which] & ~links.unsettled[which]
    return to_rgba_array(names.tolist(), np.where(faint, _UNCLEAR_OPACITY, 0.9))


def _legend(drawn: _Drawn, reach: float, widest: float) -> list[Line2D]:
    """Only what the picture holds. A sample line has the width of the weight that it names."""
    links, chosen = drawn.links, drawn.chosen
    settled = chosen[~links.unsettled[chosen]]
    signed, values = links.network.signed[settled], links.values[settled]
    sample = float(f"{0.7 * reach:.1g}")
    line: dict[str, Any] = {"linewidth": 0.3 + (widest - 0.3) * sample / reach, "solid_capstyle": "butt"}
    mark: dict[str, Any] = {"linestyle": "", "markeredgecolor": INK, "markeredgewidth": 0.8}
    roles = {variable.role for variable in drawn.variables}
    entries: list[tuple[Any, str, dict[str, Any]]] = [
        ((signed & (values > 0)).any(), f"weight +{sample:g}", {"color": POSITIVE, **line}),
        ((signed & (values < 0)).any(), f"weight −{sample:g}", {"color": NEGATIVE, **line}),
        (not signed.all(), f"magnitude {sample:g} (no sign)", {"color": _UNSIGNED, **line}),
        (links.unclear[settled].any(), f"pale: {links.unclear_means}", {"color": MUTED, "alpha": 0.3, **line}),
        (links.unsettled[chosen].any(), "infinite or aliased", {"color": INK, "linestyle": _DOTS}),
        ((links.network.order[chosen] > 2).any(), "term of 3 or more", {"marker": "D", "color": "white", **mark}),
        *(
            (role in roles, role, {"marker": "o", "ms": 9, "color": _FILLS[role], **mark})
            for role in ("hidden", "given")
        ),
    ]
    return [Line2D([], [], label=label, **style) for present, label, style in entries if present]
