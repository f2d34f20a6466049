"""What a summary says of a network's nodes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import some_of
from lpsdsl.fitting.record import Bootstrap, FitRecord
from lpsdsl.networks.centrality import centralities
from lpsdsl.networks.graph import Graph
from lpsdsl.outputs.centrality import centrality_listings
from lpsdsl.outputs.text import Listing, bounds, number
from lpsdsl.symbolic.network import Network
from lpsdsl.symbolic.structure import Structure

_MOST_NODES, _OF_MANY = 100, 20


def node_listings(structure: Structure, record: FitRecord) -> Iterator[Listing]:
    """For a fit with replicates or subsamples: its centralities if it is one network, and otherwise its strengths."""
    if not (record.bootstrap or record.stability):
        return
    if not Graph(structure).obstacle and (record.stability or len(structure.variables) <= _MOST_NODES):
        yield from centrality_listings(centralities(Kernels(structure), record))
    else:
        yield from _strengths(structure, record.bootstrap)


def _strengths(structure: Structure, bootstrap: Bootstrap | None) -> Iterator[Listing]:
    """The strongest nodes first."""
    if bootstrap is None or np.isnan(bootstrap.strength).all():
        return
    known = np.flatnonzero(~np.isnan(bootstrap.strength))
    ranked = known[np.argsort(-bootstrap.strength[known], kind="stable")]
    shown = ranked if len(ranked) <= _MOST_NODES else ranked[:_OF_MANY]
    rows = (
        [
            structure.variables[v].label,
            number(bootstrap.strength[v]),
            *bounds(bootstrap.strength_low[v], bootstrap.strength_high[v]),
        ]
        for v in shown
    )
    note = "A node's strength is the sum of the absolute weights of its edges."
    if len(shown) < len(ranked):
        note += f" Of {len(ranked):,} nodes, the {len(shown)} strongest are listed."
    roles = {variable.role for variable in structure.variables}
    if "given" in roles:
        note += " Edges to given variables are left out."
    if lacking := [structure.variables[v].label for v in np.setdiff1d(Network(structure).coupled, known)]:
        cause = ", or depends on hidden labels," if "hidden" in roles else ""
        note += f" It has no finite value{cause} for {some_of(lacking)}."
    yield Listing("Node strength", ["node", "strength", "[2.5%", "97.5%]"], list(rows), "<>>>", note)
