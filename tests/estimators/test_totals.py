"""Tables over totals and impossible rows in every estimator, against brute force, sympy and closed forms."""

import math
import os

import numpy as np
import pytest
import reference
import sympy
from fits import codes, coins, pairwise, quiet
from reference import RISKS, derivative
from reference_totals import TOTALS, random_case
from scipy.special import logsumexp

from lpsdsl import FitError, ModelError, compile_model
from lpsdsl.compiler import blankets
from lpsdsl.estimators import preconditioner
from lpsdsl.estimators.margins import empty_cells
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pl import PseudoLikelihoodPoint
from lpsdsl.read_options import ReadOptions
from lpsdsl.symbolic.formulas import variable_symbols, weight_symbols

# The formulas are checked on sparse tables on purpose.
pytestmark = pytest.mark.filterwarnings(r"ignore:\[sparse-patterns")
MODELS = {name: compile_model(case.source) for name, case in TOTALS.items()}
LOCAL = ("pl", "rm")


def check_risk(case, model, method, seed):
    theta, counts = case.theta(seed), case.draw(case.theta(seed + 1), 25, seed)
    if method in LOCAL and not case.is_connected():
        with pytest.raises(FitError, match=f"`{method}` changes one variable at a time.*`require .*--method mle"):
            model.objective(case.table(), method, counts=counts.ravel())
        return
    risk = model.objective(case.table(), method, counts=counts.ravel())
    assert risk.risk(theta) == pytest.approx(RISKS[method](case, theta, counts), abs=1e-10)
    along, line = case.theta(seed + 2), np.zeros(1)
    slope = derivative(lambda t: RISKS[method](case, theta + t * along, counts), line)[0]
    assert risk.gradient(theta) @ along == pytest.approx(slope, abs=1e-7)
    bend = derivative(lambda t: risk.gradient(theta + t * along), line)[0]
    np.testing.assert_allclose(risk.hessian(theta) @ along, bend, atol=1e-6)


@pytest.mark.parametrize("name", TOTALS)
def test_risks_and_derivatives_match_brute_force(name):
    for method in RISKS:
        if not (TOTALS[name].real and method in ("lps", "halo")):
            check_risk(TOTALS[name], MODELS[name], method, 0)


