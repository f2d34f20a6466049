"""The dense algebra of standard errors. For thousands of weights it is most of a fit's time, and so has its own way."""

from __future__ import annotations

import time
from collections.abc import Iterable

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, chunks

# From here on, the symmetric routines of LAPACK repay the time that it takes to import them.
LARGE = 1_000
# Single precision serves where no variance is more than so many times what it would be with the other weights known.
# Standard errors then keep about four digits.
_MOST_INFLATION = 1_000.0
_NOTICED_SECONDS = 2.0
_BAND = 512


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
    return None if failed else _mirrored(invert(factor, overwrite_c=True)[0].T)


def _mirrored(matrix: Floats) -> Floats:
    """Its lower triangle is copied to the upper one, in bands that fit the cache."""
    for band in chunks(len(matrix), 1, _BAND):
        matrix[: band.start, band] = matrix[band, : band.start].T
        matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T
    return matrix


def sandwich_of_roots(inverse: Floats, roots: Iterable[Floats], count: int, precision: Floats) -> Floats:
    """inverse · (Σ root · rootᵀ + diag(precision)) · inverse, where the roots have `count` columns in all."""
    from scipy.linalg import get_blas_funcs

    add_square, size = get_blas_funcs("syrk", (inverse,)), len(inverse)
    total = np.zeros_like(inverse)

    def add(columns: Floats) -> None:
        add_square(1.0, columns.T, 1.0, total.T, trans=True, overwrite_c=True)

    if _few_columns(size, count):
        for root in roots:
            add(inverse @ root.astype(inverse.dtype, copy=False))
        for part in chunks(len(held := np.flatnonzero(precision)), 1, _BAND):
            add(inverse[:, held[part]] * np.sqrt(precision[held[part]]).astype(inverse.dtype))
        return _mirrored(total)
    for root in roots:
        add(root.astype(inverse.dtype, copy=False))
    total.flat[:: size + 1] += precision
    half = inverse @ _mirrored(total)
    for band in chunks(size, 1, _BAND):
        total[band, : band.stop] = half[band] @ inverse[:, : band.stop]
    return _mirrored(total)


def _few_columns(size: int, count: int) -> bool:
    """Then it is cheaper to multiply each column by the inverse than to multiply their sum of squares."""
    return count <= size


def error_seconds(size: int, columns: int) -> float:
    """About how long this machine takes over the errors of `size` weights, with so many `columns` in a sandwich."""
    sandwich = (3 * columns if _few_columns(size, columns) else columns + 3 * size) * size**2
    # Factoring runs at half the speed of a product, and the passes over memory add about a third.
    return 1.3 * (2.0 * size**3 + sandwich) * _seconds_per_operation()


def eigen_seconds(size: int) -> float:
    """The same for the two eigendecompositions that find which weights the data leave open."""
    return 60.0 * size**3 * _seconds_per_operation()


def _seconds_per_operation() -> float:
    block, times = np.ones((_BAND, _BAND), np.float32), []
    for _ in range(3):
        start = time.perf_counter()
        np.matmul(block, block)
        times.append(time.perf_counter() - start)
    return sorted(times)[1] / (2 * _BAND**3)


def give_notice(step: str, seconds: float) -> None:
    """Lest the user wait unawares for errors that cost far more than the estimates did."""
    if seconds > _NOTICED_SECONDS:
        wait = progress.duration(seconds)
        progress.announce(f"The estimates are ready. {step} will take about {wait}; --no-se leaves that out.")
