"""--jobs: worker processes on this machine, which end with their parent and can be stopped without a word on stderr."""

from __future__ import annotations

import os
import signal
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing import resource_tracker
from typing import Any

import psutil
from joblib.externals.loky import get_reusable_executor

from lpsdsl.parallel.tasks import WorkersLostError, run_pickled

_IDLE_SECONDS = 300


def _end_with(parent: int) -> None:
    """A parent that is killed tells its workers nothing, so each watches for itself."""

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                threading.Event().wait(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_in(folder: str, function: bytes, task: bytes) -> Any:
    # A worker outlives its call, and the caller may have moved since.
    os.chdir(folder)
    return run_pickled(function, task)


def _shield() -> None:
    """A terminal sends Ctrl-C to the workers too, unless they inherit this mask. The tracker would lift it."""
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def in_processes(jobs: int, function: bytes, tasks: list[bytes]) -> Generator[Any, None, None]:
    """The results in order. Closing this generator early kills the workers."""
    jobs, waiting = min(jobs, len(tasks)), deque(tasks)
    futures: deque[Future[Any]] = deque()
    executor = get_reusable_executor(jobs, timeout=_IDLE_SECONDS, initializer=_end_with, initargs=(os.getpid(),))
    try:
        with ThreadPoolExecutor(1, initializer=_shield) as starter:
            # Ctrl-C while this thread starts would leave it running unawaited, so its first task is an idle one.
            starter.submit(int).result()
            while waiting or futures:
                # Killing the workers crashes loky's manager if tasks still wait for a place in its queue.
                running = [future for future in futures if not future.done()]
                if waiting and len(running) < 2 * jobs and not any(f.done() and f.exception() for f in futures):
                    arguments: Any = _run_in, os.getcwd(), function, waiting[0]
                    futures.append(starter.submit(executor.submit, *arguments).result())
                    waiting.popleft()
                elif futures[0].done():
                    yield futures.popleft().result()
                else:
                    wait(running, return_when=FIRST_COMPLETED)
    except BrokenExecutor:
        raise WorkersLostError("A worker process was killed, perhaps for lack of memory") from None
    finally:
        if futures or waiting:
            executor.shutdown(kill_workers=True)
