"""What `auto` picks, and the check of a fit's distribution."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from fits import bursts, codes, coins, pairwise, quiet

from lpsdsl import LpsdslWarning, compare, compile_model
from lpsdsl.budget import limited
from lpsdsl.fitting.methods import halo
from lpsdsl.inference import sampler
from lpsdsl.sampling.settling import Mixing, settle

PRIOR = "prior b, J ~ normal(0, 2)"
pytestmark = quiet


@pytest.mark.parametrize(
    ("rows", "method"),
    [
        (coins(5_000, 4), "lps"),
        (coins(300, 10), "mle"),
        (coins(30_000, 24, 0.04), "halo"),
        (coins(1_000, 24), "pl"),
    ],
)
def test_auto_takes_the_first_method_that_holds(rows, method):
    fit = pairwise(rows.shape[1], "binary", "prior J ~ normal(0, 1)").fit(rows, se=False)
    assert (fit.method, codes(fit)) == (method, [])
    assert "Chosen because" in fit.summary()


def test_lps_is_kept_only_beside_the_maximum_and_is_then_tested():
    model = pairwise(4)
    kept = model.fit(coins(5_000, 4))
    assert 0 <= model.fit(coins(5_000, 4), "mle").llf - kept.llf < 0.05
    smaller = compile_model("visible x[4] : binary\nterm b = each(x)").fit(coins(5_000, 4))
    assert (kept.method, smaller.method) == ("lps", "lps")
    assert compare(smaller, kept)["p_value"][1] > 0.05
    rows = coins(900, 6, 0.3)
    assert pairwise(6).fit(rows, "mle").llf - pairwise(6).fit(rows, "lps").llf > 0.05
    assert pairwise(6).fit(rows).method == "mle"


@pytest.mark.parametrize("covariate", [False, True])
def test_auto_goes_on_to_sampling_where_pseudo_likelihood_misplaces_its_mass(covariate):
    rows = bursts(1_000, 24, 0.02, 0.3)
    data, given = {f"x{i + 1}": column for i, column in enumerate(rows.T)}, {}
    model = pairwise(24, "binary", PRIOR, *["given t : real", "term g = t * sum(x)"] * covariate)
    if covariate:
        data["t"], given = np.random.default_rng(1).normal(size=len(rows)), {"t": 0}
    local, default = (model.fit(data, method, se=False) for method in ("pl", "auto"))
    assert codes(local) == ["misplaced-mass"]
    assert "--method mcmle" in local.warnings[0].message
    assert (default.method, codes(default)) == ("mcmle", [])
    assert default.query("x1", given=given)["probability"][1] == pytest.approx(rows[:, 0].mean(), abs=0.02)


@pytest.mark.parametrize("method", ["pl", "cd"])
def test_every_local_fit_is_checked_and_its_answers_repeat_the_warning(method):
    fit = pairwise(14, "binary", "prior J ~ normal(0, 1)").fit(bursts(10_000, 14), method, se=False)
    all_on, all_off = fit.model.psi(fit.theta, [[1] * 14, [0] * 14])
    assert all_on > all_off - 5
    assert codes(fit) == ["misplaced-mass"]
    assert "--method mle" in fit.warnings[0].message
    with pytest.warns(LpsdslWarning, match="misplaced-mass"):
        fit.sample(5)


def test_the_spread_of_the_total_is_checked_where_the_margins_are_right():
    rng = np.random.default_rng(0)
    rows = (rng.random((2_000, 8)) < rng.choice([0.2, 0.8], (2_000, 1))).astype(int)
    fit = compile_model("visible x[8] : binary\nterm b = each(x)").fit(rows, "pl")
    assert codes(fit) == ["misplaced-mass"]
    assert f"{rows.sum(axis=1).std():.3g} in the data" in fit.warnings[0].message


def test_a_check_that_is_too_costly_has_not_passed():
    with limited(seconds=0):
        fit = pairwise(24).fit(coins(500, 24), "pl", se=False)
    assert codes(fit) == ["distribution-unchecked"]
    for ask in (lambda: fit.sample(5), lambda: fit.query("x1", given={f"x{i}": 0 for i in range(9, 25)})):
        with pytest.warns(LpsdslWarning, match="distribution-unchecked"):
            ask()


def test_a_check_whose_chains_do_not_mix_has_not_passed(monkeypatch, limit):
    limit()
    monkeypatch.setattr(sampler, "settle", lambda *given: replace(settle(*given), mixing=Mixing(4, 0.9, False)))
    assert codes(pairwise(24).fit(coins(1_000, 24), "pl", se=False)) == ["distribution-unchecked"]


def test_halo_warns_of_mass_that_widening_left_and_auto_then_falls_back(monkeypatch):
    monkeypatch.setattr(halo, "widen", lambda *_: (None, 0.5))
    model, rows = pairwise(24, "binary", "prior J ~ normal(0, 1)"), coins(30_000, 24, 0.04)
    named, default = (model.fit(rows, method, se=False) for method in ("halo", "auto"))
    assert codes(named) == ["sparse-patterns"]
    assert "however often its risk is widened," in named.warnings[0].message
    assert (default.method, codes(default)) == ("pl", [])


def test_missing_cells_are_summed_out_at_any_width():
    rows = coins(600, 24).astype(float)
    rows[np.random.default_rng(1).random(rows.shape) < 0.1] = np.nan
    fit = pairwise(24, "binary", PRIOR).fit(rows, se=False)
    assert (fit.method, fit.nobs, codes(fit)) == ("mcmle", 600, [])


def test_rows_without_any_answer_do_not_count():
    fit = pairwise(2).fit([[0, 0], [0, 1], [1, 0], [1, 1], [None, None]], counts=[40, 10, 10, 40, 900])
    assert (fit.nobs, codes(fit)) == (100, ["rows-dropped"])
    assert fit.bic == pytest.approx(3 * np.log(100) - 2 * (80 * np.log(0.4) + 20 * np.log(0.1)))


def test_a_question_that_is_skipped_leaves_its_coupling_open():
    rows = [[0, None, 0], [0, None, 1], *([1, b, c] for b, c in itertools.product((0, 1), repeat=2))]
    fit = pairwise(3).fit(rows, counts=[1300, 778, 440, 460, 330, 692])
    assert (codes(fit), fit.df_model) == (["not-identified"], 5)
    assert np.isnan(fit.bse["J[x1,x2]"])
    assert fit.params["J[x2,x3]"] == pytest.approx(np.log(440 * 692 / (460 * 330)))
    assert fit.bse["J[x2,x3]"] == pytest.approx(np.sqrt(1 / 440 + 1 / 460 + 1 / 330 + 1 / 692), rel=1e-3)


def test_a_coupling_that_only_the_form_of_the_model_would_settle_is_open_too():
    rows = bursts(1_500, 6, 0.2, 0.8).astype(float)
    rows[rows[:, 0] == 0, 1] = np.nan
    fit = pairwise(6).fit(rows)
    assert (codes(fit), fit.df_model) == (["not-identified"], 20)
    assert [name for name, se in fit.bse.items() if np.isnan(se)] == ["b[x1]", "b[x2]", "J[x1,x2]"]


def test_few_rows_per_weight_are_pointed_out():
    assert codes(pairwise(14).fit(coins(70, 14))) == ["few-rows"]
    assert codes(pairwise(14).fit(coins(200, 14))) == []
    remarked = pairwise(14, "binary", PRIOR).fit(coins(70, 14))
    assert codes(remarked) == []
    assert "somewhat too small" in " ".join(remarked.summary().split())


def test_the_last_fit_of_a_selection_is_autos_unless_a_method_is_named():
    rows = bursts(400, 8, 0.1, 0.7)
    default, named = (pairwise(8).fit(rows, method, select="ebic", bootstrap=2) for method in ("auto", "pl"))
    assert (default.method, named.method) == ("mle", "pl")
    assert default.query("x1")["probability"][1] == pytest.approx(rows[:, 0].mean())
    assert "replicates are fitted by `pl`" in " ".join(default.summary().split())
    assert "replicates are fitted by" not in named.summary()
