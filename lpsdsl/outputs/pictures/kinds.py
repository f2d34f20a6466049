"""The pictures that `plot` knows by name. A new kind is a function in this package and a line of `KINDS`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lpsdsl.errors import LpsdslError, did_you_mean, printable
from lpsdsl.outputs.pictures.agreement import (
    activity_picture,
    correlations_picture,
    heat_capacity_picture,
    triplets_picture,
)
from lpsdsl.outputs.pictures.canvas import Picture, beside
from lpsdsl.outputs.pictures.centrality import (
    centrality_picture,
    differences_picture,
    edges_picture,
    stability_picture,
    strength_picture,
)
from lpsdsl.outputs.pictures.classes import classes_picture
from lpsdsl.outputs.pictures.heatmap import contacts_picture, heatmap_picture
from lpsdsl.outputs.pictures.intervals import weights_picture
from lpsdsl.outputs.pictures.network import network_picture
from lpsdsl.outputs.pictures.selection import criterion_picture, inclusion_picture, path_picture
from lpsdsl.outputs.pictures.subject import Look, Subject

Maker = Callable[[Sequence[Subject], Look], Picture]


@dataclass(frozen=True)
class Kind:
    """`make` raises Undrawable if a fit lacks what it shows. `takes` names the options of `plot` that it heeds."""

    make: Maker
    takes: tuple[str, ...] = ()


def _for_each(picture: Callable[[Subject, Look], Picture], share: str = "x") -> Maker:
    """A kind that knows one fit draws several as panels."""
    return lambda subjects, look: beside(
        [picture(one, look) for one in subjects], [one.name for one in subjects], share
    )


KINDS = {
    "network": Kind(network_picture, ("data", "groups", "layout", "save_layout", "minimum", "maximum")),
    "heatmap": Kind(heatmap_picture, ("maximum",)),
    "weights": Kind(_for_each(weights_picture)),
    "edges": Kind(_for_each(edges_picture)),
    "centrality": Kind(centrality_picture, ("data", "measure")),
    "strength": Kind(_for_each(strength_picture)),
    "stability": Kind(_for_each(stability_picture, "xy"), ("data", "measure")),
    "differences": Kind(_for_each(differences_picture, ""), ("measure",)),
    "path": Kind(_for_each(path_picture, "xy")),
    "criterion": Kind(_for_each(criterion_picture)),
    "inclusion": Kind(_for_each(inclusion_picture)),
    "classes": Kind(_for_each(classes_picture), ("data",)),
    "contacts": Kind(_for_each(contacts_picture, "xy")),
    "correlations": Kind(_for_each(correlations_picture, "xy")),
    "activity": Kind(activity_picture, ("data",)),
    "triplets": Kind(_for_each(triplets_picture, "xy"), ("data",)),
    "heat-capacity": Kind(heat_capacity_picture, ("temperatures",)),
}


def kind_name(asked: str | None, subjects: Sequence[Subject], options: Sequence[str]) -> str:
    """The kind that was asked for or suits the first fit, once it is known to take all these `options`."""
    name = _suited(subjects[0]) if asked is None else str(asked)
    if name not in KINDS:
        hint = did_you_mean(name, KINDS) or f"there are {', '.join(KINDS)}"
        raise LpsdslError(f"unknown picture `{printable(name)}`; {hint}")
    for option in options:
        if option not in KINDS[name].takes:
            takers = ", ".join(other for other, kind in KINDS.items() if option in kind.takes)
            raise LpsdslError(f"the picture `{name}` does not take --{option.replace('_', '-')}, which is for {takers}")
    return name


def _suited(subject: Subject) -> str:
    if subject.is_alignment:
        return "contacts"
    if subject.record.classes:
        return "classes"
    return "network" if (subject.links.network.order > 1).any() else "weights"