@pytest.mark.parametrize("first", range(0, int(os.environ.get("SEEDS", 24)), 4))
def test_random_models_match_brute_force(first, limit):
    """Odd seeds take the ways meant for large models: summed kinds of rows, and neighbours that are not listed."""
    checked = 0
    for seed in range(first, first + 4):
        if not (case := random_case(seed)).allowed.any(axis=1).all():
            continue
        limit(memory=1 - seed % 2, overhead=1 - seed % 2)
        try:
            model = compile_model(case.source)
        except ModelError:
            continue  # a random statistic may be constant, or repeat another
        assert model._kernels.space.connected == case.is_connected()
        for method in ("mle", list(RISKS)[seed // 2 % 6]):
            check_risk(case, model, method, seed)
        checked += 1
    assert checked or "SEEDS" in os.environ


@pytest.mark.parametrize("name", ["k-pairwise", "two totals and a covariate", "totals and hidden"])
def test_kernels_match_the_sympy_log_weight_and_its_derivative(name):
    case, model = TOTALS[name], MODELS[name]
    weights, theta = weight_symbols(model._structure), case.theta(1)
    row = {label: [values[len(values) * 2 // 3]] for label, values in case.possible_table().items()}
    symbols = (symbol for symbol in variable_symbols(model._structure) if symbol.name in row)
    at_row = model.log_weight.xreplace({symbol: sympy.S(row[symbol.name][0]) for symbol in symbols}).doit()
    at_theta = dict(zip(weights, map(sympy.Float, model._structure.all_weights(theta)), strict=False))
    psi = model._kernels.psi.on(model._compiled.complete_rows(row, ReadOptions())).at(theta)
    assert psi.values[0] == pytest.approx(float(at_row.xreplace(at_theta)))
    expected = [float(at_row.diff(weight).xreplace(at_theta)) for weight in weights[: case.size]]
    np.testing.assert_allclose(psi.pull(np.ones(1)), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["k-pairwise", "two totals and a covariate", "structural zeros"])
def test_the_blocks_products_scores_and_diagonal_of_pl_agree(name, limit):
    case = TOTALS[name]
    counts = case.draw(case.theta(0), 300, 1)
    model, theta = compile_model(case.source, case.table(), counts=counts.ravel()), case.theta(2)
    sample = Sample(model._kernels, model._compiled.dataset.patterns)
    point = PseudoLikelihoodPoint(sample, theta)
    hessian = np.array([point.product(unit) for unit in np.eye(case.size)])
    for overhead in (0, math.inf):
        limit(overhead=overhead)
        np.testing.assert_allclose(point.hessian(), hessian, atol=1e-12)
    scores = blankets.row_scores(sample.moves, point.slopes(), slice(None))
    np.testing.assert_allclose(scores.sum(axis=1), point.gradient, atol=1e-12)
    if name == "k-pairwise":
        steps = preconditioner._by_diagonal(point, np.full(case.size, 1e-12))(np.eye(case.size)[-4:].sum(axis=0))
        np.testing.assert_allclose(1 / steps[-4:], hessian.diagonal()[-4:], rtol=1e-5)


@pytest.mark.parametrize("name", [name for name, case in TOTALS.items() if not case.hidden])
@quiet
def test_exact_frequencies_give_back_the_truth(name):
    case = TOTALS[name]
    truth = case.theta(5)
    counts = np.round(1e10 * np.exp(case.log_p(truth))).ravel()
    unable = {*LOCAL * (name == "islands"), *("lps", "halo") * case.real}
    for method in sorted({"auto", *RISKS} - unable):
        fit = MODELS[name].fit(case.table(), method, counts=counts, tol=1e-12)
        np.testing.assert_allclose(fit.theta, truth, atol=1e-4, err_msg=method)
        assert all(warning.code == "sparse-patterns" for warning in fit.warnings)


@pytest.mark.parametrize(("name", "method"), [("k-pairwise", "cd"), ("islands", "cd"), ("islands", "mcmle")])
@quiet
def test_methods_that_sample_come_near_the_maximum(name, method):
    case = TOTALS[name]
    counts = case.draw(case.theta(5), 1000, 0)
    best = MODELS[name].fit(case.table(), "mle", counts=counts.ravel())
    fit = MODELS[name].fit(case.table(), method, counts=counts.ravel(), max_iter=200)
    assert best.llf + 1000 * reference.mle(case, fit.theta, counts) < 0.15 * case.size


@pytest.mark.parametrize("name", ["two totals and a covariate", "totals and hidden", "structural zeros", "islands"])
@pytest.mark.parametrize("most_listed", [1, 256])
def test_missing_cells_are_summed_over_possible_rows(name, most_listed, limit):
    limit(completions=most_listed)
    case, rng = TOTALS[name], np.random.default_rng(0)
    counts, theta = case.draw(case.theta(0), 10, 1), case.theta(2)
    rows = [
        (stratum, (case.cells[cell][0], *(None if rng.random() < 0.4 else value for value in case.cells[cell][1:])))
        for stratum, cell in np.argwhere(counts)
    ]
    rows.append((0, case.cells[case.allowed[0].argmax()]))
    whole = [values + case.strata[stratum] for stratum, values in rows]
    table = {label: [row[i] for row in whole] for i, label in enumerate([*case.visible, *case.given])}
    risk = MODELS[name].objective(table, "mle")
    assert risk.risk(theta) == pytest.approx(reference.mle_with_missing(case, theta, rows))
    bend = derivative(lambda t: risk.gradient(theta + t * theta), np.zeros(1))[0]
    np.testing.assert_allclose(risk.hessian(theta) @ theta, bend, atol=1e-6)


def test_a_table_over_many_independent_variables_has_an_exact_log_z():
    model = compile_model("visible x[60] : binary\nterm b = sum(x)\nterm V = sum(x)^3 / 3600\nrequire sum(x) >= 2")
    logs = [math.log(math.comb(60, k)) - 2 * k + 1.5 * k**3 / 3600 for k in range(2, 61)]
    found = model.with_params([-2, 1.5]).log_z()
    assert found.exact and found == pytest.approx(logsumexp(logs))


@quiet
def test_a_rule_removes_the_bias_of_a_sample_chosen_by_its_sum():
    rows = coins(12_000, 5, 0.3)
    chosen = rows[rows.sum(axis=1) >= 2]
    naive, knowing = (pairwise(5, "binary", *rule).fit(chosen).theta[5:] for rule in ((), ["require sum(x) >= 2"]))
    assert naive.mean() < -0.8 and abs(knowing.mean()) < 0.08


@pytest.mark.parametrize("method", ["mf", "pmm"])
def test_closed_forms_refuse_with_the_reason(method):
    for line, reason in {"term V = sum(x) == 3": "functions of a total", "require sum(x) <= 6": "impossible"}.items():
        with pytest.raises(FitError, match=reason):
            pairwise(7, "binary", line).fit(coins(20, 7, 0.3), method)


@quiet
def test_a_total_that_no_row_has_sends_its_weight_to_infinity_but_an_impossible_cell_does_not():
    rows = coins(600, 6, 0.4)
    rows = rows[(rows.sum(axis=1) < 6) & (rows[:, 0] | rows[:, 1] == 1)]
    source = "visible x[6] : binary\nterm b = each(x), pairs(x)\nterm V = sum(x) == 6\nrequire x[1] + x[2] >= 1"
    model = compile_model(source, rows)
    flags, direction = empty_cells(Sample(model._kernels, model._compiled.dataset.patterns), np.ones(22, bool))
    assert np.flatnonzero(flags).tolist() == [21] and direction[21] == -1
    assert "no-finite-estimate" in codes(model.fit(method="mle"))


@quiet
@pytest.mark.parametrize("select", ["ebic", "cv"])
def test_selection_and_the_bootstrap_keep_the_true_terms(select):
    model = pairwise(6, "binary", "term V[k] = sum(x) == k for k in 3..4", "require sum(x) >= 1")
    truth = model.with_params(dict.fromkeys(model.param_names, 0.0) | {"J[x1,x2]": 1.2, "V[3]": -1.0})
    fit = model.fit(truth.sample(3000, seed=0), select=select, bootstrap=2 if select == "ebic" else None)
    np.testing.assert_allclose(fit.theta, truth.theta, atol=0.3)
    assert select == "cv" or np.flatnonzero(fit.theta[6:]).tolist() == [0, 15]
