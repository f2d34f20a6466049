"""The network: variables as discs, pairs as lines, and terms of more variables as diamonds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle, RegularPolygon
from matplotlib.text import Text

from lpsdsl.arrays import Floats, Ints
from lpsdsl.outputs.pictures import marks
from lpsdsl.outputs.pictures.canvas import (
    FONT_SIZE,
    INK,
    LITERAL,
    MUTED,
    NEGATIVE,
    POSITIVE,
    Picture,
    in_a_row,
    shortened,
)
from lpsdsl.outputs.pictures.geometry import LINE_SPACING, Geometry
from lpsdsl.outputs.pictures.graph import DrawnGraph
from lpsdsl.outputs.pictures.marks import Legends
from lpsdsl.outputs.pictures.routes import loop, routes, tipped
from lpsdsl.outputs.pictures.subject import Look, Subject

_GUTTER, _HEADING = 24.0, 18.0


@dataclass(frozen=True, eq=False)
class _Panel:
    """One fit's lines, the topmost first, each with its link in `owners`. `rings` are shares, by variable."""

    name: str
    graph: DrawnGraph
    curves: list[Floats]
    owners: Ints
    rings: Mapping[str, float]

    @classmethod
    def of(cls, name: str, graph: DrawnGraph, geometry: Geometry, rings: Mapping[str, float]) -> _Panel:
        ends = np.array([(geometry.index[one], geometry.index[other]) for one, other, _ in graph.lines], int)
        owners = np.array([link for *_, link in graph.lines], int)
        apart = np.array([one != other for one, other in ends], bool)
        routed = iter(
            routes(geometry.points, geometry.radii, ends[apart], _widths(geometry, graph, owners[apart]), geometry.room)
        )
        paths = [next(routed) if one != other else loop(geometry.points, geometry.radii, one) for one, other in ends]
        # A factor with a line missing would read as a term of other variables.
        lost = owners[[curve is None for curve in paths]]
        curves = [curve for curve, link in zip(paths, owners, strict=True) if curve is not None and link not in lost]
        return cls(name, graph, curves, owners[~np.isin(owners, lost)], rings)

    @property
    def omissions(self) -> str:
        return self.graph.omissions(np.unique(self.owners))


