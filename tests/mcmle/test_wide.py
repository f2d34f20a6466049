"""`mcmle` where no sum over all states is affordable: its modes, its likelihood, its options and its refusals."""

import json
import math

import numpy as np
import pytest
from fits import codes, coins, pairwise, quiet
from scipy.optimize import minimize
from scipy.special import comb, logsumexp

from lpsdsl import FitError, LpsdslWarning, compare, compile_model, load_fit
from lpsdsl.budget import limited
from lpsdsl.inference.evidence import blank
from lpsdsl.inference.log_sums import log_z_bounds

WIDTH = 30
# All pairs share one weight, so the total tells a row's weight, and a sum over 31 totals is the truth.
TIED = f"visible x[{WIDTH}] : spin\nterm b = sum(x)\nterm J = sum(pairs(x))"
TOTALS = 2.0 * np.arange(WIDTH + 1) - WIDTH
STATISTICS = np.c_[TOTALS, (TOTALS**2 - WIDTH) / 2]
TWO_MODES = [0.02, 0.075]
pytestmark = quiet


def log_weights(theta):
    return np.log(comb(WIDTH, np.arange(WIDTH + 1))) + STATISTICS @ theta


def chances(theta):
    return np.exp(log_weights(theta) - logsumexp(log_weights(theta)))


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    ups = rng.choice(WIDTH + 1, (1_000, 1), p=chances(TWO_MODES))
    return rng.permuted(np.arange(WIDTH) < ups, axis=1).astype(int)


@pytest.fixture(scope="module")
def fit(rows):
    return compile_model(TIED).fit(rows, "mcmle")


def loss(theta, rows):
    return len(rows) * logsumexp(log_weights(theta)) - STATISTICS[rows.sum(axis=1)].sum(axis=0) @ theta


def assert_at_maximum(fit, rows):
    best = minimize(loss, TWO_MODES, args=(rows,), method="Nelder-Mead", options={"xatol": 1e-8})
    assert codes(fit) == []
    assert loss(fit.theta, rows) - best.fun < 0.2
    return best


