"""A cheap approximate inverse of the Fisher information, for a model with weights for columns and their pairs.

Centred pairs (a - μₐ)(b - μᵦ) of normal columns with the correlations R have the information R ⊗ R, once standardised.
So a gradient is centred and standardised to a symmetric matrix G̃, and the step is A·G̃·A, scaled and shifted back.
A = I - U·diag(1 - ρₖ/ρ)·Uᵀ shrinks the k leading eigenvectors U of R, along which many variables move together.
The weight of a table over a total is only divided by its statistic's variance.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.parallel.threads import on_threads
from lpsdsl.patterns import Rows
from lpsdsl.sampling.layout import aligned

_WEIGHTS_PER_TASK, _SUBSPACE_STEPS, _BAND = 200_000, 3, 512


def can_whiten(kernels: Kernels) -> bool:
    return kernels.columns.monomials.shape[1] == 2 and _columns_by_weight(kernels) is not None


def _columns_by_weight(kernels: Kernels) -> Ints | None:
    """As `Kernels.weight_columns`, but a row of a table over a total may have a weight too, whose columns are -1."""
    weights, tables = kernels.weights, [table for factor in kernels.total_factors for table in factor.tables]
    if not tables:
        return kernels.weight_columns
    if any(len(table.cofactor) for table in tables) or not (
        weights.one_each and weights.plain and (weights.coefficient == 1).all()
    ):
        return None
    monomials = kernels.columns.monomials
    return np.pad(monomials, ((0, weights.monomial_count - len(monomials)), (0, 0)), constant_values=-1)[
        weights.monomial
    ]


class Whitening:
    """`rows` are typical ones, with their hidden states. The prior's `precision` and `ridge` add to the information."""

    def __init__(self, kernels: Kernels, rows: Rows, precision: Floats, ridge: float, rng: np.random.Generator) -> None:
        from lpsdsl.sampling.compiled.pairs import RANK

        columns, precision = kernels.columns, precision.astype(np.float32, copy=False)
        pairs = _columns_by_weight(kernels)
        assert pairs is not None
        self._pairs, self.mains = pairs, np.full(columns.count + 1, -1)
        # By column, the weight of its main effect or -1.
        singles = np.flatnonzero((pairs[:, 0] >= 0) & (pairs[:, 1] < 0))
        self.mains[self._pairs[singles, 0]] = singles
        values = columns.evaluate(rows, np.float32)
        # Centring a pair shifts the main effects, so it needs them all.
        centred = (self.mains[columns.of(kernels.modelled)] >= 0).all()
        self._means = np.append(values[:-1].mean(axis=1) * centred, 0).astype(np.float32)
        values -= self._means[:, None]
        squares = values**2
        self.spreads = spreads = squares.mean(axis=1)
        variances = _pair_means(squares, self._pairs)
        # A pair that these rows lack varies as it would by chance.
        np.maximum(variances, spreads[self._pairs[:, 0]] * spreads[self._pairs[:, 1]], out=variances)
        self._tabled = np.flatnonzero(pairs[:, 0] < 0)
        if len(self._tabled):
            by_term = [
                t.values[:, t.total.positions(rows)].var(axis=1) + ridge * t.ranges**2 for t in kernels.total_factors
            ]
            variances[self._tabled] = np.concatenate(by_term)[
                kernels.weights.monomial[self._tabled] - len(columns.monomials)
            ]
        # The number of weights that the data, and not the prior, determine.
        self.effective = float(np.sum(variances / (variances + precision + np.float32(1e-30))))
        variances += precision + np.float32(ridge)
        self._main_scales = np.where(self.mains >= 0, 1 / variances[self.mains], 0.0)
        self._table_scales = 1 / variances[self._tabled]
        self._scales = (self._pairs[:, 1] >= 0) / np.sqrt(variances)

        values[-1] = 0
        floor = np.sqrt(ridge + np.median(precision[:: 1 + len(precision) // 999]))
        values /= np.sqrt(len(rows) * (spreads + floor))[:, None]
        basis = rng.standard_normal((len(values), min(RANK, len(values))), np.float32)
        for _ in range(_SUBSPACE_STEPS):
            basis = np.linalg.qr(values @ (values.T @ basis))[0]
        turned, singular, _ = np.linalg.svd(basis.T @ values, full_matrices=False)
        self._basis, self._shrinkage = aligned((len(values), RANK), np.float32), np.zeros(RANK, np.float32)
        self._basis[:, : len(singular)] = basis @ turned
        self._shrinkage[: len(singular)] = 1 - 1 / np.maximum(singular**2 / max(singular[-1] ** 2, 1.0), 1)

    def __call__(self, gradient: Floats) -> Floats:
        from lpsdsl.sampling.compiled.pairs import deflate, standardise

        step, parts = np.empty(len(gradient), np.float32), list(chunks(len(gradient), 1, _WEIGHTS_PER_TASK))
        gradient = gradient.astype(np.float32, copy=False)
        mains = np.where(self.mains >= 0, gradient[self.mains], 0.0)

        def first_pass(part: slice) -> Floats:
            image = aligned(self._basis.shape, np.float32)
            pairs, scales = self._pairs[part], self._scales[part]
            standardise(pairs, scales, self._means, mains, self._basis, gradient[part], step[part], image)
            return image

        def second_pass(part: slice) -> Floats:
            shifts = np.zeros(len(mains))
            deflate(self._pairs[part], self._scales[part], self._means, self._basis, stiff, step[part], shifts)
            return shifts

        image = sum(on_threads(first_pass, parts)) * self._shrinkage
        stiff = image - self._basis @ (self._shrinkage[:, None] * (self._basis.T @ image)) / 2
        shifts = mains * self._main_scales - sum(on_threads(second_pass, parts))
        step[self.mains[self.mains >= 0]] = shifts[self.mains >= 0]
        step[self._tabled] = gradient[self._tabled] * self._table_scales
        return step


def _pair_means(values: Floats, pairs: Ints) -> Floats:
    """The mean product of each listed pair of rows of `values`, which are multiplied a band at a time."""
    means, bands = np.zeros(len(pairs), np.float32), list(chunks(len(values), 1, _BAND))

    def fill(band: slice) -> None:
        inside = np.flatnonzero((pairs[:, 0] >= band.start) & (pairs[:, 0] < band.stop))
        first, second = pairs[inside].T
        means[inside] = (values[band] @ values[band.start :].T)[first - band.start, second - band.start * (second >= 0)]

    on_threads(fill, bands)
    return means / np.float32(values.shape[1])
