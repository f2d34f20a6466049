"""Results, rows and files on standard output; notes, warnings and errors on standard error."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from lpsdsl.errors import printable
from lpsdsl.outputs.text import TYPOGRAPHY, wrapped

if TYPE_CHECKING:
    from lpsdsl.data import Dataset
    from lpsdsl.outputs.result import Result

_ROWS_AT_ONCE = 1 << 14


def result(text: str) -> None:
    print(printable(text, TYPOGRAPHY), flush=True)


def document(content: Mapping[str, Any]) -> None:
    from lpsdsl.outputs.saved import dumps

    print(dumps(content), flush=True)


def show(outcome: Result, json: bool) -> None:
    """The warnings come last, where the eye falls after a long table."""
    if json:
        document(outcome.document())
    elif outcome.parts:
        result(outcome.text())
    for each in outcome.warnings:
        warning(each)


def notice(text: str) -> None:
    print(printable(text, TYPOGRAPHY), file=sys.stderr, flush=True)


def warning(issued: Warning | str) -> None:
    notice(wrapped(f"warning {issued}", rest="  ") if sys.stderr.isatty() else f"warning {issued}")


def show_notes(dataset: Dataset) -> None:
    """How the data was read, as the summary of a fit says it."""
    for note in dataset.notes:
        notice(f"note: {note}")


def write_rows(frames: Iterable[Any], output: str | None, outcome: Callable[[], Result], json: bool) -> None:
    """The rows as CSV, or in the JSON unless they go to a file. `outcome` is complete once all frames are taken.

    The warnings that it has before that come first, in case the pipe closes.
    """
    early = list(outcome().warnings)
    for each in early:
        warning(each)
    rows = {}
    if json and output in (None, "-"):
        rows["rows"] = [row for frame in frames for row in frame.to_dicts()]
    else:
        _write_csv(frames, output)
    for each in outcome().warnings[len(early) :]:
        warning(each)
    if json:
        document(outcome().document() | rows)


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
        result(text.removesuffix("\n"))
    else:
        print(text, end="", flush=True)
