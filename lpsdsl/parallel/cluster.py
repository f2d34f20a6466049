"""--scheduler: the workers of a Dask cluster."""

from __future__ import annotations

import asyncio
import logging
import pickle
import time
import uuid
import weakref
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from lpsdsl.errors import FitError
from lpsdsl.parallel.tasks import WorkersLostError, run_pickled
from lpsdsl.version import __version__

CONNECT_SECONDS = 4.0
# How long a cluster may be without any worker: at first, and while it replaces those that it lost.
FIRST_WORKER_SECONDS = 10.0
NEW_WORKER_SECONDS = 30.0


def _version() -> str:
    """Pickled by name, so that a worker answers with its own."""
    return __version__


def _greet(address: str) -> None:
    """Dask's own timeout does not cover its handshake, so a port that accepts and stays silent would hang a Client."""
    from distributed import Security
    from distributed.comm import connect

    async def shake_hands() -> None:
        connecting = connect(address, CONNECT_SECONDS, **Security().get_connection_args("client"))
        await (await asyncio.wait_for(connecting, CONNECT_SECONDS)).close()

    # In a notebook this thread already runs an event loop.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, shake_hands()).result()


def _client_of(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise FitError('--scheduler needs Dask. In the lpsdsl folder, run: pip install ".[dask]"') from None
    try:
        _greet(address)
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise FitError(f"--scheduler {address} is not an address such as tcp://127.0.0.1:8786: {error}") from None
    except Exception:
        raise FitError(
            f"no Dask scheduler answered at {address} within {CONNECT_SECONDS:g} seconds. "
            "Start one with `dask scheduler`, and use the address that it prints"
        ) from None


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """The cluster at `address`, once it has a worker and all its workers run this version of lpsdsl."""
    cluster = Cluster(address, _client_of(address))
    # Dask logs a lost connection with tracebacks. Here it becomes a warning or an error instead.
    levels = {log: log.level for log in map(logging.getLogger, ("distributed", "distributed.client"))}
    for log in levels:
        log.setLevel(logging.CRITICAL)
    try:
        cluster.check_workers()
        yield cluster
    finally:
        closing = weakref.finalize(cluster, _close, cluster.client)
        if not cluster.holders:
            closing()
        for log, level in levels.items():
            log.setLevel(level)


def _close(client: Any) -> None:
    with suppress(Exception):
        client.close(timeout=CONNECT_SECONDS)


def default_cluster() -> Cluster | None:
    """That of the caller's own Dask client, if there is one."""
    from distributed import default_client

    with suppress(ValueError):
        client = default_client()
        return Cluster(client.scheduler.address, client)
    return None


class Cluster:
    """`holders` have data on its workers."""

    def __init__(self, address: str, client: Any) -> None:
        self.address, self.client = address, client
        self.holders: weakref.WeakSet[Any] = weakref.WeakSet()
        self._kept: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def key(self, name: str) -> str:
        return f"lpsdsl_{name}-{uuid.uuid4().hex}"

    def kept(self, value: Any) -> Any:
        """A future of this object, which is sent only once."""
        if value not in self._kept:
            self._kept[value] = self.client.submit(pickle.loads, pickle.dumps(value), key=self.key("model"))
        return self._kept[value]

    def lost_in(self, error: BaseException) -> bool:
        """Whether the error comes from a lost scheduler, and not from a task."""
        from distributed.comm import CommClosedError

        return isinstance(error, CancelledError | CommClosedError) or self.client.status != "running"

    def check_workers(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise FitError(
                f"the Dask scheduler at {self.address} has no workers. Start some with `dask worker {self.address}`"
            ) from None
        try:
            versions = self.client.run(_version, on_error="return")
        except Exception as error:
            versions = {"of the cluster": error}
        for worker, version in versions.items():
            # A worker that has just died will not be given any task.
            if version != _version() and not isinstance(version, OSError):
                problem = f"has lpsdsl {version}" if isinstance(version, str) else f"cannot load lpsdsl ({version})"
                raise FitError(f"the Dask worker {worker} {problem}. Install lpsdsl {_version()} on every machine")

    def results(self, function: bytes, tasks: list[bytes]) -> Generator[Any, None, None]:
        with self.watched():
            # A task, unlike scattered data, is simply run again if its worker is lost.
            shared = self.client.submit(bytes, function, pure=False)
            yield from self.in_order([self.client.submit(run_pickled, shared, task, pure=False) for task in tasks])

    def in_order(self, futures: list[Any]) -> Iterator[Any]:
        """Their results. Each is freed once it is taken."""
        while futures:
            yield self._result(futures[0])
            del futures[0]

    @contextmanager
    def watched(self) -> Iterator[None]:
        """The loss of the cluster inside this block becomes a WorkersLostError."""
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise WorkersLostError("A task kept killing the Dask workers, perhaps for lack of memory") from None
        except Exception as error:
            if not self.lost_in(error):
                raise
            raise WorkersLostError(f"The Dask scheduler at {self.address} was lost") from None

    def _result(self, future: Any) -> Any:
        staffed = time.monotonic()
        while time.monotonic() - staffed < NEW_WORKER_SECONDS:
            with suppress(TimeoutError):
                return future.result(timeout=1.0)
            if self.client.nthreads():
                staffed = time.monotonic()
        raise WorkersLostError(f"The Dask cluster at {self.address} lost all its workers")
