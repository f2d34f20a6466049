"""The columns that say how much a row counts, or how it was drawn, and so belong in the command."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.data import column_names as named
from lpsdsl.data.amounts import MOST_LEVELS, ColumnVerdict, Shape, is_labelled_as
from lpsdsl.data.cells import fold, shown
from lpsdsl.data.replicates import likely_method
from lpsdsl.data.request import Request, typed
from lpsdsl.data.starter.excerpt import Excerpt
from lpsdsl.data.starter.findings import Finding
from lpsdsl.errors import some_of
from lpsdsl.schema import Time

_FEWEST_UNITS, _FEWEST_REPLICATES = 10, 8
_TIME = re.compile(r"(?<![a-z])(time(stamp)?|date|day|week|month|year|wave|visit|occasion|beep)(?![a-z])")


@dataclass
class Roles:
    """`options` maps reading options to columns' names. `aside` has the reasons to leave other columns out.

    The model names the `guessed` columns in `except`, so that it still works without their options.
    """

    options: dict[str, str] = field(default_factory=dict)
    aside: dict[int, str] = field(default_factory=dict)
    guessed: list[Finding] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    time: Time | None = None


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
            roles.caveats.append(
                f"The table's shape does not tell what {shown(name)} is. It was not taken for {_MEANINGS[option]}; "
                f"if it holds those, run init again with --{option} {typed(name)}."
            )
    _find_groups(roles, request, shape, free)
    return roles


_MEANINGS = {"counts": "counts of rows", "weights": "a survey's sampling weights"}
_REASONS = {"counts": "each row is a different combination of the other columns", "weights": "its values suit that"}


def _take(roles: Roles, kind: str, candidates: list[int], verdict: ColumnVerdict, shape: Shape) -> None:
    name, *others = (shape.table.header.names[j] for j in candidates)
    roles.options[kind] = name
    column = shown(name) if shape.table.header.named else f"column {name}"
    if not verdict.sure:
        roles.guessed.append(Finding(candidates[0], name, None, f"is read by --{kind}"))
        roles.caveats.append(
            f"It is a guess that {column} holds {_MEANINGS[kind]}, as {_REASONS[kind]}. If it is a measurement, "
            f"leave out --{kind}" + ("." if shape.table.header.named else " and remove the column.")
        )
    elif others and kind == "weights":
        roles.caveats.append(f"{column} was taken for the weights, but so could be {some_of(map(shown, others), 3)}.")


def _find_groups(roles: Roles, request: Request, shape: Shape, free: list[int]) -> None:
    is_survey, table = "weights" in roles.options or request.weights is not None, request.table
    if request.replicates:
        return
    for j in (j for j in free if named.POPULATION.fullmatch(shape.name(j)) and "fpc" not in request.groups):
        roles.aside[j] = "looks like population sizes, for --fpc with the survey's --strata"
    for option, pattern in (("strata", named.STRATA), ("cluster", named.CLUSTERS)):
        labelled = [j for j in table.header.questions if j not in request.reserved and is_labelled_as(table, j, option)]
        candidates = [*(j for j in free if pattern.fullmatch(shape.name(j))), *labelled]
        candidates.sort(
            key=lambda j: not re.search("psu|primary", fold(f"{shape.name(j)} {table.header.questions.get(j)}"))
        )
        is_telling = candidates and (is_survey or labelled or "psu" in shape.name(candidates[0]))
        if is_telling and option not in request.groups:
            roles.options[option] = table.header.names[candidates[0]]
        if option in roles.options or option in request.groups:
            roles.aside |= dict.fromkeys(labelled, "describes the survey's design")


def find_replicates(roles: Roles, request: Request, excerpt: Excerpt) -> None:
    """A run of numbered columns, whose mean in each row is about one other column: the full weight."""
    names, numbered = request.table.header.names, defaultdict(list)
    if request.replicates or request.groups or excerpt.rows < 10:
        return
    for j, name in enumerate(names):
        if parts := re.fullmatch(r"(.*?\D)\d+", name):
            numbered[parts[1]].append(j)
    weights = roles.options.get("weights")
    for stem, columns in ((stem, columns) for stem, columns in numbered.items() if len(columns) >= _FEWEST_REPLICATES):
        known = [names.index(weights)] if weights else [request.weights] if isinstance(request.weights, int) else []
        # The full weight often shares the stem, as PWGTP does with PWGTP1.
        alike = [j for j, name in enumerate(names) if fold(name) in (fold(stem), fold(stem) + "0")]
        for full in sorted([*alike, *known], key=columns.__contains__):
            if method := _replicate_method(excerpt, full, columns):
                _take_replicates(roles, names, full, f"{stem}*", method)
                return


def _replicate_method(excerpt: Excerpt, full: int, columns: list[int]) -> str | None:
    """How the columns seem to be made from the `full` weight, if they are its replicates."""
    weights, others = excerpt.numbers(full), [j for j in columns if j != full]
    positive, are_scores = weights > 0, np.isin(weights, range(11)).all()
    if positive.mean() <= 0.5 or (full in columns and not weights.all()) or are_scores:
        return None
    factors = np.column_stack([excerpt.numbers(j) for j in others])[positive] / weights[positive, None]
    spread, bias = factors.std(axis=1).mean(), np.median(np.abs(factors.mean(axis=1) - 1))
    return likely_method(factors) if spread > 0.01 and bias < 0.03 + spread / len(others) ** 0.5 else None


def _take_replicates(roles: Roles, names: tuple[str, ...], full: int, pattern: str, method: str) -> None:
    for option in ("strata", "cluster"):
        if option in roles.options:
            roles.aside[names.index(roles.options.pop(option))] = "describes the survey's design"
    roles.options |= {"weights": names[full], "replicate_weights": pattern, "replicate_method": method}
    roles.caveats = [caveat for caveat in roles.caveats if _MEANINGS["weights"] not in caveat]
    if method not in ("jk1", "brr"):
        roles.caveats.append(
            f"{shown(pattern)} are replicate weights, and look as if made by `{method}`. The errors "
            "depend on that: check it in the survey's documentation, and set --replicate-method."
        )


def find_repeated_units(roles: Roles, request: Request, excerpt: Excerpt) -> None:
    """Takes an identifier that several rows share as the cluster, and leaves out what numbers its rows."""
    names = request.table.header.names
    if "cluster" in request.groups or {"cluster", "replicate_weights"} & roles.options.keys() or not excerpt.rows:
        return
    free = [j for j in range(len(names)) if j not in request.reserved]
    for j in (j for j in free if 2 < len(excerpt.cells(j)) <= 0.75 * excerpt.rows):
        sizes = np.bincount(excerpt.values(j))
        if sizes.max() > excerpt.rows / 2:
            continue
        by_name = named.IDENTIFIER.fullmatch(fold(names[j])) or named.CLUSTERS.fullmatch(fold(names[j]))
        many = len(sizes) > MOST_LEVELS
        occasions = [k for k in free if k != j and (by_name or many) and _numbers_the_rows(excerpt, j, sizes, k)]
        runs = 1 + np.count_nonzero(np.diff(excerpt.values(j)))
        in_even_runs = runs == len(sizes) and np.bincount(sizes).max() > 0.8 * len(sizes)
        if not (by_name or occasions or (many and in_even_runs)):
            continue
        clocks = [k for k in free if k != j and _TIME.search(fold(names[k])) and excerpt.distinct(j, k) == excerpt.rows]
        if (clocks or occasions) and request.table.header.named and request.counts is None:
            roles.time = Time(names[clock := (clocks or occasions)[0]], (names[j],))
            roles.aside |= {clock: "is the time", j: "names the units"}
            occasions = [k for k in occasions if k != clock]
            if len(sizes) < _FEWEST_UNITS:
                return
        if (has_gaps := excerpt.holds(j, excerpt.missing).any()) or len(sizes) < _FEWEST_UNITS:
            first = "fill in its missing cells and " if has_gaps else ""
            roles.caveats.append(
                f"Several rows share each {shown(names[j])}. If they are not independent, as with repeated measures, "
                f"{first}run init again with --cluster {typed(names[j])}; without it the errors come out too small."
            )
            return
        roles.options["cluster"] = names[j]
        roles.guessed.append(Finding(j, names[j], None, "is read by --cluster"))
        roles.aside |= dict.fromkeys(occasions, f"numbers the rows of each {shown(names[j])}")
        listed = some_of(shown(names[k]) for k in occasions)
        numbering = f", and {listed}, which numbers them, is left out" if occasions else ""
        roles.caveats.append(
            f"Several rows share each {shown(names[j])}, so they were taken as repeated measures{numbering}. "
            f"If the rows are independent, leave out --cluster{' and `time`' * bool(roles.time)}."
        )
        return


def _numbers_the_rows(excerpt: Excerpt, unit: int, sizes: Ints, column: int) -> bool:
    """Whether no unit has a value twice, where chance would give many such pairs of rows."""
    if not sizes.max() <= len(excerpt.cells(column)) <= excerpt.rows / 10:
        return False
    shares = np.bincount(excerpt.values(column)) / excerpt.rows
    return float(sizes @ (sizes - 1) / 2 * (shares @ shares)) > 15 and excerpt.distinct(unit, column) == excerpt.rows
