"""How a task runs, wherever it does: on one BLAS thread, since a sum's rounding depends on the threads."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from lpsdsl import progress
from lpsdsl.parallel.memory import reuse_freed_memory

# Like `map`: the results come in the order of the items. The function, the items and the results must be picklable,
# and a task that needs random numbers seeds them from its item, so that it does not matter where it runs.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _OneThread:
    """The limit is the whole process's, and a Dask worker runs tasks side by side, so the last one out lifts it."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit = _blas().limit(limits=1, user_api="blas")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


_one_thread = _OneThread()


def in_turn(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map`, on one BLAS thread."""
    for item in items:
        with _one_thread:
            result = function(item)
        yield result


def run_pickled(function: bytes, item: bytes) -> Any:
    """One task on a worker, where no progress is shown."""
    reuse_freed_memory()
    with progress.shown_on(None):
        return next(in_turn(pickle.loads(function), [pickle.loads(item)]))


class WorkersLostError(Exception):
    """The workers are gone; what a task itself raises is not this."""
