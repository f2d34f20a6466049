import math

import numpy as np
import pytest
from fits import bursts, codes

from lpsdsl import FitError, compile_model
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting import refitting
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.resampling import with_counts
from lpsdsl.fitting.selection.rules.base import Selector
from lpsdsl.fitting.selection.rules.ebic import ByEbic

pytestmark = pytest.mark.filterwarnings("ignore:.few-replicates", "ignore:.misplaced-mass")

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"


def test_a_log_odds_ratio_gets_the_textbook_interval():
    counts = np.array([300, 120, 150, 230])
    fit = compile_model(NETWORK, {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, counts=counts).fit(method="mle", bootstrap=300)
    log_ratio, se = math.log(300 * 230 / (120 * 150)), math.sqrt((1 / counts).sum())
    assert fit.bse["J[a,b]"] == pytest.approx(se, rel=0.12)
    assert fit.conf_int()["J[a,b]"] == pytest.approx((log_ratio - 1.96 * se, log_ratio + 1.96 * se), abs=0.45 * se)
    assert fit.conf_int(0.5)["J[a,b]"] == pytest.approx((log_ratio - 0.67 * se, log_ratio + 0.67 * se), abs=0.3 * se)
    assert fit.replicates.shape == (300, 3) and not fit.warnings
    assert fit.cov_params() == pytest.approx(np.cov(fit.replicates.T))
    assert fit.strength().row(0)[1:] == pytest.approx((log_ratio, *fit.conf_int()["J[a,b]"]), abs=0.03)


@pytest.mark.parametrize("method", ["auto", "halo", "rm", "ps", "mf", "pmm"])
def test_the_spread_is_that_of_the_formula(chain, method):
    model = compile_model("visible a, e : binary\nterm m = each(a, e)\nterm J = a * e", chain)
    assert model.fit(method=method, bootstrap=50).bse["J"] == pytest.approx(model.fit(method="mle").bse["J"], rel=0.3)


def test_selection_is_repeated_in_each_replicate(chain):
    fit = compile_model(NETWORK, chain).fit(select="ebic", bootstrap=20)
    chosen = dict(fit.to_frame().select("name", "inclusion").rows())
    assert chosen["J[a,b]"] == chosen["J[b,c]"] == 1 and chosen["J[a,e]"] < 0.3 and chosen["b[a]"] is None
    assert fit.strength()["estimate"][1] == pytest.approx(abs(fit.params["J[a,b]"]) + abs(fit.params["J[b,c]"]))
    assert codes(fit) == ["few-replicates"]
    assert all(text in fit.summary() for text in ("3 of 10 edges kept", "100%", "strength", "none failed"))


def test_a_selected_replicate_is_the_fit_of_its_model_and_keeps_its_infinite_weights(chain):
    for data in (chain, {**chain, "f": chain["a"] * (np.arange(2000) % 2)}):
        model = compile_model(NETWORK, data)
        sample = Sample(model._kernels, model._compiled.dataset.patterns)
        selector = ByEbic(sample, FitOptions.of(select="ebic"), None, map)
        chosen = selector.choose(sample, None, map)
        quick, general = (kind.refit_chosen(selector, chosen, sample, selector.method) for kind in (ByEbic, Selector))
        assert quick.marked == pytest.approx(general.marked, abs=1e-4) and np.isinf(quick.marked).any() == ("f" in data)


def test_a_bug_in_a_replicate_surfaces():
    with pytest.raises(ZeroDivisionError):
        refitting.run_jobs("Refitting", lambda number, rng: np.array([1 / number]), 3, (1,), (0, 0), map)


def test_after_a_selection_the_replicates_lie_around_the_reported_estimate():
    # No pairwise model fits bursts, so pseudo-likelihood and the likelihood aim at different weights.
    model = compile_model(NETWORK, bursts(100_000, 6, 0.02, 0.6))
    fit, cheap = model.fit(select="ebic", bootstrap=30), model.fit(select="ebic", method="pl").theta
    errors = fit.replicates.std(axis=0)
    assert fit.method == "mle" and np.median(np.abs(cheap - fit.theta) / errors) > 1
    assert np.abs((fit.replicates.mean(axis=0) - fit.theta) / errors).max() < 0.7


def test_a_replicate_depends_on_the_seed_and_its_number_alone(chain):
    model = compile_model(NETWORK, chain)
    few, more, other = (model.fit(method="pl", bootstrap=b, seed=s).replicates for b, s in ((3, 0), (5, 0), (3, 1)))
    assert np.array_equal(few, more[:3]) and not np.isin(other, few).any()


@pytest.mark.parametrize("every", [4, 1])
@pytest.mark.filterwarnings("ignore:.replicates-failed")
def test_failures_are_counted_and_end_nothing(chain, monkeypatch, every):
    calls, refitted = iter(range(100)), refitting.refitted

    def flaky(*arguments):
        if next(calls) % every == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        return refitted(*arguments)

    monkeypatch.setattr(refitting, "refitted", flaky)
    fit = compile_model(NETWORK, chain).fit(method="pl", bootstrap=12)
    assert len(fit.replicates) == 12 - 12 // every and f"{12 // every} FAILED" in fit.summary()
    assert f"Singular matrix ({12 // every})" in fit.warnings[0].message
    assert np.isnan(fit.conf_int()["J[a,b]"]).all() == (every == 1)


@pytest.mark.filterwarnings("ignore:.open-interval", "ignore:.no-finite-estimate")
def test_a_cell_that_resampling_empties_leaves_the_interval_open():
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}
    fit = compile_model(NETWORK, table, counts=[50, 1, 30, 40]).fit(method="mle", bootstrap=40)
    low, high = fit.conf_int()["J[a,b]"]
    assert low < fit.params["J[a,b]"] and math.isnan(high) and codes(fit) == ["open-interval"]
    assert np.isposinf(fit.replicates[:, 2]).mean() == pytest.approx(1 / math.e, abs=0.2)
    assert np.isfinite(fit.conf_int()["b[a]"]).all()
    empty = compile_model(NETWORK, table, counts=[50, 0, 30, 40]).fit(method="mle", bootstrap=5)
    assert np.isnan(empty.conf_int()["J[a,b]"]).all() and empty.strength()["estimate"].is_null().all()


