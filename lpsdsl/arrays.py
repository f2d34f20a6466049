"""Array types, and the row operations that several stages share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def chunks(rows: int, width: int, cells: int = 1 << 20) -> Iterator[slice]:
    """Slices of `rows` that hold about `cells` numbers each."""
    step = max(1, cells // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(rows, start + step))


def sums_by(group: Ints, values: Floats, count: int) -> Floats:
    """The sum of the values in each of `count` groups."""
    return np.bincount(group, values, count).astype(float, copy=False)


def distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Where each distinct row first stands, in lexicographic order, and each row's rank among them.

    Entries are at least -1. Columns are packed into 63-bit words, since sorting
    words is many times faster than `np.unique(axis=0)`.
    """
    count, width = rows.shape
    if count == 0 or width == 0:
        return np.zeros(min(count, 1), np.intp), np.zeros(count, np.intp)
    low = int(rows.min())
    bits = max(1, (int(rows.max()) - low).bit_length())
    per_word = 63 // bits
    words = np.empty((-(-width // per_word), count), np.int64)
    for word, start in zip(words, range(0, width, per_word), strict=True):
        block = rows[:, start : start + per_word]
        places = 1 << (bits * np.arange(block.shape[1] - 1, -1, -1, dtype=np.int64))
        for part in chunks(count, per_word, 1 << 16):
            word[part] = (block[part].astype(np.int64) - low) @ places
    order = np.argsort(words[0], kind="stable") if len(words) == 1 else np.lexsort(words[::-1])
    ordered = words[:, order]
    opens = np.concatenate([[True], (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)])
    rank = np.empty(count, np.intp)
    rank[order] = np.cumsum(opens) - 1
    return order[opens], rank
