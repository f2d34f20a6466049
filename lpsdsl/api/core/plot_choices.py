"""The groups and layouts that users give to `plot`, as values or as small tables in files."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from lpsdsl.api.core.conditions import as_number
from lpsdsl.data import short_table
from lpsdsl.data.cells import fold
from lpsdsl.errors import LpsdslError, did_you_mean, printable, some_of
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.spreadsheet import write_csv

# The pictures need matplotlib, and `centrality --groups` does not.
if TYPE_CHECKING:
    from lpsdsl.outputs.pictures.canvas import Places


def groups_of(given: Any, labels: Sequence[str]) -> dict[str, list[str]]:
    from lpsdsl.outputs.pictures.marks import GROUP_FILLS

    if len(groups := members_of(given, labels)) > len(GROUP_FILLS):
        raise LpsdslError(f"at most {len(GROUP_FILLS)} groups can be told apart by colour, and there are {len(groups)}")
    return groups


def members_of(given: Any, labels: Sequence[str]) -> dict[str, list[str]]:
    """Each group's variables, from a mapping to labels and patterns such as `mood*`, or from a file."""
    if isinstance(given, str | os.PathLike):
        listed: dict[Any, Any] = {}
        spelt: dict[str, str] = {}
        for _, label, name in _table(given, ("variable", "group"), labels):
            if name:
                listed.setdefault(spelt.setdefault(fold(name), name), []).append(label)
        given = listed
    if not isinstance(given, Mapping):
        raise LpsdslError(f"groups is a file, or a mapping from names to variables, not {type(given).__name__}")
    group_of: dict[str, str] = {}
    for name, members in given.items():
        patterns = members if isinstance(members, Iterable) and not isinstance(members, str) else [members]
        for label in (label for pattern in patterns for label in _matching(str(pattern), labels)):
            if (other := group_of.setdefault(label, str(name))) != str(name):
                raise LpsdslError(printable(f"`{label}` is in two groups, {other} and {name}"))
    return {str(name): [label for label in labels if group_of.get(label) == str(name)] for name in given}


def _matching(pattern: str, labels: Sequence[str]) -> list[str]:
    matches = [pattern] if pattern in labels else [label for label in labels if fnmatchcase(label, pattern)]
    if not matches:
        hint = did_you_mean(pattern, labels) or f"the variables are {some_of(labels)}"
        raise LpsdslError(printable(f"a group lists `{pattern}`, which is no variable of the fit; {hint}"))
    return matches


def layout_of(given: Any, labels: Sequence[str]) -> str | Places:
    """The name of a layout, or places from a mapping or a file."""
    from lpsdsl.outputs.pictures.layout import LAYOUTS

    if isinstance(given, Mapping):
        return {str(label): _place(f"the place of {printable(str(label))}", xy) for label, xy in given.items()}
    if not isinstance(given, str | os.PathLike):
        raise LpsdslError(f"layout is a name, a file or a mapping from variables to (x, y), not {type(given).__name__}")
    if given in LAYOUTS:
        return str(given)
    if not os.path.exists(given):
        hint = did_you_mean(str(given), LAYOUTS) or f"the names are {', '.join(LAYOUTS)}"
        raise LpsdslError(f"the layout `{printable(str(given))}` is neither a known name nor a file; {hint}")
    places = {}
    for where, label, *cells in _table(given, ("variable", "x", "y"), labels):
        if label in places:
            raise LpsdslError(f"{where}: {printable(label)} has a place already")
        places[label] = _place(where, [cell.replace(",", ".") for cell in cells])
    return places


def save_layout(places: Places, path: str | os.PathLike[str]) -> None:
    with replacing(path) as stream:
        write_csv(stream, ["variable", "x", "y"], ([label, *xy] for label, xy in places.items()))


def _place(where: str, pair: Any) -> tuple[float, float]:
    try:
        x, y = map(as_number, pair)
    except (TypeError, ValueError):
        x = y = math.nan
    if not math.isfinite(x + y):
        raise LpsdslError(f"{where}: a place is two numbers, x and y")
    return x, y


def _table(path: str | os.PathLike[str], columns: Sequence[str], labels: Sequence[str]) -> list[tuple[str, ...]]:
    """Each row's place in the file, for messages, and its cells. A first row that names no variable is a header."""
    name = printable(os.fspath(path))
    spelt, rows = {fold(label): label for label in labels}, []
    for line, (first, *cells) in short_table(path):
        label = first if first in labels else spelt.get(fold(first), first)
        rows.append((f"{name}, line {line}", label, *[*cells, *[""] * len(columns)][: len(columns) - 1]))
    # A mistyped first variable would pass for a header, if its group were not that of another row.
    is_header = rows and rows[0][1] not in labels and all(fold(row[2]) != fold(rows[0][2]) for row in rows[1:])
    if len(rows) == bool(is_header):
        raise LpsdslError(f"{name} holds no rows of {', '.join(columns)}")
    return rows[1:] if is_header else rows
