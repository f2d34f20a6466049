"""A decision diagram of the states that some rules allow, which counts them and draws among them (Bryant 1986).

It has a layer for each variable. A node stands for all the ways to fill the earlier layers that leave the same
choices open, so `sum(x) >= 2` needs three nodes a layer however many variables there are.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks, distinct_rows
from lpsdsl.budget import budget

# What each layer's states add to a position, and the positions that are allowed.
Condition = tuple[Mapping[int, Ints], Flags]

OPEN, _DEAD = -1, -1
_MOST_WORK = 1 << 25
# In log weight: far more than the number of ways to make one further change can make up for.
_COST_OF_A_CHANGE = 20.0


def _automaton(steps: Sequence[Ints], allowed: Flags) -> list[Ints]:
    """For each addend of one rule, (classes before, states) → the class after. A class is a set of equal futures."""
    reaches = np.cumsum([1, *(step.max() for step in steps)])
    classes, tables = np.where(allowed, 0, _DEAD), []
    for step, reach in zip(reversed(steps), reaches[-2::-1], strict=True):
        futures = classes[np.arange(reach)[:, None] + step]
        alive = (futures != _DEAD).any(axis=1)
        first, rank = distinct_rows(futures[alive])
        classes = np.full(reach, _DEAD)
        classes[alive] = rank
        tables.append(futures[alive][first])
    return tables[::-1]


class Diagram:
    """layers[i][node, state] is a node of the next layer, or -1. `held` is (layers, rows): a state, or OPEN."""

    def __init__(self, layers: list[Ints]) -> None:
        self.layers = layers
        self._nodes = sum(map(len, layers))

    @classmethod
    def of(cls, sizes: Sequence[int], conditions: Sequence[Condition]) -> Diagram | None:
        """None if it would be too large."""
        at_layer: list[list[tuple[int, Ints, bool]]] = [[] for _ in sizes]
        known: dict[tuple[bytes, ...], list[Ints]] = {}
        for number, (steps, allowed) in enumerate(conditions):
            order = sorted(steps)
            if (key := (allowed.tobytes(), *(steps[layer].tobytes() for layer in order))) not in known:
                known[key] = _automaton([steps[layer] for layer in order], allowed)
            for layer, table in zip(order, known[key], strict=True):
                at_layer[layer].append((number, table, layer == order[-1]))
        # A node is a class for each rule that has begun and not ended.
        layers, nodes, running, count, work = [], np.zeros((1, 0), np.int32), list[int](), 0, 0
        for size, layer_steps in zip(sizes, at_layer, strict=True):
            running += [number for number, _, _ in layer_steps if number not in running]
            count, work = count + len(nodes), work + len(nodes) * size * len(running)
            if count > budget().diagram_nodes or work > _MOST_WORK:
                return None
            children = np.zeros((len(nodes), size, len(running)), np.int32)
            children[:, :, : nodes.shape[1]] = nodes[:, None]
            for number, table, _ in layer_steps:
                place = running.index(number)
                children[:, :, place] = table[children[:, 0, place]] if len(table) else _DEAD
            alive = (children != _DEAD).all(axis=2)
            ended = [number for number, _, last in layer_steps if last]
            children = children[alive][:, [number not in ended for number in running]]
            running = [number for number in running if number not in ended]
            first, rank = distinct_rows(children)
            layers.append(np.full(alive.shape, _DEAD))
            layers[-1][alive], nodes = rank, children[first]
        return cls(layers)

    def counts(self, held: Ints) -> Floats:
        """The allowed ways to fill each row's open layers: exact up to 2^53, and infinite past 2^1023."""
        first, rank = distinct_rows(held.T)
        counts = np.empty(len(first))
        for part in chunks(len(first), max(layer.size for layer in self.layers)):
            ways = np.ones((1, part.stop - part.start))
            for layer, states in zip(self.layers[::-1], held[::-1, first[part]], strict=True):
                children = np.vstack([ways, np.zeros(ways.shape[1])])[layer]
                with np.errstate(over="ignore"):
                    ways = np.where(_log_weights(layer, states, None) == 0, children, 0.0).sum(axis=1)
            counts[part] = ways[0]
        return counts[rank]

    def log_counts(self, held: Ints) -> Floats:
        logs = np.empty(held.shape[1])
        for rows, source, _, futures in self._backward(held, None):
            logs[rows] = futures[0][0, source]
        return logs

    def draw(self, held: Ints, preferred: Ints | None, rng: np.random.Generator) -> Ints:
        """Uniform draws; or, where `preferred` is not OPEN, ones that differ from it as little as can be.

        The draw for a row without an allowed filling means nothing.
        """
        drawn = np.empty(held.shape, np.int16)
        for rows, source, weights, futures in self._backward(held, preferred):
            node = np.zeros(len(source), np.intp)
            for i, layer in enumerate(self.layers):
                logs = weights[i] + futures[i + 1][layer]
                cumulative = np.exp(logs - np.maximum(futures[i][:-1, None], -1e300)).cumsum(axis=1)[node, :, source]
                state = (cumulative[:, :-1] <= rng.random((len(node), 1)) * cumulative[:, -1:]).sum(axis=1)
                drawn[i, rows], node = state, layer[node, state]
        return drawn

    def _backward(self, held: Ints, preferred: Ints | None) -> Iterator[tuple[Ints, Ints, list[Floats], list[Floats]]]:
        """Some rows, the distinct row that each is, and by layer the log weights of states and of nodes' futures."""
        first, rank = distinct_rows((held if preferred is None else np.vstack([held, preferred])).T)
        for part in chunks(len(first), self._nodes, 1 << 22):
            distinct, rows = first[part], np.flatnonzero((rank >= part.start) & (rank < part.stop))
            weights = [
                _log_weights(layer, held[i, distinct], None if preferred is None else preferred[i, distinct])
                for i, layer in enumerate(self.layers)
            ]
            dead = np.full(len(distinct), -math.inf)
            futures = [np.vstack([np.zeros(len(distinct)), dead])]
            for layer, by_state in zip(self.layers[::-1], weights[::-1], strict=True):
                futures.append(np.vstack([np.logaddexp.reduce(by_state + futures[-1][layer], axis=1), dead]))
            yield rows, rank[rows] - part.start, weights, futures[::-1]


def _log_weights(layer: Ints, held: Ints, preferred: Ints | None) -> Floats:
    """(states, rows)."""
    states = np.arange(layer.shape[1])[:, None]
    changed = 0.0 if preferred is None else (preferred != OPEN) & (preferred != states) & (held == OPEN)
    return np.where((held == OPEN) | (held == states), -_COST_OF_A_CHANGE * changed, -math.inf)
