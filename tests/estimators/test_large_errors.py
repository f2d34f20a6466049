"""Standard errors as they are found for thousands of weights, against the plain formulas; and forecasts of time."""

import itertools
import json
import math

import numpy as np
import pytest
from fits import coins, pairwise, quiet

from lpsdsl import progress
from lpsdsl.estimators import scores
from lpsdsl.fitting import forecast
from lpsdsl.fitting.covariance import assessment as covariance
from lpsdsl.fitting.covariance import dense, flatness
from lpsdsl.solvers import symmetric

SYMPTOMS = ("examples/symptoms.bm", "examples/symptoms.csv")


@pytest.fixture
def all_are_large(monkeypatch):
    for module in (covariance, scores, symmetric, flatness):
        monkeypatch.setattr(module, "LARGE", 1)
    monkeypatch.setattr(symmetric, "BAND", 16)


@quiet
@pytest.mark.parametrize("rows", [60, 600])
def test_the_sandwich_is_that_of_logistic_regressions_with_a_prior(rows, all_are_large):
    x, pairs = coins(rows, 11, 0.4), list(itertools.combinations(range(11), 2))
    fit = pairwise(11, "binary", "prior J ~ normal(0, 0.5)").fit(x, method="pl")
    design = np.zeros((rows, 11, 11 + len(pairs)))
    design[:, range(11), range(11)] = 1
    for weight, (i, j) in enumerate(pairs, 11):
        design[:, i, weight], design[:, j, weight] = x[:, j], x[:, i]
    p = 1 / (1 + np.exp(-design @ np.array(list(fit.params.values()))))
    prior, by_row = np.diag([0] * 11 + [4] * len(pairs)), np.einsum("ri,riw->rw", x - p, design)
    inverse = np.linalg.inv(np.einsum("riv,riw->vw", design * (p * (1 - p))[..., None], design) + prior)
    assert np.asarray(fit.cov_params()) == pytest.approx(inverse @ (by_row.T @ by_row + prior) @ inverse, abs=2e-5)


@pytest.mark.parametrize(("ridge", "unit", "kind"), [(1, 1, np.float32), (1e-6, 1, np.float64), (1, 1e25, np.float64)])
def test_single_precision_is_kept_only_where_it_is_accurate(ridge, unit, kind, all_are_large):
    root, scale = np.random.default_rng(0).normal(size=(40, 20)), np.array([unit] + [1.0] * 39)
    matrix = root @ root.T + ridge * np.eye(40)
    inverse = symmetric.positive_inverse(matrix * np.outer(scale, scale), scale)
    assert inverse.dtype == kind
    assert inverse * np.outer(scale, scale) == pytest.approx(np.linalg.inv(matrix), abs=1e-5 / ridge)
    assert symmetric.positive_inverse(matrix - 2 * np.eye(40), np.ones(40)) is None


@pytest.mark.parametrize(("pace", "options", "told"), [(1, [], True), (1, ["--no-se"], False), (1e-12, [], False)])
def test_a_long_wait_for_errors_is_announced(pace, options, told, all_are_large, scratch, command, monkeypatch):
    monkeypatch.setattr(dense, "seconds_per_operation", lambda: pace)
    run = command("fit", *SYMPTOMS, "--method", "pl", *options)
    assert run.status == 0 and ("The estimates are ready" in run.err and "--no-se" in run.err) == told


def test_durations_are_rounded_as_estimates():
    assert list(map(progress.duration, (0.01, 2.6, 47.2, 130, 9e3))) == ["0.1 s", "3 s", "47 s", "2 min", "2 h"]


@pytest.mark.parametrize(("tick", "ends"), [(1e-6, True), (1.0, False)])
def test_check_measures_a_short_fit_and_cuts_a_long_one_short(tick, ends, scratch, command, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(forecast, "perf_counter", lambda: tick * next(clock))
    seconds = json.loads(command("check", *SYMPTOMS, "--json").out)["seconds"]
    assert (seconds["low"] == seconds["high"]) == ends
    assert ends or forecast.TRIAL_SECONDS < seconds["low"] < seconds["high"] < math.inf
    assert ("as measured" if ends else "short trial") in command("check", *SYMPTOMS).out
    assert "Time" not in command("check", *SYMPTOMS, "--no-time").out
