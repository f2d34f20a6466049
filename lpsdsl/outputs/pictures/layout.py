"""Where the nodes of a network go. Places are in points, so that labels can be kept apart."""

from __future__ import annotations

import networkx as nx
import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints

_MOST_ON_A_RING = 12
_MOST_IN_A_COLUMN = 30


def in_layers(ends: Ints, hidden: Flags) -> bool:
    """Whether every line joins a hidden node to another kind, and each kind fits in one column."""
    tallest = max(hidden.sum(), (~hidden).sum())
    return bool(len(ends) and (hidden[ends].sum(axis=1) == 1).all() and tallest <= _MOST_IN_A_COLUMN)


def places(ends: Ints, closeness: Floats, halves: Floats, room: Floats, hidden: Flags, variables: int) -> Floats:
    """The centre of each node, within `room` (width, height) about the origin.

    `ends` lists the pairs that are joined, with a `closeness` from 0 to 1. `halves` holds half
    the width and height of each node. The nodes after the first `variables` are factors.
    """
    count = len(halves)
    graph = nx.empty_graph(count)
    graph.add_weighted_edges_from(zip(*ends.T.tolist(), (1 / (0.45 + closeness)).tolist(), strict=True))
    reach = np.maximum(room / 2 - halves.max(axis=0) - 2, 1.0)
    if in_layers(ends, hidden):
        return _columns(hidden) * reach
    if not len(ends) and count > _MOST_ON_A_RING:
        return _rows(count) * reach
    crowded = variables <= _MOST_ON_A_RING and len(ends) > variables * (variables - 1) / 4
    if count > 3 and len(ends) and not crowded:
        return _apart(_stretched(_by_distance(graph), reach), halves, reach)
    points = np.zeros((count, 2))
    points[:variables] = _ring(graph, variables) * np.minimum(
        reach, (1 if halves[:, 0].max() < 25 else 1.4) * reach.min()
    )
    for factor in range(variables, count):
        points[factor] = points[list(graph[factor])].mean(axis=0) + np.random.default_rng(factor).normal(size=2)
    return _apart(points, halves, reach)


def _columns(hidden: Flags) -> Floats:
    result = np.zeros((len(hidden), 2))
    for side, members in ((-0.8, ~hidden), (0.8, hidden)):
        count = int(members.sum())
        result[members, 0] = side
        result[members, 1] = 1 - (2 * np.arange(count) + 1) / count
    return result / [1, max(result[:, 1].max(), 0.5)]


def _rows(count: int) -> Floats:
    width = int(np.ceil(np.sqrt(count)))
    row, column = np.divmod(np.arange(count), width)
    return np.column_stack([2 * column / (width - 1) - 1, 1 - 2 * row / (width - 1)])


def _ring(graph: nx.Graph, count: int) -> Floats:
    """Strongly linked nodes stand side by side."""
    order = np.arange(count)
    if count > 3 and graph.number_of_edges():
        x, y = _by_distance(graph)[:count].T
        order = np.argsort(np.argsort(np.arctan2(y, x)))
    angles = 2 * np.pi * order / count
    return np.column_stack([np.sin(angles), np.cos(angles)]) * (count > 1)


def _by_distance(graph: nx.Graph) -> Floats:
    """Kamada and Kawai's layout, started from the principal axes of the distances so that lattices unfold."""
    distances = nx.floyd_warshall_numpy(graph)
    joined = np.isfinite(distances)
    # Separate parts lie about as far apart as the more distant nodes of one part.
    distances[~joined] = max(np.quantile(distances[joined], 0.85), 2.5)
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
    """Push nodes away from each other until lines have room between them."""
    own_room = np.sqrt(4 * reach.prod() / len(points))
    needed = halves[:, None] + halves[None] + np.clip(0.72 * own_room - 2 * halves.mean(), 3.0, 32.0)
    for _ in range(300):
        gaps = points[:, None] - points[None]
        nearness = (np.abs(gaps / needed) ** 3).sum(axis=2) ** (1 / 3)
        np.fill_diagonal(nearness, 1.0)
        if nearness.min() > 0.98:
            break
        push = np.maximum(1 / np.maximum(nearness, 1e-3) - 1, 0)[..., None] * gaps
        points = np.clip(points + 0.3 * push.sum(axis=1), -reach, reach)
    return points


def routes(points: Floats, ends: Ints, halves: Floats, room: Floats) -> Floats:
    """A curve for each pair, as (pairs, steps, 2): straight, unless it would seem to end at a node in its way."""
    start, stop = points[ends[:, 0], None], points[ends[:, 1], None]
    along = np.linspace(0, 1, 21)[:, None]
    straight, sideways = start + along * (stop - start), 4 * along * (1 - along) * (stop - start)[..., ::-1] * [1, -1]
    others = (ends[:, :, None] != np.arange(len(points))).all(axis=1)
    best, fewest = straight.copy(), np.full(len(ends), np.inf)
    for bend in (0, 0.04, -0.04, 0.08, -0.08, 0.13, -0.13, 0.19, -0.19):
        blocked = np.flatnonzero(fewest > 0)
        curves = straight[blocked] + bend * sideways[blocked]
        inside = (np.abs((curves[:, :, None] - points) / (halves + 4)) ** 3).sum(axis=3) < 1
        crossed = (inside.any(axis=1) & others[blocked]).sum(axis=1)
        better = (crossed < fewest[blocked]) & (np.abs(curves) <= room / 2).all(axis=(1, 2))
        best[blocked[better]], fewest[blocked[better]] = curves[better], crossed[better]
    return best