def test_two_modes_that_gibbs_chains_never_leave_get_their_shares(fit, rows):
    assert chances(TWO_MODES)[WIDTH // 2] < 1e-5
    best = assert_at_maximum(fit, rows)
    information = len(rows) * np.cov(STATISTICS.T, aweights=chances(best.x), ddof=0)
    assert list(fit.bse.values()) == pytest.approx(np.sqrt(np.linalg.inv(information).diagonal()), rel=0.1)


def test_a_start_with_all_its_mass_in_one_mode_is_no_obstacle(rows):
    assert_at_maximum(compile_model(TIED).fit(rows, "mcmle", start=[-0.3, 0.1], se=False), rows)


def test_the_log_likelihood_is_within_its_stated_error_and_can_be_compared(fit, rows, tmp_path):
    fit.save(tmp_path / "fit.json")
    error = json.loads((tmp_path / "fit.json").read_text())["log_likelihood_se"]
    assert 0 < error < 5
    assert fit.llf == pytest.approx(-loss(fit.theta, rows), abs=4 * error)
    assert fit.bic == pytest.approx(2 * math.log(len(rows)) - 2 * fit.llf)
    smaller = compile_model(TIED.rpartition("\n")[0]).fit(rows, "mle")
    assert compare(smaller, load_fit(tmp_path / "fit.json"))["p_value"][1] < 1e-9


def test_totals_that_no_row_has_are_infinite_and_leave_the_others_their_errors():
    rows = coins(1_000, 24, 0.1)
    model = compile_model("visible x[24] : binary\nterm b = each(x)\nterm V[k] = sum(x) == k for k in 2..24")
    fit = model.fit(rows, "mcmle")
    assert codes(fit) == ["no-finite-estimate"]
    unseen = {f"V[{k}]" for k in range(2, 25) if k not in rows.sum(axis=1)}
    assert {name for name, se in fit.bse.items() if np.isnan(se)} == unseen


def test_the_seed_decides_the_fit_and_workers_do_not():
    model, counts = pairwise(3), np.arange(8, 0, -1) * 900
    cells = np.indices((2, 2, 2)).reshape(3, -1).T
    first, spread, other = (
        model.fit(cells, "mcmle", counts=counts, se=False, max_iter=3, **options).theta
        for options in ({"seed": 1}, {"seed": 1, "jobs": 2}, {"seed": 2})
    )
    np.testing.assert_array_equal(first, spread)
    assert (first != other).all()


def test_restarts_leave_a_saddle_that_a_single_start_stays_on():
    rng = np.random.default_rng(0)
    rows = (rng.random((500, 5)) < rng.choice([0.15, 0.85], (500, 1))).astype(int)
    model = compile_model("visible x[5] : spin\nhidden h : spin\nterm W = cross(x, h)\nprior W ~ normal(0, 2)")
    options = {"start": np.zeros(5), "max_iter": 24, "se": False}
    single, several = (model.fit(rows, "mcmle", restarts=count, **options) for count in (1, 2))
    assert several.llf == pytest.approx(model.fit(rows, "mle").llf, abs=0.3)
    assert single.llf < several.llf - 100


@pytest.mark.parametrize(("width", "method"), [(6, "mle"), (16, "mcmle")])
def test_many_hidden_units_are_sampled_unless_exact_steps_are_very_cheap(width, method):
    model = pairwise(width, "binary", "hidden h[6] : spin", "term W = cross(x, h)")
    assert model.fit(coins(50, width), max_iter=1, restarts=1, se=False).method == method


def test_too_few_steps_are_reported_with_a_number_that_suffices(rows):
    model = compile_model(TIED)
    short = model.fit(rows, "mcmle", max_iter=2)
    assert (short.converged, codes(short), short.aic) == (False, ["not-converged"], None)
    assert np.isnan(list(short.bse.values())).all()
    assert "--max-iter 200" in short.warnings[0].message
    with pytest.warns(LpsdslWarning, match="not-converged"):
        short.sample(5)


def test_a_model_too_large_to_sample_is_told_so_with_the_cost_and_the_alternative():
    model, rows = pairwise(30), coins(1_000, 30)
    many = np.full(len(rows), 1e6)
    with pytest.raises(FitError, match=r"would take about [\d.,]+ h to sample 465 weights.*Use `pl`"):
        model.fit(rows, "mcmle", counts=many)
    default = model.fit(rows, counts=many, se=False)
    assert default.method == "pl"
    assert "`mcmle` would take about" in " ".join(default.summary().split())


def test_the_commands_repeat_that_a_saved_fit_is_unchecked(scratch, command):
    with limited(seconds=0):
        pairwise(24).fit(coins(500, 24), "pl", se=False).save("fit.json")
    for line in (["query", "fit.json", "x1"], ["sample", "fit.json", "-n", 5]):
        assert "distribution-unchecked" in command(*line).err


def test_cd_that_is_still_drifting_has_not_converged():
    rng = np.random.default_rng(0)
    rows = (rng.random((500, 8)) < rng.choice([0.02, 0.98], (500, 1))).astype(int)
    model = compile_model("visible x[8] : spin\nhidden h[2] : spin\nterm W = cross(x, h)\nprior W ~ normal(0, 3)")
    options = {"start": np.full(16, 6.0), "max_iter": 100}
    assert codes(model.fit(rows, "cd", **options)) == ["not-converged"]


def test_the_bounds_hold_log_z_between_them_and_close_in(rows):
    known, truth = compile_model(TIED).with_params(TWO_MODES), logsumexp(log_weights(TWO_MODES))
    with pytest.warns(LpsdslWarning, match="More steps"):
        low, high = known.log_z_bounds(rows, steps=1)
    assert low + 0.5 < truth < high + 2 * high.se
    for side in known.log_z_bounds(rows, steps=200):
        assert 0 < side.se < 0.08
        assert side == pytest.approx(truth, abs=4 * side.se)


def test_the_upper_bound_shows_a_mode_that_annealing_forward_misses(limit):
    """One row in 2²⁰ holds nine tenths of the mass, and no path leads to it."""
    height = math.log(9 * 2**20)
    model = compile_model("visible x[20] : binary\nterm V = sum(x) == 20", np.r_[np.ones((90, 20)), coins(10, 20)])
    kernels, patterns = model._kernels, model._compiled.dataset.patterns
    limit()
    found = log_z_bounds(kernels, np.array([height]), blank(kernels), patterns, 5, np.random.default_rng(0))
    truth = math.log(10 * 2**20)
    assert found.values[0] < truth - 2
    assert found.values[1] > truth - 3 * found.se[1]
    assert [warning.code for warning in found.warnings] == ["poor-log-z"]


def test_score_prints_the_bounds(fit, rows, scratch, command):
    fit.save("fit.json")
    np.savetxt("rows.csv", rows, "%d", ",", header=",".join(f"x{i + 1}" for i in range(WIDTH)), comments="")
    bounds = json.loads(command("score", "fit.json", "rows.csv", "--bounds", 200, "--json").out)["log_z_bounds"]
    for side in ("low", "high"):
        assert bounds[side] == pytest.approx(logsumexp(log_weights(fit.theta)), abs=4 * bounds[f"{side}_se"])
    assert "in reverse" in command("score", "fit.json", "rows.csv", "--bounds", 200).out
    exact = pairwise(3).with_params(np.zeros(6)).log_z_bounds(coins(5, 3))
    assert exact == pytest.approx([3 * math.log(2)] * 2)
    assert exact[0].exact
