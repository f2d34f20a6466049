"""Closeness and betweenness, for many networks at once. An edge of weight w has the length 1/|w|."""

from __future__ import annotations

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, chunks
from lpsdsl.networks.graph import Graph

_MOST_CELLS = 1 << 17
# Paths whose lengths differ by less than this share are equally short.
_TIED = 1e-12
# An infinite edge is as short as one of this weight, so that the nodes along a path keep their order.
_HEAVIEST = 1e6


def closeness_and_betweenness(graph: Graph, weights: Floats) -> tuple[Floats, Floats]:
    """(fits, edges) → twice (fits, nodes). One unknown edge makes all of a fit's figures unknown."""
    closeness, betweenness = np.zeros((2, len(weights), len(graph.nodes)))
    with progress.task("Finding shortest paths", len(weights)) as advance, np.errstate(divide="ignore"):
        for part in chunks(len(weights), len(graph.nodes) ** 2, _MOST_CELLS):
            lengths = 1 / graph.matrices(np.nan_to_num(np.abs(weights[part]), posinf=_HEAVIEST))
            distances = shortest_distances(lengths)
            closeness[part], betweenness[part] = 1 / distances.sum(axis=2), _betweenness(lengths, distances)
            advance(len(lengths))
    unknown = np.isnan(weights[:, ~graph.directed]).any(axis=1)
    closeness[unknown] = betweenness[unknown] = np.nan
    return closeness, betweenness


def shortest_distances(lengths: Floats) -> Floats:
    """(fits, nodes, nodes), by Floyd and Warshall's method."""
    distances, nodes = lengths.copy(), np.arange(lengths.shape[1])
    distances[:, nodes, nodes] = 0.0
    for node in nodes:
        np.minimum(distances, distances[:, :, node, None] + distances[:, None, node], out=distances)
    return distances


def _betweenness(lengths: Floats, distances: Floats) -> Floats:
    """By Brandes's method, from all sources at once. Arrays are (fits, sources, nodes); each pair counts once."""
    count = lengths.shape[1]
    fits, sources = np.arange(len(lengths))[:, None], np.arange(count)
    by_distance = np.moveaxis(np.argsort(distances, axis=2), 2, 0)[1:]

    def just_before(node: np.ndarray) -> np.ndarray:
        """Which nodes come just before this one on a shortest path from each source."""
        reach = distances[fits, sources, node][..., None]
        return distances + lengths[fits, node] <= np.where(reach < np.inf, reach * (1 + _TIED), -1.0)

    paths, through = np.zeros((2, *distances.shape))
    paths[:, sources, sources] = 1.0
    for node in by_distance:
        paths[fits, sources, node] = (paths * just_before(node)).sum(axis=2)
    for node in by_distance[::-1]:
        at = fits, sources, node
        through += paths * just_before(node) * ((1 + through[at]) / np.maximum(paths[at], 1))[..., None]
    through[:, sources, sources] = 0.0
    return through.sum(axis=1) / 2
