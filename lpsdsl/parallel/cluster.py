"""--scheduler: the workers of a Dask cluster."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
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


class Cluster:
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
            futures = [self._client.submit(run_pickled, shared, task, pure=False) for task in tasks]
            while futures:
                yield self._result(futures[0])
                del futures[0]
        except KilledWorker:
            raise WorkersLostError("A task kept killing the Dask workers, perhaps for lack of memory") from None
        except Exception:
            if self._client.status == "running" and not (futures and futures[0].cancelled()):
                raise
            raise WorkersLostError(f"The Dask scheduler at {self._address} was lost") from None

    def _result(self, future: Any) -> Any:
        staffed = time.monotonic()
        while time.monotonic() - staffed < NEW_WORKER_SECONDS:
            with suppress(TimeoutError):
                return future.result(timeout=1.0)
            if self._client.nthreads():
                staffed = time.monotonic()
        raise WorkersLostError(f"The Dask cluster at {self._address} lost all its workers")

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=CONNECT_SECONDS)
