"""The groups and layouts that users give to `plot`, as values or as small tables in files."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from lpsdsl.data import numbered_rows
from lpsdsl.decoding import NotTextError, decode
from lpsdsl.errors import LpsdslError, did_you_mean, printable, some_of
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.pictures.canvas import Places
from lpsdsl.outputs.pictures.layout import LAYOUTS
from lpsdsl.outputs.pictures.marks import GROUP_FILLS
from lpsdsl.outputs.spreadsheet import write_csv


def groups_of(given: Any, labels: Sequence[str]) -> dict[str, list[str]]:
    """Each group's variables, from a mapping to labels and patterns such as `mood*`, or from a file."""
    if isinstance(given, str | os.PathLike):
        listed: dict[Any, Any] = {}
        for _, label, name in _table(given, ("variable", "group"), labels):
            if name:
                listed.setdefault(name, []).append(label)
        given = listed
    if not isinstance(given, Mapping):
        raise LpsdslError(f"groups is a file, or a mapping from names to variables, not {type(given).__name__}")
    if len(given) > len(GROUP_FILLS):
        raise LpsdslError(f"at most {len(GROUP_FILLS)} groups can be told apart by colour, and there are {len(given)}")
    group_of: dict[str, str] = {}
    for name, members in given.items():
        patterns = members if isinstance(members, Iterable) and not isinstance(members, str) else [members]
        for label in (label for pattern in patterns for label in _matching(str(pattern), labels)):
            if (other := group_of.setdefault(label, str(name))) != str(name):
                raise LpsdslError(printable(f"`{label}` is in two groups, {other} and {name}"))
    return {str(name): [label for label in labels if group_of.get(label) == str(name)] for name in given}


def _matching(pattern: str, labels: Sequence[str]) -> list[str]:
    found = [pattern] if pattern in labels else [label for label in labels if fnmatchcase(label, pattern)]
    if not found:
        hint = did_you_mean(pattern, labels) or f"the variables are {some_of(labels)}"
        raise LpsdslError(printable(f"a group lists `{pattern}`, which is no variable of the fit; {hint}"))
    return found


def layout_of(given: Any, labels: Sequence[str]) -> str | Places:
    """The name of a layout, or places from a mapping or a file."""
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
        x, y = map(float, pair)
    except (TypeError, ValueError):
        x = y = math.nan
    if not math.isfinite(x + y):
        raise LpsdslError(f"{where}: a place is two numbers, x and y")
    return x, y


def _table(path: str | os.PathLike[str], columns: Sequence[str], labels: Sequence[str]) -> list[tuple[str, ...]]:
    """Each row's place in the file, for messages, and its cells. A first row that names no variable is a header."""
    name = printable(os.fspath(path))
    try:
        rows = numbered_rows(decode(Path(path).read_bytes()))
    except NotTextError as error:
        raise LpsdslError(f"{name}, line {error.line}: {error}; save it as a CSV file") from None
    except (OSError, ValueError) as error:
        raise LpsdslError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    found = []
    for line, cells in rows:
        if not 0 < len(cells) <= len(columns):
            raise LpsdslError(f"{name}, line {line}: a row holds {', '.join(columns)}, but this has {len(cells)} cells")
        # A label that could run as a formula was saved behind an apostrophe.
        label = cells[0] if cells[0] in labels else cells[0].removeprefix("'")
        found.append((f"{name}, line {line}", label, *cells[1:], *[""] * (len(columns) - len(cells))))
    # A mistyped first variable would pass for a header, if its group were not that of another row.
    is_header = found and found[0][1] not in labels and all(row[2] != found[0][2] for row in found[1:])
    if len(found) == bool(is_header):
        raise LpsdslError(f"{name} holds no rows of {', '.join(columns)}")
    return found[1:] if is_header else found
