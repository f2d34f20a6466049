"""Connected correlations of three visible variables: the mean of the product of their deviations."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslWarning, some_of
from lpsdsl.inference.listing import can_list, whole_table
from lpsdsl.inference.sampling import Sampler
from lpsdsl.progress import task
from lpsdsl.schema import Patterns, Rows

MAX_VARIABLES = 150
_BATCHES = 32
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
    complete: Patterns,
    n: float,
    strata: tuple[Rows, Floats],
    rng: np.random.Generator,
) -> Triplets:
    """On the `complete` rows, which are worth n independent ones. `strata` are their given values and shares."""
    evidence, shares = strata
    observed = _correlations(kernels, complete.rows, complete.counts)[0]
    warnings: tuple[LpsdslWarning, ...] = ()
    error: Floats
    if can_list(kernels, len(evidence)):
        rows, stratum, _ = whole_table(kernels, evidence)
        logs = kernels.psi.on(rows).at(theta).values - kernels.partition.on(evidence).at(theta).values[stratum]
        fitted, squares = _correlations(kernels, rows, np.exp(logs) * shares[stratum], with_squares=True)
        error, floor = np.zeros(len(fitted)), 1e-13 * squares
    else:
        draws = int(max(_FEWEST_DRAWS, min(4 * n + _FEWEST_DRAWS, _MOST_DRAWS, _MOST_PRODUCTS / len(observed))))
        sampler = Sampler(kernels, theta, evidence, rng, watched=kernels.visible)
        blocks = sampler.draw(draws, rng.choice(len(evidence), draws, p=shares))
        fitted, squares, error = _in_batches(kernels, Rows(np.concatenate([b.states for b in blocks]), evidence.reals))
        # Three rare states that were never drawn together may still meet about once in as many draws.
        floor, warnings = np.full(len(fitted), 1 / draws), sampler.warnings
        error = np.maximum(error, floor / draws)
    spread = np.sqrt(np.maximum(squares - fitted**2, floor) / n + error)
    standardized = (observed - fitted) / np.where(spread > 0, spread, np.nan)
    return Triplets(
        kernels.visible[_rising(len(kernels.visible))], observed, fitted, error**0.5, standardized, warnings
    )


def _rising(count: int) -> Ints:
    i, j, k = np.ogrid[:count, :count, :count]
    return np.argwhere((i < j) & (j < k))


def _in_batches(kernels: Kernels, drawn: Rows) -> tuple[Floats, Floats, Floats]:
    """The correlations, the mean squares of their products, and the squared error from stretches of the draws."""
    size = math.ceil(len(drawn) / _BATCHES)
    batches = [Patterns.of(drawn.take(part)) for part in chunks(len(drawn), 1, size)]
    sums = np.zeros((3, math.comb(len(kernels.visible), 3)))
    with task("summing triplets", len(batches)) as advance:
        for batch in batches:
            own, squares = _correlations(kernels, batch.rows, batch.counts, with_squares=True)
            # A third moment about the batch's own means is too small by this factor.
            own *= size**2 / ((size - 1) * (size - 2))
            sums += own, squares, own**2
            advance(1)
    mean, squares, second = sums / len(batches)
    return mean, squares, (second - mean**2) / (len(batches) - 1)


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
