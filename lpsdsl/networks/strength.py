"""Sums over a node's edges, such as strength and expected influence, and their intervals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import some_of
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.uncertainty.bootstrap import open_interval, reason_for_no_intervals
from lpsdsl.fitting.uncertainty.intervals import quantile
from lpsdsl.networks.figures import estimate_of, known, percentiles, tail_of
from lpsdsl.networks.graph import Graph
from lpsdsl.symbolic.structure import Structure


@dataclass(frozen=True, eq=False)
class NodeSum:
    """Each of the `edges` counts for its nodes at these `ends`. Only the `nodes` have a value.

    A strength adds up the `absolute` weights. An expected influence adds up the signed ones, so a node with an edge
    that has no sign has none.
    """

    graph: Graph
    edges: Flags
    absolute: bool = True
    ends: tuple[int, ...] = (0, 1)
    nodes: Flags | bool = True

    def __call__(self, weights: Floats) -> Floats:
        """(fits, edges) → (fits, nodes)."""
        graph, sums = self.graph, np.zeros((len(weights), len(self.graph.nodes)))
        terms = np.abs(weights) if self.absolute else np.where(graph.signed | (weights == 0), weights, np.nan)
        with np.errstate(invalid="ignore"):
            for (total, of_fit), end in product(zip(sums, terms[:, self.edges], strict=True), self.ends):
                total += np.bincount(graph.ends[self.edges, end], of_fit, len(total))
        return np.where(self.nodes, sums, np.nan)

    def at(self, thetas: Floats) -> Floats:
        return self(self.graph.weights(thetas))

    def interval(self, record: FitRecord, draws: Floats) -> tuple[Floats, Floats]:
        """95% bounds. `draws` are the sums of the replicates.

        The replicates repeat the estimate's bias on top of it, so only their spread about their median is used. Where
        the weights are shrunken by a lasso, the interval stretches to take in the refit without it. That refit still
        lacks the weak edges that were dropped, so there the spread is measured from the estimate if that is larger.

        Without a selection, noise in every absent edge adds to a strength, so the lower bound also takes off that bias:
        the one that the replicates would have if the weights within two standard errors of zero were truly zero.
        """
        assert record.bootstrap
        theta = estimate_of(record)
        centres, middles = known(self.at(theta)), quantile(draws, 0.5)[None]
        if record.selection and record.selection.unshrunken is not None:
            middles = np.vstack([middles, centres])
            centres = np.vstack([centres, self.at(record.selection.unshrunken[None])])
        least, most = percentiles(draws, tail_of(record))
        low = centres.min(axis=0) - (middles.max(axis=0) - least)
        high = centres.max(axis=0) + (most - middles.min(axis=0))
        if self.absolute and record.bootstrap.inclusion is None:
            noise = np.where(np.abs(record.theta) < 2 * record.se, record.theta, 0.0)
            with np.errstate(invalid="ignore"):
                bias = quantile(self.at(record.bootstrap.replicates - noise), 0.5) - self.at(theta - noise)[0]
                low -= np.maximum(bias, middles[0] - self.at(theta)[0]).clip(min=0.0)
        return np.maximum(low, 0.0) if self.absolute else low, high


def with_strengths(structure: Structure, record: FitRecord) -> FitRecord:
    """The record, with each variable's strength and its interval in its bootstrap, if it has one."""
    if (bootstrap := record.bootstrap) is None:
        return record
    graph, figures = Graph(structure), np.full((3, len(structure.variables)), np.nan)
    strength = NodeSum(graph, ~graph.directed)
    figures[0, graph.nodes] = known(strength.at(estimate_of(record))[0])
    bounded = reason_for_no_intervals(record, len(bootstrap.replicates), bootstrap.requested) is None
    if bounded:
        figures[1:, graph.nodes] = strength.interval(record, strength.at(bootstrap.replicates))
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
