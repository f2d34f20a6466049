"""The columns that say how much a row counts, or how it was drawn, and so belong in the command."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field

from lpsdsl.data import column_names as named
from lpsdsl.data.amounts import ColumnVerdict, Shape
from lpsdsl.data.cells import shown
from lpsdsl.data.request import Request
from lpsdsl.data.starter.findings import Finding
from lpsdsl.errors import printable, some_of


@dataclass
class Roles:
    """`options` maps reading options to columns' names. `aside` has the reasons to leave other columns out."""

    options: dict[str, str] = field(default_factory=dict)
    aside: dict[int, str] = field(default_factory=dict)
    guessed: Finding | None = None
    doubts: list[str] = field(default_factory=list)


def find_roles(request: Request, shape: Shape) -> Roles:
    """Options that the user gave stand, and their columns are not judged."""
    roles = Roles()
    free = [j for j in shape.columns if j not in request.reserved]
    verdicts = {j: verdict for j in free if (verdict := shape.judge(j))}
    for kind in ("counts", "weights"):
        candidates = sorted((j for j in verdicts if verdicts[j].kind == kind), key=lambda j: not verdicts[j].sure)
        if candidates and request.counts is None and request.weights is None and not roles.options:
            _take(roles, kind, candidates, verdicts[candidates[0]], shape)
        roles.aside |= {j: f"looks like {kind}" for j in candidates if shape.is_amount(j) or verdicts[j].sure}
    for j in (j for j in verdicts if verdicts[j].kind == "measurement"):
        name = request.table.header.names[j]
        if shape.is_amount(j):
            roles.aside[j] = "looks like a measurement"
        if not verdicts[j].sure and not roles.options and request.counts is None and request.weights is None:
            option = "weights" if named.WEIGHTS.fullmatch(shape.name(j)) else "counts"
            roles.doubts.append(
                f"The table's shape does not tell what {shown(name)} is. It was not taken for {_MEANINGS[option]}; "
                f"if it holds those, run init again with --{option} {_typed(name)}."
            )
    _find_groups(roles, request, shape, free)
    return roles


_MEANINGS = {"counts": "counts of rows", "weights": "a survey's sampling weights"}


def _take(roles: Roles, kind: str, candidates: list[int], verdict: ColumnVerdict, shape: Shape) -> None:
    name, *others = (shape.table.header.names[j] for j in candidates)
    roles.options[kind] = name
    column = shown(name) if shape.table.header.named else f"column {name}"
    if not verdict.sure:
        # The model names the column in `except`, so that it still works without the option.
        roles.guessed = Finding(candidates[0], name, None, f"is read by --{kind}")
        reason = (
            "each row is a different combination of the other columns" if kind == "counts" else "its values suit that"
        )
        roles.doubts.append(
            f"It is a guess that {column} holds {_MEANINGS[kind]}, as {reason}. If it is a measurement, "
            f"leave out --{kind}" + ("." if shape.table.header.named else " and remove the column.")
        )
    elif others and kind == "weights":
        roles.doubts.append(f"{column} was taken for the weights, but so could be {some_of(map(shown, others), 3)}.")


def _find_groups(roles: Roles, request: Request, shape: Shape, free: list[int]) -> None:
    is_survey = "weights" in roles.options or request.weights is not None
    for option, pattern in (("strata", named.STRATA), ("cluster", named.CLUSTERS)):
        candidates = [j for j in free if pattern.fullmatch(shape.name(j))]
        if candidates and option not in request.groups and (is_survey or "psu" in shape.name(candidates[0])):
            roles.options[option] = request.table.header.names[candidates[0]]
    if "cluster" in roles.options or "cluster" in request.groups:
        return
    for j in free:
        cells, name = shape.cells[j], request.table.header.names[j]
        groups_rows = named.IDENTIFIER.fullmatch(shape.name(j)) or named.CLUSTERS.fullmatch(shape.name(j))
        if groups_rows and 2 < len(set(cells)) <= 0.75 * len(cells):
            roles.doubts.append(
                f"Several rows share each {shown(name)}. If they are not independent, as with repeated measures, "
                f"run init again with --cluster {_typed(name)}; without it the errors come out too small."
            )
            return


def _typed(name: str) -> str:
    return printable(shlex.quote(name))
