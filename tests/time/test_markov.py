"""Hidden Markov models, against a sum over every path."""

import itertools

import numpy as np
import polars as pl
import pytest
from fits import codes, listed, quiet
from reference import derivative
from scipy.special import softmax

from lpsdsl import DataError, FitError, compare, compile_model, load_fit
from lpsdsl.latent.forward_backward import ForwardBackward, Layout

pytestmark = quiet
MODEL = (
    "const K = 2\ntime wave by id\nvisible x[2] : binary\nhidden h : categorical(K)\n"
    "term b = each(x, h)\nterm P = cross(x, h)\nterm T = cross(h, lag(h))\n"
)
TRUTH, WAVES = np.array([-1.5, -1.0, -3.5, 3.0, 2.5, 2.5, 1.0]), 4
CELLS = np.array(list(itertools.product((0, 1), repeat=2)))


def joint(theta):
    """(state before or start, answers, state)."""
    logs = (CELLS @ theta[:2])[:, None] + np.outer(theta[2] + CELLS @ theta[3:5], [0, 1])
    return softmax(logs + np.multiply.outer([0, theta[5], theta[6]], [[0, 1]]), axis=(1, 2))


def panel(units, theta=TRUTH, waves=WAVES, seed=0, gaps=0.1):
    rng, state, x = np.random.default_rng(seed), np.full(units, 2), np.zeros((units, waves, 2))
    for wave in range(waves):
        drawn = (joint(theta).reshape(3, -1)[state].cumsum(axis=1) < rng.random((units, 1))).sum(axis=1)
        x[:, wave], state = CELLS[drawn // 2], drawn % 2
    x[rng.random(x.shape) < gaps] = np.nan
    return x


def long(x):
    unit, wave = np.indices(x.shape[:2]).reshape(2, -1)
    return {"id": unit, "wave": wave, "x1": x[..., 0].ravel(), "x2": x[..., 1].ravel()}


def by_paths(theta, x):
    """(units, paths)."""
    agrees = (np.isnan(x[:, :, None]) | (x[:, :, None] == CELLS)).all(axis=3)
    steps = np.einsum("utc,jck->utjk", agrees, joint(theta))
    paths = itertools.product((0, 1), repeat=WAVES)
    return np.column_stack([steps[:, range(WAVES), (2, *path[:-1]), path].prod(axis=1) for path in paths])


X = panel(600)


@pytest.fixture(scope="module")
def fit():
    return compile_model(MODEL, long(X)).fit()


def test_likelihood_and_errors(fit):
    def logs(theta):
        return np.log(by_paths(theta, X).sum(axis=1))

    assert fit.llf == pytest.approx(logs(fit.theta).sum()) and fit.aic == pytest.approx(14 - 2 * fit.llf)
    assert fit.nobs == (~np.isnan(X)).any(axis=2).sum()
    scores = derivative(logs, fit.theta)
    inverse = np.linalg.inv(derivative(lambda theta: derivative(logs, theta).sum(axis=1), fit.theta))
    assert np.abs(scores.sum(axis=1)).max() < 1e-3
    assert listed(fit.bse) == pytest.approx(np.sqrt(np.diag(inverse @ np.cov(scores) @ inverse) * 600), rel=2e-3)


def test_transitions_and_shares_with_their_errors(fit):
    def transitions(theta):
        return joint(theta).sum(axis=1)[[2, 0, 1]].ravel()

    def shares(theta):
        start, moves = np.split(transitions(theta).reshape(3, 2), [1])
        by_wave = np.vstack([start @ np.linalg.matrix_power(moves, wave) for wave in range(WAVES)])
        return np.average(by_wave, axis=0, weights=(~np.isnan(X)).any(axis=2).sum(axis=0))

    tables = fit.classes()
    assert tables.transitions["from"].to_list() == ["start", "start", "1", "1", "2", "2"]
    for table, function in ((tables.transitions, transitions), (tables.shares, shares)):
        slopes = derivative(function, fit.theta)
        assert table["estimate"].to_numpy() == pytest.approx(function(fit.theta))
        assert table["se"].to_numpy() == pytest.approx(np.sqrt(np.diag(slopes.T @ fit.cov_params() @ slopes)), rel=1e-4)


def test_posteriors_of_states_and_missing_cells(fit):
    paths, answers = by_paths(fit.theta, X), fit.predict(long(X))
    second = paths @ list(itertools.product((0, 1), repeat=WAVES)) / paths.sum(axis=1, keepdims=True)
    assert answers["h=2"].to_numpy() == pytest.approx(second.ravel())
    unit, wave = np.argwhere(np.isnan(X[..., 0]))[0]
    filled = X[[unit]].copy()
    filled[0, wave, 0] = 1
    assert answers["x1=1"][int(unit * WAVES + wave)] == pytest.approx(
        by_paths(fit.theta, filled).sum() / paths[unit].sum()
    )


def test_an_absent_occasion_is_one_with_every_cell_missing():
    x = X.copy()
    x[::3, 1] = np.nan
    data = long(x) | {"late": long(x)["wave"] >= 2}
    present = (data["wave"] != 1) | (data["id"] % 3 > 0)
    model = MODEL + "given late : binary\nterm g = h * late"
    blank, absent = (compile_model(model, rows).fit() for rows in (data, {k: v[present] for k, v in data.items()}))
    assert absent.llf == pytest.approx(blank.llf) and absent.nobs == blank.nobs
    assert absent.classes().effects["name"].to_list() == ["g[h=2]"]


def test_one_long_series_takes_blocks_as_clusters():
    fit = compile_model(MODEL + "fix T[h=2, lag(h)=start] = 0", long(panel(1, waves=6_000))).fit(restarts=2)
    assert "blocks of about" in fit.summary()
    moves = fit.classes().transitions.filter(pl.col("from") == pl.col("to")).sort("estimate")
    staying = np.sort(joint(TRUTH).sum(axis=1).diagonal())
    assert np.abs((moves["estimate"].to_numpy() - staying) / moves["se"].to_numpy()).max() < 3
    with pytest.raises(FitError, match="whole units"):
        fit.model.fit(long(panel(1, waves=500)), bootstrap=20)


def test_a_transition_of_zero_is_on_the_boundary_and_identified():
    # Everyone who has answered yes goes on doing so.
    x = np.maximum.accumulate(panel(400, gaps=0)[:, :, :1], axis=1).repeat(2, axis=2)
    x[::7, 0, 0], x[3::7, 3, 1] = 1 - x[::7, 0, 0], 1 - x[3::7, 3, 1]
    fit = compile_model(MODEL, long(x)).fit()
    assert codes(fit) == ["no-finite-estimate"]
    transitions = fit.classes().transitions
    assert sorted(transitions["estimate"])[0] == 0 and np.isfinite(transitions["se"].to_numpy()).sum() == 4


def test_two_waves_of_one_item_identify_too_little():
    data = long(X[:, :2])
    fit = compile_model(MODEL.replace("x[2]", "x[1]"), data).fit()
    assert "not-identified" in codes(fit) and fit.df_model == 3


def test_the_number_of_states_and_the_saved_fit(fit, tmp_path):
    table = compare(MODEL, data=long(X), constants={"K": [1, 2]})
    assert table["df_model"].to_list() == [2, 7] and table["log_likelihood"][1] == pytest.approx(fit.llf)
    fit.save(tmp_path / "fit.json")
    assert load_fit(tmp_path / "fit.json").summary() == fit.summary()


def test_a_unit_has_one_weight():
    with pytest.raises(DataError, match="one weight"):
        compile_model(MODEL, long(X), weights=1.0 + np.arange(600 * WAVES) % 2)


def test_the_blocked_pass_survives_what_would_underflow():
    rng = np.random.default_rng(0)
    logs, kind = rng.normal(0, 40, (3, 3, 20)), rng.integers(20, size=5_000)
    logs[:, :, kind[0]] = logs[0, :, kind[0]]
    alpha = np.array([0.0, -np.inf, -np.inf])
    for each in kind:
        alpha = np.logaddexp.reduce(alpha[:, None] + logs[:, :, each], axis=0)
    recursion = ForwardBackward(Layout(kind, 20), logs)
    assert recursion.logs.sum() == pytest.approx(np.logaddexp.reduce(alpha)) and np.isfinite(recursion.pairs).all()
