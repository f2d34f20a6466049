"""Threads within one fit, for array work that BLAS does not spread over the cores itself."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lpsdsl.parallel.tasks import Mapper, _blas, _one_thread


@contextmanager
def side_by_side() -> Iterator[Mapper]:
    """A `map` on as many threads as BLAS may use, so a worker's task has one. Meanwhile BLAS itself keeps to one."""
    allowed = [library["num_threads"] for library in _blas().select(user_api="blas").info()]
    count = min(allowed, default=os.cpu_count() or 1)
    if count == 1:
        yield map
        return
    with _one_thread, ThreadPoolExecutor(count) as pool:
        yield pool.map
