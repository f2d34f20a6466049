"""The geometry that the networks of several fits share: one size, one set of places and one scale. Units are points."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import LpsdslError, printable, some_of
from lpsdsl.outputs.pictures.canvas import Places, short_labels, text_width
from lpsdsl.outputs.pictures.graph import DrawnGraph, Node
from lpsdsl.outputs.pictures.layout import LAYOUTS, LayoutGraph, fitted, suited_layout, with_terms
from lpsdsl.outputs.pictures.routes import LOOP
from lpsdsl.outputs.pictures.subject import Look
from lpsdsl.schema import Variable

_MOST_LABELS = 130
_FONTS = (9.0, 8.5, 8.0, 7.5, 7.0, 6.5)
_SMALLEST_RADIUS, _DOT_RADIUS = 7.0, 3.5
_MARGIN = 2.0
LINE_SPACING = 1.05
_FACTOR_RADIUS = 4.5
# Nodes may cover this share of the room; more leaves the lines no way through.
_MOST_COVERED = 0.13
_LEAST_GAP, _LARGEST_RADIUS = 6.0, 34.0
# The text of a journal's page is about this wide.
_PAGE_WIDTH = 480.0


@dataclass(frozen=True)
class Lettering:
    """What is written in the nodes, and how large that makes them.

    Where names do not fit, `texts` are numbers and `key` holds the names.
    """

    texts: Sequence[str]
    font: float
    radius: float
    key: Sequence[str] = ()

    @classmethod
    def of(cls, names: Sequence[str], largest_radius: float) -> Lettering:
        if len(names) > _MOST_LABELS:
            return cls([""] * len(names), _FONTS[-1], min(_DOT_RADIUS, largest_radius))
        labels = short_labels(names, 60)
        folded = [min(_foldings(label), key=_reach) for label in labels]
        numbers = [str(place + 1) for place in range(len(names))]
        least = min(max(_SMALLEST_RADIUS, min(0.55 * largest_radius, 13.0)), largest_radius)
        for texts, key in ((folded, []), (numbers, labels)):
            reach = max(map(_reach, texts))
            for font in _FONTS:
                # A larger font is worth having only while the nodes stay well within their limit.
                if (radius := font * reach + _MARGIN) <= largest_radius * (1.0 if font <= 7 else 0.8):
                    return cls(texts, font, max(radius, least), key)
        return cls(numbers, largest_radius / (reach + 0.2), largest_radius, labels)


def _radius_for_names(names: Sequence[str]) -> float:
    """The least with which the names stand in the nodes, in the smallest font but one."""
    return _FONTS[-2] * max(min(map(_reach, _foldings(label))) for label in short_labels(names, 60)) + _MARGIN


def _foldings(label: str) -> list[str]:
    """The label on up to three lines, broken after a space, a hyphen or an underscore."""
    breaks = [gap.end() for gap in re.finditer(r"(?<=\w\w)[ _-](?=\w)", label)]
    cuts = [(0, *chosen, len(label)) for lines in range(3) for chosen in combinations(breaks, lines)]
    return ["\n".join(label[a:b].strip() for a, b in pairwise(cut)) for cut in cuts]


def _reach(text: str) -> float:
    """The radius of the circle that holds this text, in units of the font's size."""
    lines = text.split("\n")
    rises = [abs(place - (len(lines) - 1) / 2) * LINE_SPACING + 0.4 for place in range(len(lines))]
    return max(math.hypot(text_width(line) / 2, rise) for line, rise in zip(lines, rises, strict=True))


