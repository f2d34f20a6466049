"""A model as a weighted graph, at one θ or at many."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import FitError, printable, some_of
from lpsdsl.schema import Variable, with_role
from lpsdsl.symbolic.network import Network
from lpsdsl.symbolic.structure import Structure

_MOST_FLAGS = 8


def given_flags(variables: Sequence[Variable]) -> str:
    """An example of the flags that give these variables values, as a shell takes them."""
    flags = [
        f"--given {shlex.quote(printable(v.label + '=' + (*v.state_names, '0')[0]))}" for v in variables[:_MOST_FLAGS]
    ]
    return " ".join(flags) + " and so on" * (len(variables) > _MOST_FLAGS)


class Graph:
    """`nodes` are the variables that are not given. Edge k joins the nodes at the positions `ends[k]`.

    A `directed` edge comes from its first node at an earlier occasion.
    An edge that is not `signed`, such as that of a categorical pair, has only a magnitude: see `Network`.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure, self.network = structure, Network(structure)
        self.nodes: Ints = with_role(structure.variables, "visible", "hidden")
        inside = np.isin(self.network.scopes, self.nodes)
        within, arrows = self.network.edges[inside[self.network.edges, :2].all(axis=1)], self.network.arrows
        self.links = np.append(within, arrows.links)
        self.directed = np.arange(len(self.links)) >= len(within)
        ends = np.vstack([self.network.scopes[within, :2], np.column_stack([arrows.sources, arrows.targets])])
        self.ends: Ints = np.searchsorted(self.nodes, ends)
        self.signed = self.network.signed[self.links]
        self.has_larger_terms = bool((inside.sum(axis=1) > 2).any())
        beside_edges = self.network.scopes[inside.sum(axis=1) == 2]
        self.moderators: Ints = np.intersect1d(beside_edges, with_role(structure.variables, "given"))

    @property
    def node_labels(self) -> list[str]:
        return [self.structure.variables[v].label for v in self.nodes.tolist()]

    @property
    def edge_labels(self) -> list[tuple[str, str]]:
        """A directed edge begins with its lag."""
        pairs = zip(map(self.network.labels, self.links.tolist()), self.directed.tolist(), strict=True)
        return [(second, first) if directed else (first, second) for (first, second), directed in pairs]

    def weights(self, thetas: Floats) -> Floats:
        """(fits, θ) → (fits, edges). An edge is ±inf or NaN where one of its weights is."""
        edges = [self._edges(self.structure.all_weights(theta)) for theta in thetas]
        return np.array(edges).reshape(len(thetas), len(self.links))

    def differences(self, first: Floats, second: Floats) -> Floats:
        """Each edge at one θ less that at another; without a sign, the magnitude of the difference of its tables."""
        with np.errstate(invalid="ignore"):
            return self._edges(self.structure.all_weights(first) - self.structure.all_weights(second))

    def _edges(self, weights: Floats) -> Floats:
        network = self.network
        if np.isfinite(weights).all():
            return network.weigh(weights)[self.links]
        links = network.weigh(np.nan_to_num(weights, posinf=1e30, neginf=-1e30))
        links = np.where(network.touched_by(np.isinf(weights)), np.copysign(np.inf, links), links)
        return np.where(network.touched_by(np.isnan(weights)), np.nan, links)[self.links]

    def matrices(self, by_edge: Floats) -> Floats:
        """(fits, edges) → (fits, nodes, nodes), of the undirected edges."""
        matrices = np.zeros((len(by_edge), len(self.nodes), len(self.nodes)))
        first, second = self.ends[~self.directed].T
        matrices[:, first, second] = matrices[:, second, first] = by_edge[:, ~self.directed]
        return matrices

    @property
    def obstacle(self) -> str | None:
        """Why the model is not one network of observed variables."""
        variables = self.structure.variables
        if len(hidden := with_role(variables, "hidden")):
            return f"the model has hidden variables ({some_of((variables[v].label for v in hidden), 3)})"
        if moderators := [variables[v] for v in self.moderators]:
            cause = f"the edges depend on {some_of(v.label for v in moderators)}"
            choice = f". `centrality` and `plot` choose one network, as with {given_flags(moderators)}"
            # `at_given` refuses tables and rules.
            return cause if self.structure.tables or self.structure.rules else cause + choice
        return None if len(self.links) else "the model has no edges. Add a term such as `pairs(…)`"

    def require_network(self, purpose: str) -> None:
        if obstacle := self.obstacle:
            raise FitError(f"{purpose} needs one network of observed variables, but {obstacle}")
