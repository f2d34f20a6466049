"""`compare` on model files, and its bootstrap test."""

import json

import numpy as np
import polars as pl
import pytest
from class_models import GSS82, GSS82_ROWS, MODEL, drawn, model
from fits import coins, quiet
from scipy.stats import chi2

from lpsdsl import FitError, compare, compile_model
from lpsdsl.comparison.bootstrap import NullData
from lpsdsl.comparison.entries import Entry
from lpsdsl.fitting.methods import method_class

BINARY = MODEL.format(domain="binary")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.bm").write_text(BINARY)
    pl.DataFrame(drawn(200)).cast(pl.Int8).write_csv("d.csv")


def test_the_class_counts_of_gss82():
    source = MODEL.format(domain="categorical")
    found = compare(source, data=GSS82_ROWS, counts=GSS82, constants={"K": range(1, 5)})
    assert found["log_likelihood"].round(3).to_list() == [-2872.230, -2783.268, -2754.545, -2746.621]
    assert found["df_resid"].to_list() == [29, 22, 15, 8] and set(found["method"]) == {"mle"}
    assert found.select("name", "entropy", "smallest_share").row(1) == pytest.approx(("K=2", 0.7033, 0.1923), abs=1e-4)


def test_a_series_is_fitted_by_one_estimator():
    rows, source = coins(200_000, 2), "const D = 1\nvisible x[2] : binary\nterm b[i] = x[i] for i in 1..D"
    assert compile_model(source).fit(rows).method == "lps"
    assert compare(source, data=rows, constants={"D": [1, 2]})["method"].to_list() == ["mle", "mle"]


def test_the_bootstrap_test_finds_a_second_class(files, command):
    run = command("compare", "m.bm", "--data", "d.csv", "--set", "K=1..2", "--bootstrap", 19, "--restarts", 1, "--json")
    one, two = json.loads(run.out)["fits"]
    assert (one["p_value"], two["against"], two["p_value"]) == (None, "K=1", 0.05)


def test_the_bootstrap_gives_the_chi_squared_law_where_that_holds():
    small, rows = "visible x[3] : binary\nterm b = each(x)\n", coins(300, 3)
    found = compare(small, small + "term J = pairs(x)", data=rows, bootstrap=59).row(1, named=True)
    assert found["p_value"] == pytest.approx(chi2.sf(found["lr"], 3), abs=0.15)


@quiet
def test_replicates_keep_the_covariates_and_the_missing_cells():
    rows = drawn(150, gaps=0.1, slope=1)
    models = [model(rows, k, "given z : real", "term g = class * z") for k in (2, 3)]
    entries = [Entry("", m._kernels, m.fit(restarts=1)._record, m._compiled.dataset.patterns) for m in models]
    gaps = np.isnan(np.column_stack(list(rows.values())[:5]))
    for replicate in NullData(*entries).draw(np.random.default_rng(0)):
        kept = zip(replicate.reals[6][replicate.states[:, 6]], (replicate.states[:, :5] < 0).tolist(), strict=True)
        assert sorted(kept) == sorted(zip(rows["z"], gaps.tolist(), strict=True))


def test_a_replicate_that_fails_counts_against_the_larger_model(monkeypatch):
    def degenerate(*arguments):
        raise np.linalg.LinAlgError("singular")

    rows = drawn(150)
    fits = [model(rows, k).fit(restarts=1) for k in (1, 2)]
    monkeypatch.setattr(method_class("mle"), "fit", degenerate)
    with pytest.warns(match=r"19 replicates failed.*degenerate: singular \(19\)"):
        assert compare(*fits, data=rows, bootstrap=19)["p_value"][1] == 1


@quiet
def test_a_survey_gets_criteria_for_its_design_and_no_bootstrap():
    # Each row is there twice, in one cluster, so the criteria are twice those of the rows taken once.
    once = drawn(200)
    twice = {name: np.tile(column, 2) for name, column in (once | {"id": np.arange(200)}).items()}
    plain, clustered = (
        compare(BINARY, data=rows, constants={"K": [1, 2]}, cluster=by) for rows, by in ((once, None), (twice, "id"))
    )
    assert clustered["bic"].to_numpy() == pytest.approx(2 * plain["bic"].to_numpy(), rel=0.005)
    with pytest.raises(FitError, match="does not hold for a survey"):
        compare(BINARY, data=twice, constants={"K": [1, 2]}, cluster="id", bootstrap=19)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.bm --set K=1..3", "give the --data"),
        ("m.bm --data d.csv", "give a range"),
        ("m.bm --data d.csv --set K=3..1", "range of K is empty"),
        ("m.bm --data d.csv --set K=1..99999999999", "more than 200 fits"),
        ("m.bm --data d.csv --set K=1-3", "a range (1..5)"),
        ("m.bm --data d.csv --set L=1..3", "`L`"),
        ("m.bm --data d.csv --set K=1..2 --bootstrap 5", "could never reach 0.05"),
        ("m.bm m.bm --data d.csv --bootstrap 19", "as many weights"),
    ],
)
def test_mistakes_are_named(files, command, line, message):
    run = command("compare", *line.split())
    assert run.status == 2 and message in run.err
