"""Symmetric matrices, which for thousands of rows are worth LAPACK's own routines and single precision."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, chunks

# From here on, the symmetric routines of LAPACK repay the time that it takes to import them.
LARGE = 1_000
# Single precision serves where no variance is more than so many times what it would be with the other weights known.
# Standard errors then keep about four digits.
_MOST_INFLATION = 1_000.0
BAND = 512


class Gram:
    """Σ weight · v vᵀ over the columns v that are added; or only its diagonal, unless `whole`."""

    def __init__(self, size: int, whole: bool = True, dtype: Any = float) -> None:
        self._total: Floats = np.zeros((size, size) if whole else size, dtype)
        self._in_place = whole and size >= LARGE

    def add(self, columns: Floats, weights: Floats) -> None:
        """`columns` is (size, any), and the `weights` are not negative."""
        scaled = np.multiply(columns, np.sqrt(weights), dtype=self._total.dtype)
        if self._in_place:
            from scipy.linalg import get_blas_funcs

            get_blas_funcs("syrk", (self._total,))(1.0, scaled.T, 1.0, self._total.T, trans=True, overwrite_c=True)
        else:
            self._total += scaled @ scaled.T if self._total.ndim == 2 else np.einsum("ij,ij->i", scaled, scaled)

    def total(self) -> Floats:
        return mirrored(self._total) if self._in_place else self._total


def between(outer: Floats, middle: Floats) -> Floats:
    """outer · middle · outer. It may overwrite `middle`."""
    if len(middle) < LARGE:
        return outer @ middle @ outer
    half = outer @ middle
    for band in chunks(len(middle), 1, BAND):
        middle[band, : band.stop] = half[band] @ outer[:, : band.stop]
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
