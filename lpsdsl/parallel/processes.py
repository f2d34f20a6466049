"""--jobs: worker processes on this machine, which can be stopped at any moment without a word on stderr.

joblib answers an error or Ctrl-C by killing its workers. That crashes its manager thread if a task is still queued,
and always where neither psutil nor pgrep is installed. So joblib sees neither: it runs in a thread of its own, errors
come back as values, and the tasks give up by themselves once a temporary folder is gone.
"""

from __future__ import annotations

import os
import signal
import tempfile
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Any

from joblib import Parallel, delayed

from lpsdsl.parallel.tasks import WorkersLostError, run_pickled


def _attempt(function: bytes, task: bytes, folder: str, while_exists: str) -> Any:
    def check(_: float) -> None:
        if not os.path.exists(while_exists):
            raise CancelledError

    try:
        check(0)
        # A worker outlives its call, and the caller may have moved since.
        os.chdir(folder)
        return run_pickled(function, task, lambda *_: nullcontext(check))
    except BaseException as error:
        return error


def _collect(jobs: int, function: bytes, tasks: list[bytes], while_exists: str, outcomes: SimpleQueue[Any]) -> None:
    try:
        wanted = (task for task in tasks if os.path.exists(while_exists))
        with Parallel(jobs, backend="loky", return_as="generator", batch_size=1) as parallel:
            if hasattr(signal, "pthread_sigmask"):
                # A terminal sends Ctrl-C to the workers too, unless they inherit this mask. The tracker would lift it.
                resource_tracker.ensure_running()
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            for outcome in parallel(delayed(_attempt)(function, task, os.getcwd(), while_exists) for task in wanted):
                outcomes.put(outcome)
    except BrokenExecutor:
        outcomes.put(WorkersLostError("A worker process was killed, perhaps for lack of memory"))
    except BaseException as error:
        outcomes.put(error)


def in_processes(jobs: int, function: bytes, tasks: list[bytes]) -> Generator[Any, None, None]:
    """The results in order. Closing this generator ends the running tasks at their next report of progress."""
    outcomes: SimpleQueue[Any] = SimpleQueue()
    with ThreadPoolExecutor(1) as thread, tempfile.TemporaryDirectory(prefix="lpsdsl-") as while_exists:
        thread.submit(_collect, min(jobs, len(tasks)), function, tasks, while_exists, outcomes)
        for _ in tasks:
            if isinstance(outcome := outcomes.get(), BaseException):
                raise outcome
            yield outcome
