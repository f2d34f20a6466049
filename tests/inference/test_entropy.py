"""Entropy, heat capacity and triplet correlations against sums over every state, by each way of finding them."""

import json
from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import entropy as scipy_entropy

from lpsdsl import FitError, compile_model

X = np.array(list(product((0, 1), repeat=6)))
TOTAL, CHAIN = X.sum(axis=1), (X[:, 1:] * X[:, :-1]).sum(axis=1)
START = "visible x[6] : binary\nterm b[i] = x[i] for i in x\nterm J = sum(grid(x))\nfix J = 0.9\n"
FIELDS = [-1.0, -0.5, 0.3, -1.5, 0.0, -0.8]
PSI = X @ FIELDS + 0.9 * CHAIN
# The rest of the model, its weights, and ψ of each row of X.
MODELS = {
    "plain": ("", [], PSI),
    "hidden": ("hidden h : spin\nterm w = h * sum(x)", [0.5], PSI + np.log(2 * np.cosh(0.5 * TOTAL))),
}
TEMPERATURES = [2.0, 0.6, 1.0]


def at(name):
    text, weights, psi = MODELS[name]
    return compile_model(START + text).with_params(FIELDS + weights), psi


def truth(psi):
    chances, possible = softmax(psi), np.isfinite(psi)
    heat = [np.cov(psi[possible] / t, aweights=softmax(psi[possible] / t), bias=True) for t in TEMPERATURES]
    return scipy_entropy(chances, base=2), sum(scipy_entropy([p, 1 - p], base=2) for p in chances @ X), heat


def connected(rows, weights):
    deviations = rows - np.average(rows, axis=0, weights=weights)
    triples = combinations(range(rows.shape[1]), 3)
    return [np.average(deviations[:, triple].prod(axis=1), weights=weights) for triple in triples]


@pytest.fixture
def sampled(limit):
    limit()
    limit(draws=1 / 8)


@pytest.mark.parametrize("name", MODELS)
def test_exact_entropy(name):
    distribution, psi = at(name)
    figures, (bits, independent, heat) = distribution.entropy(TEMPERATURES), truth(psi)
    assert figures.exact and (figures.bits, figures.independent_bits) == pytest.approx((bits, independent))
    assert figures.heat_capacity["temperature"].to_list() == TEMPERATURES
    np.testing.assert_allclose(figures.heat_capacity["value"], heat)


@pytest.mark.parametrize("name", MODELS)
def test_sampled_entropy_lies_within_its_error(name, sampled):
    distribution, psi = at(name)
    figures, (bits, independent, heat) = distribution.entropy(TEMPERATURES), truth(psi)
    assert not figures.exact and "±" in repr(figures)
    assert abs(figures.bits - bits) < 4 * figures.bits_se < 0.3
    assert abs(figures.independent_bits - independent) < 4 * figures.independent_bits_se < 0.3
    value, se = figures.heat_capacity["value"].to_numpy(), figures.heat_capacity["se"].to_numpy()
    assert (abs(value - heat) < 4 * se).all() and (se < 0.08 * value).all()


def test_a_long_chain_has_isings_heat_capacity():
    chain = compile_model("visible s[200] : spin\nterm J = sum(grid(s))").with_params([0.7])
    figures = chain.entropy(0.5)
    assert figures.exact and figures.independent_bits == pytest.approx(200)
    assert figures.bits == pytest.approx(1 + 199 * scipy_entropy(softmax([0.7, -0.7]), base=2))
    assert figures.heat_capacity["value"][0] == pytest.approx(199 * (1.4 / np.cosh(1.4)) ** 2)


def test_temperatures_that_hidden_variables_put_out_of_reach_are_refused():
    machine = compile_model("visible x[30] : spin\nhidden h[40] : spin\nterm w = sum(cross(x, h))").with_params([0.1])
    with pytest.raises(FitError, match=r"from 0\.799 to 1\.337"):
        machine.entropy(2)


def test_entropy_is_that_at_the_given_values():
    coin = compile_model("given z : real\nvisible a : binary\nterm t = a * z").with_params([1.0])
    assert coin.entropy(given={"z": 2}).bits == pytest.approx(scipy_entropy(softmax([0, 2]), base=2))
    with pytest.raises(FitError, match="conditional on"):
        coin.entropy()


@pytest.mark.parametrize("temperatures", [0, -1, "warm", [1, float("nan")], [], range(1, 200)])
def test_bad_temperatures(temperatures):
    with pytest.raises(FitError, match="temperature"):
        at("plain")[0].entropy(temperatures)


@pytest.mark.parametrize(("name", "exact"), [*((name, True) for name in MODELS), ("plain", False)])
def test_triplets(name, exact, limit):
    if not exact:
        limit(listed_rows=0)
    distribution, psi = at(name)
    rows = X[np.random.default_rng(0).choice(len(X), 2000, p=softmax(psi))]
    tables = distribution.residuals(rows, order=3)
    table = tables.triplets
    assert tables.exact == exact and table.row(1)[:3] == ("x1", "x2", "x4")
    np.testing.assert_allclose(table["observed"], connected(rows, None), atol=1e-12)
    assert (abs(table["fitted"] - np.array(connected(X, softmax(psi)))) <= 4.5 * table["fitted_se"] + 1e-12).all()
    assert table["fitted_se"].max() < 0.002 and 0.5 < table["residual"].std() < 1.4


def test_triplets_mix_the_strata_and_use_the_values_of_scores():
    model = compile_model("given g : binary\nvisible s[3] : 1..3\nterm t = g * sum(s)")
    cells = np.array(list(product((1, 2, 3), repeat=3)))
    logs = np.outer([0, 0.8], cells.sum(axis=1))
    chances = [0.4, 0.6] @ np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    data = {"g": [0, 1, 1, 1, 0], "s1": [1, 2, 3, 3, 1], "s2": [1, 1, 3, 2, 1], "s3": [2, 1, 3, 3, None]}
    table = model.with_params([0.8]).residuals(data, order=3).triplets
    assert table["fitted"].to_list() == pytest.approx(connected(cells, chances))


@pytest.mark.parametrize(
    ("declared", "order", "message"),
    [("x[3] : categorical(3)", 3, "levels of `x1`"), ("x[2] : 1..3", 3, "3 to 150"), ("x[3] : 1..3", 4, "--order is")],
)
def test_triplets_are_refused(declared, order, message):
    model = compile_model(f"visible {declared}\nterm t = x[1] == 1")
    with pytest.raises(FitError, match=message):
        model.with_params([0.0]).residuals({"x1": [1], "x2": [2], "x3": [3]}, order=order)


def test_the_commands(scratch, command):
    command("fit", "examples/indicators.bm", "examples/indicators.csv", "--method", "mle", "-o", "fit.json")
    document = json.loads(command("entropy", "fit.json", "--temperatures", ".5,1", "--json").out)
    score = json.loads(command("score", "fit.json", "examples/indicators.csv", "--json").out)
    # At the maximum of the likelihood the model and the data have the same mean ψ.
    assert (document["bits"], document["bits_se"]) == (pytest.approx(-score["mean_log_likelihood"] / np.log(2)), 0)
    assert [list(row.values())[::2] for row in document["heat_capacity"]] == [[0.5, 0], [1, 0]]
    assert f"{document['independent_bits']:.5f} bits" in command("entropy", "fit.json").out
    words = "residuals", "fit.json", "examples/indicators.csv", "--order", "3"
    (triplet,) = json.loads(command(*words, "--json").out)["triplets"]
    assert f"A,B,C    {triplet['observed']:.6f}".split() == command(*words).out.splitlines()[-3].split()[:2]
