"""Counts, draws and answers for models with totals and impossible rows, against brute force and closed forms."""

import itertools
import math
import os

import numpy as np
import pytest
from inference.test_gibbs import agrees
from reference_totals import TOTALS, random_case
from scipy.special import logsumexp, softmax

from lpsdsl import FitError, ModelError, compile_model
from lpsdsl.inference import evidence
from lpsdsl.patterns import MISSING
from lpsdsl.read_options import ReadOptions
from lpsdsl.sampling.chains import Chains, starting_rows

CHAINS = 2_000


def check_chains(case, seed):
    """Half the chains hold a cell and are warmer. All begin in constant states, which may be impossible."""
    model, theta = compile_model(case.source), case.theta(seed, 0.8)
    kernels, cells = model._kernels, np.array(case.cells, object)
    last = {label: values[-1:] for label, values in case.possible_table().items()}
    row, cell = model._compiled.complete_rows(last, ReadOptions()), np.flatnonzero(case.allowed[-1])[-1]
    rows = evidence.given_only(kernels, row).repeated(2 * CHAINS)
    rows.states[CHAINS:, kernels.visible[1]] = row.states[0, kernels.visible[1]]
    fits_held = cells[:, 1] == cells[cell, 1]
    assert kernels.possible_cells(row) == case.allowed[-1].sum()
    start = starting_rows(kernels, rows, np.arange(2 * CHAINS) % 2)
    chains = Chains(kernels, theta, rows, np.random.default_rng(seed), start)
    assert np.exp(kernels.space.log_counts(rows)[-1]) == pytest.approx(
        (case.allowed[-1] & fits_held).sum() * len(case.hiddens)
    )

    def counts(states):
        cell = np.ravel_multi_index(states[kernels.visible], kernels.sizes[kernels.visible])
        return [np.bincount(drawn, minlength=len(cells)) for drawn in cell.reshape(2, CHAINS)]

    for _ in range(25):
        assert not sum(counts(chains.states))[~case.allowed[-1]].any()
        chains.sweep(np.repeat([1.0, 0.6], CHAINS))
    (free, held), log_q = counts(chains.states), case.log_q(theta)[-1]
    assert agrees(free, np.exp(log_q).sum(axis=1))
    assert agrees(held, np.exp(0.6 * log_q).sum(axis=1) * fits_held)
    np.testing.assert_allclose(chains.log_q(), kernels.joint.on(chains.rows()).at(theta).values, atol=1e-4)
    free, held = counts(kernels.space.filled(rows, np.random.default_rng(seed)).states.T)
    assert agrees(free, 1.0 * case.allowed[-1]) and agrees(held, 1.0 * case.allowed[-1] * fits_held)


@pytest.mark.parametrize("name", TOTALS)
def test_chains_follow_the_model_and_never_leave_the_possible_rows(name):
    check_chains(TOTALS[name], 1)


def test_so_do_those_of_random_models():
    checked = 0
    for seed in range(int(os.environ.get("SEEDS", 12))):
        if (case := random_case(seed)).allowed.sum(axis=1).min() > 3:
            try:
                check_chains(case, seed)
                checked += 1
            except ModelError:
                pass  # a random statistic may be constant, or repeat another
    assert checked >= 6


@pytest.mark.parametrize("name", ["totals and hidden", "structural zeros", "islands"])
@pytest.mark.parametrize("sampled", [False, True])
def test_log_z_queries_predictions_and_divergence(name, sampled, limit):
    case = TOTALS[name]
    model, theta, given = compile_model(case.source), case.theta(1, 0.8), dict.fromkeys(case.given, 1)
    truth, log_p, cells = model.with_params(theta), case.log_p(theta)[-1], np.array(case.cells, object)
    if sampled:
        limit()
        limit(draws=0.1)
    log_z = truth.log_z(given)
    assert log_z.exact != sampled and abs(log_z - logsumexp(case.psi(theta)[-1])) < 4 * log_z.se + 1e-9

    first, second, *others = case.visible
    table = truth.query(first, second, given=given)
    for a, b, probability, *se in table.iter_rows():
        chance = np.exp(log_p[(cells[:, 0].astype(str) == str(a)) & (cells[:, 1].astype(str) == str(b))]).sum()
        assert abs(probability - chance) <= 4.5 * sum(se) + 1e-12 and (chance > 0 or probability == sum(se) == 0)

    held, asked = case.visible[first][0], case.visible[second][1]
    row = {first: [held]} | {label: [None] for label in (second, *others)} | {label: [1] for label in given}
    chance = softmax(log_p[cells[:, 0] == held]) @ (cells[cells[:, 0] == held, 1] == asked)
    assert truth.predict(row)[f"{second}={asked}"][0] == pytest.approx(chance, abs=0.03 if sampled else 1e-12)
    if not sampled:
        possible, other = case.allowed[-1], case.log_p(0 * theta)[-1]
        divergence = np.exp(log_p[possible]) @ (log_p[possible] - other[possible])
        assert truth.kl(model.with_params(0 * theta), given) == pytest.approx(divergence)


