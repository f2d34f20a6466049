"""Progress on a terminal. A thread draws it, so that it also shows during a step that cannot report any."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TextIO

from lpsdsl import progress

_PATIENCE_SECONDS, _TICK_SECONDS = 0.7, 0.1


@dataclass(eq=False)
class _Task:
    description: str
    total: float | None = None
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)

    def advance(self, amount: float) -> None:
        self.done += amount


class _Watched:
    """A stream that calls `before` ahead of each write."""

    def __init__(self, stream: TextIO, before: Callable[[], None]) -> None:
        self._stream, self._before = stream, before

    def write(self, text: str) -> int:
        self._before()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Bars:
    """One line: the outermost task that has run for a while or, failing that, the time that the command has taken."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._terminal, self._lock = sys.stderr, threading.RLock()
        self._tasks: list[_Task] = []
        # Most commands end within a second or so, and should show nothing.
        self._command: _Task | None = _Task("Working", started=time.monotonic() + self._patience)
        self._last_text = 0.0
        self._shown: _Task | None = None
        self._bar: Any = None

    @contextmanager
    def task(self, description: str, total: float | None) -> Iterator[progress.Advance]:
        task = _Task(description, total)
        self._tasks.append(task)
        try:
            yield task.advance
        finally:
            self._tasks = [other for other in self._tasks if other is not task]

    def make_way(self, is_result: bool, on_terminal: bool) -> None:
        with self._lock:
            if is_result:
                # From here on the command may only be waiting for a pager, whose screen this would spoil.
                self._command = None
            if on_terminal:
                self._last_text = time.monotonic()
            if on_terminal or self._shown not in self._tasks:
                self._show(None)

    def draw_until(self, ended: threading.Event) -> None:
        while not ended.wait(_TICK_SECONDS):
            with self._lock:
                due = time.monotonic() - self._patience
                waiting = (task for task in (*self._tasks, self._command) if task)
                self._show(next((task for task in waiting if max(task.started, self._last_text) < due), None))
        with self._lock:
            self._show(None)

    def _show(self, task: _Task | None) -> None:
        if task is not self._shown:
            if self._bar:
                self._bar.stop()
            self._shown, self._bar = task, task and _start_bar(task, self._terminal)
        if task:
            seconds = time.monotonic() - task.started + self._patience * (task is self._command)
            steps = f"step {task.done:,.0f}, " if task.done and task.total is None else ""
            self._bar.update(self._bar.task_ids[0], completed=task.done, spent=f"{steps}{seconds:.0f} s", refresh=True)


def _start_bar(task: _Task, terminal: TextIO) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    measured = (TaskProgressColumn(), TimeRemainingColumn()) if task.total else (TextColumn("{task.fields[spent]}"),)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        *measured,
        console=Console(file=terminal),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(task.description, total=task.total, spent="")
    bar.start()
    return bar


@contextmanager
def showing_progress(patience: float = _PATIENCE_SECONDS) -> Iterator[None]:
    """For the length of one command. It does nothing unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    bars, ended = _Bars(patience), threading.Event()
    results: Any = _Watched(sys.stdout, partial(bars.make_way, is_result=True, on_terminal=sys.stdout.isatty()))
    notices: Any = _Watched(sys.stderr, partial(bars.make_way, is_result=False, on_terminal=True))
    drawing = threading.Thread(target=bars.draw_until, args=(ended,), daemon=True)
    drawing.start()
    try:
        with progress.shown_on(bars.task), redirect_stdout(results), redirect_stderr(notices):
            yield
    finally:
        ended.set()
        drawing.join()
