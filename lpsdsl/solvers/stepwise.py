"""Greedy additions and removals of groups, on the quadratic model of a function at its restricted minimum."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.solvers.groups import Groups


def _swept(hessian: Floats, gradient: Floats, theta: Floats, inside: Flags) -> tuple[Floats, Floats]:
    """M and v such that moving a group g in or out lowers the function by v_gᵀ · M_gg⁻¹ · v_g / 2.

    M is the (m, m) Hessian after the sweep operator on the coordinates `inside`, and v is (m,).
    """
    ins, outs = np.flatnonzero(inside), np.flatnonzero(~inside)
    inverse = np.linalg.inv(hessian[np.ix_(ins, ins)])
    across = hessian[np.ix_(ins, outs)]
    slopes = inverse @ across
    matrix, vector = np.empty_like(hessian), np.empty(len(theta))
    matrix[np.ix_(ins, ins)] = -inverse
    matrix[np.ix_(ins, outs)], matrix[np.ix_(outs, ins)] = slopes, slopes.T
    matrix[np.ix_(outs, outs)] = hessian[np.ix_(outs, outs)] - across.T @ slopes
    vector[ins] = theta[ins] - inverse @ gradient[ins]
    vector[outs] = slopes.T @ gradient[ins] - gradient[outs]
    return matrix, vector


def _falls(blocks: Floats, vectors: Floats) -> Floats:
    if blocks.shape[1] == 1:
        return vectors[:, 0] ** 2 / blocks[:, 0, 0] / 2
    return (vectors * np.linalg.solve(blocks, vectors[:, :, None])[:, :, 0]).sum(axis=1) / 2


def stepwise(
    hessian: Floats,
    gradient: Floats,
    theta: Floats,
    groups: Groups,
    kept: Flags,
    costs: Floats,
    movable: Callable[[Flags], Flags],
) -> Flags:
    """The groups kept after moves that each lower the function plus the kept groups' costs. None moves twice.

    `movable` says which groups may change sides, given those that are kept.
    """
    kept, waiting = kept.copy(), groups.sizes > 0
    matrix, vector = _swept(hessian, gradient, theta, kept[groups.of])
    blocks = [matrix[at[:, :, None], at[:, None]] for _, at in groups.by_size]
    # A move subtracts left · rightᵀ from the matrix. Only the columns that are needed are ever brought up to date.
    left, right = np.empty((2, len(theta), len(theta)))
    rank = 0
    while True:
        profits, allowed = np.zeros(len(kept)), waiting & movable(kept)
        for (members, at), block in zip(groups.by_size, blocks, strict=True):
            open_ = allowed[members]
            profits[members[open_]] = _falls(block[open_], vector[at[open_]]) + (costs * (2 * kept - 1))[members[open_]]
        best = int(np.argmax(np.round(profits / costs.max(), 8)))
        if not profits[best] > 0:
            return kept
        place: Ints = np.flatnonzero(groups.of == best)
        rows = matrix[place] - left[:rank, place].T @ right[:rank]
        scaled = rows / rows[:, place] if len(place) == 1 else np.linalg.solve(rows[:, place], rows)
        vector = vector - vector[place] @ scaled
        for (_, at), block in zip(groups.by_size, blocks, strict=True):
            block -= np.einsum("kga,kgb->gab", rows[:, at], scaled[:, at])
        left[rank : rank + len(place)], right[rank : rank + len(place)] = rows, scaled
        rank += len(place)
        kept[best], waiting[best] = not kept[best], False
