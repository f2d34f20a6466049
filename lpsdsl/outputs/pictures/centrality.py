"""How central each node is, and how well each edge is known."""

from __future__ import annotations

import numpy as np

from lpsdsl.outputs.pictures.canvas import Picture, Undrawable
from lpsdsl.outputs.pictures.intervals import MOST_ROWS, Rows, rows_picture
from lpsdsl.outputs.pictures.subject import Look, Subject


def strength_picture(subject: Subject, look: Look) -> Picture:
    links, network, bootstrap = subject.links, subject.links.network, subject.record.bootstrap
    if not len(network.edges):
        raise Undrawable("the picture `strength` shows pairs, and this model has none")
    if not len(network.coupled):
        raise Undrawable("the picture `strength` leaves out given variables, and every pair of this model has one")
    variables, nodes = network.structure.variables, network.coupled
    strength = network.strengths(links.values)
    low, high = (bootstrap.strength_low, bootstrap.strength_high) if bootstrap else (strength * np.nan,) * 2
    unsettled = network.strengths(links.unsettled.astype(float)) > 0
    shown = nodes[np.argsort(-np.where(unsettled, -1.0, strength)[nodes], kind="stable")[:MOST_ROWS]]
    remarks = np.where(unsettled[shown], "has an infinite or aliased weight", "").tolist()
    rows = Rows([variables[v].label for v in shown], strength[shown], low[shown], high[shown], remarks)
    axis = "strength, with its 95% interval" if np.isfinite(low[shown]).any() else "strength"
    omissions = f"the {len(shown)} strongest of {len(nodes):,} variables" if len(shown) < len(nodes) else ""
    caption = "A variable's strength is the sum of the absolute weights of its pairs, without given variables."
    return rows_picture("Node strength", caption, rows, axis, omissions)
