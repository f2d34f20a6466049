import numpy as np
import pytest
from fits import quiet

from lpsdsl import FitError, compile_model
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.imputation import imputed

pytestmark = quiet

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"


def markov_chain(rows, items, seed=0):
    """Neighbours have the log odds ratio 2 · logit(0.7) = 1.69."""
    flips = np.random.default_rng(seed).random((rows, items)) < np.r_[0.5, np.full(items - 1, 0.3)]
    return np.cumsum(flips, axis=1) % 2.0


def columns(table):
    return {f"x{i + 1}": column for i, column in enumerate(table.T)}


def with_gaps(table, share):
    return np.where(np.random.default_rng(1).random(table.shape) < share, np.nan, table)


def edges(fit):
    return {name for name, weight in fit.params.items() if name.startswith("J") and weight}


@pytest.mark.parametrize("items", [8, 18], ids=["summed out", "imputed"])
def test_selection_and_its_bootstrap_keep_incomplete_rows(items):
    table = with_gaps(markov_chain(700, items), 0.2)
    fit = compile_model(NETWORK, columns(table)).fit(select="ebic", bootstrap=8)
    assert edges(fit) == {f"J[x{i},x{i + 1}]" for i in range(1, items)} and fit.nobs == 700
    # The textbook error of a log odds ratio, on the 64% of the rows that show both items. Complete rows
    # alone would give twice as much, or more.
    textbook = np.sqrt(2 / (448 * 0.35) + 2 / (448 * 0.15))
    assert np.mean([fit.bse[name] for name in edges(fit)]) == pytest.approx(textbook, rel=0.35)


def test_items_that_no_row_shows_together_get_no_edge():
    table = markov_chain(600, 18)
    table[:300, :3], table[300:, 15:] = np.nan, np.nan
    fit = compile_model(NETWORK, columns(table)).fit(select="ebic")
    assert edges(fit) == {f"J[x{i},x{i + 1}]" for i in range(1, 18)}


def test_imputation_keeps_the_design_and_the_association():
    table = with_gaps(markov_chain(2000, 3), 0.3)
    model = compile_model(NETWORK, {**columns(table), "psu": np.arange(2000) % 50}, cluster="psu")
    sample = Sample(model._kernels, model._compiled.dataset.patterns)
    filled = imputed(sample)
    states = filled.patterns.rows.states
    assert not filled.incomplete.any() and filled.patterns.design.df == 49
    assert filled.patterns.effective_total == pytest.approx(sample.patterns.effective_total) and filled.n == sample.n
    assert filled.shares @ (states[:, 0] != states[:, 1]) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("rule", ["ebic", "nodewise"])
def test_repeated_measures_of_independent_items_give_no_edges_and_a_true_edge_stays(rule):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 20)
    table = (rng.normal(0, 2.5, (60, 7))[person] + rng.logistic(size=(1200, 7)) > 0).astype(int)
    table[:, 1] = table[:, 0] ^ (rng.random(1200) < 0.1)
    clustered = compile_model(NETWORK, {**columns(table), "person": person}, cluster="person")
    assert edges(clustered.fit(select=rule)) == {"J[x1,x2]"}
    assert len(edges(compile_model(NETWORK, columns(rng.permutation(table))).fit(select=rule))) > 1


def test_a_domain_has_the_degrees_of_freedom_of_its_own_clusters():
    town = np.arange(800) % 20
    data = {**columns(markov_chain(800, 2)), "town": town, "region": np.select([town < 1, town < 5], [0, 1], 2)}
    some, one = (compile_model(NETWORK, data, cluster="town", where={"region": region}) for region in (1, 0))
    assert "t on 3 df" in some.fit().summary()
    fit = one.fit()
    assert np.isnan(fit.to_frame()["se"].to_numpy()).all() and "within one cluster" in fit.summary()
    with pytest.raises(FitError, match="at least 2 clusters"):
        one.fit(bootstrap=10)


def test_a_thousand_classes_or_a_million_restarts_are_refused():
    source = "visible x[*] : binary\nhidden c : categorical({})\nterm b = each(x, c)\nterm W = cross(x, c)"
    with pytest.raises(FitError, match="1,000 classes"):
        compile_model(source.format(1000), markov_chain(50, 4)).fit()
    with pytest.raises(FitError, match="too many"):
        compile_model(source.format(2), markov_chain(50, 4)).fit(restarts=1_000_000)
