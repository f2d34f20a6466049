"""Output that several commands share: notes on the data, rows and whole files."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from lpsdsl.cli import console
from lpsdsl.errors import printable

if TYPE_CHECKING:
    from lpsdsl.data import Dataset
    from lpsdsl.outputs.result import Result

_ROWS_AT_ONCE = 1 << 14


def show_notes(dataset: Dataset) -> None:
    """How the data was read, as the summary of a fit says it."""
    for note in dataset.notes:
        console.notice(f"note: {note}")


def write_rows(frames: Iterable[Any], output: str | None, result: Callable[[], Result], json: bool) -> None:
    """The rows as CSV, or in the JSON unless they go to a file. `result` is complete once all frames are taken.

    The warnings that it has before that come first, in case the pipe closes.
    """
    early = list(result().warnings)
    for warning in early:
        console.warning(warning)
    rows = {}
    if json and output in (None, "-"):
        rows["rows"] = [row for frame in frames for row in frame.to_dicts()]
    else:
        _write_csv(frames, output)
    for warning in result().warnings[len(early) :]:
        console.warning(warning)
    if json:
        console.document(result().document() | rows)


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
        console.result(text.removesuffix("\n"))
    else:
        print(text, end="", flush=True)
