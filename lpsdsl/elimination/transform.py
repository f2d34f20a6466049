"""Enumeration of all states by a tensor-product transform (Yates 1937).

With each variable's table Tᵥ of (states, 1 + columns), the energies of all states are (⊗ᵥ Tᵥ) · fields, and the
transpose takes the probabilities to every moment. For spins this is the Walsh–Hadamard transform. A product of two
monomials is again a monomial, so such a transform gives all covariances too.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.elimination.lookups import PlacedLookup
from lpsdsl.elimination.problem import Posterior, Problem

_BLOCK = 32
_CACHED_CELLS = 1 << 15


def _in_blocks(tables: list[Floats]) -> list[Floats]:
    """Join the variables' tables into matrices of about 32 rows, the size at which BLAS is quickest."""
    blocks = [tables[0]]
    for table in tables[1:]:
        if len(blocks[-1]) * len(table) <= _BLOCK:
            joined = blocks[-1][:, None, :, None] * table[None, :, None, :]
            blocks[-1] = joined.reshape(len(blocks[-1]) * len(table), -1)
        else:
            blocks.append(table)
    return blocks


class Stages:
    """The transform for some monomials only. A monomial's code has a digit for each variable: a column of its table.

    Each stage turns the digits of one block of variables into their states, from the last block to the first.
    It keeps only the rests of codes that occur, which for a model of low order are few.
    """

    def __init__(self, tables: list[Floats], codes: Ints) -> None:
        self._stages: list[tuple[Floats, int, Ints]] = []
        self.largest, done = 0, 1
        for block in reversed(_in_blocks(tables)):
            rest, within = np.divmod(codes, block.shape[1])
            used, column = np.unique(within, return_inverse=True)
            codes, row = np.unique(rest, return_inverse=True)
            self._stages.append((np.ascontiguousarray(block[:, used]), len(codes), row * len(used) + column))
            self.largest = max(self.largest, len(codes) * len(used) * done)
            done *= len(block)

    def to_states(self, fields: Floats) -> Floats:
        """(monomials, rows) → (rows, states)."""
        rows, tensor = fields.shape[1], fields.T[:, :, None]
        for block, count, places in self._stages:
            width, done = block.shape[1], tensor.shape[2]
            if count * width > len(places) or done == 1:
                tensor, sparse = np.zeros((rows, count * width, done)), tensor
                tensor[:, places] = sparse
            tensor = tensor.reshape(-1, width) @ block.T if done == 1 else block @ tensor.reshape(-1, width, done)
            tensor = tensor.reshape(rows, count, -1)
        return tensor[:, 0]

    def to_moments(self, tensor: Floats) -> Floats:
        """(rows, states) → (monomials, rows)."""
        rows = len(tensor)
        for block, count, places in reversed(self._stages):
            tensor = tensor.reshape(rows * count, len(block), -1)
            tensor = tensor[:, :, 0] @ block if tensor.shape[2] == 1 else block.T @ tensor
            tensor = tensor.reshape(rows, count * block.shape[1], -1)
            if tensor.shape[1] > len(places) or tensor.shape[2] == 1:
                tensor = tensor[:, places]
        return tensor[:, :, 0].T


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
        self.sizes, self.count = list(problem.sizes.values()), len(problem.monomials)
        self.lookups = [problem.placed(number, list(problem.sizes)) for number in range(len(problem.lookups))]
        self.tables: list[Floats] = []
        self.digits = np.zeros((len(self.sizes), self.count), np.intp)
        for digits, (variable, size) in zip(self.digits, problem.sizes.items(), strict=True):
            monomials, places = np.nonzero(problem.scopes == variable)
            columns, rank = np.unique(problem.monomials[monomials, places], return_inverse=True)
            digits[monomials] = rank + 1
            self.tables.append(np.stack([np.ones(size), *(problem.tables[c] for c in columns)], axis=1))
        codes = np.ravel_multi_index(tuple(self.digits), [table.shape[1] for table in self.tables])
        self._stages = Stages(self.tables, np.asarray(codes)) if self.count else None

    @cached_property
    def product_codes(self) -> tuple[list[Floats], Ints, Ints, Floats]:
        """Tables and distinct codes for the products of two monomials, and each pair's place and multiple there."""
        distinct = {table.tobytes(): table for table in self.tables}
        closures = {key: _closed_under_products(table) for key, table in distinct.items()}
        closed = [closures[table.tobytes()] for table in self.tables]
        # A closed table has at most one column more than states, so the codes of an affordable sum fit in a word.
        codes, multiples = np.zeros((self.count, self.count), np.int64), np.ones((self.count, self.count))
        for digits, (table, which, multiple) in zip(self.digits, closed, strict=True):
            codes *= table.shape[1]
            codes += which[digits][:, digits]
            if (multiple != 1).any():
                multiples *= multiple[digits][:, digits]
        codes, places = np.unique(codes, return_inverse=True)
        return [table for table, _, _ in closed], codes, places.reshape(multiples.shape), multiples

    @cached_property
    def products(self) -> tuple[Stages, Ints, Floats] | None:
        """The transform for the products of two monomials, and the place and multiple of each pair in it."""
        if not self.count:
            return None
        tables, codes, places, multiples = self.product_codes
        stages = Stages(tables, codes)
        return (stages, places, multiples) if stages.largest <= max(2 * math.prod(self.sizes), 1 << 22) else None

    def energies(self, fields: Floats, offsets: Ints) -> Floats:
        """(rows, states), with no regard to what is allowed."""
        rows = fields.shape[1]
        if self._stages:
            energies = self._stages.to_states(fields[: self.count]).reshape(rows, *self.sizes)
        else:
            energies = np.zeros((rows, *self.sizes))
        for lookup in self._weighing:
            energies += lookup.energies(fields, offsets)
        return energies.reshape(rows, -1)

    def moments(self, weights: Floats, offsets: Ints) -> Floats:
        """The transpose of `energies`."""
        plain = self._stages.to_moments(weights) if self._stages else np.zeros((0, len(weights)))
        table = weights.reshape(len(weights), *self.sizes)
        return np.concatenate([plain, *(lookup.moments(table, offsets) for lookup in self._weighing)])

    @property
    def _weighing(self) -> list[PlacedLookup]:
        return [lookup for lookup in self.lookups if lookup.weighs]

    def solve(self, fields: Floats, offsets: Ints) -> Posterior:
        return _TransformPosterior(self, fields, offsets)


