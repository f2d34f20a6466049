"""How long steps report their progress without printing anything themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("progress_display", default=None)
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("progress_listener", default=None)


@contextmanager
def announced_to(listener: Callable[[str], None] | None) -> Iterator[None]:
    """Send what is announced inside this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(text: str) -> None:
    """Tell of a long wait that the user may prefer to avoid. Unlike a bar, this also reaches a log."""
    if listener := _listener.get():
        listener(text)


def duration(seconds: float) -> str:
    """To two digits at most, as befits an estimate."""
    unit, length = ("s", 1) if seconds < 100 else ("min", 60) if seconds < 6_000 else ("h", 3_600)
    amount = max(seconds / length, 0.1)
    rounded = float(format(amount, ".2g" if amount >= 10 else ".1g"))
    return f"{rounded:g} {unit}"


@contextmanager
def shown_on(display: Display | None) -> Iterator[None]:
    """Send the tasks that start inside this block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Advance]:
    """A long step. Call the yielded function with the amount of work just done."""
    display = _display.get()
    if display is None:
        yield lambda amount: None
    else:
        with display(description, total) as advance:
            yield advance


def track(description: str, items: Iterable[T], total: float | None = None) -> Iterator[T]:
    """The items, as a task that advances by 1 after each. The `total` is their length, if they have one."""
    with task(description, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance(1)
