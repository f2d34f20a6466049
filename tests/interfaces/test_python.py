"""compile_model, Model and Fit."""

import copy
import inspect
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lpsdsl
from lpsdsl import DataError, FitError, ModelError, compile_model, load_fit

EXAMPLE = Path(__file__).parents[2] / "examples" / "second_order.bm"
DATA = EXAMPLE.with_suffix(".csv")
FRAME = pd.read_csv(DATA)


@pytest.fixture(scope="module")
def fit():
    return compile_model(EXAMPLE, DATA).fit(method="mle")


def test_the_public_names_are_these_and_each_is_documented():
    errors = {"LpsdslError", "ModelError", "DataError", "FitError", "LpsdslWarning"}
    assert set(lpsdsl.__all__) == errors | {
        "starter_model",
        "compile_model",
        "load_fit",
        "compare",
        "contrast",
        "plot",
        "Model",
        "Fit",
        "Distribution",
    }
    assert all(inspect.getdoc(getattr(lpsdsl, name)) for name in lpsdsl.__all__)


@pytest.mark.parametrize("source", [EXAMPLE, str(EXAMPLE), EXAMPLE.read_text()], ids=["path", "name", "text"])
@pytest.mark.parametrize(
    "data", [str(DATA), FRAME, FRAME.to_dict("list"), FRAME.to_numpy()], ids=lambda d: type(d).__name__
)
def test_every_kind_of_source_and_data_gives_one_fit_and_is_left_unchanged(source, data, fit):
    before = copy.deepcopy(data)
    np.testing.assert_array_equal(compile_model(source, data).fit(data, "mle").theta, fit.theta)
    assert np.array_equal(np.asarray(before), np.asarray(data))


def test_models_and_fits_survive_pickling_and_saving(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    for again in (pickle.loads(pickle.dumps(fit)), load_fit(tmp_path / "fit.json")):
        assert again.summary() == fit.summary()
        np.testing.assert_allclose(again.cov_params(), fit.cov_params(), rtol=1e-12)
    model = pickle.loads(pickle.dumps(fit.model))
    assert model.statistics == fit.model.statistics
    np.testing.assert_array_equal(model.fit(FRAME, "mle").theta, fit.theta)


def test_a_fit_cannot_be_changed_through_what_it_returns(fit):
    before = fit.summary()
    fit.theta[:] = 0
    fit.cov_params()[:] = 0
    fit.params.clear()
    assert fit.summary() == before


def test_rows_keep_their_order(fit):
    rows = FRAME.head(20)
    np.testing.assert_array_equal(fit.model.phi(rows)[:, :6], rows.to_numpy())
    np.testing.assert_allclose(fit.model.psi(fit.theta, rows), fit.model.phi(rows) @ fit.theta)


def test_a_smaller_models_fit_starts_a_larger_one(fit):
    smaller = compile_model("visible x[6] : spin\nterm b = each(x)").fit(FRAME)
    np.testing.assert_allclose(fit.model.fit(FRAME, "mle", start=smaller).theta, fit.theta, atol=1e-8)


@pytest.mark.parametrize("method", ["auto", "lps", "halo", "mle", "pl", "rm", "ps", "cd"])
def test_a_model_whose_weights_are_all_fixed_can_be_fitted(method):
    fit = compile_model("visible x1 : spin\nterm b = x1\nfix b = 0.25").fit({"x1": [1, 1, -1]}, method)
    assert (fit.params, len(fit.theta)) == ({"b": 0.25}, 0)
    assert fit.llf == pytest.approx(0.25 - 3 * np.log(2 * np.cosh(0.25)))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda model: model.fit(), DataError, "no data"),
        (lambda model: model.fit(FRAME, metod="pl"), FitError, "unknown option `metod`; did you mean `method`"),
        (lambda model: model.fit(FRAME, max_iter=2.5), FitError, "whole number"),
        (lambda model: model.fit(FRAME, start=[1, 2]), FitError, r"shape \(21,\)"),
        (lambda model: model.fit(FRAME, "cd", max_iter=2).cov_params(), FitError, "no formula"),
        (lambda model: model.objective(FRAME, "mf"), FitError, "no risk function"),
        (lambda model: model.psi([np.nan] * 21, FRAME), FitError, r"b\[x1\] is not"),
        (lambda model: model.phi([[1, 1, 1, np.nan, 1, 1]]), DataError, "row 1 has no value for x4"),
        (lambda model: model.with_params({"b[x1]": 1}), FitError, "no value is given for b"),
        (lambda model: compile_model("visible x[*] : spin\nterm b = each(x)"), ModelError, "from the data"),
        (lambda model: compile_model("absent.bm"), ModelError, "cannot read"),
        (lambda model: compile_model(3), ModelError, "text or a path"),
    ],
)
@pytest.mark.filterwarnings(r"ignore:\[not-converged")
def test_a_wrong_call_names_its_cause(call, error, cause, fit):
    with pytest.raises(error, match=cause):
        call(fit.model)


def test_fits_of_one_table_compare_however_their_models_were_compiled():
    source, rows = "visible x[6] : spin\nterm b = each(x)", (FRAME.to_numpy() + 1) // 2
    with_data, without = compile_model(source, rows).fit(method="mle"), compile_model(source).fit(rows, "mle")
    assert lpsdsl.compare(with_data, without)["aic"].to_list() == pytest.approx([with_data.aic] * 2)


@pytest.mark.parametrize("variables", ['x[2] : binary from "q*"', 'x[2] : binary from "q1", "q2"'])
def test_a_model_compiled_without_data_takes_the_columns_and_spellings_of_its_fit(variables, tmp_path):
    data = FRAME[["x1", "x2"]].replace({-1: "no", 1: "yes"}).set_axis(["q1", "q2"], axis=1)
    fit = compile_model(f"visible {variables}\nterm b = each(x), pairs(x)").fit(data, method="mle")
    fit.save(tmp_path / "fit.json")
    for each in (fit, load_fit(tmp_path / "fit.json")):
        assert each.score(data) * len(data) == pytest.approx(fit.llf)
        assert set(each.sample(50, seed=0)["q1"]) == {"no", "yes"}
