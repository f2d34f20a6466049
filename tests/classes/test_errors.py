"""Shares, profiles and their errors, against published values and a likelihood written in probabilities."""

import json
from pathlib import Path

import numpy as np
import pytest
from class_models import curvature, drawn, gss82, model, row_logs, slopes, yes_profiles
from fits import codes, coins, pairwise, quiet

from lpsdsl import DataError, FitError, LpsdslWarning, compile_model, load_fit
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.methods.minimising import minimising
from lpsdsl.fitting.options import FitOptions
from lpsdsl.patterns import Patterns

SAVED = Path(__file__).parents[1] / "saved"
COVARIATE = "given z : real", "term g = class * z"


@pytest.mark.parametrize("memory", [0, 1])
def test_gss82_to_the_printed_digit(memory, limit):
    limit(memory=memory)
    fit = gss82(2).fit()
    found = fit.classes()
    assert (round(fit.llf, 3), fit.df_resid, round(found.entropy, 4)) == (-2783.268, 22, 0.7033)
    assert np.round(found.shares.select("estimate", "se").row(0), 4).tolist() == [0.8077, 0.0389]
    good = found.profiles.select("estimate", "se").to_numpy()[:2]
    assert good.round(4).tolist() == [[0.8953, 0.0207], [0.2154, 0.0920]]
    summary = fit.summary()
    assert summary.index("0.8953 (0.0207)") < summary.index("W[") and "40 reached this value" in summary


@quiet
def test_the_boundary_is_0_or_1_and_two_seeds_print_the_same_table(tmp_path):
    first, second = (gss82(3).fit(seed=seed) for seed in (1, 2))
    assert round(first.llf, 3) == -2754.545 and repr(first.classes()) == repr(second.classes())
    assert first.query("class")["probability"].is_sorted(descending=True)
    profiles = first.classes().profiles
    on_boundary = profiles["estimate"].is_in([0.0, 1.0])
    assert on_boundary.sum() == 3 and (profiles["se"].is_nan() == on_boundary).all()
    # The weights of the shares are infinite, so this takes what the file keeps of the flat directions.
    first.save(tmp_path / "fit.json")
    shares = load_fit(tmp_path / "fit.json").query("class", intervals=True)
    assert shares["std_err"].to_list() == pytest.approx(first.classes().shares["se"].to_list())


