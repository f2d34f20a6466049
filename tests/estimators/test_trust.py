"""The warnings and statuses of fits that cannot be trusted."""

import itertools

import numpy as np
import pytest
from fits import codes, coins, pairwise, quiet
from reference import CASES
from scipy.special import logsumexp

from lpsdsl import DataError, FitError, LpsdslWarning, compile_model
from lpsdsl.estimators import far_patterns

SPINS = CASES["spins"]
pytestmark = quiet


def with_status(fit, status):
    frame = fit.to_frame()
    return {name for name, own in zip(frame["name"], frame["status"], strict=True) if own == status}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (np.unique(coins(400, 10), axis=0), "no row occurs twice"),
        (np.tile(np.tril(np.ones((9, 8), int), -1), (50, 1)), "only 9 patterns for 36 weights"),
        (coins(500, 14), "of the rows have an observed neighbour"),
        (coins(3_000, 10, 0.2), "standard errors per weight"),
    ],
)
def test_lps_on_sparse_data_runs_but_warns_and_gives_no_intervals(rows, cause):
    with pytest.warns(LpsdslWarning) as caught:
        fit = pairwise(rows.shape[1]).fit(rows, "lps")
    warning = caught[0].message
    assert (fit.method, warning.code, fit.aic) == ("lps", "sparse-patterns", None)
    assert cause in warning.message
    assert "--method mle" in warning.message
    assert np.isnan(list(fit.bse.values())).all()


def test_halo_warns_where_rows_have_no_neighbours():
    fit = pairwise(30, "binary", "prior b, J ~ normal(0, 1)").fit(coins(200, 30), "halo")
    assert codes(fit) == ["sparse-patterns"]
    assert "--method mcmle" in fit.warnings[0].message


def test_halo_finds_the_mode_that_the_data_never_visits(monkeypatch):
    """Rare bursts make the pairs look strongly coupled, which a pairwise model carries on to the all-on state."""
    rng = np.random.default_rng(0)
    rows = (rng.random((20_000, 16)) < rng.choice([0.01, 0.12], (20_000, 1), p=[0.8, 0.2])).astype(int)
    model = pairwise(16, "spin", "prior b, J ~ normal(0, 1)")
    best, widened = (model.fit(rows, method, se=False).llf for method in ("mle", "halo"))
    monkeypatch.setattr(far_patterns, "TOLERATED_MASS", np.inf)
    blind = model.fit(rows, "halo", se=False).llf
    assert (best - blind) / len(rows) > 0.1
    assert (best - widened) / len(rows) < 0.005


@pytest.mark.parametrize("method", ["mle", "pl", "halo", "ps", "cd", "pmm"])
@pytest.mark.parametrize(("domain", "expected"), [("binary", {"J[x1,x2]"}), ("spin", {"b[x1]", "b[x2]", "J[x1,x2]"})])
def test_an_empty_cell_is_named(method, domain, expected):
    rows = coins(2_000, 5)
    fit = pairwise(5, domain).fit(
        rows[(rows[:, 0] & rows[:, 1]) == 0], method, **{"max_iter": 100} if method == "cd" else {}
    )
    assert with_status(fit, "infinite") == expected
    (warning,) = (warning for warning in fit.warnings if warning.code == "no-finite-estimate")
    assert "no row has x1 = 1 and x2 = 1" in warning.message
    assert "prior" in warning.message
    if method not in ("cd", "pmm"):
        assert fit.converged
        assert {name for name, se in fit.bse.items() if np.isnan(se)} == expected


@pytest.mark.parametrize("se", [True, False])
def test_a_constant_column_in_wide_data_is_named_and_leaves_the_others_alone(se):
    rows = coins(1_500, 40)
    fit = pairwise(41).fit(np.c_[rows, np.zeros(1_500, int)], se=se)
    assert with_status(fit, "infinite") == {"b[x41]", *(f"J[x{i},x41]" for i in range(1, 41))}
    assert "x41 is constant (always 0)" in fit.warnings[0].message
    for name, value in pairwise(40).fit(rows, se=False).params.items():
        assert fit.params[name] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("d", [4, 40])
def test_separation_that_no_margin_shows_is_found(d):
    rows = coins(1_500, d)
    rows[:, 0] = rows[:, 1:4].sum(axis=1) >= 2
    fit = pairwise(d).fit(rows, "pl", se=False)
    assert {"J[x1,x2]", "J[x1,x3]", "J[x1,x4]"} <= with_status(fit, "infinite")
    assert "separation" in fit.warnings[-1].message


def test_an_empty_three_way_cell_is_named():
    cells = np.array(list(itertools.product((0, 1), repeat=3)))
    fit = compile_model("visible a, b, c : binary\nterm u = all(a, b, c)").fit(cells, counts=[9, 8, 7, 6, 5, 4, 3, 0])
    assert (fit.method, with_status(fit, "infinite")) == ("mle", {"u[a,b,c]"})
    assert "no row has a = 1 and b = 1 and c = 1" in fit.warnings[0].message
    assert fit.params["u[a]"] == pytest.approx(np.log(5 / 9))
    assert fit.bse["u[a]"] == pytest.approx(np.sqrt(1 / 5 + 1 / 9), rel=1e-4)


def test_a_prior_gives_finite_estimates():
    rows = np.c_[coins(200, 3), np.zeros(200, int)]
    fit = pairwise(4, "binary", "prior b, J ~ normal(0, 2)").fit(rows)
    assert not fit.warnings
    assert np.isfinite(list(fit.bse.values())).all()


