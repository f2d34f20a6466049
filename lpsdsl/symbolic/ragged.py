"""Tables whose rows differ in length: int32, padded at the end with PAD."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import Ints

PAD = -1


def no_entries(count: int) -> Ints:
    return np.empty((count, 0), np.int32)


def fan_out(counts: Ints) -> tuple[Ints, Ints]:
    """Give parent p counts[p] children. Returns each child's parent, and its number among its siblings."""
    parent = np.repeat(np.arange(len(counts)), counts)
    return parent, np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]


def stacked(tables: Sequence[Ints]) -> Ints:
    """The rows of all the tables, one table after another."""
    if len(tables) == 1:
        return tables[0]
    width = max((table.shape[1] for table in tables), default=0)
    result = np.full((sum(map(len, tables)), width), PAD, np.int32)
    start = 0
    for table in tables:
        result[start : start + len(table), : table.shape[1]] = table
        start += len(table)
    return result


def ascending(table: Ints) -> Ints:
    """Each row sorted, with its padding last."""
    # Read as unsigned, PAD is the largest number.
    unsigned = np.ascontiguousarray(table, np.int32).view(np.uint32)
    if table.shape[1] == 2:
        left, right = unsigned.T
        unsigned = np.column_stack([np.minimum(left, right), np.maximum(left, right)])
    elif table.shape[1] > 2:
        unsigned = np.sort(unsigned, axis=1)
    return _trimmed(unsigned.view(np.int32))


def arranged(table: Ints, keys: Ints) -> Ints:
    """Each row in the order of its keys; equal keys keep their order, and padding goes last."""
    keys = np.where(table == PAD, np.iinfo(np.int32).max, keys)
    return np.take_along_axis(table, np.argsort(keys, axis=1, kind="stable"), axis=1)


def closed_up(table: Ints) -> Ints:
    """Each row with its padding moved to the end."""
    if ((table[:, :-1] == PAD) & (table[:, 1:] != PAD)).any():
        table = arranged(table, np.zeros(1, np.int32))
    return _trimmed(table)


def _trimmed(table: Ints) -> Ints:
    width = table.shape[1]
    while width and (table[:, width - 1] == PAD).all():
        width -= 1
    return table[:, :width]


def components(count: int, links: Ints) -> Ints:
    """For each of `count` nodes, the lowest node that it is joined to. A row of `links` joins its nodes."""
    root = np.arange(count)
    rows, places = np.nonzero(links[:, 1:] != PAD)
    left, right = links[rows, places], links[rows, places + 1]
    while len(left):
        np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(root[root], root):
            root = root[root]
        apart = root[left] != root[right]
        left, right = root[left[apart]], root[right[apart]]
    return root
