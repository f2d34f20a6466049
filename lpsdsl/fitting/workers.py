"""Runs independent tasks in this process, in several, or on a Dask cluster, with the very same results.

Every task runs on one BLAS thread, since the order of a sum, and so its rounding, depends on the threads.
"""

from __future__ import annotations

import numbers
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from lpsdsl import progress
from lpsdsl.errors import FitError, LpsdslWarning

CONNECT_SECONDS = 4.0
# How long a cluster may be without any worker: at first, and while it replaces those that it lost.
FIRST_WORKER_SECONDS = 10.0
NEW_WORKER_SECONDS = 30.0
MOST_JOBS = 1_024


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


def _run_pickled(function: bytes, item: bytes) -> Any:
    with progress.shown_on(None):
        return next(in_turn(pickle.loads(function), [pickle.loads(item)]))


def _version() -> str:
    # The package's top imports the later stages, so no stage may import it.
    return sys.modules["lpsdsl"].__version__


class _LostError(Exception):
    """The workers are gone; what a task itself raises is not this."""


class Workers:
    """A `map` that yields in order. Processes start at its first use; if they are lost, this one does the rest."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and not (isinstance(jobs, numbers.Integral) and 1 <= int(jobs) <= MOST_JOBS):
            raise FitError(f"--jobs must be a whole number from 1 to {MOST_JOBS:,}, not {jobs}")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise FitError(f"--scheduler takes an address such as tcp://127.0.0.1:8786, not `{scheduler}`")
        if jobs is not None and scheduler is not None:
            raise FitError("--jobs counts this machine's cores, and --scheduler uses a cluster's; choose one")
        self._jobs, self._scheduler = int(jobs or 1), scheduler
        self._pool: _Processes | _Cluster | None = None
        self.option = "--scheduler" if scheduler else "--jobs" if self._jobs > 1 else None
        self.warnings: list[LpsdslWarning] = []

    def __enter__(self) -> Workers:
        if self._scheduler:
            self._pool = _Cluster(self._scheduler)
        return self

    def __exit__(self, *_: object) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def __call__(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        tasks, done = list(items), 0
        if self.option and len(tasks) > 1 and not self.warnings:
            self._pool = self._pool or _Processes(self._jobs)
            try:
                for result in self._pool.results(pickle.dumps(function), [pickle.dumps(task) for task in tasks]):
                    done += 1
                    yield result
            except _LostError as error:
                message = f"{error}, so this process did the rest of the work. The result is the same."
                self.warnings.append(LpsdslWarning("workers-lost", message))
                self.__exit__()
        yield from in_turn(function, tasks[done:])


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Processes that start in this block ignore Ctrl-C, which a terminal sends to them all. Their parent ends them."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


class _Processes:
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._executor: Any = None

    def results(self, function: bytes, tasks: list[bytes]) -> Iterator[Any]:
        from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

        # Workers whose parent was killed leave once they have been idle for the timeout.
        self._executor = self._executor or ProcessPoolExecutor(min(self._jobs, len(tasks)), timeout=60)
        try:
            with _deaf_to_interrupts():
                futures = [self._executor.submit(_run_pickled, function, tasks[0])]
            futures += [self._executor.submit(_run_pickled, function, task) for task in tasks[1:]]
            while futures:
                yield futures.pop(0).result()
        except BrokenProcessPool:
            raise _LostError("A worker process was killed, perhaps for lack of memory") from None

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)


def _greet(address: str) -> None:
    """Dask's own timeout does not cover its handshake, so a port that accepts and stays silent would hang a Client."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Security
    from distributed.comm import connect

    async def shake_hands() -> None:
        connecting = connect(address, CONNECT_SECONDS, **Security().get_connection_args("client"))
        await (await asyncio.wait_for(connecting, CONNECT_SECONDS)).close()

    # In a notebook this thread already runs an event loop.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, shake_hands()).result()


class _Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise FitError('--scheduler needs Dask. In the lpsdsl folder, run: pip install ".[dask]"') from None
        self._address = address
        try:
            _greet(address)
            # As the default client it also computes a Dask frame that is given as data.
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=True)
        except (ValueError, TypeError) as error:
            raise FitError(f"--scheduler {address} is not an address such as tcp://127.0.0.1:8786: {error}") from None
        except Exception:
            raise FitError(
                f"no Dask scheduler answered at {address} within {CONNECT_SECONDS:g} seconds. "
                "Start one with `dask scheduler`, and use the address that it prints"
            ) from None
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise FitError(
                f"the Dask scheduler at {self._address} has no workers. Start some with `dask worker {self._address}`"
            ) from None
        try:
            versions = self._client.run(_version, on_error="return")
        except Exception as error:
            versions = {"of the cluster": error}
        for worker, version in versions.items():
            # A worker that has just died will not be given any task.
            if version != _version() and not isinstance(version, OSError):
                found = f"has lpsdsl {version}" if isinstance(version, str) else f"cannot load lpsdsl ({version})"
                raise FitError(f"the Dask worker {worker} {found}. Install lpsdsl {_version()} on every machine")

    def results(self, function: bytes, tasks: list[bytes]) -> Iterator[Any]:
        from distributed import KilledWorker

        futures = []
        try:
            # A task, unlike scattered data, is simply run again if its worker is lost.
            shared = self._client.submit(bytes, function, pure=False)
            futures = [self._client.submit(_run_pickled, shared, task, pure=False) for task in tasks]
            while futures:
                yield self._result(futures[0])
                del futures[0]
        except KilledWorker:
            raise _LostError("A task kept killing the Dask workers, perhaps for lack of memory") from None
        except Exception:
            if self._client.status == "running" and not (futures and futures[0].cancelled()):
                raise
            raise _LostError(f"The Dask scheduler at {self._address} was lost") from None

    def _result(self, future: Any) -> Any:
        staffed = time.monotonic()
        while time.monotonic() - staffed < NEW_WORKER_SECONDS:
            with suppress(TimeoutError):
                return future.result(timeout=1.0)
            if self._client.nthreads():
                staffed = time.monotonic()
        raise _LostError(f"The Dask cluster at {self._address} lost all its workers")

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=CONNECT_SECONDS)