@pytest.mark.parametrize(("d", "method"), [(4, "mle"), (4, "pl"), (4, "lps"), (45, "pl")])
def test_weights_that_cannot_be_told_apart_are_named(d, method):
    fit = pairwise(d, "spin", "term K = x[1] + x[2]").fit(coins(2_000, d), method, se=d < 10)
    assert with_status(fit, "aliased") == {"b[x1]", "b[x2]", "K"}
    assert codes(fit) == ["not-identified"]
    if d < 10:
        assert fit.df_model == 10
        assert fit.bse["J[x1,x2]"] == pytest.approx(pairwise(d, "spin").fit(coins(2_000, d), method).bse["J[x1,x2]"])


def test_a_covariate_far_from_zero_is_not_taken_for_a_flat_direction():
    rng = np.random.default_rng(0)
    year = rng.integers(2000, 2010, 300).astype(float)
    outcome = (rng.random(300) < 1 / (1 + np.exp(-0.3 * (year - 2005)))).astype(int)
    model = compile_model("visible y : binary\ngiven year : real\nterm b = y\nterm g = y * year")
    raw, centred = (model.fit({"y": outcome, "year": year - shift}) for shift in (0, 2005))
    assert not raw.warnings
    assert (raw.params["g"], raw.bse["g"]) == pytest.approx((centred.params["g"], centred.bse["g"]), rel=1e-4)


def test_running_out_of_iterations_is_reported():
    fit = pairwise(6).fit(coins(500, 6, 0.2), "pl", max_iter=1)
    assert (fit.converged, codes(fit)) == (False, ["not-converged"])
    assert np.isnan(list(fit.bse.values())).all()


def test_missing_cells_are_dropped_with_a_count_or_refused():
    rows = coins(400, 4).astype(float)
    rows[:40, 2] = np.nan
    model = pairwise(4)
    assert (model.fit(rows).method, model.fit(rows).nobs) == ("mle", 400)
    for fit in (model.fit(rows, "pl"), model.fit(rows, "mle", missing="drop")):
        assert (fit.nobs, codes(fit)) == (360, ["rows-dropped"])
        assert "40 of 400 rows" in fit.warnings[0].message
    with pytest.raises(DataError, match=r"40 of 400 rows have missing cells, in x3"):
        model.fit(rows, missing="error")
    with pytest.raises(FitError, match="cannot sum out missing cells"):
        model.fit(rows, "pl", missing="marginalize")


@pytest.mark.parametrize("method", ["lps", "halo"])
def test_localized_methods_say_where_they_do_not_apply(method):
    case = CASES["real given"]
    with pytest.raises(FitError, match=r"a real one \(age\)"):
        compile_model(case.source).fit(case.table(), method)
    with pytest.raises(FitError, match="whole numbers"):
        compile_model(SPINS.source).fit(SPINS.table(), method, counts=np.exp(SPINS.log_p(SPINS.theta(0)))[0])


def test_the_closed_forms_are_their_formulas_and_warn_when_they_are_far_off():
    model, cells = compile_model(SPINS.source), np.array(SPINS.cells)
    counts = SPINS.draw(SPINS.theta(0), 50_000, 1)[0]
    means, couplings = counts @ cells / counts.sum(), -np.linalg.inv(np.cov(cells.T, fweights=counts, ddof=0))
    np.fill_diagonal(couplings, 0)
    mean_field = model.fit(cells, "mf", counts=counts)
    np.testing.assert_allclose(
        mean_field.theta, np.r_[np.arctanh(means) - couplings @ means, couplings[np.triu_indices(6, 1)]]
    )

    def log_margin(*variables):
        return np.log([counts[(cells[:, variables] == cell[list(variables)]).all(axis=1)].sum() for cell in cells])

    logs = sum(log_margin(i, j) for i, j in itertools.combinations(range(6), 2)) - 4 * sum(map(log_margin, range(6)))
    matched = model.fit(cells, "pmm", counts=counts)
    np.testing.assert_allclose(SPINS.log_p(matched.theta)[0], logs - logsumexp(logs), atol=1e-9)
    assert codes(mean_field) == codes(matched) == ["poor-approximation"]
    assert not model.fit(cells, "mf", counts=SPINS.draw(SPINS.theta(0, 0.03), 2_000, 1)[0]).warnings


def test_pseudo_moment_matching_is_the_mle_on_a_tree():
    case = CASES["categorical"]
    counts = case.draw(case.theta(0), 900, 1).ravel()
    matched, exact = (compile_model(case.source).fit(case.table(), method, counts=counts) for method in ("pmm", "mle"))
    np.testing.assert_allclose(matched.theta, exact.theta, atol=1e-8)
    assert not matched.warnings


@pytest.mark.parametrize(
    ("name", "method", "cause"),
    [
        ("restricted machine", "pmm", "hidden variables"),
        ("third order", "pmm", "three or more"),
        ("chain", "pmm", "one untied weight"),
        ("integers", "pmm", "one untied weight"),
        ("given", "mf", "given variables"),
        ("categorical", "mf", "two-state"),
    ],
)
def test_the_closed_forms_refuse_other_models(name, method, cause):
    with pytest.raises(FitError, match=cause):
        compile_model(CASES[name].source).fit(CASES[name].table(), method)


def test_a_covariate_too_large_to_square_is_refused():
    model = compile_model("visible y : binary\ngiven z : real\nterm b = y\nterm g = y * z^2")
    with pytest.raises(DataError, match=r"`z\^2` is over the limit of 1e\+15 at the value 1e\+200"):
        model.fit({"y": [0, 1, 1], "z": [1.0, 2.0, 1e200]})


def test_one_lattice_gives_an_estimate_but_no_sandwich():
    fit = compile_model("visible s[20, 20] : spin\nterm K = sum(torus(s))").fit(coins(1, 400), "pl")
    assert abs(fit.params["K"]) < 0.15
    assert np.isnan(fit.bse["K"])
