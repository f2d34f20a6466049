"""Tail probabilities of test statistics."""

from __future__ import annotations

# mpmath comes with sympy and is loaded already, while scipy.special would add a fifth to a small fit's time.
_MOST_DEGREES_FOR_MPMATH = 2_000


def chi_squared_tail(statistic: float, df: int) -> float:
    if df > _MOST_DEGREES_FOR_MPMATH:
        from scipy.special import chdtrc

        return float(chdtrc(df, statistic))
    import mpmath

    return float(mpmath.gammainc(df / 2, statistic / 2, regularized=True))
