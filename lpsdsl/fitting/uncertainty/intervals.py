"""Intervals and standard errors from bootstrap replicates, some of which may be infinite or unknown."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.fitting.record import Bootstrap, FitRecord
from lpsdsl.inference.tails import normal_alpha


def normal_alpha_of(record: FitRecord, alpha: float) -> float:
    """The α for normal or percentile intervals of this fit. It is smaller where a survey has few clusters."""
    return normal_alpha(alpha, record.design_df)


def normal_reach(record: FitRecord, alpha: float) -> float:
    """Half the width of an interval, in standard errors."""
    return -NormalDist().inv_cdf(normal_alpha_of(record, alpha) / 2)


def quantile(draws: Floats, level: float) -> Floats:
    """Each column's quantile, at rank level · (B + 1). An unknown draw counts as beyond the nearer end."""
    count = len(draws)
    if count == 0:
        return np.full(draws.shape[1], np.nan)
    ordered = np.sort(np.where(np.isnan(draws), math.copysign(np.inf, level - 0.5), draws), axis=0)
    rank = min(max(round(level * (count + 1), 9) - 1, 0), count - 1)
    below, above = ordered[math.floor(rank)].astype(float), ordered[math.ceil(rank)].astype(float)
    with np.errstate(invalid="ignore"):
        between = below + (rank % 1) * (above - below)
    return np.where(np.isfinite(between), between, np.nan)


def weight_intervals(bootstrap: Bootstrap, theta: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The bounds for θ. A bound is NaN where it is withheld, or where too many replicates are infinite.

    The replicates repeat the estimator's bias on top of the estimate's, so their percentiles are moved until
    their median lies at the estimate. Weights that can be zeroed pile up at zero, which must stay in place.
    """
    draws = bootstrap.replicates
    shift = theta - quantile(draws, 0.5)
    if bootstrap.inclusion is not None:
        shift[~np.isnan(bootstrap.inclusion)] = 0.0
    shift[~bootstrap.with_interval] = np.nan
    return quantile(draws, alpha / 2) + shift, quantile(draws, 1 - alpha / 2) + shift


def _centred(draws: Floats) -> tuple[Floats, Floats]:
    """The finite draws less their mean, with 0 for the others; and each column's degrees of freedom."""
    finite = np.isfinite(draws)
    counts, values = finite.sum(axis=0), np.where(finite, draws, 0).astype(float)
    values -= values.sum(axis=0) / np.maximum(counts, 1)
    values *= finite
    return values, np.maximum(counts - 1.0, 1.0)


def spread_of(draws: Floats) -> Floats:
    """The standard deviation of each column's finite draws."""
    values, freedom = _centred(draws)
    return np.sqrt(np.einsum("bm,bm->m", values, values) / freedom)


def covariance_of(draws: Floats, se: Floats) -> Floats:
    """NaN for the columns without a standard error."""
    values, freedom = _centred(draws)
    values /= np.sqrt(freedom)
    covariance = values.T @ values
    covariance[np.isnan(se)] = covariance[:, np.isnan(se)] = np.nan
    return covariance
