"""What the classes predict, and joining their rows to the data."""

import numpy as np
import pandas as pd
import pytest

from lpsdsl import LpsdslError, compile_model

SOURCE = 'visible x[*] : binary from "x*"\nhidden c : categorical(2)\nterm b = each(x, c)\nterm W = cross(x, c)'


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    small = rng.random(3000) < 0.35
    data = pd.DataFrame((rng.random((3000, 5)) < np.where(small, 0.75, 0.25)[:, None]) * 1).add_prefix("x")
    data = data.assign(
        id=[f"{k:04}" for k in range(3000)], income=rng.normal(10 + 2 * small), noise=rng.normal(size=3000)
    )
    data["votes"] = np.where(rng.random(3000) < np.where(small, 0.8, 0.3), "yes", "no")
    return compile_model(SOURCE, data).fit(), data


def test_means_are_those_of_the_definition_and_near_the_truth(study):
    fit, data = study
    posterior = fit.predict(data)[["c=1", "c=2"]].to_numpy()
    assigned = np.eye(2)[posterior.argmax(axis=1)]
    weights = assigned @ np.linalg.inv(posterior.T @ assigned / posterior.sum(axis=0)[:, None])
    tables = fit.classes(data, outcome=["income", "votes", "noise"])
    estimate, se = tables.outcomes["estimate"].to_numpy(), tables.outcomes["se"].to_numpy()
    assert estimate[:2] == pytest.approx(data.income @ weights / weights.sum(axis=0))
    assert (abs(estimate - [10, 12, 0.7, 0.2, 0.3, 0.8, 0, 0]) < 2.5 * se).all() and se.max() < 0.1
    assert (tables.outcome_tests["p"] < 0.05).to_list() == [True, True, False]
    assert tables.outcomes["level"].to_list()[1:3] == [None, "no"]


def test_missing_outcomes_and_copies_within_a_cluster_add_nothing(study):
    fit, data = study
    once = fit.classes(data, outcome="noise").outcomes
    more = pd.concat([data, data, data.assign(noise=np.nan)])
    with pytest.warns(UserWarning, match="other-data"):
        thrice = fit.classes(more, outcome="noise", cluster="id").outcomes
    assert thrice["estimate", "se"].to_numpy() == pytest.approx(once["estimate", "se"].to_numpy(), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "cause"), [("x1", "in the model"), ("wage", "no column `wage`"), ("text", "not a finite number")]
)
def test_bad_outcomes(study, name, cause):
    with pytest.raises(LpsdslError, match=cause):
        study[0].classes(study[1].assign(text="t" + study[1].id), outcome=name)


def test_predictions_keep_identifiers_and_what_is_asked_for(study):
    fit, data = study
    frame = fit.predict(data, keep="votes", where="income>=12")
    assert frame.columns[:3] == ["id", "votes", "c"] and frame["id"].to_list() == data.id[data.income >= 12].to_list()


def test_the_report_has_the_outcome_and_its_method(study, tmp_path):
    study[0].report(study[1], tmp_path / "r.html", outcome="income")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Outcome: income" in page and "compared on income" in page
