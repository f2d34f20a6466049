"""Lagged networks, against logistic regressions on columns that were lagged by hand."""

import io

import networkx as nx
import numpy as np
import polars as pl
import pytest
from fits import listed, quiet
from series import kinetic, long_format
from sklearn.linear_model import LogisticRegression

from lpsdsl import DataError, compare, compile_model, load_fit, starter_model
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.kinetic import are_regressions

KINETIC = "time day by person\nvisible x[*] : binary\nterm b = each(x)\nterm A = cross(x, lag(x))\n"
B, A = np.full(3, -0.8), np.array([[1.0, 0, 0], [1.5, 1.0, 0], [0, -1.5, 1.0]])
X = kinetic(60, 40, B, A)


def regressions(before, after):
    fits = [LogisticRegression(C=1e12, tol=1e-10, max_iter=1_000).fit(before, column) for column in after.T]
    return np.concatenate([[fit.intercept_[0] for fit in fits], *(fit.coef_[0] for fit in fits)])


@pytest.fixture(scope="module")
def fit():
    return compile_model(KINETIC, long_format(X)).fit()


def test_the_kinetic_model_is_one_regression_for_each_variable(fit):
    assert fit.theta == pytest.approx(regressions(X[:, :-1].reshape(-1, 3), X[:, 1:].reshape(-1, 3)), abs=1e-5)
    assert fit.nobs == 60 * 39 and list(fit.params)[3:5] == ["A[x1,lag(x1)]", "A[x1,lag(x2)]"]


def test_shuffled_rows_and_skipped_days_lag_within_units_only():
    rng = np.random.default_rng(0)
    present = rng.random((60, 40)) < 0.8
    frame = pl.DataFrame(long_format(X)).filter(present.ravel()).sample(fraction=1, shuffle=True, seed=0)
    fit, usable = compile_model(KINETIC.replace("lag(x)", "lag(x, 2)"), frame).fit(), present[:, 2:] & present[:, :-2]
    assert fit.theta == pytest.approx(regressions(X[:, :-2][usable], X[:, 2:][usable]), abs=1e-5)
    assert "A[x2,lag(x1,2)]" in fit.params and f"{present.sum() - usable.sum()} rows" in fit.summary()


def test_a_lag_stands_wherever_a_given_variable_can():
    model = compile_model(
        "time\nvisible x[3] : binary\ngiven z : real\nterm b = each(x)\nterm s = sum(x[i] == lag(x[i]) for i in x)\n"
        "term d[k] = x[1] * lag(x[2], k) for k in 1..2\nterm t = x[2] * (sum(lag(x)) >= 2)\n"
        "term A = cross(x[3], lag({x[1], z}))\nfix A[x3, lag(x1)] = 0\nrequire x[1] + lag(x[1], 3) <= 1"
    )
    assert model.param_names[3:] == ["s", "d[1]", "d[2]", "t", "A[x3,lag(z)]"]
    assert {"lag(x1,3)", "lag(x2,2)", "lag(z)"} < {str(symbol) for symbol in model.log_weight.free_symbols}


def test_only_the_lags_in_use_cost_rows():
    data = long_format(X) | {"x3": np.where(np.arange(2_400) % 2, np.nan, X[:, :, 2].ravel())}
    assert compile_model(KINETIC.replace("lag(x)", "lag(x[1])"), data).fit().nobs == 60 * 39


DAYS = np.datetime64("2024-01-20") + np.arange(40)
SPELLINGS = {
    "dates": [str(day) for day in DAYS],
    "day first": [day.item().strftime("%d/%m/%Y") for day in DAYS],
    "month first": [f"{day.item().month}/{day.item().day}/24" for day in DAYS],
    "month names": [day.item().strftime("%d-%b-%y") for day in DAYS],
    "evenings": [f"{day} {19 + i * 7 % 5}:{i * 13 % 60:02}" for i, day in enumerate(DAYS)],
    "months": [str(month) + "-01" for month in np.datetime64("2020-01") + np.arange(40)],
    "names": [f"wave{i}" for i in range(40)],
    "every other year": list(range(1980, 2060, 2)),
    "rounded frames": [round(i / 30, 3) for i in range(40)],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_as_people_write_them(spelling, fit):
    other = compile_model(KINETIC, long_format(X) | {"day": SPELLINGS[spelling] * 60}).fit()
    assert other.theta == pytest.approx(fit.theta) and listed(other.bse) == pytest.approx(listed(fit.bse))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,0\nb,1,1\na,1,1", r"line 2 and .*line 4 are the same occasion"),
        ("a,1,0\na,2,1\na,soon,1", r"line 4, column `day`: `soon`"),
        ("a,1,0\na,,1", r"line 3, column `day`: an empty cell is missing"),
        ("a,1,0\n,2,1", r"line 3, column `person`"),
        ("a,01/02/2024,0\na,02/02/2024,1", r"line 2.*day or its month first"),
        ("a,2024-01-30,0\na,2024-02-30,1", r"line 3.*cannot be read as a time"),
        ("a,0,0\na,1.3,1\na,3.1,1\na,3.7,0\na,6.4,0", r"not evenly spaced"),
        ("a,1,0\nb,1,1", r"no row .* has all the earlier occasions"),
    ],
)
def test_bad_times_are_named_with_their_lines(rows, message):
    with pytest.raises(DataError, match=message):
        compile_model(KINETIC, io.StringIO("person,day,x1\n" + rows))