def test_the_divergence_from_a_model_that_rules_out_more_is_infinite():
    wide, narrow = (compile_model("visible x[5] : binary\nterm b = sum(x)" + r) for r in ("", "\nrequire sum(x) >= 2"))
    assert wide.with_params([0]).kl(narrow.with_params([0])) == math.inf
    assert narrow.with_params([0]).kl(wide.with_params([0])) == pytest.approx(math.log(32 / 26))


def test_impossible_evidence_is_refused_with_the_rule():
    truth = compile_model("visible x[5] : binary\nterm b = x[1]\nrequire sum(x) <= 1").with_params([0.3])
    for ask in (lambda given: truth.query("x3", given=given), lambda given: truth.sample(5, given=given)):
        with pytest.raises(FitError, match=r"impossible.*`require sum\(x\) <= 1`"):
            ask({"x1": 1, "x2": 1})


def test_a_wide_model_on_islands_is_sampled_in_proportion():
    source = "visible x[30] : binary\nterm b = each(x)\nterm J = pairs(x)\nrequire sum(x) == 2"
    theta = np.random.default_rng(0).normal(0, 0.7, 465)
    first, second = np.triu_indices(30, 1)
    logs, truth = theta[first] + theta[second] + theta[30:], compile_model(source).with_params(theta)
    rows = truth.sample(1500, seed=0, thin=2).to_numpy()
    assert (rows.sum(axis=1) == 2).all()
    assert agrees((rows[:, first] * rows[:, second]).sum(axis=0), softmax(logs))


def test_islands_that_no_pair_of_changes_joins_are_both_visited():
    source = "visible x[6] : binary\nterm b = sum(x)\nrequire sum(x) == 0 or sum(x) == 6"
    rows = compile_model(source).with_params([0.2]).sample(3000, seed=0, chains=50).to_numpy()
    assert rows.mean() == pytest.approx(1 / (1 + math.exp(-1.2)), abs=0.03)


def test_rules_too_tangled_to_count_still_give_possible_draws_but_no_annealing(limit):
    limit(diagram_nodes=3)
    limit()
    source = "visible x[7] : binary\nterm b = sum(x)\nrequire x[i] + x[i + 1] <= 1 for i in 1..6"
    truth, cells = compile_model(source).with_params([0.5]), np.array(list(itertools.product((0, 1), repeat=7)))
    chances = np.exp(0.5 * cells.sum(axis=1)) * ~(cells[:, 1:] & cells[:, :-1]).any(axis=1)
    assert agrees(np.bincount(truth.sample(1000, seed=0).to_numpy() @ 2 ** np.arange(7), minlength=128), chances)
    assert truth.log_z() == pytest.approx(math.log(chances.sum()), abs=0.02)
    with pytest.raises(FitError, match="cannot be counted"):
        truth.log_z_bounds(np.zeros((1, 7), int))


def test_a_thousand_variables_are_counted_and_drawn():
    kernels = compile_model("visible x[1000] : binary\nterm b = x[1]\nrequire sum(x) == 3")._kernels
    rows = evidence.blank(kernels, 20)
    assert kernels.possible_cells(rows.take(slice(1))) == math.comb(1000, 3)
    drawn = kernels.space.filled(rows, np.random.default_rng(0)).states
    assert (drawn != MISSING).all() and (drawn.sum(axis=1) == 3).all()
