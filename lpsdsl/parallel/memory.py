"""How much memory is left, so that work which cannot fit is refused before it begins."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

# Less than this is taken for granted, which spares small work the look.
_SURELY_FREE = 200e6
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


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
