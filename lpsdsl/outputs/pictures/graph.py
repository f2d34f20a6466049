"""A fit's links, with how far each can be trusted; and which of them go into its network picture."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.fitting.record import ALIASED, INFINITE
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.schema import Variable
from lpsdsl.symbolic.network import Network

MOST_NODES = 300
MOST_FACTORS = 40
_LINES_PER_NODE, _ALWAYS_DRAWN, _MOST_LINES = 7, 200, 1_200

# A node is known across fits by the label of its variable, or by the labels of a term of three or more.
Node = str | tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Links:
    """`unsettled` links rest on an infinite or aliased weight; `unclear` ones only on weights that may be 0."""

    network: Network
    values: Floats
    unsettled: Flags
    unclear: Flags
    unclear_means: str

    @classmethod
    def of(cls, table: ParameterTable) -> Links:
        network = Network(table.structure)
        may_be_zero, meaning = (table.ci_low <= 0) & (table.ci_high >= 0), "95% interval holds 0"
        if table.inclusion is not None:
            # Under selection, an interval reaches 0 as soon as one resample in forty drops the weight.
            may_be_zero, meaning = table.inclusion < 0.5, "chosen in under half the resamples"
        unsettled = network.touched_by(np.isin(table.status, [INFINITE, ALIASED]))
        unclear = ~network.touched_by(~may_be_zero & (table.estimate != 0))
        return cls(network, network.weigh(table.estimate), unsettled, unclear, meaning)

    @property
    def joining(self) -> Ints:
        """The edges and factors whose weight is not zero."""
        return np.flatnonzero((self.network.order > 1) & (self.values != 0))

    def reach(self, links: Ints) -> float:
        """The end of a scale for these links. Where a solver happened to stop must not set it."""
        settled = links[~self.unsettled[links]]
        return float(np.abs(self.values[settled if len(settled) else links]).max(initial=0.0)) or 1.0

    def most_linked(self, variables: Ints, most: int) -> Ints:
        """At most so many of these variables, in their order."""
        if len(variables) <= most:
            return variables
        strengths = self.network.strengths(np.where(self.unsettled, 0.0, self.values))[variables]
        return np.sort(variables[np.argsort(-strengths, kind="stable")[:most]])


@dataclass(frozen=True, eq=False)
class DrawnGraph:
    """`nodes` are variables, in their order. `chosen` are links, the most important first.

    They are out of `among`: the arrows of this many `steps` or, where that is 0, all links but the arrows.
    """

    links: Links
    nodes: Ints
    chosen: Ints
    among: Ints
    steps: int

    @classmethod
    def each_lag(cls, links: Links, minimum: float) -> list[DrawnGraph]:
        """The network of each lag and then, if the model has one, that within an occasion."""
        network, steps = links.network, np.unique(links.network.arrows.steps).tolist()
        within = not steps or int((network.order > 1).sum()) > len(network.arrows.links)
        return [cls.of(links, minimum, count) for count in steps + [0] * within]

    @classmethod
    def of(cls, links: Links, minimum: float = 0.0, steps: int = 0) -> DrawnGraph:
        network, arrows = links.network, links.network.arrows
        nodes, scopes = links.most_linked(network.shown, MOST_NODES), network.scopes.copy()
        scopes[arrows.links, 1] = arrows.sources
        lags = np.zeros(len(scopes), np.intp)
        lags[arrows.links] = arrows.steps
        eligible = links.joining[lags[links.joining] == steps]
        among = eligible[np.abs(links.values[eligible]) >= minimum]
        among = among[np.isin(scopes[among], np.append(nodes, -1)).all(axis=1)]
        ranked = among[np.lexsort([-np.abs(links.values[among]), links.unsettled[among]])]
        is_factor = network.order[ranked] > 2
        ranked = ranked[~is_factor | (np.cumsum(is_factor) <= min(len(nodes) + 2, MOST_FACTORS))]
        most = np.clip(_LINES_PER_NODE * len(nodes), _ALWAYS_DRAWN, _MOST_LINES)
        # Each variable keeps its best link, lest it seem to have none.
        members, first = np.unique(scopes[ranked], return_index=True)
        is_best = np.isin(np.arange(len(ranked)), first[members >= 0] // network.scopes.shape[1])
        return cls(links, nodes, ranked[is_best | (np.cumsum(~is_best) <= most - is_best.sum())], eligible, steps)

    @property
    def variables(self) -> list[Variable]:
        return [self.links.network.structure.variables[v] for v in self.nodes]

    @cached_property
    def factors(self) -> dict[Node, int]:
        """The link of each term of three or more variables."""
        network = self.links.network
        return {tuple(sorted(network.labels(link))): link for link in self.chosen.tolist() if network.order[link] > 2}

    @cached_property
    def lines(self) -> list[tuple[Node, Node, int]]:
        """The two ends and the link of each line. A factor has a line to each of its variables.

        An arrow runs from the first end to the second, which may be the same.
        """
        if self.steps:
            scopes, variables = self.links.network.scopes, self.links.network.structure.variables
            ends = (
                (variables[scopes[link, 1]].lag, variables[scopes[link, 0]].label, link)
                for link in self.chosen.tolist()
            )
            return [(lag.of, target, link) for lag, target, link in ends if lag]
        segments: list[tuple[Node, Node, int]] = []
        for link in self.chosen.tolist():
            members = self.links.network.labels(link)
            hub = tuple(sorted(members)) if len(members) > 2 else members.pop()
            segments += [(member, hub, link) for member in members]
        return segments

    def omissions(self, drawn: Ints) -> str:
        """What a picture of the links `drawn` leaves out."""
        network = self.links.network
        counts = [(len(self.nodes), len(network.shown), "variables")]
        for noun, kind in (
            ("arrows" if self.steps else "pairs", network.order == 2),
            ("larger terms", network.order > 2),
        ):
            counts.append((int(kind[drawn].sum()), int(kind[self.among].sum()), noun))
        parts = [f"{shown:,} of {total:,} {noun}" for shown, total, noun in counts if shown < total]
        return f"drawn: {', '.join(parts)}" if parts else ""
