"""Where the nodes of a network go. Places are in points, about the middle of a `room` of (width, height)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.networks.paths import shortest_distances

_MOST_IN_A_COLUMN = 30
_MOST_CLEARED = 300
# A pull towards the middle, without which separate parts would drift off.
_GRAVITY = 0.5


@dataclass(frozen=True, eq=False)
class LayoutGraph:
    """What a layout knows. The first `len(hidden)` nodes are variables, and the rest are terms of three or more.

    `pull` is (nodes, nodes), from 0 for no line to 1 for the strongest. `group` numbers each variable's group.
    """

    pull: Floats
    radii: Floats
    hidden: Flags
    group: Ints
    room: Floats

    @property
    def reach(self) -> Floats:
        return self.room / 2 - self.radii.max() - 4


def suited_layout(pull: Floats, hidden: Flags) -> str:
    count, ends = len(hidden), np.argwhere(np.triu(pull) > 0)
    tallest = max(hidden.sum(), (~hidden).sum())
    if len(pull) == count and len(ends) and (hidden[ends].sum(axis=1) == 1).all():
        return "layers" if hidden.sum() > 1 and tallest <= _MOST_IN_A_COLUMN else "spring"
    return "circle" if count <= 3 or (count <= 6 and len(ends) > count) else "spring"


def _layers(graph: LayoutGraph) -> Floats:
    """Visible variables on the left and hidden ones on the right."""
    points = np.zeros((len(graph.hidden), 2))
    for side, members in ((-0.9, ~graph.hidden), (0.9, graph.hidden)):
        count = int(members.sum())
        points[members, 0] = side
        points[members, 1] = 1 - (2 * np.arange(count) + 1) / max(count, 1)
    return with_terms(points / [1, max(points[:, 1].max(), 0.5)] * graph.reach, graph)


def _circle(graph: LayoutGraph) -> Floats:
    """Clockwise from the top, group by group, in the model's order."""
    angles = 2 * np.pi * np.argsort(np.argsort(graph.group, kind="stable")) / len(graph.group)
    return with_terms(fitted(np.column_stack([np.sin(angles), np.cos(angles)]), graph.reach), graph)


