"""The first-order search and the counting of bits, against exact fits and BLAS; and the same draws on any cores."""

import numpy as np
import pytest
from fits import bursts, coins, listed, pairwise, quiet
from reference import CASES
from reference_totals import TOTALS
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model
from lpsdsl.estimators.mcmle import gradient
from lpsdsl.estimators.mcmle.first_order import FirstOrderSearch
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.starts import random_start
from lpsdsl.inference.evidence import blank
from lpsdsl.parallel.threads import thread_count
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.counting import can_count, covariance_of_statistics, mean_statistics

pytestmark = quiet
POTTS = "visible s[3] : protein\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 0.5)"
MIXED = "visible a, b : spin\nvisible c : {x, y, z}\nvisible d : -1..1\nterm t = a, c, a * b, a * c, b * d, a * b * d"


@pytest.mark.parametrize("source", [MIXED, POTTS, CASES["tied and fixed"].source, TOTALS["k-pairwise"].source])
def test_counted_moments_are_those_of_the_statistics(source):
    kernels, rng = compile_model(source)._kernels, np.random.default_rng(0)
    rows = kernels.space.filled(blank(kernels, 1_001), rng)
    statistics = kernels.joint.on(rows).at(np.zeros(kernels.size)).whole_jacobian()
    assert can_count(kernels)
    np.testing.assert_allclose(mean_statistics(kernels, rows.states.T), statistics.mean(axis=1), atol=1e-12)
    if kernels.weight_columns is not None:
        np.testing.assert_allclose(
            covariance_of_statistics(kernels, rows.states.T), np.cov(statistics, ddof=0), atol=1e-12
        )


@pytest.mark.parametrize(
    "source",
    [
        POTTS.replace("s[3]", "s[19]"),
        "visible x[18] : binary\nhidden h[17] : spin\nterm b = each(x, h)\nterm W = cross(x, h)",
        "visible x[4] : categorical(10)\nvisible y : 1..3\nterm b = each(x, y)\nterm J = pairs(x), cross(x, y)",
    ],
    ids=["tabled", "shared cofactors", "both"],
)
def test_the_sweeps_quick_ways_give_each_variable_its_conditional(source):
    kernels, rng = compile_model(source)._kernels, np.random.default_rng(0)
    theta = rng.normal(0, 0.3, kernels.size)
    chains = Chains(kernels, theta, blank(kernels, 70), rng)
    before = chains.log_q()
    chains.sweep(count=2)
    np.testing.assert_allclose(chains.log_q(), kernels.joint.on(chains.rows()).at(theta).values, atol=1e-3)
    assert (chains.log_q() != before).all()
    rows, size = chains.rows().repeated(kernels.sizes[0]), kernels.sizes[0]
    rows.states[:, 0] = np.tile(np.arange(size), 70)
    odds = np.exp(kernels.joint.on(rows).at(theta).values).reshape(70, size).T
    np.testing.assert_allclose(chains.gibbs.conditionals(chains)[:size], odds / odds.sum(axis=0), atol=1e-5)


@pytest.mark.parametrize(
    "more", ["", "hidden g[2] : spin\nterm c = each(g)\nterm W = cross(s, g)\nprior c, W ~ normal(0, 0.2)"]
)
def test_the_first_order_search_alone_reaches_the_maximum(more, monkeypatch):
    monkeypatch.setattr(gradient, "MOST_WEIGHTS_FOR_NEWTON", 0)
    model = compile_model(POTTS.replace("protein", "rna") + "\n" + more)
    rows = model.with_params(np.random.default_rng(0).normal(0, 0.4, len(model.param_names))).sample(1_000, seed=0)
    sampled = model.fit(rows, "mcmle", se=False, max_iter=200 if not more else 40)
    exact = model.fit(rows, "mle", se=False, start=sampled)
    assert sampled.converged and exact.kl(sampled) < 1e-3


def test_draws_and_fits_are_the_same_on_any_number_of_threads():
    model, rows, results = pairwise(46, "binary", "prior J ~ normal(0, 0.3)"), coins(300, 46, 0.3), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            assert thread_count() == threads
            fit = model.fit(rows, "mcmle", se=False)
            results.append((fit.theta, fit.sample(3_000, seed=1).to_numpy()))
    assert fit.converged
    for one, many in zip(*results, strict=True):
        np.testing.assert_array_equal(one, many)


def test_hidden_units_that_all_learn_one_feature_do_not_throw_the_search_off():
    rng = np.random.default_rng(0)
    rows = rng.random((2_000, 60)) < rng.choice([0.03, 0.8], (2_000, 1), p=[0.8, 0.2])
    units = "hidden h[300] : spin", "term c = each(h)", "term W = cross(x, h)", "prior J, W ~ normal(0, 0.3)"
    states = np.pad(rows.astype(np.int8), ((0, 0), (0, 300)), constant_values=MISSING)
    sample = Sample(pairwise(60, "binary", *units)._kernels, Patterns.of(Rows(states)))
    search = FirstOrderSearch(gradient.Target(sample, Penalty.of(sample)), random_start(sample, rng), rng)
    search.descend(60, lambda _: None)
    assert np.abs(search.theta[-18_000:]).max() < 1


@pytest.mark.parametrize(("more", "missing"), [("", 0.1), ("term V[k] = sum(x) == k for k in 0..6", 0)])
def test_the_first_order_search_takes_missing_cells_and_a_table_over_a_total(more, missing, monkeypatch):
    monkeypatch.setattr(gradient, "MOST_WEIGHTS_FOR_NEWTON", 0)
    model = pairwise(6, "binary", more, f"prior b, J{', V' * bool(more)} ~ normal(0, 0.5)")
    rows = np.where(coins(1_000, 6, missing, 1), np.nan, bursts(1_000, 6, 0.2, 0.6))
    assert model.fit(rows, "mle", se=False).kl(model.fit(rows, "mcmle", se=False)) < 1e-3


def test_a_wide_prior_gives_a_flat_direction_its_error():
    levels = "term t[i, k] = x[i] == k for i in x, k in 2..5"
    model = pairwise(4, "1..5", levels, "prior t, J, b ~ normal(0, 100)")
    rows = 1 + coins(20_000, 4).reshape(-1, 4, 4).sum(axis=1)
    sampled, exact = (listed(model.fit(rows, method).bse) for method in ("mcmle", "mle"))
    assert sampled == pytest.approx(exact, rel=0.1)
