"""Replicate weights, finite populations and domains, against formulas for a 2 × 2 table."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

import lpsdsl
from lpsdsl import DataError, compile_model, load_fit
from lpsdsl.data import starter_model

TABLE = "visible x, y : binary\nterm b = each(x, y)\nterm J = x * y"
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RNG.integers(0, 2, 330), "w": RNG.uniform(20, 90, 330), "age": RNG.integers(5, 80, 330)})
ROWS["y"] = (RNG.random(330) < 0.3 + 0.3 * ROWS.x) * 1
PSU, SIGNS = np.arange(330) % 22, hadamard(16)[1:12]
HALVES = SIGNS[PSU // 2] * np.where(PSU % 2, 1, -1)[:, None]
# Each method's factors, and the scale of its squared deviations.
METHODS = {
    "jk1": ((PSU[:, None] != np.arange(22)) * 22 / 21, 21 / 22),
    "brr": (1.0 + HALVES, 1 / 16),
    "fay=0.3": (1 + 0.7 * HALVES, 1 / (16 * 0.49)),
    "sdr": (1 + (SIGNS[PSU % 11] - SIGNS[(PSU + 1) % 11]) / 8**0.5, 4 / 16),
    "bootstrap": (RNG.multinomial(21, np.full(22, 1 / 22), 30).T[PSU] * 22 / 21, 1 / 29),
}


def shipped(method):
    data = ROWS.join(pd.DataFrame(METHODS[method][0] * ROWS.w.to_numpy()[:, None]).round(6).add_prefix("rw"))
    return data, {"weights": "w", "replicate_weights": "rw*", "replicate_method": method}


def figures(data, column):
    """The log odds ratio, and P(y = 1)."""
    cells = data.groupby(["x", "y"])[column].sum().to_numpy()
    return np.array([np.log(cells) @ [1, -1, -1, 1], cells[1::2].sum() / cells.sum()])


@pytest.mark.parametrize("method", METHODS)
def test_errors_are_the_spread_of_the_replicates_in_a_domain(method, tmp_path):
    data, design = shipped(method)
    compile_model(TABLE, data, where="age>=18", **design).fit().save(tmp_path / "fit.json")
    fit, adults = load_fit(tmp_path / "fit.json"), data[data.age >= 18]
    deviations = np.array([figures(adults, name) for name in data.filter(like="rw")]) - figures(adults, "w")
    errors = fit.bse["J"], fit.query("y", intervals=True)["std_err"][1]
    assert errors == pytest.approx(np.sqrt(METHODS[method][1] * (deviations**2).sum(axis=0)), rel=1e-4)
    assert f"t on {np.linalg.matrix_rank(METHODS[method][0]) - 1} df" in " ".join(fit.summary().split())


@pytest.mark.parametrize("method", METHODS)
def test_init_recognises_the_replicates(method):
    options = starter_model(shipped(method)[0].rename(columns={"w": "pweight"})).options
    assert (options.weights, options.replicate_weights, options.replicate_method) == ("pweight", "rw*", method)


@pytest.mark.parametrize("method", ["jk1", "brr"])
def test_resampling_follows_the_replicates(method):
    data, design = shipped(method)
    model = compile_model(TABLE, data, **design)
    assert model.fit(bootstrap=150).bse["J"] == pytest.approx(model.fit().bse["J"], rel=0.25)
    assert model.fit(select="ebic").params["J"] > 0
    tests = lpsdsl.contrast(TABLE + "\nprior J ~ normal(0, 2)", data.assign(g=data.age > 40), "g", 39, **design)
    assert tests.max_difference.p > 0.05


def test_a_finite_population_gives_the_textbook_error_also_of_few_rows():
    data = pd.DataFrame({"y": [1] * 4 + [0] * 6 + [1] * 9 + [0] * 3, "s": [0] * 10 + [1] * 12})
    data = data.assign(N=np.where(data.s, 20, 80), w=np.where(data.s, 20 / 12, 8))
    fit = compile_model("visible y : binary\nterm b = y", data, weights="w", strata="s", fpc="N").fit()
    variance = 0.8**2 * (1 - 10 / 80) * 0.4 * 0.6 / 9 + 0.2**2 * (1 - 12 / 20) * 0.75 * 0.25 / 11
    assert fit.query("y", intervals=True)["std_err"][1] == pytest.approx(variance**0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"replicate_weights": "wt*"}, "no column `wt\\*`"),
        ({"replicate_method": None}, "needs the survey's --replicate-method"),
        ({"replicate_method": "fay=1"}, "RHO below 1"),
        ({"weights": None}, "take both"),
        ({"weights": "one"}, "multiply them by the weights"),
        ({"cluster": "age"}, "leave out --cluster"),
        ({"replicate_weights": None, "replicate_method": None, "fpc": "one"}, "has 1, but 330 rows were drawn"),
        ({"replicate_weights": None, "replicate_method": None, "fpc": "age"}, "several values"),
        ({"where": "age>old"}, "takes a number"),
        ({"where": "age"}, "NAME=VALUE"),
        ({"where": "age>200"}, "should be > `200`"),
        ({"where": "note<3"}, "`x` cannot be compared"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, cause):
    data, design = shipped("brr")
    with pytest.raises(DataError, match=cause):
        compile_model(TABLE, data.assign(one=1, note="x"), **design | options)


def test_conditions_combine_and_a_missing_cell_passes_none():
    data = ROWS.assign(age=ROWS.age.mask(ROWS.index < 30), **{"a>": ROWS.x, "size": np.where(ROWS.y, "<=4", ">4")})

    def rows(*conditions):
        return compile_model(TABLE + "\nprior b, J ~ normal(0, 1)", data, where=conditions).fit(method="mle").nobs

    assert rows("age >= 18", "age<65", "age!=30") == (data.age.between(18, 64) & (data.age != 30)).sum()
    assert rows("age!=3") == 300 and rows("a>=1") == ROWS.x.sum() and rows("size=<=4") == ROWS.y.sum()


def test_a_sampled_fit_takes_the_replicates_through_its_sandwich():
    data, design = shipped("jk1")
    exact, sampled = (compile_model(TABLE, data, **design).fit(method=method) for method in ("mle", "mcmle"))
    assert sampled.bse["J"] == pytest.approx(exact.bse["J"], rel=0.15)
