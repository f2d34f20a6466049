"""Results on standard output; warnings, errors and progress bars on standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from lpsdsl.errors import printable
from lpsdsl.outputs.text import TYPOGRAPHY, wrapped
from lpsdsl.progress import Advance

_PATIENCE_SECONDS = 0.7


def result(text: str) -> None:
    print(printable(text, TYPOGRAPHY), flush=True)


def document(content: Mapping[str, Any]) -> None:
    from lpsdsl.outputs.saved import dumps

    print(dumps(content), flush=True)


def notice(text: str) -> None:
    print(printable(text, TYPOGRAPHY), file=sys.stderr, flush=True)


def warning(found: Warning | str) -> None:
    notice(wrapped(f"warning {found}", rest="  ") if sys.stderr.isatty() else f"warning {found}")


class Bars:
    """One bar, for the outermost task that has run long enough to need one."""

    def __init__(self) -> None:
        self._depth = 0

    @contextmanager
    def __call__(self, description: str, total: float | None) -> Iterator[Advance]:
        self._depth += 1
        started, done = time.monotonic(), 0.0
        shown: Any = None

        def advance(amount: float) -> None:
            nonlocal done, shown
            done += amount
            if shown is None and time.monotonic() - started > _PATIENCE_SECONDS:
                shown = _start_bar(description, total)
            if shown is not None:
                shown.update(shown.task_ids[0], completed=done)

        try:
            yield advance if self._depth == 1 else lambda amount: None
        finally:
            self._depth -= 1
            if shown is not None:
                shown.stop()


def _start_bar(description: str, total: float | None) -> Any:
    from rich import progress
    from rich.console import Console

    count = progress.TaskProgressColumn(text_format_no_percentage="step {task.completed:.0f}")
    columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn(), count)
    bar = progress.Progress(
        *columns,
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(description, total=total)
    bar.start()
    return bar
