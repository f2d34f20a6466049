"""Arguments and options that several commands share."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lpsdsl.errors import LpsdslError
from lpsdsl.read_options import split_assignment

if TYPE_CHECKING:
    from lpsdsl.api.core.fitted import Fitted
    from lpsdsl.language import Program
    from lpsdsl.schema import Variable

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A .bm file.", show_default=False)]
FitFile = Annotated[str, Argument(metavar="FIT", help="A fit saved with `lpsdsl fit -o`.", show_default=False)]
_DATA = Argument(metavar="DATA...", help="Data files, stacked by column name; - is standard input.", show_default=False)
DataFiles = Annotated[list[str], _DATA]
OptionalDataFiles = Annotated[list[str] | None, _DATA]

Json = Annotated[bool, Option("--json", help="Print one JSON document instead.")]
Constants = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a const of the model.")]
Missing = Annotated[str | None, Option(metavar="drop|marginalize|error", help="What to do with incomplete rows.")]
Seed = Annotated[int, Option(help="For answers that must be sampled; the same seed gives the same answer.")]
Given = Annotated[list[str] | None, Option(metavar="LABEL=VALUE", help="Hold a variable at a value; may be repeated.")]
CsvFile = Annotated[
    str | None, Option("-o", "--output", metavar="FILE", help="Write the CSV here, not to standard output.")
]
Outcomes = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Compare the classes on this other column; may be repeated.")
]
Groups = Annotated[
    list[str] | None,
    Option(metavar="NAME=a,b*|FILE", help="Groups of nodes; may be repeated. A file holds variable,group."),
]


def assignments(option: str, items: Iterable[str] | None) -> list[tuple[str, str]]:
    """NAME=VALUE items, split at the first `=`."""
    pairs = []
    for item in items or ():
        name, equals, value = item.partition("=")
        if not equals or not name.strip():
            raise LpsdslError(f"{option} takes NAME=VALUE, not `{item}`")
        pairs.append((name.strip(), value.strip()))
    return pairs


def given_values(items: list[str] | None, variables: Iterable[Variable]) -> dict[str, str]:
    """The variables tell where to split an item whose label holds `=`."""
    names = {name for variable in variables for name in (variable.label, variable.column)}
    values: dict[str, str] = {}
    for item in items or ():
        label, value = split_assignment(item, names.__contains__) or assignments("--given", [item])[0]
        if values.setdefault(label, value) != value:
            raise LpsdslError(f"--given {label} has two values, `{values[label]}` and `{value}`")
    return values


def open_at(file: str, given: list[str] | None) -> Fitted:
    """A moderated model's fit at the values of --given."""
    fitted = open_fit(file)
    return fitted.at(given_values(given, fitted.compiled.variables))


def groups(items: list[str] | None) -> str | dict[str, list[str]] | None:
    """A file's name, or each group's labels and patterns."""
    if not items or (len(items) == 1 and (os.path.exists(items[0]) or "=" not in items[0])):
        return items[0] if items else None
    members: dict[str, list[str]] = {}
    for name, listed in assignments("--groups", items):
        members.setdefault(name, []).extend(filter(None, map(str.strip, listed.split(","))))
    return members


@contextmanager
def loading() -> Iterator[None]:
    """Imports and the parser make many objects that all stay alive, so collections would only walk over them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@loading()
def open_program(file: str, settings: list[str] | None) -> Program:
    from lpsdsl.language import parse_bytes, parse_file

    constants = {}
    for name, value in assignments("--set", settings):
        try:
            constants[name] = float(value)
        except ValueError:
            raise LpsdslError(f"--set {name} takes a number, not `{value}`") from None
    if file == "-":
        return parse_bytes(sys.stdin.buffer.read(), "<stdin>", constants)
    return parse_file(file, constants)


@loading()
def open_fit(file: str) -> Fitted:
    from lpsdsl.api.core.fitted import open_fitted

    return open_fitted(file, sys.stdin.buffer.read() if file == "-" else None)


def check_output(output: str | None, *inputs: str) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace an input."""
    if output is None or output == "-":
        return
    folder = os.path.dirname(output) or "."
    if os.path.isdir(output) or not output:
        raise LpsdslError(f"cannot write {output}: it is a folder")
    if not os.path.isdir(folder):
        raise LpsdslError(f"cannot write {output}: there is no folder {folder}")
    if not os.path.exists(output) and not os.access(folder, os.W_OK):
        raise LpsdslError(f"cannot write {output}: its folder is read-only")
    if os.path.isfile(output) and any(os.path.exists(file) and os.path.samefile(output, file) for file in inputs):
        raise LpsdslError(f"will not write {output}: it is also an input of this command")
