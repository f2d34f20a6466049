"""A network's legends: the marks beneath it, and the names of numbered nodes beside it. Units are points."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, RegularPolygon

from lpsdsl.arrays import Floats, Ints
from lpsdsl.outputs.pictures import marks
from lpsdsl.outputs.pictures.canvas import INK, LITERAL, MUTED, NEGATIVE, POSITIVE, shortened, text_width
from lpsdsl.outputs.pictures.geometry import Geometry
from lpsdsl.outputs.pictures.graph import DrawnGraph

_FONT, _ROW, _SAMPLE, _GAP = 8.0, 14.0, 18.0, 13.0
_TEXT: dict[str, Any] = {"size": _FONT, "va": "center_baseline", "color": INK, **LITERAL}

# A label, and what draws its sample to the left of a point.
_Entry = tuple[str, Callable[[Axes, float, float], None]]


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
            x = left + (self._extent[0] - sum(map(_width, row))) / 2
            y = top - self._extent[1] - _ROW * (place + 0.5) - 4
            for entry in row:
                entry[1](ax, x + _SAMPLE, y)
                ax.text(x + _SAMPLE + 4, y, entry[0], **_TEXT)
                x += _width(entry)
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


def _width(entry: _Entry) -> float:
    return _SAMPLE + 4 + _FONT * text_width(entry[0]) + _GAP


def _in_rows(entries: Iterator[_Entry], width: float) -> list[list[_Entry]]:
    rows: list[list[_Entry]] = []
    for entry in entries:
        if not rows or sum(map(_width, [*rows[-1], entry])) > width + _GAP:
            rows.append([])
        rows[-1].append(entry)
    return rows


def _line(ax: Axes, x: float, y: float, **style: Any) -> None:
    style.setdefault("linestyle", "-")
    ax.add_artist(Line2D([x - _SAMPLE, x], [y, y], solid_capstyle="butt", marker="", **style))


def _disc(ax: Axes, x: float, y: float, colour: str, ring: bool = False) -> None:
    for shape in marks.ring((x - 5.5, y), 5.5, 0.35) if ring else ():
        ax.add_artist(shape)
    ax.add_artist(Circle((x - 5.5, y), 3.3 if ring else 5, facecolor=colour, **marks.OUTLINE))


def _diamond(ax: Axes, x: float, y: float) -> None:
    ax.add_artist(RegularPolygon((x - 5, y), 4, radius=4.5, facecolor="white", **marks.OUTLINE))


def _line_entries(geometry: Geometry, drawn: Sequence[tuple[DrawnGraph, Ints]]) -> Iterator[_Entry]:
    """Only what the picture holds. A sample line has the look of the weight that it names."""
    settled = [(graph.links, links[~graph.links.unsettled[links]]) for graph, links in drawn]
    signs = np.concatenate(
        [np.sign(links.values[shown_links]) * links.network.signed[shown_links] for links, shown_links in settled]
    )
    unit = 10 ** np.floor(np.log10(geometry.reach))
    strong = unit * np.floor(geometry.reach / unit + 1e-9)
    weak = float(f"{strong / 4:.1g}")
    first = True
    for sign, colour, form in ((1, POSITIVE, "+{:g}"), (-1, NEGATIVE, "−{:g}"), (0, marks.UNSIGNED, "{:g} (no sign)")):
        if (signs == sign).any():
            for value in (strong, weak) if first else (strong,):
                size = np.array(value / geometry.reach)
                width, opacity = float(marks.width(geometry, size)), float(marks.opacity(geometry, size))
                yield form.format(value), partial(_line, color=colour, linewidth=width, alpha=opacity)
            first = False
    for meaning in dict.fromkeys(
        links.unclear_means for links, shown_links in settled if links.unclear[shown_links].any()
    ):
        yield meaning, partial(_line, color=MUTED, linewidth=1.0, linestyle=marks.DASHES)
    if any(graph.links.unsettled[links].any() for graph, links in drawn):
        yield "infinite or aliased", partial(_line, color=INK, linewidth=marks.UNSETTLED_WIDTH, linestyle=marks.DOTS)


def _node_entries(geometry: Geometry, drawn: Sequence[tuple[DrawnGraph, Ints]]) -> Iterator[_Entry]:
    for name, colour in zip(geometry.groups, marks.GROUP_FILLS, strict=False):
        yield shortened(name, 40), partial(_disc, colour=colour)
    fills = {marks.fill(geometry, place) for place in range(len(geometry.variables))}
    for role in ("hidden", "given"):
        if marks.ROLE_FILLS[role] in fills:
            yield role, partial(_disc, colour=marks.ROLE_FILLS[role])
    if geometry.ring:
        yield "predictability", partial(_disc, colour="white", ring=True)
    if any((graph.links.network.order[links] > 2).any() for graph, links in drawn):
        yield "term of 3 or more", _diamond
