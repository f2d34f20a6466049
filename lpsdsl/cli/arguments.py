"""Arguments and options that several commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lpsdsl.errors import LpsdslError

if TYPE_CHECKING:
    from lpsdsl.api.fit import Fit
    from lpsdsl.language import Program

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A .bm file.", show_default=False)]
FitFile = Annotated[
    str, Argument(metavar="FIT", help="A fit saved with `lpsdsl fit -o`.", show_default=False)
]
_DATA = Argument(
    metavar="DATA...", help="Data files, stacked by column name; - is standard input.", show_default=False
)
DataFiles = Annotated[list[str], _DATA]
OptionalDataFiles = Annotated[list[str] | None, _DATA]

Json = Annotated[bool, Option("--json", help="Print one JSON document instead.")]
Constants = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a const of the model.")
]
Counts = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that says how often each row occurs.")
]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Keep only such rows; may be repeated.")
]
Na = Annotated[list[str] | None, Option(metavar="TEXT", help="One more spelling of a missing cell.")]
Missing = Annotated[
    str | None, Option(metavar="drop|marginalize|error", help="What to do with incomplete rows.")
]
Sep = Annotated[str | None, Option(metavar="TEXT", help="The field separator, if it is not guessed rightly.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text encoding, if it is not guessed rightly.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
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


def reading(
    where: list[str] | None, na: list[str] | None, sep: str | None, encoding: str | None, header: bool | None
) -> dict[str, Any]:
    """The keywords of the Python interface for these options."""
    selection: dict[str, list[str]] = {}
    for column, value in assignments("--where", where):
        selection.setdefault(column, []).append(value)
    return {"where": selection, "na": tuple(na or ()), "sep": sep, "encoding": encoding, "header": header}


def one_or_many(files: list[str] | None) -> str | list[str] | None:
    return files[0] if files and len(files) == 1 else files or None


def open_program(file: str, settings: list[str] | None) -> Program:
    from lpsdsl.language import parse, parse_file

    constants = {}
    for name, value in assignments("--set", settings):
        try:
            constants[name] = float(value)
        except ValueError:
            raise LpsdslError(f"--set {name} takes a number, not `{value}`") from None
    if file == "-":
        return parse(sys.stdin.buffer.read().decode("utf-8-sig", "replace"), "<stdin>", constants)
    return parse_file(file, constants)


def open_fit(file: str) -> Fit:
    from lpsdsl.api.compiling import fit_from_document
    from lpsdsl.outputs.saved import read_document

    return fit_from_document(read_document(file, sys.stdin.buffer.read() if file == "-" else None), file)


def check_output(output: str | None, *inputs: str) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace an input."""
    if output is None:
        return
    folder = os.path.dirname(output) or "."
    if os.path.isdir(output) or not output:
        raise LpsdslError(f"cannot write {output}: it is a folder")
    if not os.path.isdir(folder):
        raise LpsdslError(f"cannot write {output}: there is no folder {folder}")
    if not os.path.exists(output) and not os.access(folder, os.W_OK):
        raise LpsdslError(f"cannot write {output}: its folder is read-only")
    if os.path.isfile(output) and any(
        os.path.exists(file) and os.path.samefile(output, file) for file in inputs
    ):
        raise LpsdslError(f"will not write {output}: it is also an input of this command")
