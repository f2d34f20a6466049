"""Tail probabilities of test statistics."""

from __future__ import annotations

import math

import numpy as np


def chi_squared_tail(statistic: float, df: int) -> float:
    """Σ e⁻ˣ xᵏ / k! over k = df/2 - 1, df/2 - 2, … ≥ 0 at x = statistic/2, plus erfc √x if df is odd.

    This finite sum spares every summary the import of scipy, which would add a fifth to a small fit's time.
    """
    half, first = max(statistic, 1e-300) / 2, df % 2 / 2
    powers = np.arange(first, df / 2 - 0.75)
    log_factorials = math.lgamma(first + 1) + np.cumsum(np.log(np.maximum(powers, 1)))
    terms = np.exp(powers * math.log(half) - half - log_factorials)
    return min(1.0, float(terms.sum()) + df % 2 * math.erfc(math.sqrt(half)))


def f_tail(statistic: float, df: float, df_denominator: float) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(df, df_denominator, statistic))


def two_sided_tail(ratio: float, df: int | None) -> float:
    """Of an estimate over its error: by Student's t, or by the normal law if there are no `df`."""
    return math.erfc(abs(ratio) / math.sqrt(2)) if df is None else f_tail(ratio**2, 1, df)


def normal_alpha(alpha: float, df: int | None) -> float:
    """The α at which a normal interval is as wide as Student's is at this one."""
    if df is None:
        return alpha
    from scipy.special import stdtrit

    return max(two_sided_tail(float(stdtrit(df, alpha / 2)), None), 1e-300)
