"""Connected correlations of three visible variables: the mean of the product of their deviations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslWarning, some_of
from lpsdsl.inference.expectation import Conditioned, Weighted
from lpsdsl.patterns import Patterns, Rows

MAX_VARIABLES = 150
_FEWEST_DRAWS, _MOST_DRAWS, _MOST_PRODUCTS = 20_000, 200_000, 3e10


@dataclass(frozen=True, eq=False)
class Triplets:
    """A row of `variables` for every i < j < k. `standardized` is as in Residuals."""

    variables: Ints
    observed: Floats
    fitted: Floats
    fitted_se: Floats
    standardized: Floats
    warnings: tuple[LpsdslWarning, ...] = ()


def require_triplets(kernels: Kernels) -> None:
    variables = [kernels.variables[v] for v in kernels.visible]
    if unordered := [f"`{v.label}`" for v in variables if not v.domain.values and v.domain.size > 2]:
        raise FitError(f"--order 3 multiplies the variables' values, and the levels of {some_of(unordered)} have none")
    if not 3 <= len(variables) <= MAX_VARIABLES:
        raise FitError(f"--order 3 takes 3 to {MAX_VARIABLES} visible variables, and the model has {len(variables):,}")


def triplets(
    kernels: Kernels,
    theta: Floats,
    filled: Patterns,
    n: float,
    strata: tuple[Rows, Floats],
    rng: np.random.Generator,
) -> Triplets:
    """The `filled` rows lack no cell, and are worth n independent ones. `strata` are their given values and shares."""
    evidence, shares = strata
    observed = _correlations(kernels, filled.rows, filled.counts)[0]

    def question(draws: Weighted) -> Floats:
        moments, size = _correlations(kernels, draws.rows, draws.weights, with_squares=True), len(draws.rows)
        # A third moment about a batch's own means is too small by this factor.
        moments[0] *= 1.0 if draws.listed else size**2 / ((size - 1) * (size - 2))
        return moments

    draws = max(_FEWEST_DRAWS, min(4 * n + _FEWEST_DRAWS, _MOST_DRAWS, _MOST_PRODUCTS / len(observed)))
    expected = Conditioned(kernels, theta, evidence, rng).expect(question, draws, shares, kernels.size)
    (fitted, squares), warnings = expected.mean, expected.warnings
    se = np.maximum(expected.se[0], expected.resolution)
    spread = np.sqrt(np.maximum(squares - fitted**2, expected.resolution or 1e-13 * squares) / n + se**2)
    standardized = (observed - fitted) / np.where(spread > 0, spread, np.nan)
    return Triplets(kernels.visible[_rising(len(kernels.visible))], observed, fitted, se, standardized, warnings)


def _rising(count: int) -> Ints:
    i, j, k = np.ogrid[:count, :count, :count]
    return np.argwhere((i < j) & (j < k))


def _correlations(kernels: Kernels, rows: Rows, weights: Floats, with_squares: bool = False) -> Floats:
    """The weighted mean of each triplet's product of deviations; in a second row, if asked, that of its square."""
    count, weights = len(kernels.visible), weights / weights.sum()
    tables = [np.array(kernels.variables[v].domain.values or (0, 1), float) for v in kernels.visible]
    by_variable = list(zip(kernels.visible, tables, strict=True))
    means = np.array([weights @ table[rows.states[:, v]] for v, table in by_variable])
    sums = np.zeros((1 + with_squares, count, count, count))
    for part in chunks(len(rows), count, 1 << 18):
        deviations = np.array([table[rows.states[part, v]] for v, table in by_variable]) - means[:, None]
        for total, values in zip(sums, (deviations, deviations**2), strict=False):
            for j in range(1, count - 1):
                total[:j, j, j + 1 :] += (values[:j] * (values[j] * weights[part])) @ values[j + 1 :].T
    return sums[:, *_rising(count).T]
