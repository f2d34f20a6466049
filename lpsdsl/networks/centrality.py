"""The centralities of a fit's nodes, with their intervals, difference tests and stability."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.uncertainty.intervals import quantile
from lpsdsl.networks.figures import Figures, estimate_of, known, percentiles, tail_of, trusted_draws
from lpsdsl.networks.graph import Graph
from lpsdsl.networks.paths import closeness_and_betweenness
from lpsdsl.networks.predictability import predictability
from lpsdsl.networks.stability import Correlations
from lpsdsl.networks.strength import influences, interval, strength_interval, strengths
from lpsdsl.schema import Patterns
from lpsdsl.symbolic.structure import Structure

TITLES = {
    "strength": "strength",
    "expected_influence": "expected influence",
    "closeness": "closeness",
    "betweenness": "betweenness",
    "predictability": "predictability",
}


@dataclass(frozen=True, eq=False)
class Centralities:
    """`nodes` are positions among the model's variables. The keys are those of TITLES; predictability needs data.

    Strength and expected influence have confidence intervals. Closeness and betweenness, for which no interval was
    found to cover, have the middle 95% of the replicates. Predictability describes the rows given, and has neither.
    """

    nodes: Ints
    measures: dict[str, Figures]
    stability: dict[str, Correlations] | None
    notes: tuple[str, ...]


def is_network(structure: Structure) -> bool:
    return Graph(structure).obstacle is None


def _measured(graph: Graph, thetas: Floats) -> dict[str, Floats]:
    """Each measure but predictability, as (fits, nodes)."""
    weights = graph.weights(thetas)
    measures = [strengths(graph, weights), influences(graph, weights), *closeness_and_betweenness(graph, weights)]
    return dict(zip(TITLES, measures, strict=False))


def stabilities(graph: Graph, record: FitRecord) -> dict[str, Correlations] | None:
    """None unless the fit has the refits of --stability."""
    if (stability := record.stability) is None:
        return None
    measured = _measured(graph, np.vstack([estimate_of(record), stability.refits]))
    return {name: Correlations.of(values[0], values[1:], stability.dropped) for name, values in measured.items()}


def centralities(kernels: Kernels, record: FitRecord, patterns: Patterns | None = None) -> Centralities:
    """Predictability comes from those of the `patterns` that are complete."""
    graph = Graph(kernels.structure)
    graph.require_network("centrality")
    values = {name: known(by_fit[0]) for name, by_fit in _measured(graph, estimate_of(record)).items()}
    measures = {name: Figures(graph.node_labels, by_fit) for name, by_fit in values.items()}
    if (replicates := trusted_draws(record)) is not None:
        draws, tail = _measured(graph, replicates), tail_of(record)
        bounds = {name: percentiles(by_fit, tail) for name, by_fit in draws.items()}
        bounds["strength"] = strength_interval(graph, record, draws["strength"])
        bounds["expected_influence"] = interval(record, partial(_influences_at, graph), draws["expected_influence"])
        measures = {name: Figures(graph.node_labels, values[name], *bounds[name], draws[name], tail) for name in values}
    stability = stabilities(graph, record)
    if patterns is not None:
        sample = Sample(kernels, keep_rows(kernels, patterns, "drop").patterns)
        by_fit = predictability(sample, record.theta[None])[0]
        measures["predictability"] = Figures(graph.node_labels, by_fit)
        if stability and record.stability:
            refits = predictability(sample, record.stability.refits)
            stability["predictability"] = Correlations.of(by_fit, refits, record.stability.dropped)
    return Centralities(graph.nodes, measures, stability, tuple(_notes(graph, values)))


def _influences_at(graph: Graph, thetas: Floats) -> Floats:
    return influences(graph, graph.weights(thetas))


def _notes(graph: Graph, values: dict[str, Floats]) -> Iterator[str]:
    if not graph.signed.all():
        yield (
            "An edge of a categorical variable counts with the root mean square of its log odds ratios. "
            "It has no sign, so its nodes have no expected influence."
        )
    if graph.has_larger_terms or graph.structure.tables:
        yield "Terms on three or more variables, and on totals, are no edges, and count in predictability alone."
    if np.isnan(values["strength"]).any():
        yield "A node with an infinite or unidentified edge has no strength; a prior on the edges would give it one."
    if (values["closeness"] == 0).all():
        yield "The network is not connected, so every closeness is 0."


def edge_figures(structure: Structure, record: FitRecord) -> Figures:
    """Every edge, with the value 0 where it is zeroed. The intervals are made like those of single weights."""
    graph = Graph(structure)
    labels = [f"{first} – {second}" for first, second in graph.edge_labels]
    values = known(graph.weights(estimate_of(record))[0])
    if (replicates := trusted_draws(record)) is None:
        return Figures(labels, values)
    draws, tail = graph.weights(replicates), tail_of(record)
    shift = values - (values if record.bootstrap and record.bootstrap.inclusion is not None else quantile(draws, 0.5))
    low, high = (bound + shift for bound in percentiles(draws, tail))
    return Figures(labels, values, np.where(graph.signed, low, np.maximum(low, 0.0)), high, draws, tail)
