"""Runs independent tasks in this process, in several, or on a Dask cluster, with the very same results."""

from __future__ import annotations

import numbers
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.parallel.tasks import WorkersLostError, in_turn

if TYPE_CHECKING:
    from lpsdsl.parallel.cluster import Cluster

MOST_JOBS = 1_024


class Workers:
    """The `Mapper` of `--jobs` and `--scheduler`. Use it in a `with` block, whose end stops any tasks that are left.

    `option` is the flag that asked for workers, if any. If they are lost, this process does the rest of the work,
    and `warnings` says so.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and not (isinstance(jobs, numbers.Integral) and 1 <= int(jobs) <= MOST_JOBS):
            raise FitError(f"--jobs must be a whole number from 1 to {MOST_JOBS:,}, not {jobs}")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise FitError(f"--scheduler takes an address such as tcp://127.0.0.1:8786, not `{scheduler}`")
        if jobs is not None and scheduler is not None:
            raise FitError("--jobs counts this machine's cores, and --scheduler uses a cluster's; choose one")
        self._jobs, self._scheduler = int(jobs or 1), scheduler
        self.cluster: Cluster | None = None
        self._open = ExitStack()
        self.option = "--scheduler" if scheduler else "--jobs" if self._jobs > 1 else None
        self.warnings: list[LpsdslWarning] = []

    def __enter__(self) -> Workers:
        if self._scheduler:
            from lpsdsl.parallel.cluster import connected

            self.cluster = self._open.enter_context(connected(self._scheduler))
        return self

    def __exit__(self, *raised: Any) -> None:
        self.cluster = None
        self._open.__exit__(*raised)

    def __call__(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        tasks, done = list(items), 0
        if self.option and len(tasks) > 1 and not self.warnings:
            from lpsdsl.parallel.processes import in_processes

            run = self.cluster.results if self.cluster else partial(in_processes, self._jobs)
            results = run(pickle.dumps(function), [pickle.dumps(task) for task in tasks])
            try:
                for result in self._open.enter_context(closing(results)):
                    done += 1
                    yield result
            except WorkersLostError as error:
                message = f"{error}, so this process did the rest of the work. The result is the same."
                self.warnings.append(LpsdslWarning("workers-lost", message))
        yield from in_turn(function, tasks[done:])
