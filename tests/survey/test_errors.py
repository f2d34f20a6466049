"""Estimates and standard errors under a survey's design."""

from dataclasses import replace

import numpy as np
import pytest
from fits import codes, listed, pairwise, quiet
from scipy import stats
from surveys import DESIGN, pairwise_sandwich, survey

from lpsdsl import LpsdslWarning, compile_model, load_fit
from lpsdsl.data import ReadOptions
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting import resampling
from lpsdsl.fitting.methods.minimising import minimising
from lpsdsl.fitting.options import FitOptions


def sample_of(model, data, **design):
    return Sample(model._compiled.kernels, model._compiled.read(data, ReadOptions(**design)).patterns)


@pytest.mark.parametrize("parts", [("weights",), ("weights", "strata"), ("weights", "cluster"), tuple(DESIGN)])
def test_the_covariance_is_the_sandwich_of_the_rows(parts):
    data, design = survey(), {part: DESIGN[part] for part in parts}
    fit = pairwise(3).fit(data, **design)
    cluster = data["psu"] if "cluster" in parts else np.arange(600)
    stratum = data["region"] if "strata" in parts else np.zeros(600)
    right = pairwise_sandwich(data, fit.theta, cluster, stratum)
    assert (fit.method, fit.nobs) == ("mle", 600)
    assert fit.cov_params() == pytest.approx(right, rel=1e-5, abs=1e-9)
    reach = stats.t.ppf(0.975, len(np.unique(cluster)) - len(np.unique(stratum))) * np.sqrt(right.diagonal())
    assert listed(fit.conf_int())[:, 1] == pytest.approx(fit.theta + reach, rel=1e-5)


@quiet
def test_rows_that_are_left_out_still_count_as_drawn():
    data = survey()
    used = (data["psu"] > 2) & (np.arange(600) % 7 > 0)
    for left_out in ({"w": data["w"] * used}, {"x1": np.where(used, data["x1"], np.nan)}):
        fit = pairwise(3).fit(data | left_out, missing="drop", **DESIGN)
        right = pairwise_sandwich(data, fit.theta, data["psu"], data["region"], used)
        assert fit.nobs == used.sum()
        assert fit.cov_params() == pytest.approx(right, rel=1e-5, abs=1e-9)


def test_scaling_the_weights_changes_nothing():
    data, model = survey(), pairwise(3, "binary", "prior J ~ normal(0, 0.3)")
    small, large = (model.fit(data | {"w": data["w"] * factor}, **DESIGN) for factor in (1e-4, 1e5))
    assert small.summary() == large.summary()


@pytest.mark.parametrize("method", ["lps", "halo", "mle", "pl", "rm"])
@pytest.mark.parametrize("more", [(), ("given g : binary", "term m = g * x[1]")])
def test_scores_are_the_slopes_of_the_gradient_in_the_shares(method, more):
    sample = sample_of(pairwise(7, "binary", *more), survey(90, 7), **DESIGN)
    risk, patterns = minimising(method, FitOptions()).objective, sample.patterns
    rng = np.random.default_rng(1)
    theta, change = rng.normal(0, 0.3, sample.kernels.size), rng.normal(size=len(patterns))
    change -= change.mean()
    gradients = [
        risk(Sample(sample.kernels, replace(patterns, counts=patterns.counts + step * change))).at(theta).gradient
        for step in (1e-5, -1e-5)
    ]
    slope = (gradients[0] - gradients[1]) / 2e-5 * sample.n
    found = sum(scores @ change[part] for part, scores in risk(sample).scores(theta))
    assert found * np.sign(found @ slope) == pytest.approx(slope, abs=1e-5)


@quiet
@pytest.mark.parametrize("method", ["lps", "halo", "mcmle", "pl", "ps"])
def test_other_methods_agree_with_the_likelihood(method):
    data = survey(2_000)
    fit, exact = (pairwise(3).fit(data, name, **DESIGN) for name in (method, "mle"))
    assert np.abs((fit.theta - exact.theta) / listed(exact.bse)).max() < 0.4
    assert listed(fit.bse) == pytest.approx(listed(exact.bse), rel=0.12)


@quiet
@pytest.mark.parametrize("method", ["cd", "pmm", "mf"])
def test_a_method_without_errors_takes_weights_as_it_takes_counts(method):
    data = survey()
    weighed, counted = (pairwise(3).fit(data, method, **{option: "w"}) for option in ("weights", "counts"))
    assert weighed.theta == pytest.approx(counted.theta, abs=0.05 if method == "cd" else 1e-9)


def test_too_few_clusters_are_pointed_out():
    with pytest.warns(LpsdslWarning, match="8 degrees of freedom, too few for 15 weights"):
        pairwise(5).fit(survey(items=5, clusters=12), **DESIGN)
    assert codes(pairwise(5).fit(survey(items=5), **DESIGN)) == []


@pytest.mark.parametrize("design", [DESIGN, {"weights": "w", "strata": "region"}])
def test_the_bootstrap_draws_as_the_survey_did(design):
    data, model = survey(clusters=12), compile_model("visible x[2] : binary\nterm b = each(x)")
    formula, drawn = model.fit(data, **design), model.fit(data, bootstrap=200, **design)
    assert listed(drawn.bse) == pytest.approx(listed(formula.bse), rel=0.15)
    assert np.ptp(listed(drawn.conf_int()), 1) == pytest.approx(np.ptp(listed(formula.conf_int()), 1), rel=0.25)


def test_folds_and_subsamples_hold_whole_clusters():
    patterns, rng = sample_of(pairwise(3), survey(), **DESIGN).patterns, np.random.default_rng(0)
    whole = np.bincount(patterns.design.cluster, patterns.design.rows)
    folds, part = resampling.split(patterns, rng), resampling.subsampled(patterns, 0.4, rng)
    assert folds.sum(axis=0).tolist() == patterns.design.rows.tolist()
    for draw, clusters in [(folds[0], 6), (part, 12)]:
        rows = np.bincount(patterns.design.cluster, draw)
        assert ((rows == whole).sum(), (rows == 0).sum()) == (clusters, 30 - clusters)


@quiet
def test_unequal_weights_do_not_make_edges():
    rng = np.random.default_rng(0)
    data = {f"x{i + 1}": rng.integers(2, size=1_500) for i in range(8)} | {"w": rng.lognormal(0, 1.3, 1_500)}
    assert np.count_nonzero(pairwise(8).fit(data, select="ebic", weights="w").theta[8:]) == 0
    assert np.count_nonzero(pairwise(8).fit(data, select="cv", weights="w").theta[8:]) <= 2


def test_a_saved_fit_keeps_its_design(tmp_path):
    data = survey()
    fit = pairwise(3).fit(data, **DESIGN)
    for name in ("fit.json", "fit.npz"):
        fit.save(tmp_path / name)
        assert load_fit(tmp_path / name).summary() == fit.summary()
    assert "P>|t|" in fit.summary()
