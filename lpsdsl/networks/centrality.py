"""The centralities of a fit's nodes, with their intervals, difference tests and stability."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.uncertainty.intervals import quantile
from lpsdsl.networks.figures import Correlations, Figures, estimate_of, known, percentiles, tail_of, trusted_draws
from lpsdsl.networks.graph import Graph
from lpsdsl.networks.paths import closeness_and_betweenness
from lpsdsl.networks.predictability import predictability
from lpsdsl.networks.strength import NodeSum
from lpsdsl.patterns import Patterns
from lpsdsl.symbolic.structure import Structure

TITLES = {
    "strength": "strength",
    "expected_influence": "expected influence",
    "closeness": "closeness",
    "betweenness": "betweenness",
    "bridge_strength": "bridge strength",
    "bridge_expected_influence": "bridge expected influence",
    "in_strength": "in-strength",
    "out_strength": "out-strength",
    "predictability": "predictability",
}


@dataclass(frozen=True, eq=False)
class Centralities:
    """The keys are those of TITLES; predictability needs data.

    Strength and expected influence have confidence intervals. Closeness and betweenness, for which no interval was
    found to cover, have the middle 95% of the replicates. Predictability describes the rows given, and has neither.
    """

    measures: dict[str, Figures]
    stability: dict[str, Correlations] | None
    notes: tuple[str, ...]

    @property
    def leading(self) -> Figures:
        """Strength or, where all edges are lagged, in-strength."""
        return next(iter(self.measures.values()))


def _node_sums(graph: Graph, groups: Mapping[str, Sequence[str]] | None) -> dict[str, NodeSum]:
    """A bridge sums a node's edges into other groups (Jones, Ma and McNally 2021). A node in no group has none."""
    within, sums = ~graph.directed, dict[str, NodeSum]()
    if within.any():
        sums |= {"strength": NodeSum(graph, within), "expected_influence": NodeSum(graph, within, absolute=False)}
    if groups is not None:
        numbers = {label: number for number, labels in enumerate(groups.values()) for label in labels}
        group = np.array([numbers.get(label, -1) for label in graph.node_labels])
        if len(np.unique(group[group >= 0])) < 2:
            raise FitError("a bridge joins two groups, so --groups needs at least two that hold nodes")
        ends = group[graph.ends]
        bridge = NodeSum(graph, within & (ends[:, 0] != ends[:, 1]) & (ends.min(axis=1) >= 0), nodes=group >= 0)
        sums |= {"bridge_strength": bridge, "bridge_expected_influence": replace(bridge, absolute=False)}
    if graph.directed.any():
        # A self-loop counts for neither.
        arrows = graph.directed & (graph.ends[:, 0] != graph.ends[:, 1])
        sums |= {"in_strength": NodeSum(graph, arrows, ends=(1,)), "out_strength": NodeSum(graph, arrows, ends=(0,))}
    return sums


def _measured(graph: Graph, thetas: Floats, sums: Mapping[str, NodeSum]) -> dict[str, Floats]:
    """Each measure but predictability, as (fits, nodes)."""
    weights = graph.weights(thetas)
    measures = {name: node_sum(weights) for name, node_sum in sums.items()}
    if not graph.directed.all():
        measures["closeness"], measures["betweenness"] = closeness_and_betweenness(graph, weights)
    return {name: measures[name] for name in TITLES if name in measures}


def centralities(
    kernels: Kernels,
    record: FitRecord,
    patterns: Patterns | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
) -> Centralities:
    """Predictability comes from the `patterns`, which are complete rows."""
    graph = Graph(kernels.structure)
    graph.require_network("centrality")
    sums = _node_sums(graph, groups)
    values = {name: known(by_fit[0]) for name, by_fit in _measured(graph, estimate_of(record), sums).items()}
    measures = {name: Figures(graph.node_labels, by_fit) for name, by_fit in values.items()}
    if (replicates := trusted_draws(record)) is not None:
        tail = tail_of(record)
        for name, draws in _measured(graph, replicates, sums).items():
            low, high = sums[name].interval(record, draws) if name in sums else percentiles(draws, tail)
            measures[name] = Figures(graph.node_labels, values[name], low, high, draws, tail)
    stability = None
    if subsamples := record.stability:
        measured = _measured(graph, np.vstack([estimate_of(record), subsamples.refits]), sums)
        stability = {name: Correlations.of(each[0], each[1:], subsamples.dropped) for name, each in measured.items()}
    if patterns is not None:
        sample = Sample(kernels, patterns)
        by_fit = predictability(sample, record.theta[None])[0]
        measures["predictability"] = Figures(graph.node_labels, by_fit)
        if stability and subsamples:
            refits = predictability(sample, subsamples.refits)
            stability["predictability"] = Correlations.of(by_fit, refits, subsamples.dropped)
    return Centralities(measures, stability, tuple(_notes(graph, values)))


def _notes(graph: Graph, values: dict[str, Floats]) -> Iterator[str]:
    if not graph.signed.all():
        yield (
            "An edge of a categorical variable counts with the root mean square of its log odds ratios. "
            "It has no sign, so its nodes have no expected influence."
        )
    if graph.has_larger_terms or graph.structure.tables:
        yield "Terms on three or more variables, and on totals, are no edges, and count in predictability alone."
    if "bridge_strength" in values:
        yield "The bridge measures sum a node's edges into other groups."
    if graph.directed.any():
        yield (
            "In- and out-strength sum the lagged edges from and to other nodes."
            + " The other measures of edges are of those within an occasion." * ("strength" in values)
        )
    if any(np.isnan(values[name]).any() for name in ("strength", "in_strength", "out_strength") if name in values):
        yield "A node with an infinite or unidentified edge has no strength; a prior on the edges would give it one."
    if "closeness" in values and (values["closeness"] == 0).all():
        yield "The network is not connected, so every closeness is 0."


def edge_figures(structure: Structure, record: FitRecord) -> Figures:
    """Every edge, with the value 0 where it is zeroed. The intervals are made like those of single weights."""
    graph = Graph(structure)
    pairs = zip(graph.edge_labels, graph.directed, strict=True)
    labels = [f"{first} {'→' if directed else '–'} {second}" for (first, second), directed in pairs]
    values = known(graph.weights(estimate_of(record))[0])
    if (replicates := trusted_draws(record)) is None:
        return Figures(labels, values)
    draws, tail = graph.weights(replicates), tail_of(record)
    shift = values - (values if record.bootstrap and record.bootstrap.inclusion is not None else quantile(draws, 0.5))
    low, high = (bound + shift for bound in percentiles(draws, tail))
    return Figures(labels, values, np.where(graph.signed, low, np.maximum(low, 0.0)), high, draws, tail)
