"""Strength and expected influence, the two sums over a node's edges, and their intervals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import some_of
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.uncertainty.bootstrap import open_interval, reason_for_no_intervals
from lpsdsl.fitting.uncertainty.intervals import quantile
from lpsdsl.networks.figures import estimate_of, known, percentiles, tail_of
from lpsdsl.networks.graph import Graph
from lpsdsl.symbolic.structure import Structure

# From a graph and its edges' weights, as (fits, edges), to a sum for each node, as (fits, nodes).
NodeSum = Callable[[Graph, Floats], Floats]


def strengths(graph: Graph, weights: Floats) -> Floats:
    """(fits, edges) → (fits, nodes)."""
    return graph.node_sums(np.abs(weights))


def in_strengths(graph: Graph, weights: Floats) -> Floats:
    return graph.arrow_sums(np.abs(weights), incoming=True)


def out_strengths(graph: Graph, weights: Floats) -> Floats:
    return graph.arrow_sums(np.abs(weights), incoming=False)


def influences(graph: Graph, weights: Floats) -> Floats:
    """The same, and NaN for a node with an edge that has no sign."""
    return graph.node_sums(np.where(graph.signed | (weights == 0), weights, np.nan))


def interval(graph: Graph, record: FitRecord, draws: Floats, kind: NodeSum) -> tuple[Floats, Floats]:
    """95% bounds on a sum over edges. `draws` is what that `kind` of sum gives for the replicates.

    The replicates repeat the estimate's bias on top of it, so only their spread about their median is used. Where the
    weights are shrunken by a lasso, the interval stretches to take in the refit without it. That refit still lacks
    the weak edges that were dropped, so there the spread is measured from the estimate if that makes it larger.
    """
    centres = known(kind(graph, graph.weights(estimate_of(record))))
    (least, most), middles = percentiles(draws, tail_of(record)), quantile(draws, 0.5)[None]
    if record.selection and record.selection.unshrunken is not None:
        middles = np.vstack([middles, centres])
        centres = np.vstack([centres, kind(graph, graph.weights(record.selection.unshrunken[None]))])
    return centres.min(axis=0) - (middles.max(axis=0) - least), centres.max(axis=0) + (most - middles.min(axis=0))


def strength_interval(
    graph: Graph, record: FitRecord, draws: Floats, kind: NodeSum = strengths
) -> tuple[Floats, Floats]:
    """Without a selection, noise in every absent edge adds to a strength, so the lower bound also takes off that bias.

    It is the bias that the replicates would have if the weights within two standard errors of zero were truly zero.
    """

    def measure(thetas: Floats) -> Floats:
        return kind(graph, graph.weights(thetas))

    assert record.bootstrap
    low, high = interval(graph, record, draws, kind)
    if record.bootstrap.inclusion is None:
        theta, noise = estimate_of(record), np.where(np.abs(record.theta) < 2 * record.se, record.theta, 0.0)
        with np.errstate(invalid="ignore"):
            bias = quantile(measure(record.bootstrap.replicates - noise), 0.5) - measure(theta - noise)[0]
            low -= np.maximum(bias, quantile(draws, 0.5) - measure(theta)[0]).clip(min=0.0)
    return np.maximum(low, 0.0), high


def with_strengths(structure: Structure, record: FitRecord) -> FitRecord:
    """The record, with each variable's strength and its interval in its bootstrap, if it has one."""
    if (bootstrap := record.bootstrap) is None:
        return record
    graph, figures = Graph(structure), np.full((3, len(structure.variables)), np.nan)
    figures[0, graph.nodes] = known(strengths(graph, graph.weights(estimate_of(record)))[0])
    bounded = reason_for_no_intervals(record, len(bootstrap.replicates), bootstrap.requested) is None
    if bounded:
        draws = strengths(graph, graph.weights(bootstrap.replicates))
        figures[1:, graph.nodes] = strength_interval(graph, record, draws)
    coupled = np.isin(np.arange(len(structure.variables)), graph.nodes[graph.ends[~graph.directed]])
    figures[:, ~(coupled & Kernels(structure).statistics.label_free_nodes)] = np.nan
    record = replace(
        record, bootstrap=replace(bootstrap, strength=figures[0], strength_low=figures[1], strength_high=figures[2])
    )
    open_nodes = np.flatnonzero(np.isfinite(figures[0]) & np.isnan(figures[2]) & bounded)
    # A strength can be open where no weight's interval is: it sums several, and hidden units' have none.
    if len(open_nodes) and all(warning.code != "open-interval" for warning in record.warnings):
        unbounded = (~np.isfinite(bootstrap.replicates)).sum(axis=0) > 0
        labels = some_of(structure.variables[v].label for v in open_nodes)
        warning = open_interval(structure, record, f"the strength of {labels}", unbounded)
        record = replace(record, warnings=(*record.warnings, warning))
    return record
