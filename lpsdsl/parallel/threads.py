"""Threads within one fit, for work that BLAS does not spread over the cores itself."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from lpsdsl import progress
from lpsdsl.parallel.tasks import Mapper, _blas, _one_thread


class _Thread(threading.local):
    """`count` is set where BLAS is held to one thread. A pool's thread stops its task once that is `given_up`."""

    count: int | None = None
    given_up: threading.Event | None = None


_this = _Thread()


def thread_count() -> int:
    """As many as BLAS may use, so the usual limits hold and a worker's task has one; NUMBA_NUM_THREADS counts too."""
    if _this.count:
        return _this.count
    allowed = [library["num_threads"] for library in _blas().select(user_api="blas").info()] or [os.cpu_count() or 1]
    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, min(*allowed, int(limit) if limit.isdecimal() else allowed[0]))


@contextmanager
def side_by_side() -> Iterator[Mapper]:
    """Gives `on_threads`. Meanwhile BLAS keeps to one thread: its idle ones would spin, and its sums depend on them."""
    before, _this.count = _this.count, thread_count()
    try:
        with _one_thread:
            yield on_threads
    finally:
        _this.count = before


def on_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """`map`, on `thread_count` threads. A task that calls it again runs its own items in turn.

    The caller is one of the threads, since waking a sleeping one takes about as long as a small task.
    """
    items = list(items)
    places, results = iter(range(len(items))), [None] * len(items)

    def work() -> None:
        for place in places:
            if _this.given_up and _this.given_up.is_set():
                raise CancelledError
            results[place] = function(items[place])

    if len(items) < 2 or (count := thread_count()) == 1:
        work()
        return results
    given_up = threading.Event()

    def share() -> None:
        before, _this.count, _this.given_up = _this.count, 1, given_up
        try:
            with progress.shown_on(None):
                work()
        finally:
            _this.count, _this.given_up = before, None

    with _one_thread:
        others = [_pool(count - 1, os.getpid()).submit(share) for _ in range(min(count, len(items)) - 1)]
        try:
            share()
            for other in others:
                if not other.cancel():
                    other.result()
        finally:
            given_up.set()
    return results


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """A forked `process` has none of its parent's threads."""
    return ThreadPoolExecutor(count, "lpsdsl")
