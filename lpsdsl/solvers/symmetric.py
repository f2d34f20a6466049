"""Symmetric matrices, which for thousands of rows are worth LAPACK's own routines and single precision."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, chunks
from lpsdsl.parallel.threads import on_threads

# From here on, the symmetric routines of LAPACK repay the time that it takes to import them.
LARGE = 1_000
# Single precision serves where no variance is more than so many times what it would be with the other weights known.
# Standard errors then keep about four digits.
_MOST_INFLATION = 1_000.0
BAND = 384


class Gram:
    """Σ weight · v vᵀ over the columns v that are added; or only its diagonal, unless `whole`."""

    def __init__(self, size: int, whole: bool = True, dtype: Any = float) -> None:
        self._total: Floats = np.zeros((size, size) if whole else size, dtype)
        self._by_bands = whole and size >= LARGE

    def add(self, columns: Floats, weights: Floats) -> None:
        """`columns` is (size, any), and the `weights` are not negative."""
        scaled = np.multiply(columns, np.sqrt(weights), dtype=self._total.dtype)

        def add_band(band: slice) -> None:
            self._total[band, : band.stop] += scaled[band] @ scaled[: band.stop].T

        if self._by_bands:
            _in_bands(add_band, len(scaled))
        else:
            self._total += scaled @ scaled.T if self._total.ndim == 2 else np.einsum("ij,ij->i", scaled, scaled)

    def total(self) -> Floats:
        return mirrored(self._total) if self._by_bands else self._total


def _in_bands(work: Callable[[slice], None], size: int) -> None:
    """On the rows of a lower triangle, the longest first. BLAS's own threads would spin between the products."""
    on_threads(work, list(chunks(size, 1, BAND))[::-1])


def times(left: Floats, right: Floats) -> Floats:
    """The product of large matrices, in the same parts on any number of threads."""
    product = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    on_threads(lambda rows: np.matmul(left[rows], right, out=product[rows]), chunks(len(left), 1, 2 * BAND))
    return product


def between(outer: Floats, middle: Floats) -> Floats:
    """outer · middle · outer. It may overwrite `middle`."""
    if len(middle) < LARGE:
        return outer @ middle @ outer
    half = times(outer, middle)

    def fill(band: slice) -> None:
        middle[band, : band.stop] = half[band] @ outer[:, : band.stop]

    _in_bands(fill, len(middle))
    return mirrored(middle)


def positive_inverse(matrix: Floats, scale: Floats) -> Floats | None:
    """None unless the matrix is positive definite. `scale` is each row's unit. A large result may be float32."""
    if len(matrix) < LARGE:
        units = np.outer(scale, scale)
        try:
            np.linalg.cholesky(scaled := matrix / units)
            return np.linalg.inv(scaled) / units
        except np.linalg.LinAlgError:
            return None
    # Products of the entries must stay within the range of single precision.
    if scale.min() > 1e-4 and scale.max() < 1e4:
        inverse = _by_cholesky(matrix.astype(np.float32))
        if inverse is not None and (inverse.diagonal() * matrix.diagonal()).max() < _MOST_INFLATION:
            return inverse
    return _by_cholesky(matrix.copy())


def _by_cholesky(matrix: Floats) -> Floats | None:
    """In place. LAPACK takes the transpose, which is the same matrix in its own order."""
    from scipy.linalg import get_lapack_funcs

    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, failed = factorise(matrix.T, overwrite_a=True, clean=False)
    return None if failed else mirrored(invert(factor, overwrite_c=True)[0].T)


def mirrored(matrix: Floats) -> Floats:
    """Its lower triangle is copied to the upper one, in bands that fit the cache."""
    for band in chunks(len(matrix), 1, BAND):
        matrix[: band.start, band] = matrix[band, : band.start].T
        matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T
    return matrix
