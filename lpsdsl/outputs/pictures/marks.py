"""How a network's lines and nodes look, and the legends that explain them. Units are points."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, RegularPolygon, Wedge

from lpsdsl.arrays import Floats, Ints
from lpsdsl.outputs.pictures.canvas import INK, LITERAL, MUTED, NEGATIVE, POSITIVE, shortened, text_width
from lpsdsl.outputs.pictures.geometry import Geometry
from lpsdsl.outputs.pictures.graph import DrawnGraph

UNSIGNED = "#333333"
DOTS, DASHES = (0, (1, 1.6)), (0, (4, 1.6))
UNSETTLED_WIDTH = 1.4
OUTLINE: dict[str, Any] = {"edgecolor": "#444444", "linewidth": 0.7}
ROLE_FILLS = {"visible": "white", "hidden": "#CFCFCF", "given": "#F7EFA0"}
# Light enough to write on. The first four are tints of Okabe and Ito's colours.
GROUP_FILLS = ("#A8CCEE", "#F6C98A", "#8FD9BE", "#FFBFCC", "#D4DD77", "#C9B8E8", "#BDEBFF", "#F2A98F", "#D9C7A5")
_THINNEST, _FAINTEST = 0.45, 0.15
_FONT, _ROW, _SAMPLE, _GAP = 8.0, 14.0, 18.0, 13.0
_TEXT: dict[str, Any] = {"size": _FONT, "va": "center_baseline", "color": INK, **LITERAL}

# A label, and what draws its sample to the left of a point.
_Entry = tuple[str, Callable[[Axes, float, float], None]]


def width(geometry: Geometry, sizes: Floats) -> Floats:
    widest = min(5.5, max(0.45 * geometry.lettering.radius, 2.2))
    return _THINNEST + (widest - _THINNEST) * sizes


def opacity(geometry: Geometry, sizes: Floats) -> Floats:
    return _FAINTEST + (1 - _FAINTEST) * np.minimum(sizes / geometry.vivid, 1.0) ** 1.7


def fill(geometry: Geometry, place: int) -> str:
    group = int(geometry.group[place])
    return GROUP_FILLS[group] if group < len(geometry.groups) else ROLE_FILLS[geometry.variables[place].role]


def ring(centre: Any, radius: float, share: float) -> list[Patch]:
    """Filled clockwise from the top. The node is drawn over its middle."""
    whole = Circle(centre, radius, facecolor="white", edgecolor="#999999", linewidth=0.5)
    part = Wedge(centre, radius, 90 - 360 * min(share, 1.0), 90, facecolor="#4D4D4D", linewidth=0)
    return [whole, part] if share > 0 else [whole]


class Legends:
    """`drawn` holds each panel's graph and links. `whole` is the size of the panels' `extent` with the legends."""

    def __init__(self, geometry: Geometry, drawn: Sequence[tuple[DrawnGraph, Ints]], extent: Floats) -> None:
        self._geometry, self._extent = geometry, extent
        names = geometry.lettering.key
        self._key_columns = -(-len(names) // int(extent[1] / _ROW * 1.15))
        self._key_width = 32 + _FONT * max(map(text_width, names), default=0)
        groups = (_line_entries(geometry, drawn), _node_entries(geometry, drawn))
        self._rows = [row for entries in groups for row in _in_rows(entries, extent[0])]
        self.whole: Floats = extent + np.array([self._key_columns * self._key_width, _ROW * len(self._rows) + 4])

    def draw(self, ax: Axes, left: float, top: float) -> None:
        for place, row in enumerate(self._rows):
            x = left + (self._extent[0] - sum(map(_entry_width, row))) / 2
            y = top - self._extent[1] - _ROW * (place + 0.5) - 4
            for entry in row:
                entry[1](ax, x + _SAMPLE, y)
                ax.text(x + _SAMPLE + 4, y, entry[0], **_TEXT)
                x += _entry_width(entry)
        if self._key_columns:
            self._draw_key(ax, left + self._extent[0], top - self._extent[1] / 2)

    def _draw_key(self, ax: Axes, left: float, middle: float) -> None:
        lettering = self._geometry.lettering
        rows = -(-len(lettering.key) // self._key_columns)
        for place, (number, name) in enumerate(zip(lettering.texts, lettering.key, strict=True)):
            x = left + 20 + place // rows * self._key_width
            y = middle + ((rows - 1) / 2 - place % rows) * _ROW / 1.15
            ax.text(x, y, number, ha="right", **_TEXT).set_color(MUTED)
            ax.text(x + 5, y, name, **_TEXT)


def _entry_width(entry: _Entry) -> float:
    return _SAMPLE + 4 + _FONT * text_width(entry[0]) + _GAP


def _in_rows(entries: Iterator[_Entry], width: float) -> list[list[_Entry]]:
    rows: list[list[_Entry]] = []
    for entry in entries:
        if not rows or sum(map(_entry_width, [*rows[-1], entry])) > width + _GAP:
            rows.append([])
        rows[-1].append(entry)
    return rows


def _line(ax: Axes, x: float, y: float, **style: Any) -> None:
    style.setdefault("linestyle", "-")
    ax.add_artist(Line2D([x - _SAMPLE, x], [y, y], solid_capstyle="butt", marker="", **style))


def _disc(ax: Axes, x: float, y: float, colour: str, ringed: bool = False) -> None:
    for shape in ring((x - 5.5, y), 5.5, 0.35) if ringed else ():
        ax.add_artist(shape)
    ax.add_artist(Circle((x - 5.5, y), 3.3 if ringed else 5, facecolor=colour, **OUTLINE))


def _diamond(ax: Axes, x: float, y: float) -> None:
    ax.add_artist(RegularPolygon((x - 5, y), 4, radius=4.5, facecolor="white", **OUTLINE))


def _line_entries(geometry: Geometry, drawn: Sequence[tuple[DrawnGraph, Ints]]) -> Iterator[_Entry]:
    """Only what the picture holds. A sample line has the look of the weight that it names."""
    settled = [(graph.links, links[~graph.links.unsettled[links]]) for graph, links in drawn]
    signs = np.concatenate([np.sign(links.values[shown]) * links.network.signed[shown] for links, shown in settled])
    unit = 10 ** np.floor(np.log10(geometry.reach))
    strong = unit * np.floor(geometry.reach / unit + 1e-9)
    weak = float(f"{strong / 4:.1g}")
    first = True
    for sign, colour, form in ((1, POSITIVE, "+{:g}"), (-1, NEGATIVE, "−{:g}"), (0, UNSIGNED, "{:g} (no sign)")):
        if (signs == sign).any():
            for value in (strong, weak) if first else (strong,):
                size = np.array(value / geometry.reach)
                points, alpha = float(width(geometry, size)), float(opacity(geometry, size))
                yield form.format(value), partial(_line, color=colour, linewidth=points, alpha=alpha)
            first = False
    for meaning in dict.fromkeys(links.unclear_means for links, shown in settled if links.unclear[shown].any()):
        yield meaning, partial(_line, color=MUTED, linewidth=1.0, linestyle=DASHES)
    if any(graph.links.unsettled[links].any() for graph, links in drawn):
        yield "infinite or aliased", partial(_line, color=INK, linewidth=UNSETTLED_WIDTH, linestyle=DOTS)


def _node_entries(geometry: Geometry, drawn: Sequence[tuple[DrawnGraph, Ints]]) -> Iterator[_Entry]:
    for name, colour in zip(geometry.groups, GROUP_FILLS, strict=False):
        yield shortened(name, 40), partial(_disc, colour=colour)
    fills = {fill(geometry, place) for place in range(len(geometry.variables))}
    for role in ("hidden", "given"):
        if ROLE_FILLS[role] in fills:
            yield role, partial(_disc, colour=ROLE_FILLS[role])
    if geometry.ring:
        yield "predictability", partial(_disc, colour="white", ringed=True)
    if any((graph.links.network.order[links] > 2).any() for graph, links in drawn):
        yield "term of 3 or more", _diamond
