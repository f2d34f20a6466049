"""lagged.json and markov.json were written by the third release, from the examples. Never write them again."""

from pathlib import Path

import pytest

from lpsdsl import load_fit

HERE = Path(__file__).parent


@pytest.mark.parametrize(("kind", "data"), [("lagged", "diary.csv"), ("markov", "panel.csv")])
def test_a_fit_in_time_means_the_same_distribution(kind, data):
    fit = load_fit(HERE / f"{kind}.json")
    assert fit.score(HERE.parents[1] / "examples" / data) * fit.nobs == pytest.approx(fit.llf, rel=1e-10)
    assert ("Transitions" in fit.summary()) == (kind == "markov")