@dataclass(frozen=True, eq=False)
class Geometry:
    """Arrays follow `index`: the `variables`, then the factors. `radii` include a ring of width `ring`.

    `group` indexes `groups` for each variable, and is past their end for one in none. A link of size `reach` or
    more has the widest line, and one of the share `vivid` of that has the full colour.
    """

    variables: list[Variable]
    index: dict[Node, int]
    room: Floats
    points: Floats
    radii: Floats
    ring: float
    lettering: Lettering
    groups: list[str]
    group: Ints
    reach: float
    vivid: float

    @classmethod
    def of(cls, graphs: Sequence[DrawnGraph], look: Look, with_rings: bool) -> Geometry:
        variables = list({variable.label: variable for graph in graphs for variable in graph.variables}.values())
        labels = [variable.label for variable in variables]
        nodes = dict.fromkeys([*labels, *(factor for graph in graphs for factor in graph.factors)])
        index = {node: place for place, node in enumerate(nodes)}
        reach = look.maximum or max(graph.links.reach(graph.chosen) for graph in _with_lines(graphs))
        # One outstanding link must not leave all the others pale; but a scale that the user sets holds for colour too.
        sizes = np.concatenate([abs(g.links.values[g.chosen[~g.links.unsettled[g.chosen]]]) for g in graphs]) / reach
        vivid = 1.0 if look.maximum or not len(sizes) else float(np.quantile(sizes, 0.96))
        pull = np.mean([_pull(graph, index, reach) for graph in graphs], axis=0)
        hidden = np.array([variable.role == "hidden" for variable in variables])
        group = _group_of(labels, look.groups)
        layout = look.layout or suited_layout(pull, hidden)

        room = _room(len(index), layout, max(hidden.sum(), (~hidden).sum()))
        largest = min(math.sqrt(_MOST_COVERED * room.prod() / len(index) / math.pi), _LARGEST_RADIUS)
        # A small network grows until its names fit, if it then still fits a page.
        needed = _radius_for_names(labels) if room[0] < _PAGE_WIDTH else math.inf
        if largest < needed <= min(largest * _PAGE_WIDTH / room[0], _LARGEST_RADIUS):
            room, largest = room * needed / largest, needed
        # Where lines are many, the nodes stay as large but stand further apart.
        room *= np.clip(0.85 + 0.04 * max(len(graph.lines) for graph in graphs) / len(index), 1, max(540 / room[0], 1))
        while True:
            lettering = Lettering.of(labels, largest)
            ring = with_rings * min(3.6, 0.3 * lettering.radius)
            radii = np.where(np.arange(len(index)) < len(labels), lettering.radius + ring, _FACTOR_RADIUS)
            margin = 2 * LOOP * radii.max() * any(graph.steps for graph in graphs)
            to_place = LayoutGraph(pull / max(pull.max(), 1e-12), radii, hidden, group, room - margin)
            points = _places(layout, labels, to_place)
            first, second, gap = _tightest(points, radii)
            if gap >= min(_LEAST_GAP, lettering.radius):
                break
            largest = 0.9 * lettering.radius
            if largest < 2:
                names = (printable(str(list(nodes)[place])) for place in (first, second))
                raise LpsdslError(f"the layout puts {' and '.join(names)} too close together to be drawn")
        return cls(variables, index, room, points, radii, ring, lettering, list(look.groups), group, reach, vivid)

    @property
    def places(self) -> Places:
        """Each variable's place, within ±1, as a layout that can be used again."""
        frame = fitted(self.points[: len(self.variables)], np.ones(2)).round(5) + 0.0
        return {variable.label: (x, y) for variable, (x, y) in zip(self.variables, frame.tolist(), strict=True)}

    def sizes(self, graph: DrawnGraph, links: Ints) -> Floats:
        """From 0 to 1, on the shared scale."""
        return np.minimum(np.abs(graph.links.values[links]) / self.reach, 1.0)


def _with_lines(graphs: Sequence[DrawnGraph]) -> Sequence[DrawnGraph]:
    """Those that can set the scale: with a finite link or, failing that, all."""
    return [graph for graph in graphs if not graph.links.unsettled[graph.chosen].all()] or graphs


def _pull(graph: DrawnGraph, index: Mapping[Node, int], reach: float) -> Floats:
    pull = np.zeros((len(index), len(index)))
    for one, other, link in graph.lines:
        size = 0.3 if graph.links.unsettled[link] else abs(graph.links.values[link]) / reach
        pull[index[one], index[other]] = (size**1.5 + 1e-6) * (one != other)
    return pull + pull.T


def _group_of(labels: Sequence[str], groups: Mapping[str, Sequence[str]]) -> Ints:
    number = {label: place for place, members in enumerate(groups.values()) for label in members}
    return np.array([number.get(label, len(groups)) for label in labels])


def _room(count: int, layout: str | Places, tallest_layer: int) -> Floats:
    width = float(np.clip(90 + 72 * math.sqrt(count), 250, 680))
    if layout == "layers":
        return np.array([min(width, 400), np.clip(30 * tallest_layer + 30, 200, 900)])
    return np.array([width, width * (1 if layout == "circle" else 0.86)])


def _places(layout: str | Places, labels: Sequence[str], to_place: LayoutGraph) -> Floats:
    if isinstance(layout, str):
        return LAYOUTS[layout if len(to_place.pull) > 2 else "circle"](to_place)
    if lacking := [printable(label) for label in labels if label not in layout]:
        raise LpsdslError(f"the layout has no place for {some_of(lacking)}")
    return with_terms(fitted(np.array([layout[label] for label in labels], float), to_place.reach), to_place)


def _tightest(points: Floats, radii: Floats) -> tuple[int, int, float]:
    """The two nodes with the least space between them, and that space."""
    gaps = np.sqrt(((points[:, None] - points) ** 2).sum(axis=2)) - radii[:, None] - radii
    np.fill_diagonal(gaps, np.inf)
    first, second = divmod(int(gaps.argmin()), len(points))
    return first, second, float(gaps.min())
