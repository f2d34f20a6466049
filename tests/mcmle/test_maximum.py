"""`mcmle` beside the exact maximum, on each kind of model."""

import re

import numpy as np
import pytest
import reference
from fits import codes, coins, listed, pairwise, quiet
from reference import CASES
from reference_totals import TOTALS

from lpsdsl import compile_model

ROWS = 1_500
LINEAR = ["spins", "third order", "categorical", "integers", "tied and fixed", "given", "real given"]
pytestmark = quiet


def distance(sampled, exact):
    """In standard errors per weight."""
    miss = sampled.theta - exact.theta
    return np.sqrt(miss @ np.linalg.solve(exact.cov_params(), miss) / len(miss))


def assert_agreement(sampled, exact):
    assert (sampled.method, codes(sampled)) == ("mcmle", [])
    assert distance(sampled, exact) < 0.3
    free = np.isfinite(listed(exact.bse))
    np.testing.assert_allclose(listed(sampled.bse)[free], listed(exact.bse)[free], rtol=0.1)


def both(case, more="", **options):
    model, counts = compile_model(case.source + more), case.draw(case.theta(0), ROWS, 1).ravel()
    return [model.fit(case.table(), method, counts=counts, **options) for method in ("mcmle", "mle")]


@pytest.mark.parametrize("name", LINEAR)
def test_the_estimates_and_errors_are_the_exact_ones(name):
    assert_agreement(*both(CASES[name]))


def test_a_table_over_a_total():
    assert_agreement(*both(TOTALS["k-pairwise"]))


def test_a_normal_prior_pulls_it_to_the_mode_of_the_posterior():
    sampled, exact = both(CASES["spins"], "\nprior J ~ normal(0.1, 0.02)")
    assert_agreement(sampled, exact)
    assert distance(both(CASES["spins"])[1], exact) > 3


def test_a_laplace_prior_leaves_the_same_weights_at_zero():
    sampled, exact = both(CASES["spins"], "\nprior J ~ laplace(0, 0.001)")
    assert sampled.converged
    assert 3 < (exact.theta == 0).sum() < 15
    assert ((sampled.theta == 0) != (exact.theta == 0)).sum() <= 1
    np.testing.assert_allclose(sampled.theta, exact.theta, atol=0.02)


@pytest.mark.parametrize("name", ["restricted machine", "coupled hidden", "latent classes", "given and hidden"])
def test_hidden_variables(name):
    case = CASES[name]
    model, counts = compile_model(case.source + "\nprior b, W ~ normal(0, 1)"), case.draw(case.theta(0, 1.2), ROWS, 1)
    sampled = model.fit(case.table(), "mcmle", counts=counts.ravel(), se=False)
    exact = model.fit(case.table(), "mle", counts=counts.ravel(), se=False, start=sampled)
    assert sampled.converged
    # 0.3 standard errors per weight cost 0.045 each where the likelihood is quadratic, which it is not here.
    loss = ROWS * (reference.mle(case, sampled.theta, counts) - reference.mle(case, exact.theta, counts))
    assert abs(loss) < 0.15 * case.size


def test_two_clear_classes_have_the_exact_errors():
    rng = np.random.default_rng(0)
    rows = (rng.random((ROWS, 6)) < rng.choice([0.2, 0.8], (ROWS, 1), p=[0.7, 0.3])).astype(int)
    model = compile_model("visible x[6] : binary\nhidden c : categorical(2)\nterm b = each(x, c)\nterm W = cross(x, c)")
    assert_agreement(model.fit(rows, "mcmle"), model.fit(rows, "mle"))


def test_an_empty_cell_is_named_beside_missing_cells_but_a_skipped_question_is_not():
    rows = coins(400, 4).astype(float)
    rows[(rows[:, 0] == 1) & (rows[:, 1] == 1), 1] = 0
    rows[rows[:, 2] == 0, 3] = np.nan
    sampled, exact = (pairwise(4).fit(rows, method, se=False) for method in ("mcmle", "mle"))
    assert exact.params["J[x1,x2]"] < -10
    assert "No finite estimate exists for J[x1,x2]." in sampled.warnings[0].message


def test_missing_cells_are_summed_out_and_widen_the_errors():
    model = compile_model(CASES["spins"].source)
    whole = model.with_params(CASES["spins"].theta(0)).sample(ROWS, seed=0).to_numpy()
    rows = np.where(np.random.default_rng(1).random(whole.shape) < 0.25, np.nan, whole)
    rows = rows[~np.isnan(rows).all(axis=1)]
    sampled = model.fit(rows, "mcmle")
    assert_agreement(sampled, model.fit(rows, "mle"))
    assert (listed(sampled.bse) / listed(model.fit(whole, "mle").bse)).mean() > 1.25


@quiet
@pytest.mark.parametrize("prior", ["", "prior e ~ laplace(0, 1)"], ids=["with errors", "without"])
def test_a_cell_that_is_empty_on_an_island_sends_its_weights_to_infinity(prior):
    """Two of four spins are on, so b[x4] and T have one statistic. With b[x1] held, no margin shows the cell."""
    source = f"""visible x[4] : spin
        given g : binary
        term b = each(x)
        fix b[x1] = 0
        term J = x[1] * x[2]
        term T = x[1] * x[2] * x[3]
        term e = x[1] * g
        require sum(x) == 0
        {prior}"""
    cells = np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]])
    rng = np.random.default_rng(0)
    rows = np.c_[cells[rng.integers(5, size=400)], rng.integers(2, size=400)]
    fit = compile_model(source).fit(rows, "mcmle", cluster=np.arange(400) % 40)
    odd = dict(re.findall(r"(?m)^(\S+) .* (infinite|aliased)$", fit.summary()))
    assert odd == {"b[x3]": "infinite", "J": "infinite", "b[x4]": "aliased", "T": "aliased"}
