"""The forward–backward algorithm (Rabiner 1989), on all series at once.

The series lie end to end. Occasion t has a matrix M[j, k] = p(state k and the row | state j before); at the start of
a series its rows are equal, so what came before has no effect. One step at a time would be slow in numpy, so the
occasions are cut into about √n blocks that advance together, and the blocks are joined by their matrices' products.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints

# Every state can reach every other, or a product could underflow in the very row that the data then needs.
_LOG_FLOOR = -230.0


def _blocks(count: int) -> tuple[int, int]:
    """The length and the number of blocks."""
    length = max(1, math.isqrt(count) // 2)
    return length, -(-count // length)


class Layout:
    """`kind` numbers each occasion's matrix, out of `kinds`. Blocked arrays are (length, …, blocks)."""

    def __init__(self, kind: Ints, kinds: int) -> None:
        self.count, self.kinds, (length, blocks) = len(kind), kinds, _blocks(len(kind))
        self.kind = np.ascontiguousarray(self.blocked(kind, kinds, length, blocks))

    def blocked(self, values: np.ndarray, padding: float, *shape: int) -> np.ndarray:
        length, blocks = shape or self.kind.shape
        return np.append(values, np.full(length * blocks - self.count, padding, values.dtype)).reshape(blocks, length).T

    def in_order(self, blocked: Floats) -> Floats:
        """(length, …, blocks) → (occasions, …)."""
        return np.moveaxis(blocked, -1, 0).reshape(-1, *blocked.shape[1:-1])[: self.count]


class ForwardBackward:
    """For `logs`, the log of each kind of M as (states, states, kinds)."""

    def __init__(self, layout: Layout, logs: Floats) -> None:
        self.layout, top, states = layout, logs.max(axis=(0, 1)), len(logs)
        table = np.dstack([np.exp(np.maximum(logs - top, _LOG_FLOOR)), np.eye(states)])
        self._matrices = matrices = np.moveaxis(table.take(layout.kind, axis=2), 2, 0)
        product = matrices[0].copy()
        for matrix in matrices[1:]:
            product = np.einsum("ijb,jkb->ikb", product, matrix)
            product /= product.sum(axis=(0, 1))
        self._products = np.moveaxis(product, 2, 0)
        # α before each occasion, and after the last.
        self._alpha = alpha = np.empty((len(matrices) + 1, *product.shape[1:]))
        alpha[0], totals = _carried(self._products).T, np.empty(layout.kind.shape)
        for t, matrix in enumerate(matrices):
            np.einsum("jb,jkb->kb", alpha[t], matrix, out=alpha[t + 1])
            alpha[t + 1] /= alpha[t + 1].sum(axis=0, out=totals[t])
        # log p(row | the rows before it), blocked.
        self.logs: Floats = np.log(totals) + np.append(top, 0.0)[layout.kind]

    @property
    def filtered(self) -> Floats:
        """p(state | this row and those before), as (occasions, states)."""
        return self.layout.in_order(self._alpha[1:])

    @cached_property
    def filtered_pairs(self) -> Floats:
        """p(state before, state | this row and those before) up to a factor, blocked."""
        return self._alpha[:-1, :, None] * self._matrices

    @cached_property
    def pairs(self) -> Floats:
        """p(state before, state | the whole series), blocked."""
        beta = np.empty_like(self._alpha[1:])
        beta[-1] = _carried(self._products[::-1].swapaxes(1, 2))[::-1].T
        for t in range(len(beta) - 1, 0, -1):
            np.einsum("jkb,kb->jb", self._matrices[t], beta[t], out=beta[t - 1])
            beta[t - 1] /= beta[t - 1].sum(axis=0)
        pairs = self.filtered_pairs * beta[:, None]
        return pairs / pairs.sum(axis=(1, 2), keepdims=True)

    def by_kind(self, weights: Floats) -> Floats:
        """Σ weight · `pairs` over the occasions of each kind, as (states, states, kinds). `weights` are blocked."""
        kind, kinds = self.layout.kind.ravel(), self.layout.kinds
        pairs = np.moveaxis(self.pairs, 0, 2)
        return np.array(
            [[np.bincount(kind, (pair * weights).ravel(), kinds + 1)[:-1] for pair in row] for row in pairs]
        )


def _carried(products: Floats) -> Floats:
    """The normalised vector that enters each of (blocks, states, states), from a flat one: a scan by doubling."""
    running, reach = products.copy(), 1
    while reach < len(running):
        running[reach:] = running[:-reach] @ running[reach:]
        running /= running.sum(axis=(1, 2), keepdims=True)
        reach *= 2
    return np.vstack([np.full(products.shape[1], 1 / products.shape[1]), running[:-1].sum(axis=1)])


def affine_scan(gains: Floats, inputs: Floats, first: Floats) -> Floats:
    """A[t] = gains[t] @ A[t − 1] + inputs[t], from A[−1] = `first`. Shapes: (n, K, K), (n, K, m) and (K, m)."""
    length, blocks = _blocks(count := len(gains))
    gains, sums = (
        np.pad(array, [(0, length * blocks - count), (0, 0), (0, 0)]).reshape(blocks, length, *array.shape[1:])
        for array in (gains, inputs)
    )
    for t in range(1, length):
        sums[:, t] += gains[:, t] @ sums[:, t - 1]
        gains[:, t] = gains[:, t] @ gains[:, t - 1]
    for gain, block in zip(gains, sums, strict=True):
        block += gain @ first
        first = block[-1]
    return sums.reshape(-1, *inputs.shape[1:])[:count]