def _spring(graph: LayoutGraph) -> Floats:
    """Fruchterman and Reingold's forces: all nodes repel each other, and a line pulls by its weight."""
    count, start = len(graph.pull), _unfolded(graph.pull)
    # With the mean pull on a node held constant, dense and sparse networks spread alike.
    pull = graph.pull * 3 * count / max(graph.pull.sum(), 1e-9)
    # Small networks can afford several starts, of which the least tangled ends with the least energy.
    shaken = np.random.default_rng(0).normal(size=(int(np.clip(10_000 // count**2, 1, 12)), count, 2))
    points = (start + shaken * np.linspace(0.05, 2 * start.std(), len(shaken))[:, None, None]) @ np.array([1, 1j])
    for most in np.linspace(0.15 * np.sqrt(count), 0.005, 200):
        gaps = points[:, :, None] - points[:, None]
        distances = np.abs(gaps) + 1e-6
        move = 0.1 * (((1 / distances**2 - pull * distances) * gaps).sum(axis=2) - _GRAVITY * points)
        points += move / np.maximum(np.abs(move) / most, 1)
    energy = (pull * distances**3 / 3 - np.log(distances)).sum(axis=(1, 2)) + _GRAVITY * (abs(points) ** 2).sum(axis=1)
    best = points[energy.argmin()]
    # Loose nodes end far out, where they would take room from all the others.
    core = (graph.pull > 0).sum(axis=1) > 1
    if core.sum() > 3:
        best -= best[core].mean()
        best /= np.maximum(abs(best) / (1.1 * abs(best[core]).max()), 1)
    plane = np.column_stack([best.real, best.imag])
    plane = _lengthwise(plane - plane.mean(axis=0))
    return _cleared(fitted(plane, graph.reach, stretch=1.5), graph, np.ones(count, bool))


def _lengthwise(points: Floats) -> Floats:
    """Turned so as to fill a wide rectangle best, with the first node towards the top left."""
    angles = np.linspace(0, np.pi, 36, endpoint=False)
    turned = points @ np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    width, height = np.ptp(turned, axis=1).T
    best = turned[(width * height**1.2).argmin()]
    return best * np.where(best[0] * [-1, 1] < 0, -1, 1)


LAYOUTS: dict[str, Callable[[LayoutGraph], Floats]] = {"spring": _spring, "circle": _circle, "layers": _layers}


def _unfolded(pull: Floats) -> Floats:
    """A start from the principal axes of the path lengths, from which a lattice comes out flat."""
    distances = shortest_distances(np.where(pull > 0, 1 / (0.3 + pull), np.inf)[None])[0]
    joined = np.isfinite(distances)
    distances[~joined] = max(distances[joined].max(), 1.0)
    centred = distances**2 - (distances**2).mean(axis=0)
    sizes, axes = np.linalg.eigh(-(centred - centred.mean(axis=1, keepdims=True)) / 2)
    axes = axes * np.where(axes.T @ np.sqrt(np.arange(len(pull))) < 0, -1, 1)
    start = axes[:, :-3:-1] * np.sqrt(np.abs(sizes[:-3:-1]))
    return start * 0.5 * np.sqrt(len(pull)) / max(start.std(), 1e-9)


def fitted(points: Floats, reach: Floats, stretch: float = 1.0) -> Floats:
    """Centred and scaled to fill ±`reach`, along one axis by at most `stretch` times as much as along the other."""
    low, high = points.min(axis=0), points.max(axis=0)
    scale = reach / np.maximum((high - low) / 2, 1e-12)
    return (points - (low + high) / 2) * np.minimum(scale, stretch * scale.min())


def with_terms(variables: Floats, graph: LayoutGraph) -> Floats:
    """The places of all nodes, given those of the variables: a term of three or more goes among its own."""
    count = len(variables)
    if count == len(graph.pull):
        return variables
    members = graph.pull[count:, :count] > 0
    middles = members @ variables / members.sum(axis=1, keepdims=True)
    points = np.vstack([variables, middles + np.random.default_rng(0).normal(size=middles.shape)])
    return _cleared(points, graph, np.arange(len(points)) >= count)


def _cleared(points: Floats, graph: LayoutGraph, movable: Flags) -> Floats:
    """Nudge nodes away from each other, and off the strongest lines, so that most of those can stay straight."""
    count, reach = len(points), graph.reach
    ends = np.argwhere(np.triu(graph.pull) > 0)
    ends = ends[np.argsort(-graph.pull[tuple(ends.T)], kind="stable")[:_MOST_CLEARED]]
    weight = (0.1 + graph.pull[tuple(ends.T)])[:, None] * (ends[:, :, None] != np.arange(count)).all(axis=1)
    touching = graph.radii[:, None] + graph.radii
    spacing = touching + np.clip(0.85 * np.sqrt(4 * reach.prod() / count) - touching.max(), 6.0, 34.0)
    # The last steps only part the nodes, which matters more.
    for caution in np.append(np.full(120, 0.5), np.linspace(0.5, 0, 20).tolist() + [0] * 20):
        gaps = points[:, None] - points
        distances = np.sqrt((gaps**2).sum(axis=2)) + 1e-6
        move = 0.3 * np.einsum("ij,ijk->ik", np.maximum(spacing / distances - 1, 0), gaps)
        if caution and len(ends):
            move += caution * _off_lines(points, ends, weight, graph.radii + 10)
        points = np.clip(
            points + movable[:, None] * move / np.maximum(np.hypot(*move.T) / 4, 1)[:, None], -reach, reach
        )
    return points


def _off_lines(points: Floats, ends: Ints, weight: Floats, margins: Floats) -> Floats:
    """The push of each straight line on the nodes that it would graze, and their push back on its ends."""
    start, span = points[ends[:, 0]], points[ends[:, 1]] - points[ends[:, 0]]
    lengths = np.hypot(*span.T)[:, None] + 1e-6
    normal = span[:, ::-1] * [-1, 1] / lengths
    share = (span @ points.T - (span * start).sum(axis=1, keepdims=True)) / lengths**2
    side = normal @ points.T - (normal * start).sum(axis=1, keepdims=True)
    push = weight * ((share > 0) & (share < 1)) * np.maximum(margins - np.abs(side), 0) * np.where(side < 0, -1, 1)
    move = push.T @ normal
    np.subtract.at(move, ends[:, 0], (push * (1 - share)).sum(axis=1, keepdims=True) * normal)
    np.subtract.at(move, ends[:, 1], (push * share).sum(axis=1, keepdims=True) * normal)
    return move
