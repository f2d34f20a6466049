"""The graph of a Problem: its connected groups, and a cheap order in which to eliminate each."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np

from lpsdsl.arrays import Ints

Graph = dict[int, set[int]]


def edges_of(scopes: Ints) -> Ints:
    """The distinct pairs of variables that share a monomial."""
    base = int(scopes.max(initial=0)) + 1
    keys = [np.zeros(0, np.int64)]
    for first, second in combinations(scopes.T, 2):
        both = second >= 0
        keys.append(np.unique(first[both].astype(np.int64) * base + second[both]))
    return np.stack(np.divmod(np.unique(np.concatenate(keys)), base), axis=1)


def graph_of(variables: Iterable[int], edges: Ints) -> Graph:
    graph: Graph = {variable: set() for variable in variables}
    for first, second in edges.tolist():
        graph[first].add(second)
        graph[second].add(first)
    return graph


def breadth_first(graph: Graph, start: int) -> list[int]:
    order, seen = [start], {start}
    for variable in order:
        fresh = sorted(graph[variable] - seen)
        seen.update(fresh)
        order.extend(fresh)
    return order


def connected_groups(graph: Graph) -> Iterator[list[int]]:
    seen: set[int] = set()
    for variable in graph:
        if variable not in seen:
            group = breadth_first(graph, variable)
            seen.update(group)
            yield sorted(group)


def cheapest_order(graph: Graph, sizes: Mapping[int, int], limit: float) -> tuple[list[int], float]:
    """An elimination order for a connected graph and its table entries, or infinity beyond `limit`.

    Smallest-table-first suits trees and layers; a sweep from a corner suits grids.
    """
    greedy, cost = _smallest_table_first(graph, sizes, limit)
    sweep = breadth_first(graph, min(graph, key=lambda variable: len(graph[variable])))
    sweep_cost = _cost_of(sweep, graph, sizes, min(cost, limit))
    return (sweep, sweep_cost) if sweep_cost < cost else (greedy, cost)


def _table_size(graph: Graph, sizes: Mapping[int, int], variable: int) -> float:
    if len(graph[variable]) > 64:
        return math.inf
    return float(sizes[variable] * math.prod(sizes[other] for other in graph[variable]))


def _eliminate(graph: Graph, variable: int) -> set[int]:
    neighbours = graph.pop(variable)
    for other in neighbours:
        graph[other] |= neighbours
        graph[other] -= {other, variable}
    return neighbours


def _cost_of(order: list[int], graph: Graph, sizes: Mapping[int, int], limit: float) -> float:
    graph = {variable: set(others) for variable, others in graph.items()}
    cost = 0.0
    for variable in order:
        cost += _table_size(graph, sizes, variable)
        if cost > limit:
            return math.inf
        _eliminate(graph, variable)
    return cost


def _smallest_table_first(graph: Graph, sizes: Mapping[int, int], limit: float) -> tuple[list[int], float]:
    graph = {variable: set(others) for variable, others in graph.items()}
    heap = [(_table_size(graph, sizes, variable), variable) for variable in graph]
    heapq.heapify(heap)
    order, cost = [], 0.0
    while graph:
        size, variable = heapq.heappop(heap)
        if variable not in graph or size != _table_size(graph, sizes, variable):
            continue
        cost += size
        if cost > limit:
            return [], math.inf
        order.append(variable)
        for other in _eliminate(graph, variable):
            heapq.heappush(heap, (_table_size(graph, sizes, other), other))
    return order, cost