def test_a_weight_at_the_centre_of_its_laplace_prior_is_not_chosen():
    source = "visible a, b : binary\nterm m = each(a, b)\nterm J = a * b\nprior J ~ laplace(0.7, 0.01)"
    model = compile_model(source, {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, counts=[40, 30, 30, 45])
    assert model.fit(method="mle", bootstrap=3).to_frame().select("estimate", "inclusion").row(2) == (0.7, 0)


@pytest.mark.filterwarnings("ignore:.sparse-patterns")
def test_an_untrusted_lps_gets_no_intervals():
    fit = compile_model(NETWORK, np.random.default_rng(0).integers(2, size=(150, 9))).fit(method="lps", bootstrap=4)
    assert np.isnan(list(fit.conf_int().values())).all() and fit.strength()["ci_high"].is_null().all()
    with pytest.raises(FitError, match="bias of `lps`"):
        fit.cov_params()


@pytest.mark.parametrize("domain", ["spin", "binary"])
def test_hidden_weights_get_intervals_but_hidden_nodes_no_strength(draw, domain):
    data = draw(dict.fromkeys("abcde", (-1, 1)), lambda *x: math.log(math.cosh(0.8 * sum(x[:4]))), 1500)
    source = f"visible a, b, c, d, e : spin\nhidden h : {domain}\nterm m = each(a, b, c, d, e, h)\n"
    fit = compile_model(source + "term W = cross({a, b, c, d}, h)", data).fit(method="mle", bootstrap=8, restarts=2)
    assert all(0 < se < 0.5 for se in fit.bse.values())
    assert fit.strength().drop_nulls()["variable"].to_list() == list("abcd")


def test_an_ordinal_replicate_is_what_the_whole_path_and_the_general_fit_give():
    rng = np.random.default_rng(0)
    scores = np.digitize(rng.normal(size=(900, 6)).cumsum(axis=1) / np.sqrt(np.arange(1, 7)), [-0.8, 0, 0.8])
    source = "visible x[*] : 0..3\nterm t[i, k] = x[i] == k for i in x, k in 1..3\nterm J = pairs(x)"
    model = compile_model(source, scores)
    sample = Sample(model._kernels, model._compiled.dataset.patterns)
    selector = ByEbic(sample, FitOptions.of(select="ebic"), None, map)
    assert selector.choose(sample, None, map).selection.chosen >= 3
    for rows in (900, 900, 900, 150):
        drawn = with_counts(sample, rng.multinomial(rows, sample.shares))
        whole = ByEbic(sample, FitOptions.of(select="ebic"), None, map).choose_again(drawn, None)
        general = Selector.refit_chosen(selector, whole, drawn, selector.method)
        assert selector.refit(drawn, None, selector.method).theta == pytest.approx(general.theta, abs=2e-3)
