"""How much memory is left, so that work which cannot fit is refused before it begins; and its reuse."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

# Less than this is taken for granted, which spares small work the look.
_SURELY_FREE = 200e6
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# glibc's numbers for M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, with the values that it would reach by itself.
_MALLOC_LIMITS = {-1: 64 << 20, -3: 32 << 20}


def free_memory() -> float:
    import psutil

    free = float(psutil.virtual_memory().available)
    # In a container the machine's memory shows, but is not to be had.
    with suppress(OSError, ValueError):
        free = min(free, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    # Batch systems on Linux limit the address space.
    with suppress(AttributeError, OSError):
        if (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, limit - psutil.Process().memory_info().vms)
    return free


def shortage(needed: float) -> str | None:
    """If these many more bytes are not to be had, the two figures in words."""
    if needed <= _SURELY_FREE or needed <= (free := free_memory()):
        return None
    return f"about {needed / 1e9:,.1f} GB of memory, and {max(free, 0) / 1e9:,.1f} GB are free"


@cache
def reuse_freed_memory() -> None:
    """Dask has glibc return each freed array to the system. Getting its pages back then doubles the time of a pass."""
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536":
        with suppress(AttributeError, OSError, TypeError):
            for setting, size in _MALLOC_LIMITS.items():
                ctypes.CDLL(None).mallopt(setting, size)


def return_freed_memory() -> None:
    """glibc keeps what was freed between arrays that live on, which after a shuffle is as much as the rows take."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
