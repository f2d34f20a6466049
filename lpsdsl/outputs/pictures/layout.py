"""Where the nodes of a network go. Places are in points, so that labels can be kept apart."""

from __future__ import annotations

import networkx as nx
import numpy as np

from lpsdsl.arrays import Floats, Ints

_MOST_ON_A_RING = 12
_MOST_IN_A_COLUMN = 30


def places(ends: Ints, closeness: Floats, halves: Floats, room: Floats, inner: Ints) -> Floats:
    """The centre of each node, within `room` (width, height) about the origin.

    `ends` lists the pairs that are joined, with a `closeness` from 0 to 1. `halves` holds half
    the width and height of each node. `inner` lists the hidden nodes.
    """
    count = len(halves)
    graph = nx.empty_graph(count)
    graph.add_weighted_edges_from(zip(*ends.T.tolist(), (1 / (0.6 + closeness)).tolist(), strict=True))
    reach = np.maximum(room / 2 - halves.max(axis=0) - 2, 1.0)
    is_inner = np.isin(np.arange(count), inner)
    layered = len(inner) and len(ends) and (is_inner[ends].sum(axis=1) == 1).all()
    if layered and max(len(inner), count - len(inner)) <= _MOST_IN_A_COLUMN:
        return _columns(is_inner) * reach
    if count <= 3 or not len(ends) or (count <= _MOST_ON_A_RING and nx.density(graph) > 0.5):
        if count > _MOST_IN_A_COLUMN:
            return _rows(count) * reach
        return _ring(graph) * reach.min()
    return _apart(_stretched(_by_distance(graph), reach), halves, reach)


def _columns(is_inner: np.ndarray) -> Floats:
    result = np.zeros((len(is_inner), 2))
    for side, members in ((-0.8, ~is_inner), (0.8, is_inner)):
        count = int(members.sum())
        result[members, 0] = side
        result[members, 1] = 1 - (2 * np.arange(count) + 1) / count
    return result


def _rows(count: int) -> Floats:
    width = int(np.ceil(np.sqrt(count)))
    row, column = np.divmod(np.arange(count), width)
    return np.column_stack([2 * column / (width - 1) - 1, 1 - 2 * row / (width - 1)])


def _ring(graph: nx.Graph) -> Floats:
    """Strongly linked nodes stand side by side."""
    count = len(graph)
    order = np.arange(count)
    if count > 3 and graph.number_of_edges():
        x, y = _by_distance(graph).T
        order = np.argsort(np.argsort(np.arctan2(y, x)))
    angles = 2 * np.pi * order / count
    return np.column_stack([np.sin(angles), np.cos(angles)]) * (count > 1)


def _by_distance(graph: nx.Graph) -> Floats:
    """Kamada and Kawai's layout, started from the principal axes of the distances so that lattices unfold."""
    distances = nx.floyd_warshall_numpy(graph)
    joined = np.isfinite(distances)
    # Separate parts lie as far apart as the ends of the longest path, or a little more if that is short.
    distances[~joined] = max(0.8 * distances[joined].max(), 2.5)
    centred = distances**2 - (distances**2).mean(axis=0)
    sizes, axes = np.linalg.eigh(-(centred - centred.mean(axis=1, keepdims=True)) / 2)
    start = axes[:, :-3:-1] * np.sqrt(np.abs(sizes[:-3:-1]))
    start += np.random.default_rng(0).normal(0, 0.05, start.shape)
    lengths = {node: dict(enumerate(row)) for node, row in enumerate(distances.tolist())}
    found = nx.kamada_kawai_layout(graph, dist=lengths, pos=dict(enumerate(start)))
    return np.array([found[node] for node in graph])


def _stretched(points: Floats, reach: Floats) -> Floats:
    """Fill the room, but leave a chain straight."""
    low, high = points.min(axis=0), points.max(axis=0)
    scale = reach / np.maximum((high - low) / 2, 1e-9)
    return (points - (low + high) / 2) * np.minimum(scale, 1.6 * scale.min())


def _apart(points: Floats, halves: Floats, reach: Floats) -> Floats:
    """Push overlapping nodes away from each other."""
    needed = halves[:, None] + halves[None] + np.minimum(halves[:, 1].max(), 9.0)
    for _ in range(300):
        gaps = points[:, None] - points[None]
        nearness = (np.abs(gaps / needed) ** 3).sum(axis=2) ** (1 / 3)
        np.fill_diagonal(nearness, 1.0)
        if nearness.min() > 0.98:
            break
        push = np.maximum(1 / np.maximum(nearness, 1e-3) - 1, 0)[..., None] * gaps
        points = np.clip(points + 0.3 * push.sum(axis=1), -reach, reach)
    return points
