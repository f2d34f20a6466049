"""The log weight of rows in a class model, with the class and any missing cells summed out block by block."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import weighted_gram
from lpsdsl.latent.blocks import ItemBlock, Tables, blocks_of, tables_of
from lpsdsl.patterns import MISSING, Rows


class Mixture:
    """Like a Batch, but each row has its own MISSING cells summed out. A row that holds its class keeps it.

    An *answer* is what a row shows of one block, and stands for all the cells that agree with it. `answers` is the
    sparse (rows, answers) indicator. Answer a has the entries from `starts[a]`; `cell` gives each entry's cell.
    """

    def __init__(self, tables: Tables, rows: Rows, stratum: Ints, held: Ints) -> None:
        from scipy.sparse import csr_array

        self.tables, self.held = tables, held
        columns = np.empty((len(rows), len(tables.blocks)), np.int32)
        answers, cells, count = [], [], 0
        for b, block in enumerate(tables.blocks):
            shown = np.column_stack([tables.contexts[b][stratum], rows.states[:, block.variables]])
            first, rank = distinct_rows(shown)
            answer, cell = _cells_behind(block, shown[first])
            columns[:, b] = count + rank
            answers.append(count + answer)
            cells.append(tables.starts[b] + cell)
            count += len(first)
        self.answer, self.cell = np.concatenate(answers), np.concatenate(cells)
        self.starts = np.searchsorted(self.answer, np.arange(count))
        ends = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32 if columns.size < 1 << 31 else np.int64)
        self.answers: Any = csr_array((np.ones(columns.size), columns.ravel(), ends), (len(rows), count))
        entries = np.arange(len(self.cell))
        self.to_cells: Any = csr_array((np.ones(len(entries)), (self.cell, entries)), (tables.starts[-1], len(entries)))
        self.to_answers, self.to_weights = self.answers.T, tables.design.T

    @classmethod
    def of(cls, kernels: Kernels, rows: Rows) -> Mixture | None:
        """None unless the model is a class model with small blocks. Rows must hold the given variables."""
        if blocks_of(kernels) is None:
            return None
        first, stratum = distinct_rows(rows.states[:, kernels.given])
        tables = tables_of(kernels, rows.take(first))
        return cls(tables, rows, stratum, rows.states[:, kernels.hidden[0]]) if tables else None

    def at(self, theta: Floats) -> MixtureWeights:
        return MixtureWeights(self, theta)


def _cells_behind(block: ItemBlock, shown: Ints) -> tuple[Ints, Ints]:
    """Each pair of an answer (a context, then states or MISSING) and a cell of the block that agrees with it."""
    answer, cell = np.arange(len(shown)), shown[:, 0].astype(np.intp)
    for states, size in zip(shown.T[1:], block.sizes, strict=True):
        answered = states[answer, None]
        entry, state = np.nonzero((answered == np.arange(size)) | (answered == MISSING))
        answer, cell = answer[entry], cell[entry] * size + state
    return answer, cell


class MixtureWeights:
    """log Σ_class Π_block Σ_cell exp(table), with LogWeights's derivatives.

    `classes` is each row's posterior, as (classes, rows).
    """

    def __init__(self, mixture: Mixture, theta: Floats) -> None:
        self._mixture, self._size = mixture, len(theta)
        logs = mixture.tables.at(theta)[mixture.cell]
        top = np.maximum.reduceat(logs, mixture.starts)
        # Each cell's share of its answer, in each class.
        self._within = np.exp(logs - top[mixture.answer])
        totals = np.add.reduceat(self._within, mixture.starts)
        self._within /= totals[mixture.answer]
        joint = self._by_row(top + np.log(totals))
        if mixture.held.max() > MISSING:
            joint[(mixture.held > MISSING) & (mixture.held != np.arange(len(joint))[:, None])] = -np.inf
        top = joint.max(axis=0)
        self.classes: Floats = np.exp(np.maximum(joint - top, -300.0))
        totals = self.classes.sum(axis=0)
        self.classes /= totals
        self.values: Floats = top + np.log(totals)

    def _by_row(self, by_answer: Floats) -> Floats:
        return np.ascontiguousarray((self._mixture.answers @ by_answer).T)

    def _by_answer(self, by_row: Floats) -> Floats:
        return self._mixture.to_answers @ by_row.T

    def _by_weight(self, by_entry: Floats) -> Floats:
        return self._mixture.to_weights @ (self._mixture.to_cells @ by_entry).ravel()

    def pull(self, weights: Floats) -> Floats:
        return self._by_weight(self._within * self._by_answer(self.classes * weights)[self._mixture.answer])

    def curvature(self, weights: Floats, direction: Floats) -> Floats:
        """By the law of total covariance: between the classes of a row, and between the cells of an answer."""
        mixture, answer, weighted = self._mixture, self._mixture.answer, self.classes * weights
        by_entry = (mixture.tables.design @ direction).reshape(-1, len(self.classes))[mixture.cell]
        by_answer = np.add.reduceat(self._within * by_entry, mixture.starts)
        by_row = self._by_row(by_answer)
        between = self._by_answer(weighted * (by_row - (self.classes * by_row).sum(axis=0)))[answer]
        return self._by_weight(
            self._within * (between + self._by_answer(weighted)[answer] * (by_entry - by_answer[answer]))
        )

    @cached_property
    def _slopes(self) -> list[tuple[Ints, Any]]:
        """For each class: the weights that act in it, and the gradient of each answer's log weight in those."""
        from scipy.sparse import csr_array

        mixture, count = self._mixture, len(self.classes)
        slopes: list[tuple[Ints, Any]] = []
        design, ends = mixture.tables.design, np.append(mixture.starts, len(mixture.cell))
        for c in range(count):
            if isinstance(design, np.ndarray):
                slope = np.add.reduceat(self._within[:, c, None] * design[mixture.cell * count + c], mixture.starts)
                slopes.append((acting := np.flatnonzero(slope.any(axis=0)), slope[:, acting]))
                continue
            shape = len(mixture.starts), design.shape[0]
            slope = csr_array((self._within[:, c], mixture.cell * count + c, ends), shape) @ design
            acting, places = np.unique(slope.indices, return_inverse=True)
            slopes.append((acting, csr_array((slope.data, places, slope.indptr), (shape[0], len(acting)))))
        return slopes

    def _gradients(self) -> Iterator[tuple[slice, list[tuple[Ints, Floats]], Floats]]:
        """By chunk of rows: the gradient within each class, in the weights that act there, and their posterior mean."""
        for part in chunks(len(self.values), self._size, 1 << 19):
            answers, mean, within = self._mixture.answers, np.zeros((self._size, part.stop - part.start)), []
            answers = answers if mean.shape[1] == len(self.values) else answers[part]
            for (acting, slope), chances in zip(self._slopes, self.classes[:, part], strict=True):
                gradient = answers @ slope
                gradient = np.ascontiguousarray((gradient if isinstance(slope, np.ndarray) else gradient.toarray()).T)
                mean[acting] += gradient * chances
                within.append((acting, gradient))
            yield part, within, mean

    def jacobian(self) -> Iterator[tuple[slice, Floats]]:
        return ((part, mean) for part, _, mean in self._gradients())

    def whole_jacobian(self) -> Floats:
        return np.concatenate([jacobian for _, jacobian in self.jacobian()], axis=1)

    def curvature_matrix(self, weights: Floats) -> Floats:
        """The covariance of ϕ: between the cells of an answer, and between the classes of a row."""
        mixture, counts = self._mixture, self._by_answer(self.classes * weights)
        by_cell = mixture.to_cells @ (self._within * counts[mixture.answer])
        total = _row_gram(mixture.tables.design, by_cell.ravel())
        for (acting, slope), column in zip(self._slopes, counts.T, strict=True):
            total[np.ix_(acting, acting)] -= _row_gram(slope, column)
        for part, within, mean in self._gradients():
            total -= weighted_gram(mean, weights[part])
            for (acting, gradient), chances in zip(within, self.classes[:, part], strict=True):
                total[np.ix_(acting, acting)] += weighted_gram(gradient, weights[part] * chances)
        return total


def _row_gram(matrix: Any, weights: Floats) -> Floats:
    if isinstance(matrix, np.ndarray):
        return weighted_gram(matrix.T, weights)
    weighted = matrix.copy()
    weighted.data *= np.repeat(weights, np.diff(matrix.indptr))
    return (matrix.T @ weighted).toarray()
