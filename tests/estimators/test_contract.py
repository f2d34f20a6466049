"""One contract for all methods and all kinds of model."""

import numpy as np
import pytest
import reference
from fits import quiet
from reference import CASES, RISKS, derivative

from lpsdsl import compile_model
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.methods.minimising import minimising
from lpsdsl.fitting.options import FitOptions

# The formulas are checked on sparse tables on purpose.
pytestmark = pytest.mark.filterwarnings(r"ignore:\[sparse-patterns")
MODELS = {name: compile_model(case.source) for name, case in CASES.items()}
WITH_RISK = [(n, m) for n, case in CASES.items() for m in RISKS if not (case.real and m in ("lps", "halo"))]
ALL = [*WITH_RISK, *((name, m) for name in CASES for m in ("cd", "auto")), ("spins", "pmm"), ("spins", "mf")]


def objective(name, method, counts, **options):
    return MODELS[name].objective(CASES[name].table(), method, counts=counts.ravel(), **options)


def sparse_counts(case, seed=1):
    """Few rows, so that some patterns are unseen and some have no neighbour."""
    return case.draw(case.theta(0), max(8, case.phi.shape[0] * case.phi.shape[1] // 5), seed)


@pytest.mark.parametrize(("name", "method"), WITH_RISK)
def test_risk_and_derivatives_match_brute_force(name, method):
    case = CASES[name]
    counts, theta = sparse_counts(case), case.theta(2)
    risk = objective(name, method, counts)
    assert risk.risk(theta) == pytest.approx(RISKS[method](case, theta, counts), abs=1e-10)
    np.testing.assert_allclose(risk.gradient(theta), derivative(risk.risk, theta), atol=1e-7)
    np.testing.assert_allclose(risk.hessian(theta), derivative(risk.gradient, theta), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(("name", "method"), WITH_RISK)
def test_hessian_products_match_the_hessian(name, method):
    case, model = CASES[name], MODELS[name]
    data = compile_model(case.source, case.table(), counts=sparse_counts(case).ravel())._compiled.dataset
    point = minimising(method, FitOptions()).objective(Sample(model._kernels, data.patterns)).at(case.theta(2))
    direction = case.theta(3)
    expected = point.hessian() @ direction
    np.testing.assert_allclose(point.product(direction), expected, atol=1e-10)
    np.testing.assert_allclose(point.product(direction.astype(np.float32)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "method"), WITH_RISK)
def test_huge_weights_do_not_overflow(name, method):
    case = CASES[name]
    counts, theta = sparse_counts(case), 1000 * np.sign(case.theta(4))
    risk = objective(name, method, counts)
    value, gradient = risk.risk_and_gradient(theta)
    assert np.isfinite(gradient).all()
    assert np.isfinite(risk.hessian(theta)).all()
    assert np.isfinite(value)
    if method != "halo":
        assert value == pytest.approx(RISKS[method](case, theta, counts), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(("name", "method"), WITH_RISK)
@quiet
def test_exact_frequencies_give_back_the_truth(name, method):
    case = CASES[name]
    truth = case.theta(5, spread=0.8 if case.hidden else 0.4)
    counts = np.round(1e10 * np.exp(case.log_p(truth)))
    start = truth + case.theta(6, 0.1) if case.hidden else None
    fit = MODELS[name].fit(case.table(), method, counts=counts.ravel(), start=start, tol=1e-12)
    assert fit.converged
    np.testing.assert_allclose(case.log_p(fit.theta), case.log_p(truth), atol=1e-3)
    if not case.hidden:
        np.testing.assert_allclose(fit.theta, truth, atol=1e-4)
        assert not fit.warnings


@pytest.mark.parametrize(("name", "method"), ALL)
@quiet
def test_counts_row_order_and_repetition_change_nothing(name, method):
    case = CASES[name]
    counts = case.draw(case.theta(0), 400, 7).ravel()
    options = {"max_iter": 8} if method == "cd" or case.hidden else {}
    if case.hidden and method != "cd":
        options["restarts"] = 2
    order = np.random.default_rng(8).permutation(np.repeat(np.arange(len(counts)), counts))
    shuffled = {column: [values[i] for i in order] for column, values in case.table().items()}
    counted = MODELS[name].fit(case.table(), method, counts=counts, seed=3, **options)
    repeated = MODELS[name].fit(shuffled, method, seed=3, **options)
    assert counted.nobs == repeated.nobs == 400
    np.testing.assert_array_equal(counted.theta, repeated.theta)
    np.testing.assert_array_equal(list(counted.bse.values()), list(repeated.bse.values()))
    assert counted.llf == pytest.approx(-400 * reference.mle(case, counted.theta, counts.reshape(len(case.strata), -1)))


@pytest.mark.parametrize("options", [{}, {"sweeps": 3}, {"persistent": True}], ids=str)
@pytest.mark.parametrize("name", ["spins", "tied and fixed", "restricted machine", "real given"])
@quiet
def test_contrastive_divergence_comes_near_the_truth(name, options):
    case = CASES[name]
    truth = case.theta(5, spread=1.5 if case.hidden else 0.4)
    chances, steps = np.exp(case.log_p(truth)), None if case.hidden else 300
    fit = MODELS[name].fit(case.table(), "cd", counts=1e6 * chances.ravel(), max_iter=steps, **options)
    assert (chances * (case.log_p(truth) - case.log_p(fit.theta))).sum(axis=1).mean() < 2e-3
    assert all(np.isnan(se) for se in fit.bse.values())
