"""The pictures that `fit.plot` knows by name."""

from __future__ import annotations

from lpsdsl.errors import LpsdslError, did_you_mean
from lpsdsl.fitting.record import FitRecord
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.pictures.canvas import Picture
from lpsdsl.outputs.pictures.heatmap import heatmap_picture
from lpsdsl.outputs.pictures.intervals import weights_picture
from lpsdsl.outputs.pictures.links import Links
from lpsdsl.outputs.pictures.network import network_picture
from lpsdsl.outputs.pictures.selection import criterion_picture, inclusion_picture, path_picture, strength_picture

KINDS = ("network", "heatmap", "weights", "strength", "path", "criterion", "inclusion")


def named_picture(kind: str | None, table: ParameterTable, record: FitRecord) -> Picture:
    """By default the network, or the weights of a model in which no variables interact."""
    links = Links.of(table)
    if kind is None:
        kind = "network" if (links.network.order > 1).any() else "weights"
    if kind not in KINDS:
        raise LpsdslError(
            f"unknown picture `{kind}`; {did_you_mean(str(kind), KINDS) or 'there are ' + ', '.join(KINDS)}"
        )
    if kind == "network":
        return network_picture(links)
    if kind == "weights":
        return weights_picture(table)
    if kind in ("heatmap", "strength"):
        if not len(links.network.edges):
            raise LpsdslError(f"the picture `{kind}` shows pairs, and this model has none")
        if kind == "strength" and not len(links.network.coupled):
            raise LpsdslError("the picture `strength` leaves out given variables, and every pair of this model has one")
        return heatmap_picture(links) if kind == "heatmap" else strength_picture(links, record)
    if kind == "inclusion":
        if picture := inclusion_picture(table, record):
            return picture
        raise LpsdslError("the picture `inclusion` needs a fit made with both select and bootstrap")
    if record.selection is None:
        raise LpsdslError(f"the picture `{kind}` needs a fit made with select")
    if picture := (path_picture(record) if kind == "path" else criterion_picture(record.selection)):
        return picture
    raise LpsdslError("this fit has too many weights to keep their paths; the picture `criterion` shows the choice")
