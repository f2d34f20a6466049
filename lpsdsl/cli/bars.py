"""Progress on a terminal, or in a log. A thread draws it, so that it also shows during a step that reports none."""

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
_SECONDS_PER_LINE = 30.0
# A command cannot know what follows a task, so each task fills this share of what is left of the bar.
_SHARE = 0.9


@dataclass(eq=False)
class _Task:
    description: str
    total: float | None = None
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)
    # How full the bar was when it first showed this task.
    base: float | None = None

    def advance(self, amount: float) -> None:
        self.done += amount

    @property
    def share(self) -> float:
        return min(self.done / self.total, 1.0) if self.total else 0.0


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
    """One bar that never goes back, named for the outermost task that has run for a while, with the command's time."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._terminal, self._lock = sys.stderr, threading.RLock()
        self._tasks: list[_Task] = []
        # Most commands end within a second or so, and should show nothing.
        self._command: _Task | None = _Task("Working", started=time.monotonic() + self._patience)
        self._last_text = 0.0
        self._shown: _Task | None = None
        self._bar: Any = None
        self._filled, self._started = 0.0, time.monotonic()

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

    def log_until(self, ended: threading.Event, interval: float) -> None:
        while not ended.wait(interval):
            for task in self._tasks[:1]:
                share = f"{self._fill(task):.0%}, " * bool(task.total)
                print(
                    f"{task.description}: {share}{time.monotonic() - self._started:.0f} s so far",
                    file=self._terminal,
                    flush=True,
                )

    def _fill(self, task: _Task) -> float:
        task.base = self._filled if task.base is None else task.base
        self._filled = max(self._filled, task.base + (1 - task.base) * _SHARE * task.share)
        return self._filled

    def _show(self, task: _Task | None) -> None:
        if self._bar and not task:
            self._bar.stop()
        self._shown, self._bar = task, task and (self._bar or _start_bar(self._terminal))
        if task:
            filled, spent = self._fill(task), f"{time.monotonic() - self._started:.0f} s"
            spent = f"step {task.done:,.0f}, {spent}" if task.done and task.total is None else spent
            shown = {"completed": filled, "total": 1.0} if filled else {}
            self._bar.update(self._bar.task_ids[0], description=task.description, spent=spent, refresh=True, **shown)


def _start_bar(terminal: TextIO) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[spent]}"),
        TimeRemainingColumn(),
        console=Console(file=terminal),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=None, spent="")
    bar.start()
    return bar


@contextmanager
def showing_progress(patience: float = _PATIENCE_SECONDS, interval: float = _SECONDS_PER_LINE) -> Iterator[None]:
    """For the length of one command. If standard error is no terminal, it gets a line at each `interval`."""
    bars, ended = _Bars(patience), threading.Event()
    if not sys.stderr.isatty():
        threading.Thread(target=bars.log_until, args=(ended, interval), daemon=True).start()
        try:
            with progress.shown_on(bars.task):
                yield
        finally:
            ended.set()
        return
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