def network_picture(subjects: Sequence[Subject], look: Look) -> Picture:
    drawn = [(one, graph) for one in subjects for graph in DrawnGraph.each_lag(one.links, look.minimum or 0.0)]
    geometry = Geometry.of([graph for _, graph in drawn], look, any(subject.predictability for subject in subjects))
    panels = [_Panel.of(_name(subject, graph), graph, geometry, subject.predictability) for subject, graph in drawn]
    columns = in_a_row(len(panels))
    cell = geometry.room + np.array([_GUTTER * (columns > 1), _HEADING * any(p.name or p.omissions for p in panels)])
    corners = [np.array([place % columns, -(place // columns)]) * cell for place in range(len(panels))]
    extent = cell * [columns, -(-len(panels) // columns)]
    legends = Legends(geometry, [(panel.graph, np.unique(panel.owners)) for panel in panels], extent)
    left, top = -cell[0] / 2, cell[1] - geometry.room[1] / 2

    def draw(ax: Axes) -> None:
        before = set(ax.get_children())
        for panel, corner in zip(panels, corners, strict=True):
            _draw_lines(ax, geometry, panel, corner)
            _draw_nodes(ax, geometry, panel, corner)
            _draw_heading(ax, panel, corner + geometry.room / 2 * [-1, 1], geometry.room[0])
        legends.draw(ax, left, top)
        ax.add_artist(_KeptToScale([artist for artist in ax.get_children() if artist not in before]))
        ax.set(xlim=(left, left + legends.whole[0]), ylim=(top - legends.whole[1], top), aspect="equal")
        ax.set_axis_off()

    caption = "A line's width and depth of colour follow the size of its weight."
    if any(panel.omissions for panel in panels):
        caption += " Each variable's strongest link is drawn, then the strongest of the rest."
    if any(panel.graph.steps for panel in panels):
        caption += " An arrow leads from a variable to one at a later occasion, and a loop to itself."
    if geometry.ring:
        caption += " The dark part of a ring is the variable's predictability from the others."
    width, height = (legends.whole + 6) / 72
    return Picture("Network", caption, (width, height), draw, geometry.places)


def _name(subject: Subject, graph: DrawnGraph) -> str:
    if not len(graph.links.network.arrows.links):
        return subject.name
    when = {0: "within an occasion", 1: "to the next occasion"}.get(graph.steps, f"to {graph.steps} occasions later")
    return f"{subject.name}: {when}" if subject.name else when.capitalize()


class _KeptToScale(Artist):
    """Lines and letters grow and shrink with the axes, as the nodes do, so the geometry holds at any size."""

    zorder = -1

    def __init__(self, artists: Sequence[Artist]) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._fonts = [(a, float(a.get_fontsize())) for a in artists if isinstance(a, Text)]
        self._widths = [(a, np.array(a.get_linewidth())) for a in artists if hasattr(a, "get_linewidth")]
        for artist in artists:
            artist.set(in_layout=False, clip_on=False)

    def draw(self, renderer: Any) -> None:
        zoom = self.get_transform().get_matrix()[0, 0] / renderer.points_to_pixels(1.0)
        for text, size in self._fonts:
            text.set_fontsize(size * zoom)
        for artist, widths in self._widths:
            artist.set(linewidth=(widths * zoom).tolist())


def _widths(geometry: Geometry, graph: DrawnGraph, links: Ints) -> Floats:
    return np.where(
        graph.links.unsettled[links], marks.UNSETTLED_WIDTH, marks.width(geometry, geometry.sizes(graph, links))
    )


def _colours(geometry: Geometry, graph: DrawnGraph, which: Ints) -> Floats:
    links = graph.links
    names = np.where(links.network.signed[which], np.where(links.values[which] > 0, POSITIVE, NEGATIVE), marks.UNSIGNED)
    opacity = marks.opacity(geometry, geometry.sizes(graph, which) * np.where(links.unclear[which], 0.6, 1.0))
    opacity[links.unsettled[which]] = 0.9
    return to_rgba_array(names.tolist(), opacity)


def _draw_lines(ax: Axes, geometry: Geometry, panel: _Panel, corner: Floats) -> None:
    links, owners = panel.graph.links, panel.owners[::-1]
    if not len(owners):
        return
    styles: list[Any] = [
        marks.DOTS if links.unsettled[link] else marks.DASHES if links.unclear[link] else "solid" for link in owners
    ]
    curves = panel.curves[::-1]
    colours, widths = _colours(geometry, panel.graph, owners), _widths(geometry, panel.graph, owners)
    if panel.graph.steps:
        target = {link: geometry.index[other] for _, other, link in panel.graph.lines}
        ends = [(geometry.points[target[link]], geometry.radii[target[link]]) for link in owners]
        parts = [tipped(curve, *end, width) for curve, end, width in zip(curves, ends, widths, strict=True)]
        curves, heads = [line for line, _ in parts], [head + corner for _, head in parts]
        ax.add_collection(PolyCollection(heads, facecolors=colours, linewidths=0, zorder=1.5), autolim=False)
    lines = LineCollection(
        [curve + corner for curve in curves], colors=colours, linewidths=widths, linestyles=styles, zorder=1
    )
    ax.add_collection(lines, autolim=False)


def _draw_nodes(ax: Axes, geometry: Geometry, panel: _Panel, corner: Floats) -> None:
    lettering, outline = geometry.lettering, marks.OUTLINE
    shapes: list[Any] = []
    for variable in panel.graph.variables:
        place = geometry.index[variable.label]
        centre = tuple(geometry.points[place] + corner)
        if (share := panel.rings.get(variable.label)) is not None:
            shapes += marks.ring(centre, geometry.radii[place], share)
        shapes.append(Circle(centre, lettering.radius, facecolor=marks.fill(geometry, place), **outline))
        if text := lettering.texts[place]:
            upright = "center" if "\n" in text else "center_baseline"
            style: dict[str, Any] = {"ha": "center", "va": upright, "linespacing": LINE_SPACING, **LITERAL}
            ax.text(centre[0], centre[1], text, size=lettering.font, color=INK, zorder=3, **style)
    for factor, link in panel.graph.factors.items():
        if link in panel.owners:
            *colour, opacity = _colours(geometry, panel.graph, np.array([link]))[0]
            place, tint = geometry.index[factor], 1 - (1 - np.array(colour)) * opacity
            centre = tuple(geometry.points[place] + corner)
            shapes.append(RegularPolygon(centre, 4, radius=geometry.radii[place], facecolor=tint, **outline))
    ax.add_collection(PatchCollection(shapes, match_original=True, zorder=2), autolim=False)


def _draw_heading(ax: Axes, panel: _Panel, top_left: Floats, width: float) -> None:
    x, y = top_left + np.array([0, 4])
    if panel.name:
        ax.text(x, y, shortened(panel.name, 40), size=FONT_SIZE + 2, weight="bold", color=INK, **LITERAL)
    if panel.omissions:
        ax.text(x + width, y, panel.omissions, size=FONT_SIZE - 1, ha="right", color=MUTED)