def test_a_saved_fit_reads_new_rows_with_its_own_step(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    opened, data = load_fit(tmp_path / "fit.json"), long_format(X)
    assert opened.summary() == fit.summary() and opened.score(data) * fit.nobs == pytest.approx(fit.llf)
    with pytest.raises(DataError, match="earlier occasions"):
        opened.score(data | {"day": 2 * data["day"]})


def test_selection_centrality_exports_and_picture_keep_direction():
    fit = compile_model(KINETIC + "term J = pairs(x)", long_format(X)).fit(select="ebic")
    weights = np.reshape(fit.theta[3:12], (3, 3))
    assert ((weights != 0) == (A != 0)).all() and not fit.theta[12:].any()
    nodes, others = fit.centrality().nodes, np.abs(weights - np.diag(weights.diagonal()))
    assert nodes["in_strength"].to_numpy() == pytest.approx(others.sum(axis=1))
    assert nodes["out_strength"].to_numpy() == pytest.approx(others.sum(axis=0))
    graph = nx.parse_graphml(fit.export("graphml"))
    assert nx.to_numpy_array(graph, ["x1", "x2", "x3"]) == pytest.approx(weights.T)
    matrix = pl.read_csv(io.StringIO(fit.export("matrix"))).to_numpy()[:, 1:].astype(float)
    assert matrix[3:, :3] == pytest.approx(weights.T) and not matrix[:3].any()
    [heads] = [each for each in fit.plot().axes[0].collections if type(each).__name__ == "PolyCollection"]
    assert len(heads.get_paths()) == 5


def test_a_series_that_is_run_forward_gives_its_weights_back(fit):
    rows = fit.sample(seed=0, given=long_format(np.zeros((300, 30, 3), int)))
    again = compile_model(KINETIC, rows).fit()
    assert np.abs((again.theta - fit.theta) / listed(again.bse)).max() < 3
    assert rows.filter(pl.col("day") == 1).select("x1", "x2", "x3").to_numpy().sum() == 0
    assert fit.sample(5, seed=0).columns == ["person", "day", "x1", "x2", "x3"]


@quiet
def test_models_of_different_depths_are_compared_on_the_same_rows():
    table = compare(KINETIC, KINETIC + "term B = cross(x, lag(x, 2))", data=long_format(X))
    assert table["lr_df"][1] == 9
    assert table["log_likelihood"][0] == pytest.approx(compile_model(KINETIC, long_format(X[:, 1:])).fit().llf)


@quiet
def test_init_recognises_long_format():
    assert "\ntime day by person\n" in starter_model(long_format(X))
    assert "\ntime day by person\n" in starter_model(long_format(kinetic(4, 400, B, A)))


@quiet
@pytest.mark.parametrize("domain", ["binary", "spin", "2..3"])
def test_many_regressions_agree_with_the_general_likelihood(domain, limit):
    rng = np.random.default_rng(0)
    x = kinetic(40, 30, np.full(14, -0.5), rng.normal(0, 0.3, (14, 14)))
    data = long_format(x + 2 * (domain == "2..3")) | {"z": rng.normal(50, 20, 1_200), "w": 1 + np.arange(1_200) % 3}
    source = (
        KINETIC.replace("binary", domain) + "given z : real\nterm g = cross(x, z)\nterm t = 3 * x[1] * lag(x[2]) * z\n"
    )
    model = compile_model(source + "fix A[x1, lag(x2)] = 0.3\nprior g ~ normal(0, 0.01)", data, weights="w")
    quick = model.fit()
    assert are_regressions(Sample(model._compiled.kernels, model._compiled.dataset.patterns))
    limit(overhead=np.inf)
    general = model.fit()
    assert quick.theta == pytest.approx(general.theta, abs=1e-5) and quick.llf == pytest.approx(general.llf)
    assert listed(quick.bse) == pytest.approx(listed(general.bse), rel=1e-4, nan_ok=True)
