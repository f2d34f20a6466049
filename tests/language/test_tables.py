"""Whole fits with totals and impossible rows: degrees of freedom, nesting, residuals and a selected sample."""

import json
from itertools import product
from pathlib import Path

import fits
import numpy as np
import pytest
import surveys
from scipy.optimize import linprog
from scipy.special import softmax

from lpsdsl import compare, compile_model, load_fit
from lpsdsl.comparison import nesting

EXAMPLES = Path(__file__).parents[2] / "examples"


# From R's glm with a Poisson family, on the counts of Hauser (1979).
@pytest.mark.parametrize(
    ("name", "deviance", "df"),
    [("movers", 683.342, 11), ("mobility.quasi_symmetry", 27.448, 6), ("mobility.linear_by_linear", 2280.694, 15)],
)
def test_square_tables(name, deviance, df):
    data = EXAMPLES / f"{name.partition('.')[0]}.csv"
    fit = compile_model(EXAMPLES / f"{name}.bm", data, counts="count").fit(method="mle")
    assert (round(fit.deviance, 3), fit.df_resid, fit.df_resid_adjusted) == (deviance, df, df)
    found = fit.residuals(data, counts="count")
    assert len(found.cells) == df + fit.df_model + 1 and f"on {df} degrees" in repr(found)


def test_coverage_counts_possible_cells(scratch, command):
    words = "check", "examples/movers.bm", "examples/movers.csv", "--counts", "count"
    found = json.loads(command(*words, "--json").out)
    assert (found["cells"], found["coverage"]["space_share"]) == (20, 1)
    assert "20 possible states" in command(*words).out


def test_each_stratum_has_its_own_possible_cells():
    model = compile_model("given g : 1..3\nvisible a : 1..4\nterm t = a\nrequire a <= g")
    data = {"g": [1, 2, 2, 3, 3, 3, 3], "a": [1, 1, 2, 1, 2, 3, 3]}
    fit = model.fit(data, method="mle")
    cells = fit.residuals(data).cells
    assert fit.df_resid == (0 + 1 + 2) - 1
    assert cells.select("g", "a", "observed").rows() == [
        (1, 1, 1),
        (2, 1, 1),
        (2, 2, 1),
        (3, 1, 1),
        (3, 2, 1),
        (3, 3, 2),
    ]
    assert cells["fitted"].sum() == pytest.approx(7)


@fits.quiet
@pytest.mark.parametrize("se", [True, False])
def test_weights_that_only_a_rule_makes_alike_cost_one_degree(se):
    model = fits.pairwise(3, "binary", "require x[1] <= x[2]")
    rows = [row for row in product((0, 1), repeat=3) if row[0] <= row[1]]
    fit = model.fit(np.repeat(rows, [5, 9, 4, 7, 8, 3], axis=0), method="mle", se=se)
    assert (fit.df_model, fit.df_resid, fits.codes(fit)) == (5, 0, ["not-identified"])


@fits.quiet
@pytest.mark.parametrize("seed", range(6))
def test_adjusted_degrees_count_the_cells_that_the_margins_let_be_filled(seed, tmp_path):
    table = np.array(list(product((0, 1), repeat=4)))
    design = np.c_[np.ones(16), surveys.features(table)]
    counts = np.random.default_rng(seed).poisson(0.9, 16) * 20
    fillable = [-linprog(-cell, A_eq=design.T, b_eq=counts @ design).fun > 1e-7 for cell in np.eye(16)]
    fits.pairwise(4).fit(table, counts=counts, method="mle").save(tmp_path / "fit.json")
    fit, expected = load_fit(tmp_path / "fit.json"), sum(fillable) - np.linalg.matrix_rank(design[fillable])
    assert (fit.df_resid, fit.df_resid_adjusted) == (5, expected)
    assert (f"5 df, or {expected} adjusted" in fit.summary()) == (expected != 5)


