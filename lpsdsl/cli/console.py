"""Results, rows and files on standard output; notes, warnings and errors on standard error; the exit statuses."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from lpsdsl.errors import printable
from lpsdsl.outputs.text import TYPOGRAPHY, wrapped

if TYPE_CHECKING:
    from lpsdsl.data import Dataset
    from lpsdsl.outputs.result import Result

MISTAKE, NOT_CONVERGED = 2, 3
# Shells report a program that a signal ended as 128 plus its number: SIGINT is 2, SIGPIPE 13.
INTERRUPTED, PIPE_CLOSED = 130, 141
_ROWS_AT_ONCE = 1 << 14


def show(result: Result, json: bool) -> None:
    """The warnings come last, where the eye falls after a long table."""
    if json:
        _print_json(result.document())
    elif result.parts:
        print(printable(result.text(), TYPOGRAPHY), flush=True)
    for each in result.warnings:
        warning(each)


def _print_json(document: Mapping[str, Any]) -> None:
    from lpsdsl.outputs.result import dumps

    print(dumps(document), flush=True)


def notice(text: str) -> None:
    print(printable(text, TYPOGRAPHY), file=sys.stderr, flush=True)


def warning(issued: Warning | str) -> None:
    notice(wrapped(f"warning {issued}", rest="  ") if sys.stderr.isatty() else f"warning {issued}")


def show_notes(dataset: Dataset) -> None:
    """How the data was read, as the summary of a fit says it."""
    for note in dataset.notes:
        notice(f"note: {note}")


def write_rows(frames: Iterable[Any], output: str | None, result: Result, json: bool) -> None:
    """The rows as CSV, or in the JSON unless they go to a file. `result` is complete once all frames are taken.

    The warnings that it has before that come first, in case the pipe closes.
    """
    early, rows = len(result.warnings), {}
    for each in result.warnings:
        warning(each)
    if json and output in (None, "-"):
        rows["rows"] = [row for frame in frames for row in frame.to_dicts()]
    else:
        _write_csv(frames, output)
    for each in result.warnings[early:]:
        warning(each)
    if json:
        _print_json(result.document() | rows)


def _write_csv(frames: Iterable[Any], output: str | None) -> None:
    from lpsdsl.outputs.files import replacing
    from lpsdsl.outputs.spreadsheet import append_columns, write_csv

    to_file = output not in (None, "-")
    on_terminal = not to_file and sys.stdout.isatty()

    def safe(cells: list[Any]) -> list[Any]:
        return [printable(cell) if isinstance(cell, str) else cell for cell in cells] if on_terminal else cells

    with replacing(str(output)) if to_file else nullcontext(sys.stdout) as stream:
        for place, frame in enumerate(frames):
            if place == 0:
                write_csv(stream, safe(frame.columns), ())
            for piece in frame.iter_slices(_ROWS_AT_ONCE):
                append_columns(stream, (safe(column.to_list()) for column in piece))
        stream.flush()


def print_file(text: str) -> None:
    """A terminal gets control characters spelled out; a pipe gets the file as it is."""
    if sys.stdout.isatty():
        print(printable(text.removesuffix("\n"), TYPOGRAPHY), flush=True)
    else:
        print(text, end="", flush=True)
