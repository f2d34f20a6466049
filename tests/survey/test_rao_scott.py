"""Tests of fit, comparisons and criteria under a survey's design."""

import numpy as np
import pytest
from fits import pairwise
from scipy import stats
from surveys import DESIGN, items, survey, total_covariance

from lpsdsl import DataError, compare, compile_model


def independence(d, domain="binary"):
    return compile_model(f"visible x[{d}] : {domain}\nterm b = each(x)")


def by_the_textbook(data):
    """Rao and Scott (1984) for the independence of three items: X², G², and the design effects."""
    cells = np.eye(8)[items(data) @ [4, 2, 1]]
    n, weights = len(cells), data["w"] / data["w"].sum()
    shares = weights @ cells
    covariance = total_covariance(weights[:, None] * (cells - shares), data["psu"], data["region"])
    spins = 2 * ((np.arange(8)[:, None] >> [2, 1, 0]) & 1) - 1
    margins = shares @ (spins > 0)
    fitted = np.where(spins > 0, margins, 1 - margins).prod(axis=1)
    contrasts = np.column_stack([spins[:, own].prod(axis=1) for own in ([0, 1], [0, 2], [1, 2], [0, 1, 2])])
    scaled = contrasts / shares[:, None]
    effects = np.linalg.solve(contrasts.T @ scaled / n, scaled.T @ covariance @ scaled)
    return n * np.sum((shares - fitted) ** 2 / fitted), 2 * n * shares @ np.log(shares / fitted), effects


def degrees_of_freedom(effects, design_df=26):
    """From the unbiased estimates of (tr E)² and tr E² for a Wishart matrix."""
    moments = [[1, 2 / design_df], [1 / design_df, 1 + 1 / design_df]]
    square, squares = np.linalg.solve(moments, [np.trace(effects) ** 2, np.trace(effects @ effects)])
    return min(square / squares, len(effects))


def test_the_tests_of_fit_are_rao_and_scotts():
    data = survey()
    pearson, deviance, effects = by_the_textbook(data)
    total, df = np.trace(effects), degrees_of_freedom(effects)
    text = " ".join(independence(3).fit(data, **DESIGN).summary().split())
    for statistic in (pearson, deviance):
        assert f"F = {statistic / total:.4f} on {df:.4g} and {26 * df:.5g} df" in text


@pytest.mark.parametrize("domain", ["binary", "spin"])
def test_comparing_with_the_saturated_model_is_the_test_of_fit(domain):
    data = survey()
    _, deviance, effects = by_the_textbook(data)
    total, df = np.trace(effects), degrees_of_freedom(effects)
    models = independence(3, domain), pairwise(3, "binary", "term T = order(3, x)")
    found = compare(*(model.fit(data, **DESIGN) for model in models))
    assert found["lr"][1] == pytest.approx(deviance)
    assert found["p_value"][1] == pytest.approx(stats.f.sf(deviance / total, df, 26 * df), rel=1e-4)


def test_a_table_that_copies_fill_has_no_test_of_fit():
    once = np.random.default_rng(0).random((200, 5)) < 0.35
    data = {f"x{i + 1}": np.repeat(column, 10) * 1 for i, column in enumerate(once.T)}
    models = pairwise(5), pairwise(5, "binary", "term T = order(3, x)")
    fits = [model.fit(data | {"psu": np.arange(2_000) // 50}, cluster="psu") for model in models]
    text = " ".join(fits[0].summary().split())
    assert "too few rows for a p-value" in text and "Rao–Scott" not in text
    assert compare(*fits)["p_value"][1] is None and compare(*fits)["lr"][1] > 0


def test_fits_under_other_designs_are_not_compared():
    data = survey()
    with pytest.raises(DataError, match="other clusters or strata"):
        compare(independence(3).fit(data, weights="w"), pairwise(3).fit(data, **DESIGN))


def test_copies_of_rows_in_one_cluster_add_no_evidence():
    once = {name: column for name, column in survey().items() if name[0] == "x"} | {"psu": np.arange(600)}
    copied = {name: np.repeat(column, 5) for name, column in once.items()}
    fits = [[model.fit(data, cluster="psu") for model in (independence(3), pairwise(3))] for data in (once, copied)]
    assert compare(*fits[1])["p_value"][1] == pytest.approx(compare(*fits[0])["p_value"][1], rel=1e-4)
    for single, fivefold in zip(*fits, strict=True):
        assert (fivefold.aic, fivefold.bic) == pytest.approx((5 * single.aic, 5 * single.bic))
        assert fivefold.bse == pytest.approx(single.bse)
    assert pairwise(3).fit(copied, cluster="psu", se=False).aic is None
