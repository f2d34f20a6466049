"""Runs independent tasks in this process, in several, or on a Dask cluster, with the very same results."""

from __future__ import annotations

import numbers
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.parallel.tasks import WorkersLostError, in_turn

MOST_JOBS = 1_024


class _Pool(Protocol):
    def results(self, function: bytes, tasks: list[bytes]) -> Iterator[Any]: ...

    def close(self) -> None: ...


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
        self._pool: _Pool | None = None
        self.option = "--scheduler" if scheduler else "--jobs" if self._jobs > 1 else None
        self.warnings: list[LpsdslWarning] = []

    def __enter__(self) -> Workers:
        if self._scheduler:
            from lpsdsl.parallel.cluster import Cluster

            self._pool = Cluster(self._scheduler)
        return self

    def __exit__(self, *_: object) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def __call__(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        tasks, done = list(items), 0
        if self.option and len(tasks) > 1 and not self.warnings:
            from lpsdsl.parallel.processes import Processes

            self._pool = self._pool or Processes(self._jobs)
            try:
                for result in self._pool.results(pickle.dumps(function), [pickle.dumps(task) for task in tasks]):
                    done += 1
                    yield result
            except WorkersLostError as error:
                message = f"{error}, so this process did the rest of the work. The result is the same."
                self.warnings.append(LpsdslWarning("workers-lost", message))
                self.__exit__()
        yield from in_turn(function, tasks[done:])