@quiet
def test_a_probability_on_the_boundary_is_held_there():
    rows = drawn(400, 3)
    rows["q1"] = np.maximum(rows["q1"], rows["q2"] + rows["q3"] + rows["q4"] >= 2)
    found = model(rows).fit().classes()
    profiles = yes_profiles(found).ravel()
    assert profiles[0] == 1
    at = np.append(found.shares["estimate"][1], profiles[1:])
    information = curvature(lambda p: row_logs(rows, p[0], np.append(1, p[1:]).reshape(2, 5)).sum(), at)
    errors = [found.shares["se"][1], *yes_profiles(found, "se").ravel()[1:]]
    assert errors == pytest.approx(np.sqrt(np.linalg.inv(information).diagonal()), rel=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
def test_missing_cells_a_covariate_and_survey_weights(weighted):
    rows = drawn(500, 1, gaps=0.1, slope=0.8)
    weights = np.random.default_rng(0).uniform(0.3, 3, 500) if weighted else np.ones(500)
    fit = model(rows | {"w": weights} if weighted else rows, 2, *COVARIATE, weights="w" if weighted else None).fit()
    found, weights = fit.classes(), weights / weights.mean()
    odds = fit.query("class", given={"z": 0})["probability"]
    at = np.array([np.log(odds[1] / odds[0]), found.effects["estimate"][0], *yes_profiles(found).ravel()])

    def second(p):
        return 1 / (1 + np.exp(-p[0] - p[1] * rows["z"]))

    def logs(p):
        return row_logs(rows, second(p), p[2:].reshape(2, 5))

    scores = slopes(logs, at) * weights[:, None]
    assert weights @ logs(at) == pytest.approx(fit.llf) and np.abs(scores.sum(axis=0)).max() < 1e-2
    covariance = np.linalg.inv(curvature(lambda p: weights @ logs(p), at))
    if weighted:
        covariance = covariance @ (scores.T @ scores * 500 / 499) @ covariance
    errors = [found.effects["se"][0], *yes_profiles(found, "se").ravel()]
    assert errors == pytest.approx(np.sqrt(covariance.diagonal()[1:]), rel=2e-3)
    share, gradient = weights @ second(at) / 500, slopes(lambda p: weights @ second(p) / 500, at)
    variance = gradient @ covariance @ gradient + np.sum((weights * (second(at) - share)) ** 2) / 500**2
    assert found.shares.select("estimate", "se").row(1) == pytest.approx((share, np.sqrt(variance)), rel=1e-3)


@pytest.mark.parametrize("direct", ['term D = x["q1"] * x["q2"]', "term V = sum(x) == 2"])
def test_direct_effects_between_items_agree_with_queries(direct):
    fit = model(drawn(600, 2, gaps=0.05), 2, direct).fit(restarts=2)
    asked = fit.query("q1", given={"class": 2}, intervals=True)
    own = fit.classes().profiles.filter(variable="q1", **{"class": "2"})
    assert asked.select("probability", "std_err").to_numpy() == pytest.approx(own.select("estimate", "se").to_numpy())
    assert 0.01 < own["se"][0] < 0.15


@quiet
def test_bootstrap_errors_agree_with_the_formula_and_survive_saving(tmp_path):
    rows = drawn(600, 4)
    model(rows).fit(bootstrap=25).save(tmp_path / "fit.json")
    formula, resampled = model(rows).fit().classes(), load_fit(tmp_path / "fit.json")
    assert yes_profiles(resampled.classes(), "se") == pytest.approx(yes_profiles(formula, "se"), rel=0.5)
    assert resampled.query("class", intervals=True)["std_err"][0] == pytest.approx(formula.shares["se"][0], rel=0.5)


@pytest.mark.parametrize("method", ["pl", "rm"])
def test_the_scores_of_a_risk_with_hidden_variables_are_its_derivatives_by_the_counts(method):
    compiled = model(drawn(300))
    kernels, patterns = compiled._kernels, compiled._compiled.dataset.patterns
    theta, estimator = np.random.default_rng(0).normal(size=11), minimising(method, FitOptions())

    def gradient(counts):
        return estimator.objective(Sample(kernels, Patterns(patterns.rows, counts))).at(theta).gradient

    parts = estimator.objective(Sample(kernels, patterns)).scores(theta)
    scores, moved = np.hstack([part for _, part in parts]), 1e-4 * (np.arange(len(patterns)) == [[0], [5]])
    difference = (gradient(patterns.counts + moved[0]) - gradient(patterns.counts + moved[1])) * 300 / 1e-4
    assert scores[:, 0] - scores[:, 5] == pytest.approx(difference, abs=1e-3)


def test_any_probability_of_any_fit_gets_its_error():
    rows = coins(400, 3, 0.3)
    table = pairwise(3).fit(rows, "mle").query("x1", "x2", intervals=True)
    chances = table["probability"].to_numpy()
    assert table["std_err"].to_numpy() == pytest.approx(np.sqrt(chances * (1 - chances) / 400))
    assert (table["ci_low"] < chances).all() and (table["ci_high"] > chances).all() and table["se"].sum() == 0


def test_a_sampled_query_tells_its_two_errors_apart(limit, command, tmp_path):
    pairwise(3).fit(coins(400, 3, 0.3), "mle").save(tmp_path / "fit.json")
    limit()
    limit(draws=1 / 8)
    row = json.loads(command("query", tmp_path / "fit.json", "x1", "--intervals", "--json").out)["table"][1]
    chance = row["probability"]
    assert row["std_err"] == pytest.approx(np.sqrt(chance * (1 - chance) / 400), rel=0.15) and 0 < row["se"] < 0.02
    assert "Monte Carlo error" in command("query", tmp_path / "fit.json", "x1").out


def test_a_fit_without_errors_gets_them_from_its_data():
    rows = drawn(300)
    bare = model(rows).fit(se=False)
    with pytest.raises(FitError, match="name the fitted data"):
        bare.query("q1", intervals=True)
    with pytest.raises(DataError, match="other rows"):
        bare.query("q1", intervals=True, data=drawn(200))
    with pytest.warns(LpsdslWarning, match="No errors are shown"):
        assert bare.classes().shares["se"].is_nan().all()
    assert repr(bare.classes(rows)) == repr(model(rows).fit().classes())


def test_an_older_file_keeps_its_labels_and_gets_errors_from_its_data():
    old = load_fit(SAVED / "hidden.json")
    shares = old.classes(SAVED / "rows.csv", counts="count").shares
    assert shares["estimate"].to_list() == pytest.approx(old.query("h")["probability"].reverse().to_list())
    assert shares["class"].to_list() == ["1", "-1"] and (shares["se"] < 0.05).all()


def test_other_rows_are_only_classified():
    fit = model(drawn(300)).fit()
    with pytest.warns(LpsdslWarning, match="not the fitted rows"):
        other = fit.classes(drawn(50, 1))
    chances = fit.predict(drawn(50, 1)).select("class=1", "class=2").to_numpy()
    assert other.shares.equals(fit.classes().shares)
    assert other.entropy == pytest.approx(1 + (chances * np.log(chances)).sum() / (50 * np.log(2)))


@quiet
def test_too_many_classes_are_told_how_many_can_be_identified():
    # Four yes-or-no items leave 15 degrees of freedom for 14 weights, and still do not identify three classes.
    fit = model(coins(300, 4), 3).fit(restarts=2)
    assert "not-identified" in codes(fit) and "the most is 2" in str(fit.warnings)
    assert "not-identified" not in codes(model(drawn(300), 3).fit(restarts=2))
    two_items = model({name: drawn(300)[name] for name in ("q1", "q2")}).fit(restarts=2).classes()
    assert two_items.shares["se"].is_nan().all() and "the most is 1" in str(model(coins(90, 2)).fit().warnings)


def test_the_command(command, tmp_path):
    model(drawn(300, slope=1), 2, *COVARIATE).fit(restarts=2).save(saved := tmp_path / "fit.json")
    found = json.loads(command("classes", saved, "--json").out)
    assert {"class", "estimate", "se"} <= set(found["shares"][0]) and 0 < found["entropy"] < 1
    assert {"variable", "level", "class", "estimate", "se"} <= set(found["profiles"][0])
    assert [effect["name"] for effect in found["effects"]] == ["g[class=2]"]
    assert "Covariate effects" in command("classes", saved).out
    assert "has 0 hidden variables" in command("classes", SAVED / "visible.json").err
    document = json.loads(saved.read_text())
    document["classes"]["profiles"]["se"].pop()
    saved.write_text(json.dumps(document))
    assert "damaged" in command("classes", saved).err


def test_hidden_spins_have_errors_and_a_fixed_sign_and_order():
    source = "visible x[8] : spin\nhidden h[2] : spin\nterm b = each(x)\nterm W = cross(x, h)"
    machine = compile_model(source)
    weights = np.column_stack([np.repeat([0, 0.7], 4), np.repeat([-1.1, 0], 4)])
    rows = machine.with_params(np.append(np.zeros(8), weights)).sample(1500, seed=0)
    first, second = (machine.fit(rows, seed=seed, restarts=2) for seed in (0, 5))
    assert first.theta == pytest.approx(second.theta, abs=1e-5)
    errors = np.array(list(first.bse.values()))
    assert (np.abs(first.theta - np.append(np.zeros(8), np.abs(weights[:, ::-1]))) < 4 * errors).all()
    assert errors.max() < 0.15