COUNTS = "term V[k] = sum(x) == k for k in 3..size(x)"
PAIRS = "term b = each(x)\nterm J = pairs(x)"
NESTINGS = [
    (PAIRS, f"{PAIRS}\n{COUNTS}", True),
    (f"{PAIRS}\n{COUNTS}", PAIRS, False),
    (f"{PAIRS}\nterm P = sum(x)^3", f"{PAIRS}\n{COUNTS}", True),
    ("term P = sum(x)^2, sum(x)", PAIRS, True),
    ("term P = sum(x)^3", PAIRS, False),
    ("term t = sum(x) >= 4", COUNTS, True),
    ("term t = sum(x) >= 2", COUNTS, False),
    ("term t = sum(x) - x[1] == 4", f"{PAIRS}\n{COUNTS}", False),
    ("term b = each(x)\nrequire sum(x) >= 2", f"{PAIRS}\nrequire sum(x) > 1", True),
    ("term b = each(x)\nrequire sum(x) >= 2", PAIRS, False),
    ("term b = each(x)", f"{PAIRS}\nrequire sum(x) >= 2", False),
    (f"term t = x[1]\n{COUNTS}\nfix V[4] = 1", f"term t = x[1], x[2]\n{COUNTS}\nfix V[4] = 2", False),
]


@pytest.mark.parametrize("listed", [True, False])
def test_nesting(listed, limit):
    limit(memory=float(listed))
    for *texts, expected in NESTINGS:
        small, large = (compile_model(f"visible x[6] : binary\n{text}") for text in texts)
        theta = np.linspace(0.1, 0.2, len(small.param_names))
        found = nesting.restated(small._compiled.kernels, large._compiled.kernels, theta)
        assert (found is not None) == expected, texts
        assert not expected or small.with_params(theta).kl(large.with_params(found)) == pytest.approx(0, abs=1e-9)


def test_a_total_is_recognised_in_another_coding(limit):
    limit(memory=0)
    small = compile_model("visible a, b, c, d : binary {no, yes}\nterm t = a + b + c + d == 1")._compiled.kernels
    for count, expected in ((3, True), (1, False)):
        large = compile_model(f"visible d, c, b, a : binary {{yes, no}}\nterm t = a + b + c + d == {count}, a")
        assert nesting.is_nested(small, large._compiled.kernels) == expected


def test_compare_tests_the_counts_against_the_pairs():
    rows = fits.bursts(3000, 5, 0.2, 0.7)
    small, large = (fits.pairwise(5, "binary", *more).fit(rows, method="mle") for more in ([], [COUNTS]))
    row = compare(small, large).row(1, named=True)
    assert (row["lr"], row["lr_df"]) == (pytest.approx(2 * (large.llf - small.llf)), 3)


def test_require_removes_the_bias_of_a_sample_chosen_by_its_total():
    table = np.array(list(product((0, 1), repeat=6)))
    theta = np.r_[np.full(6, -1.5), np.full(15, 0.3)]
    rows = table[np.random.default_rng(0).choice(64, 40_000, p=softmax(surveys.features(table) @ theta))]
    chosen = rows[rows.sum(axis=1) >= 2]
    naive, aware = (fits.pairwise(6, "binary", *more).fit(chosen) for more in ([], ["require sum(x) >= 2"]))
    assert naive.theta[6:].max() < 0
    assert np.abs((aware.theta - theta) / list(aware.bse.values())).max() < 3.5


def test_residuals_of_a_survey_allow_for_its_design():
    data = surveys.survey()
    x, weights = surveys.items(data), data["w"] / data["w"].sum()
    found = (
        compile_model("visible x[3] : binary\nterm b = each(x)").with_params([0] * 3).residuals(data, **surveys.DESIGN)
    )
    means = weights @ x
    errors = np.diag(surveys.total_covariance(weights[:, None] * (x - means), data["psu"], data["region"])) ** 0.5
    # The design's error, rescaled from the rows' variance to the model's.
    expected = (means - 0.5) / (errors * 0.5 / np.sqrt(means * (1 - means)))
    np.testing.assert_allclose(found.statistics["residual"], expected)
    assert "Rao and Scott" in repr(found)
