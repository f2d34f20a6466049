"""Tail probabilities of test statistics."""

from __future__ import annotations

import math

# mpmath comes with sympy and is loaded already, while scipy.special would add a fifth to a small fit's time.
_MOST_DEGREES_FOR_MPMATH = 2_000


def chi_squared_tail(statistic: float, df: float) -> float:
    if df > _MOST_DEGREES_FOR_MPMATH:
        from scipy.special import chdtrc

        return float(chdtrc(df, statistic))
    import mpmath

    return float(mpmath.gammainc(df / 2, statistic / 2, regularized=True))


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
