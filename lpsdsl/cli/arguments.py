"""Arguments and options that several commands share."""

from __future__ import annotations

import functools
import gc
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import Parameter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lpsdsl.errors import LpsdslError

if TYPE_CHECKING:
    from lpsdsl.api.fit import Fit
    from lpsdsl.data import ReadOptions
    from lpsdsl.language import Program

    Reading = ReadOptions
else:
    # Importing the reader would slow down --help.
    Reading = Any

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A .bm file.", show_default=False)]
FitFile = Annotated[str, Argument(metavar="FIT", help="A fit saved with `lpsdsl fit -o`.", show_default=False)]
_DATA = Argument(metavar="DATA...", help="Data files, stacked by column name; - is standard input.", show_default=False)
DataFiles = Annotated[list[str], _DATA]
OptionalDataFiles = Annotated[list[str] | None, _DATA]

Json = Annotated[bool, Option("--json", help="Print one JSON document instead.")]
Constants = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a const of the model.")]
Missing = Annotated[str | None, Option(metavar="drop|marginalize|error", help="What to do with incomplete rows.")]

_READING = {
    "counts": Annotated[str | None, Option(metavar="COLUMN", help="The column that says how often each row occurs.")],
    "where": Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Keep only such rows; may be repeated.")],
    "na": Annotated[list[str] | None, Option(metavar="TEXT", help="One more spelling of a missing cell.")],
    "sep": Annotated[str | None, Option(metavar="TEXT", help="The field separator, if it is not guessed rightly.")],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="The text encoding, if it is not guessed rightly.")],
    "header": Annotated[bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")],
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading data, which reach it as one argument, `reading`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        with loading():
            from lpsdsl.api.inputs import read_options

        given = {name: arguments.pop(name) for name in _READING}
        selection: dict[str, list[str]] = {}
        for column, value in assignments("--where", given["where"]):
            selection.setdefault(column, []).append(value)
        given |= {"where": selection, "na": tuple(given["na"] or ())}
        command(**arguments, reading=read_options(given.pop("counts"), given))

    own = [p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "reading"]
    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _READING.items()]
    run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run


def assignments(option: str, items: Iterable[str] | None) -> list[tuple[str, str]]:
    """NAME=VALUE items, split at the first `=`."""
    pairs = []
    for item in items or ():
        name, equals, value = item.partition("=")
        if not equals or not name.strip():
            raise LpsdslError(f"{option} takes NAME=VALUE, not `{item}`")
        pairs.append((name.strip(), value.strip()))
    return pairs


def one_or_many(files: list[str] | None) -> str | list[str] | None:
    return files[0] if files and len(files) == 1 else files or None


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


@loading()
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
    if os.path.isfile(output) and any(os.path.exists(file) and os.path.samefile(output, file) for file in inputs):
        raise LpsdslError(f"will not write {output}: it is also an input of this command")
