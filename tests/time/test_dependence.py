"""Rows that depend on those before them, where the model does not say so."""

import numpy as np
import pytest
from fits import codes, coins, listed, pairwise, quiet
from series import sticky

pytestmark = quiet


def test_errors_allow_for_sticky_rows():
    x, stay = sticky(20_000, 6), 0.9
    fit = pairwise(6).fit(x)
    assert "rows-in-time" in codes(fit)
    # A product of two independent columns has the autocorrelation stay^(2k) at lag k.
    expected = np.sqrt((1 + stay**2) / (1 - stay**2) / len(x)) / 0.24
    assert listed(fit.bse)[6:].mean() == pytest.approx(expected, rel=0.08)
    assert fit.theta == pytest.approx(pairwise(6).fit(np.random.default_rng(0).permutation(x), "mle").theta)


def correlated(n=3_000, d=5):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(n, 1)) + rng.normal(size=(n, d)) > 0).astype(int)


def shuffled_patterns(x):
    return np.random.default_rng(1).permutation(2 ** x.shape[1])[x @ 2 ** np.arange(x.shape[1])]


SORTINGS = {
    "by every column": lambda x: np.lexsort(x.T),
    "downwards, by columns in another order": lambda x: np.lexsort(-x.T[[2, 0, 4, 1, 3]]),
    "by one column": lambda x: np.argsort(x[:, 2], kind="stable"),
    "by two columns": lambda x: np.lexsort(x.T[:2]),
    "by the total": lambda x: np.argsort(x.sum(axis=1), kind="stable"),
    "by the total, then every column": lambda x: np.lexsort([*x.T, x.sum(axis=1)]),
    "by town, then every column": lambda x: np.lexsort([*x.T, np.arange(len(x)) % 30]),
    "by town, then two columns": lambda x: np.lexsort([*x.T[:2], np.arange(len(x)) % 30]),
    "by town, then one column": lambda x: np.lexsort([x[:, 0], np.arange(len(x)) % 30]),
    "equal rows together": lambda x: np.argsort(shuffled_patterns(x)),
}


@pytest.mark.parametrize("sorting", SORTINGS)
def test_sorted_rows_keep_their_errors(sorting):
    x = correlated()
    plain, ordered = (pairwise(5).fit(rows, "mle") for rows in (x, x[SORTINGS[sorting](x)]))
    assert not ordered.warnings and ordered.bse == plain.bse


def test_independent_rows_raise_no_alarm():
    fits = (pairwise(4).fit(coins(n, 4, chance, n), "pl") for n in (30, 200, 5_000) for chance in (0.03, 0.5))
    assert not any("rows-in-time" in codes(fit) for fit in fits)


def test_named_clusters_prevail():
    x = sticky(4_000, 3)
    fit = pairwise(3).fit(x, cluster=np.arange(len(x)) // 100)
    assert not fit.warnings and "40 clusters" in fit.summary()
