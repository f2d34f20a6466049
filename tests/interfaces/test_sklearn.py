"""The scikit-learn estimator."""

import itertools

import numpy as np
import pandas as pd
import pytest
from fits import quiet
from scipy import sparse
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer
from sklearn.utils.estimator_checks import parametrize_with_checks

from lpsdsl import DataError, FitError
from lpsdsl.sklearn import BoltzmannMachine

MACHINE = """
const K = 2
const width = 2
visible x[*] : binary
hidden h[K] : binary
term b = each(x, h)
term W = cross(x, h)
prior b ~ normal(0, 3)
prior W ~ normal(0, width)
"""
# The checks make data of their own with up to a dozen values in a column, from 0 up.
SCORES = """
visible x[*] : 0..12
hidden h : binary
term b = each(x, h)
term W = cross(x, h)
prior b, W ~ normal(0, 0.5)
"""
NOT_DISCRETE = {"check_positive_only_tag_during_fit": "it fits fractions, whatever the tags say"}
ONE_START = {"restarts": 1}


@pytest.fixture(scope="module")
def two_kinds():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=300)
    return (rng.random((300, 6)) < np.where(kind[:, None] == np.arange(6) % 2, 0.9, 0.1)).astype(int), kind


@pytest.fixture(scope="module")
def machine(two_kinds):
    return BoltzmannMachine(MACHINE, options=ONE_START).fit(two_kinds[0])


def by_hand(machine, rows):
    """ψ and the hidden units' fields."""
    theta = machine.fit_.theta
    fields = theta[6:8] + rows @ theta[8:].reshape(6, 2)
    return rows @ theta[:6] + np.logaddexp(0, fields).sum(axis=1), fields


@quiet
@parametrize_with_checks([BoltzmannMachine(SCORES, options=ONE_START)], expected_failed_checks=lambda _: NOT_DISCRETE)
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_scores_and_posteriors_are_those_of_the_formulas(machine, two_kinds):
    rows, cells = two_kinds[0], np.array(list(itertools.product((0, 1), repeat=6)))
    psi, fields = by_hand(machine, rows)
    expected = psi - logsumexp(by_hand(machine, cells)[0])
    np.testing.assert_allclose(machine.score_samples(rows), expected)
    assert machine.score(rows) == pytest.approx(expected.mean())
    np.testing.assert_allclose(machine.transform(rows), expit(fields))
    assert list(machine.get_feature_names_out()) == ["h1=1", "h2=1"]


def test_missing_cells_are_summed_out(machine):
    whole, gapped = np.array([[0, 1, 0, 1, 0, 1], [1, 1, 0, 1, 0, 1]]), [[np.nan] * 6, [np.nan, 1, 0, 1, 0, 1]]
    scores = machine.score_samples(whole)
    np.testing.assert_allclose(machine.score_samples(gapped), [0, logsumexp(scores)])
    mixed = np.exp(scores - logsumexp(scores)) @ machine.transform(whole)
    np.testing.assert_allclose(machine.transform(gapped)[1], mixed)


def test_samples_have_the_datas_margins(machine, two_kinds):
    drawn = machine.sample(4_000)
    np.testing.assert_allclose(drawn.mean(axis=0), two_kinds[0].mean(axis=0), atol=0.04)
    assert machine.sample(20, given={"x1": 1})[:, 0].all()


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_input_gives_the_same_fit(kind, machine, two_kinds):
    rows = two_kinds[0]
    features = BoltzmannMachine(MACHINE, options=ONE_START).fit_transform(kind(rows))
    np.testing.assert_allclose(features, machine.transform(rows))


def test_grey_values_are_sent_to_a_binarizer_which_then_works(machine, two_kinds):
    rows, kind = two_kinds
    grey = 8 * rows + np.random.default_rng(1).integers(8, size=rows.shape)
    for ask in (BoltzmannMachine(MACHINE).fit, machine.transform, machine.score):
        with pytest.raises(ValueError, match="Binarizer"):
            ask(grey)
    with pytest.raises(DataError) as caught:
        BoltzmannMachine(SCORES).fit(grey)
    assert "Binarizer" not in str(caught.value)
    steps = Binarizer(threshold=7), BoltzmannMachine(MACHINE, options=ONE_START), LogisticRegression()
    assert make_pipeline(*steps).fit(grey, kind).score(grey, kind) > 0.95


def test_a_grid_search_finds_the_width_that_lets_the_units_work(two_kinds):
    grid = {"constants": [{"K": 1, "width": width} for width in (0.01, 3)]}
    search = GridSearchCV(BoltzmannMachine(MACHINE, options=ONE_START), grid, cv=2, error_score="raise")
    assert search.fit(two_kinds[0]).best_params_["constants"]["width"] == 3
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(6 * np.log(0.5), abs=0.05)


def test_a_frame_keeps_its_names_and_levels_and_a_given_variable_conditions_the_score():
    frame = pd.DataFrame({"town": list("aaaabbbb"), "vote": ["yes", "yes", "yes", "no", "no", "no", "yes", "yes"]})
    model = "visible vote : binary\ngiven town : categorical\nterm b = each(vote)\nterm g = cross(vote, town)"
    machine = BoltzmannMachine(model, "mle").fit(frame)
    np.testing.assert_allclose(np.exp(machine.score_samples(frame)), [0.75] * 3 + [0.25] + [0.5] * 4, rtol=1e-5)
    assert machine.sample(1, given={"town": "b"})[0, 0] == "b"
    with pytest.raises(ValueError, match="row 2 has no value for town"):
        machine.score(pd.DataFrame({"town": ["a", None], "vote": ["no", "no"]}))
    with pytest.raises(FitError, match="the model has none"):
        machine.transform(frame)


def test_an_array_has_the_columns_of_the_fitted_frame():
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 3)) < [0.1, 0.5, 0.9], columns=list("abc")).astype(int)
    machine = BoltzmannMachine("visible c, b, a : binary\nterm t = each(c, b, a)", "mle").fit(frame)
    shares = frame.mean()
    expected = (shares * np.log(shares) + (1 - shares) * np.log(1 - shares)).sum()
    with pytest.warns(UserWarning, match="feature names"):
        assert machine.score(frame.to_numpy()) == pytest.approx(expected) == machine.score(frame)
