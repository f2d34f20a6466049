"""The log-likelihood of a fit, and the figures that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.budget import budget
from lpsdsl.compiler.tiles import is_protein_sized
from lpsdsl.estimators.mle import exact_cost, exact_is_affordable
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.boundary import cells_in_all, lost_degrees
from lpsdsl.fitting.hidden.identification import generic_rank
from lpsdsl.fitting.missing import rows_answered
from lpsdsl.patterns import Patterns

# A χ² statistic whose mean is too high by this part of its standard deviation rejects 6.5% at a nominal 5%.
TOLERATED_BIAS = 0.15
# A design effect is estimated from the same cells, and comes out too low in the sparse ones.
TOLERATED_BIAS_IN_SURVEY = TOLERATED_BIAS / 2


@dataclass(frozen=True)
class Goodness:
    """`log_z` is given only for a model without given variables. The errors are those of a sampled log Z.

    `df_resid_adjusted` leaves out the cells that weights at infinity empty; it is None where that is not known.
    `sparse` says that the deviance does not follow the χ² law. A sampled log-likelihood is that of the maximum, and
    so includes the `remaining_gain` from the estimate to there.
    """

    df_model: int
    log_likelihood: float | None = None
    log_z: float | None = None
    deviance: float | None = None
    df_resid: int | None = None
    aic: float | None = None
    bic: float | None = None
    log_likelihood_se: float | None = None
    log_z_se: float | None = None
    df_resid_adjusted: int | None = None
    sparse: bool = False
    remaining_gain: float | None = None
    remaining_gain_se: float | None = None


def exact_is_cheap(sample: Sample) -> bool:
    """Cheap in all, or no dearer for each stratum than any other method is for a row."""
    if is_protein_sized(sample.kernels) or not sample.kernels.has_psi:
        return False
    cost = exact_cost(sample)
    cheap_by_row = cost <= budget().likelihood_terms_per_row * sample.strata.count and exact_is_affordable(sample)
    return cost <= budget().likelihood_terms or cheap_by_row


def log_likelihood(sample: Sample, theta: Floats) -> tuple[float, Floats]:
    """The total log-likelihood, and log Z in each stratum."""
    log_z = sample.partition.at(theta).values
    if sample.is_markov:
        return float(sample.patterns.counts @ sample.occasions.at(theta).values), log_z
    return sample.summed(_log_weight, theta) - sample.n * float(sample.stratum_shares @ log_z), log_z


def _log_weight(block: Sample, theta: Floats) -> float:
    counts = block.patterns.counts
    if block.mixture or block.has_gaps:
        return sum(float(counts[rows] @ source.at(theta).values) for rows, source in block.observed)
    return float(counts @ block.batch.at(theta).values)


def _count_sums(patterns: Patterns) -> Floats:
    return np.array([patterns.counts @ np.log(patterns.counts), np.sum(1 / (patterns.counts + 1))])


def deviance_bias(reciprocals: float, empty_cells: float, df: int) -> float:
    """How far the deviance's mean is too high, in its standard deviations. `reciprocals` is Σ 1/(count + 1).

    A cell with a count of N adds about 1/(4(N + 1)) to that mean.
    """
    return (reciprocals + empty_cells) / 4 / math.sqrt(2 * max(df, 1))


def goodness(sample: Sample, theta: Floats, df_model: int, at_maximum: bool) -> Goodness:
    """From the exact log Z."""
    total, log_z = log_likelihood(sample, theta)
    figures = Goodness(df_model, total, None if len(sample.kernels.given) else float(log_z[0]))
    return with_criteria(sample, figures) if at_maximum else figures


def with_criteria(sample: Sample, figures: Goodness) -> Goodness:
    """Adds deviance, AIC and BIC, which presume that `figures` are those of the maximum of the likelihood."""
    total, df_model = figures.log_likelihood, figures.df_model
    assert total is not None
    if not sample.kernels.linear:
        df_model = min(df_model, generic_rank(sample))
    deviance, df_resid, sparse = None, None, False
    cells = cells_in_all(sample)
    has_real = any(variable.domain.kind == "real" for variable in sample.kernels.variables)
    if not (sample.has_gaps or sample.is_markov or has_real or cells is None or cells > 1 << 53):
        (logs, reciprocals), by_stratum = sample.patterns.summed(_count_sums).tolist(), sample.n * sample.stratum_shares
        saturated = logs - float(by_stratum @ np.log(by_stratum))
        deviance = max(0.0, 2 * (saturated - total))
        df_resid = round(cells) - sample.strata.count - df_model
        sparse = deviance_bias(reciprocals, cells - len(sample.patterns), df_resid) > TOLERATED_BIAS
    aic, bic = 2 * df_model - 2 * total, math.log(rows_answered(sample.kernels, sample.patterns)) * df_model - 2 * total
    return replace(figures, df_model=df_model, deviance=deviance, df_resid=df_resid, aic=aic, bic=bic, sparse=sparse)


def with_adjusted_df(sample: Sample, figures: Goodness, infinite: Flags, unpenalised: Flags) -> Goodness:
    """`infinite` weights have no finite estimate."""
    if figures.df_resid is None or (infinite.any() and not sample.kernels.linear):
        return figures
    lost = lost_degrees(sample, unpenalised) if infinite.any() else 0
    return figures if lost is None else replace(figures, df_resid_adjusted=figures.df_resid - lost)
