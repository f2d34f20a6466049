"""Enumeration of all states by a tensor-product transform.

For spins this is the Walsh–Hadamard transform. One transform takes the fields to the
energy of every state, and its transpose takes the probabilities to every moment. A
product of two monomials is again a monomial, so the moments hold all covariances too.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.elimination.problem import Posterior, Problem

_BLOCK = 32


def _in_blocks(tables: list[Floats]) -> list[Floats]:
    """Join the variables' tables into matrices of about 32 × 32, the size at which BLAS is quickest."""
    blocks = [tables[0]]
    for table in tables[1:]:
        if len(blocks[-1]) * len(table) <= _BLOCK:
            joined = blocks[-1][:, None, :, None] * table[None, :, None, :]
            blocks[-1] = joined.reshape(len(blocks[-1]) * len(table), -1)
        else:
            blocks.append(table)
    return blocks


def _to_states(blocks: list[Floats], tensor: Floats) -> Floats:
    """(terms, rows) → (rows, states). Each product turns the leading axis into the last."""
    rows = tensor.shape[1]
    for block in blocks:
        tensor = tensor.reshape(block.shape[1], -1).T @ block.T
    return tensor.reshape(rows, -1)


def _to_moments(blocks: list[Floats], tensor: Floats) -> Floats:
    """(rows, states) → (terms, rows)."""
    rows = len(tensor)
    for block in reversed(blocks):
        tensor = block.T @ tensor.reshape(-1, len(block)).T
    return tensor.reshape(-1, rows)


def _closed_under_products(table: Floats) -> tuple[Floats, Ints, Floats]:
    """Widen a table until each product of two of its columns is a multiple of one column."""
    width = table.shape[1]
    columns: list[Floats] = []
    known: dict[bytes, int] = {}
    which, multiple = np.zeros((width, width), np.intp), np.zeros((width, width))
    for a, b in np.ndindex(width, width):
        product = table[:, a] * table[:, b]
        if product.any():
            peak = np.argmax(np.abs(product))
            which[a, b] = known.setdefault((product / product[peak] + 0.0).tobytes(), len(columns))
            if which[a, b] == len(columns):
                columns.append(product)
            multiple[a, b] = product[peak] / columns[which[a, b]][peak]
    return np.stack(columns, axis=1), which, multiple


class Transform:
    def __init__(self, problem: Problem) -> None:
        self.sizes = list(problem.sizes.values())
        self._tables: list[Floats] = []
        self._digits = np.zeros((len(self.sizes), len(problem.monomials)), np.intp)
        for digits, (variable, size) in zip(self._digits, problem.sizes.items(), strict=True):
            monomials, slots = np.nonzero(problem.scopes == variable)
            columns, rank = np.unique(problem.monomials[monomials, slots], return_inverse=True)
            digits[monomials] = rank + 1
            self._tables.append(np.stack([np.ones(size), *(problem.tables[c] for c in columns)], axis=1))
        widths = [table.shape[1] for table in self._tables]
        self.blocks = _in_blocks(self._tables)
        self.terms = math.prod(widths)
        self.positions = np.ravel_multi_index(tuple(self._digits), widths)

    @cached_property
    def products(self) -> tuple[list[Floats] | None, Ints, Floats] | None:
        """The blocks (None if they are `blocks`), positions and multiples of all second moments."""
        distinct = {table.tobytes(): table for table in self._tables}
        closures = {key: _closed_under_products(table) for key, table in distinct.items()}
        closed = [closures[table.tobytes()] for table in self._tables]
        terms = math.prod(table.shape[1] for table, _, _ in closed)
        if terms > max(2 * math.prod(self.sizes), 1 << 22):
            return None
        count = self._digits.shape[1]
        positions, multiples = np.zeros((count, count), np.intp), np.ones((count, count))
        for digits, (table, which, multiple) in zip(self._digits, closed, strict=True):
            positions *= table.shape[1]
            positions += which[digits][:, digits]
            if (multiple != 1).any():
                multiples *= multiple[digits][:, digits]
        return None if terms == self.terms else _in_blocks([c[0] for c in closed]), positions, multiples

    def energies(self, fields: Floats) -> Floats:
        tensor = np.zeros((self.terms, fields.shape[1]))
        tensor[self.positions] = fields
        return _to_states(self.blocks, tensor)

    def solve(self, fields: Floats) -> Posterior:
        return _TransformPosterior(self, fields)


class _TransformPosterior(Posterior):
    def __init__(self, transform: Transform, fields: Floats) -> None:
        self._transform = transform
        self._weights = transform.energies(fields)
        top = self._weights.max(axis=1)
        self._weights -= top[:, None]
        # Denormal numbers would slow the products a hundredfold.
        np.maximum(self._weights, -300.0, out=self._weights)
        np.exp(self._weights, out=self._weights)
        self._total = self._weights.sum(axis=1)
        self.log_z = top + np.log(self._total)

    @cached_property
    def _moments(self) -> Floats:
        return _to_moments(self._transform.blocks, self._weights)

    @cached_property
    def means(self) -> Floats:
        return self._moments[self._transform.positions] / self._total

    def covariance_product(self, directions: Floats) -> Floats:
        change = self._transform.energies(directions)
        change -= (self.means * directions).sum(axis=0)[:, None]
        change *= self._weights
        return _to_moments(self._transform.blocks, change)[self._transform.positions] / self._total

    def covariance(self, cost: float) -> Floats:
        if self._transform.products is None:
            return super().covariance(cost)
        blocks, positions, multiples = self._transform.products
        moments = self._moments if blocks is None else _to_moments(blocks, self._weights)
        second = moments[positions] * (multiples[:, :, None] / self._total)
        return second - self.means[:, None] * self.means

    def sample(self, rng: np.random.Generator, rows: Ints) -> Ints:
        states = self._weights.shape[1]
        cumulative = np.cumsum(self._weights / self._total[:, None])
        cells = np.searchsorted(cumulative, rows + rng.random(len(rows))) - rows * states
        return np.array(np.unravel_index(cells.clip(0, states - 1), self._transform.sizes), np.int16)
