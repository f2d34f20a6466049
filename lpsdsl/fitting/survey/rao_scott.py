"""Rao and Scott's second-order correction, which turns a χ² statistic of weighted, clustered rows into an F."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.survey.record import FTest
from lpsdsl.inference.design import design_covariance
from lpsdsl.inference.tails import f_tail


def corrected(statistic: float, effects: Floats, rank: int, df: int, design_df: int) -> FTest | None:
    """F = statistic / (df · the mean design effect), on about (Σ δ)² / Σ δ² degrees of freedom.

    The square matrix `effects` has `rank` eigenvalues δ above 0: the design effects of some or all of the `df`.
    """
    total, squares = float(np.trace(effects)), float(np.sum(effects * effects.T))
    if not (rank > 0 and df > 0 and total > 1e-12):
        return None
    # Noise spreads the estimated effects, so Satterthwaite's count is too low. Huynh and Feldt (1976) remove that bias.
    count = total**2 / squares
    if count < design_df - 1e-9:
        count = min(max(((design_df + 1) * count - 2) / (design_df - count), count), rank)
    value, freedom = statistic * rank / (total * df), count * df / rank
    return FTest(value, freedom, freedom * design_df, f_tail(value, freedom, freedom * design_df))


def ratio_test(
    statistic: float, information: Floats, covariance: Floats, within: Floats, df: int, design_df: int
) -> FTest | None:
    """Of a fit with this information and covariance, against the smaller model spanned by the columns of `within`."""
    through = information @ within
    tested = information - through @ np.linalg.pinv(within.T @ through, 1e-12, hermitian=True) @ through.T
    return corrected(statistic, covariance @ tested, df, df, design_df)


def table_tests(sample: Sample, theta: Floats, deviance: float, df: int) -> tuple[FTest | None, FTest | None]:
    """The tests of fit, by the deviance and by Pearson's X². An empty cell is taken to be like the others."""
    design, strata, shares = sample.patterns.design, sample.strata, sample.shares
    assert design
    psi, roots = sample.batch.at(theta), np.sqrt(shares)
    log_z = sample.kernels.partition.on(strata.rows).at(theta).values
    fitted = np.exp(psi.values - strata.spread(log_z)) * strata.spread(strata.sums(shares))
    pearson = max(0.0, sample.n * float(shares @ (shares / fitted) - 1))

    statistics = np.vstack(
        [psi.whole_jacobian() / sample.scale[:, None], strata.of_row == np.arange(strata.count)[:, None]]
    )
    basis, lengths, _ = np.linalg.svd((statistics * roots).T)
    # The standardised residuals that the model leaves free.
    free = basis[:, np.count_nonzero(lengths > 1e-9 * lengths[0]) :].T
    effects = design_covariance(design, [(slice(None), free / roots)], len(free)) / sample.n
    return corrected(deviance, effects, len(free), df, design.df), corrected(pearson, effects, len(free), df, design.df)
