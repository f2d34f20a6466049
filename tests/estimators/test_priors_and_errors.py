"""MAP estimates against their optimality conditions, and covariances against brute force."""

import numpy as np
import pytest
from fits import quiet
from reference import CASES, RISKS, derivative

from lpsdsl import compile_model
from lpsdsl.fitting.methods.minimising import Minimising

CASE = CASES["spins"]
COUNTS = CASE.draw(CASE.theta(0, 0.15), 3_000, 1)
KAPPA = {"lps": 0.01 / 0.99 / (1 + 0.01 / 0.99) ** 2}


def slopes(method, theta):
    """The gradient of the brute-force risk, on the scale of a total log-likelihood."""
    return derivative(lambda at: RISKS[method](CASE, at, COUNTS), theta) * COUNTS.sum() / KAPPA.get(method, 1)


def force_solver(monkeypatch, dense):
    first_start = Minimising.first_start

    def forced(method, objective, *rest):
        objective.dense = dense
        return first_start(method, objective, *rest)

    monkeypatch.setattr(Minimising, "first_start", forced)


@pytest.fixture(params=["dense", "conjugate gradients"])
def solver(request, monkeypatch):
    force_solver(monkeypatch, request.param == "dense")


@pytest.mark.parametrize("method", RISKS)
@quiet
def test_a_normal_prior_balances_the_gradient(method, solver):
    fit = compile_model(CASE.source + "\nprior J ~ normal(0.1, 0.05)").fit(CASE.table(), method, counts=COUNTS[0])
    pull = np.r_[np.zeros(6), (fit.theta[6:] - 0.1) / 0.05**2]
    np.testing.assert_allclose(slopes(method, fit.theta) + pull, 0, atol=0.01)


@pytest.mark.parametrize("method", RISKS)
@quiet
def test_a_laplace_prior_gives_exact_zeros(method, solver):
    fit = compile_model(CASE.source + "\nprior J ~ laplace(0, 0.005)").fit(CASE.table(), method, counts=COUNTS[0])
    gradient, zero = slopes(method, fit.theta)[6:], fit.theta[6:] == 0
    assert fit.converged
    assert 0 < zero.sum() < 15
    assert (np.abs(gradient[zero]) <= 200.01).all()
    np.testing.assert_allclose(gradient[~zero], -200 * np.sign(fit.theta[6:][~zero]), atol=0.02)
    assert list(fit.to_frame()["status"][6:]) == ["zeroed" if own else "estimated" for own in zero]


@quiet
def test_contrastive_divergence_takes_a_laplace_prior():
    model = compile_model(CASE.source + "\nprior J ~ laplace(0, 0.005)")
    noisy, exact = (model.fit(CASE.table(), m, counts=COUNTS[0], max_iter=300).theta for m in ("cd", "mle"))
    assert (noisy == 0).any()
    np.testing.assert_allclose(noisy, exact, atol=0.04)


@pytest.mark.parametrize("name", ["categorical", "integers", "tied and fixed", "real given", "third order"])
@pytest.mark.parametrize("memory", [0, 1])
def test_both_preconditioners_lead_to_the_dense_solution(name, memory, monkeypatch, limit):
    case = CASES[name]
    model, counts = compile_model(case.source), case.draw(case.theta(0), 5_000, 1).ravel()
    dense = model.fit(case.table(), "pl", counts=counts)
    limit(memory=memory)
    force_solver(monkeypatch, dense=False)
    iterative = model.fit(case.table(), "pl", counts=counts)
    assert iterative.converged
    np.testing.assert_allclose(iterative.theta, dense.theta, atol=1e-4)
    np.testing.assert_allclose(iterative.cov_params(), dense.cov_params(), rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("method", RISKS)
@pytest.mark.parametrize("name", ["categorical", "given"])
def test_the_covariance_is_that_of_the_estimate_as_a_function_of_the_counts(name, method):
    """The delta method, with the estimate's derivatives found by fitting again."""
    case = CASES[name]
    model, n = compile_model(case.source), 1e9
    chances = np.exp(case.log_p(case.theta(0))).ravel() / len(case.strata)
    counts = np.round(n * chances)
    fit = model.fit(case.table(), method, counts=counts)
    rng, step = np.random.default_rng(0), 10_000
    contrast = rng.normal(size=case.size)
    options = {"se": False, "start": fit.theta, "tol": 1e-13}
    moved = [model.fit(case.table(), method, counts=counts + step * e, **options).theta for e in np.eye(len(counts))]
    influence = (np.array(moved) - fit.theta) @ contrast / step
    assert contrast @ fit.cov_params() @ contrast == pytest.approx(counts @ influence**2, rel=5e-3)
    low, high = next(iter(fit.conf_int().values()))
    assert (high - low) / 2 == pytest.approx(1.959964 * np.sqrt(fit.cov_params()[0, 0]))