class _TransformPosterior(Posterior):
    def __init__(self, transform: Transform, fields: Floats, offsets: Ints) -> None:
        self._transform, self._offsets = transform, offsets
        self._weights = weights = transform.energies(fields, offsets)
        masks = [lookup for lookup in transform.lookups if lookup.masks]
        for lookup in masks:
            np.copyto(weights.reshape(-1, *transform.sizes), -np.inf, where=lookup.forbidden(offsets))
        top = weights.max(axis=1)
        shift, total = np.where(top > -np.inf, top, 0.0)[:, None], np.zeros(len(top))
        for part in chunks(weights.shape[1], 1, _CACHED_CELLS):
            block = weights[:, part]
            block -= shift
            # Denormal numbers would slow the products a hundredfold.
            np.maximum(block, -300.0, out=block, where=block > -np.inf if masks else True)
            total += np.exp(block, out=block).sum(axis=1)
        self._total = np.maximum(total, 1.0)
        self.log_z = top + np.log(self._total)

    @cached_property
    def means(self) -> Floats:
        return self._transform.moments(self._weights, self._offsets) / self._total

    def marginals(self) -> list[Floats]:
        return [sums / self._total for sums in axis_sums(self._weights, self._transform.sizes)]

    def covariance_product(self, directions: Floats) -> Floats:
        change = self._transform.energies(directions, self._offsets)
        change -= (self.means * directions).sum(axis=0)[:, None]
        change *= self._weights
        return self._transform.moments(change, self._offsets) / self._total

    def covariance(self, cost: float) -> Floats:
        if self._transform.products is None:
            return super().covariance(cost)
        stages, places, multiples = self._transform.products
        means, count = self.means[: len(places)], len(places)
        plain = stages.to_moments(self._weights)[places] * (multiples[:, :, None] / self._total)
        plain -= means[:, None] * means
        if count == len(self.means):
            return plain
        tabled = self.covariance_rows(count, cost)
        return np.concatenate([np.concatenate([plain, tabled[:, :count].swapaxes(0, 1)], axis=1), tabled])

    def sample(self, rng: np.random.Generator, rows: Ints) -> Ints:
        cells = draw_cells(self._weights, self._total, rng, rows)
        return np.array(np.unravel_index(cells, self._transform.sizes), np.int16)


def axis_sums(table: Floats, sizes: Iterable[int]) -> Iterator[Floats]:
    """From (rows, joint states), the sums over all variables but one, as (its states, rows), for each in turn."""
    for size in sizes:
        table = table.reshape(len(table), size, -1)
        yield table.sum(axis=2).T
        table = table.sum(axis=1)


def draw_cells(weights: Floats, totals: Floats, rng: np.random.Generator, rows: Ints) -> Ints:
    """A column of `weights` for each entry of `rows`, with a chance in proportion to its weight in that row."""
    states, cumulative = weights.shape[1], np.cumsum(weights / totals[:, None])
    ends = np.append(0.0, cumulative[states - 1 :: states])
    # A target below its row's end falls in a cell of that row that has some weight.
    targets = np.minimum(rng.uniform(ends[rows], ends[rows + 1]), np.nextafter(ends[rows + 1], 0))
    return (np.searchsorted(cumulative, targets, side="right") - rows * states).clip(0, states - 1)
