"""`compare` and the deviance on sparse tables, on rows with gaps, and between sampled fits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fits import coins, pairwise, quiet
from scipy import stats

from lpsdsl import DataError, compare, compile_model

pytestmark = quiet
LEVELS = "visible x[3] : {1, 2, 3, 4}\n"
EACH, PAIRS = LEVELS + "term b = each(x)\n", LEVELS + "term b = each(x), pairs(x)\n"


def sparse_table():
    return np.random.default_rng(4).integers(1, 5, (30, 3))


def test_a_sparse_table_gets_the_bootstraps_p_value_even_from_saved_fits():
    table, rng = sparse_table(), np.random.default_rng(0)
    small, large = (compile_model(text).fit(table, method="mle") for text in (EACH, PAIRS))
    test = compare(small, large).row(1, named=True)
    by_permutation = [compile_model(PAIRS).fit(rng.permuted(table, axis=0), method="mle").llf for _ in range(60)]
    assert test["replicates"] and stats.chi2.sf(test["lr"], 27) < test["p_value"] / 2
    assert test["p_value"] == pytest.approx(np.mean(np.array(by_permutation) >= large.llf), abs=0.2)


def test_a_sparse_table_with_a_covariate_has_no_p_value_without_its_rows():
    data = {f"x{i}": column for i, column in enumerate(sparse_table().T)} | {"g": np.arange(30) % 2}
    texts = [text.replace("x[3]", "x[*]") + "given g : binary\nterm c = cross(x, g)" for text in (EACH, PAIRS)]
    fits = [compile_model(text, data).fit(method="mle") for text in texts]
    assert compare(*fits)["p_value"][1] is None and compare(*fits, data=data)["p_value"][1] > 0


def test_the_deviance_has_no_p_value_where_many_cells_are_small():
    model = compile_model("visible x[9] : binary\nterm b = each(x)")
    few, many = (" ".join(model.fit(coins(n, 9), method="mle").summary().split()) for n in (2_600, 60_000))
    assert "too few rows for a p-value" in few and "502 df, p =" in many


def test_an_empty_margin_takes_its_degrees_of_freedom():
    table = {"a": ["A", "A", "B", "B"], "b": ["u", "v", "u", "v"], "n": [20, 10, 12, 18]}
    texts = [f"visible a : {{A, B, C}}\nvisible b : {{u, v}}\nterm t = {kind}(a, b)" for kind in ("each", "all")]
    test = compare(*texts, data=table, counts="n").row(1, named=True)
    expected = stats.chi2_contingency([[20, 10], [12, 18]], correction=False, lambda_="log-likelihood")
    assert (test["lr"], test["lr_df"], test["p_value"]) == pytest.approx((expected.statistic, 1, expected.pvalue))


@pytest.mark.parametrize("design", [{}, {"weights": "w"}])
def test_models_are_fitted_to_the_rows_that_all_of_them_can_use(design):
    rng = np.random.default_rng(0)
    data = {"y": rng.integers(2, size=200), "age": rng.normal(size=200), "w": rng.uniform(1, 2, 200)}
    data["age"][:30] = np.nan
    texts = "visible y : binary\nterm b = y", "visible y : binary\ngiven age : real\nterm b = y, y * age"
    with pytest.warns(match="Every model is fitted to the 170 of 200 rows that have a value for age") as caught:
        table = compare(*texts, data=data, **design)
    kept = compare(*texts, data={name: column[30:] for name, column in data.items()}, **design)
    assert len(caught) == 1 and table["log_likelihood"].to_list() == pytest.approx(kept["log_likelihood"].to_list())
    with pytest.raises(DataError, match=r"compare the models' \.bm files, with --data"):
        compare(*(compile_model(text, data).fit() for text in texts))


@pytest.mark.parametrize("given", ["", "given g : binary\nterm c = cross(x, g)"])
def test_two_sampled_likelihoods_differ_as_the_exact_ones_do(given, limit):
    table = coins(20_000, 9, 0.3)
    data = {f"x{i}": table[:, i] | table[:, i + 1] for i in range(8)} | ({"g": table[:, 8]} if given else {})
    text = f"visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n{given}\n"
    fits = [compile_model(text + more, data).fit(method="pl") for more in ("", "term T = x[1] * x[3] * x[7]")]
    exact = fits[1].llf - fits[0].llf
    limit(terms=-1, terms_per_row=-1, likelihood_terms=0, likelihood_terms_per_row=0)
    fits = [fit.model.fit(data, method="pl") for fit in fits]
    table = compare(*fits, data=data)
    assert fits[0].llf is None and 0 < max(table["log_likelihood_se"]) < 1.5
    assert np.diff(table["log_likelihood"])[0] == pytest.approx(exact, abs=3)


def test_sampled_fits_are_bridged_when_only_one_has_a_covariate(limit):
    table = coins(5_000, 7, 0.3)
    data = {f"x{i}": table[:, i] | table[:, i + 1] for i in range(6)} | {"g": np.arange(5_000) % 2}
    text = 'visible x[*] : binary from "x*"\nterm b = each(x)\nterm J = pairs(x)\n'
    models = [compile_model(text + more, data) for more in ("", "given g : binary\nterm c = cross(x, g)")]
    exact = np.diff([model.fit(method="mle").llf for model in models])
    limit(terms=-1, terms_per_row=-1, likelihood_terms=0, likelihood_terms_per_row=0)
    fits = [model.fit(method="mcmle") for model in models]
    for order in (1, -1):
        assert np.diff(compare(*fits[::order], data=data)["log_likelihood"]) == pytest.approx(order * exact, abs=1)


@pytest.mark.parametrize(("rows", "origin"), [(30, "in which each column is permuted"), (90, "drawn from the smaller")])
def test_the_note_says_where_the_data_sets_come_from(rows, origin, run_on):
    table = pd.DataFrame(np.random.default_rng(4).integers(1, 5, (rows, 3)), columns=["x1", "x2", "x3"])
    Path("each.bm").write_text(EACH, encoding="utf-8")
    result = run_on(PAIRS, table, "compare each.bm m.bm --data d.csv --bootstrap 19")
    assert any(f"19 data sets {origin}" in note for note in json.loads(result.out)["notes"])


@pytest.mark.parametrize("se", [True, False])
def test_mcmle_calls_a_weight_infinite_if_a_cell_of_three_variables_is_empty(se):
    table = coins(500, 4)
    fit = pairwise(4, "binary", "term T = x[1] * x[2] * x[3], x[2] * x[3] * x[4]")
    fit = fit.fit(table[table[:, :3].sum(axis=1) < 3], method="mcmle", se=se)
    assert fit.to_frame()["status"].to_list() == ["estimated"] * 10 + ["infinite", "estimated"]
