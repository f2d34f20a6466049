"""--jobs: worker processes on this machine, which can be stopped at any moment without a word on stderr."""

from __future__ import annotations

import signal
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from lpsdsl.parallel.tasks import WorkersLostError, run_pickled

# Workers whose parent was killed leave once they have been idle for so long.
_IDLE_SECONDS = 60
# A hand-over takes under a millisecond. Ctrl-C waits for it, so it must not be able to last for ever.
_HAND_OVER_SECONDS = 10


@contextmanager
def _interrupt_put_off() -> Iterator[None]:
    """A Ctrl-C in this block takes effect at its end."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if pressed:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes that start in this block never get Ctrl-C, which a terminal sends to all. Their parent ends them."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # It would start with the first worker, and unblock the signal as it does.
    resource_tracker.ensure_running()
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


class Processes:
    """loky's manager thread crashes if the workers are killed while a task still waits for it.

    So no more tasks are out than its queue holds, and each is seen into that queue before anything else can happen.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs, self._size = jobs, 0
        self._executor: Any = None
        self._out: set[Future[Any]] = set()
        self._others_threads = set(threading.enumerate())

    def results(self, function: bytes, tasks: list[bytes]) -> Iterator[Any]:
        # Two files to count need two workers, but the replicates that follow need them all.
        if (size := min(self._jobs, len(tasks))) > self._size:
            self.close()
            with _interrupt_put_off():
                self._executor, self._size = ProcessPoolExecutor(size, timeout=_IDLE_SECONDS), size
        in_order: deque[Future[Any]] = deque()
        try:
            for task in tasks:
                if len(self._out) >= 2 * self._size:
                    self._out = wait(self._out, return_when=FIRST_COMPLETED).not_done
                in_order.append(self._hand_over(function, task))
                self._out.add(in_order[-1])
                while in_order and in_order[0].done():
                    yield in_order.popleft().result()
            while in_order:
                yield in_order.popleft().result()
        except BrokenProcessPool:
            raise WorkersLostError("A worker process was killed, perhaps for lack of memory") from None

    def _hand_over(self, function: bytes, task: bytes) -> Future[Any]:
        with _interrupt_put_off(), _deaf_children():
            future = self._executor.submit(run_pickled, function, task)
            give_up = time.monotonic() + _HAND_OVER_SECONDS
            while not (future.running() or future.done()) and time.monotonic() < give_up:
                time.sleep(0.0002)
        return future

    def close(self) -> None:
        if self._executor:
            with _interrupt_put_off():
                self._executor.shutdown(kill_workers=True)
                # This daemon frees the queue's semaphores as it ends. Cut short by the exit, it has them called leaks.
                for thread in set(threading.enumerate()) - self._others_threads:
                    if thread.name == "QueueFeederThread":
                        thread.join(timeout=1.0)
