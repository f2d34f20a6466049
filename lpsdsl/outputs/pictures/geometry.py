"""The geometry that the networks of several fits share: one size, one set of places and one scale. Units are points."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import LpsdslError, printable, some_of
from lpsdsl.outputs.pictures.canvas import Places
from lpsdsl.outputs.pictures.graph import DrawnGraph, Node
from lpsdsl.outputs.pictures.layout import LAYOUTS, LayoutGraph, fitted, suited_layout, with_terms
from lpsdsl.outputs.pictures.lettering import Lettering, radius_for_names
from lpsdsl.outputs.pictures.subject import Look
from lpsdsl.schema import Variable

_FACTOR_RADIUS = 4.5
# How far a self-loop stands out from its node, as a share of the node's radius.
LOOP = 1.0
# Nodes may cover this share of the room; more leaves the lines no way through.
_MOST_COVERED = 0.13
_LEAST_GAP, _LARGEST_RADIUS = 6.0, 34.0
# The text of a journal's page is about this wide.
_PAGE_WIDTH = 480.0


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
        needed = radius_for_names(labels) if room[0] < _PAGE_WIDTH else math.inf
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
