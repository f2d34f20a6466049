"""The claims of Takenouchi and Kanamori (2015)."""

import numpy as np
import pytest
import reference
from reference import CASES
from scipy.optimize import minimize
from scipy.special import logsumexp

from lpsdsl import FitError, compile_model

# The formulas are checked on sparse tables on purpose.
pytestmark = pytest.mark.filterwarnings(r"ignore:\[sparse-patterns")
CASE = CASES["third order"]
MODEL = compile_model(CASE.source)
SETTINGS = [(1.01, 0.01, None), (1.01, -0.01, None), (2.0, -1.0, None), (1.5, 0.2, 0.5)]
COUNTS = CASE.draw(CASE.theta(0), 60, 1)


def objective(counts, alpha, alpha_prime, gamma, model=MODEL):
    return model.objective(CASE.table(), "lps", alpha, alpha_prime, gamma, counts=counts.ravel())


@pytest.mark.parametrize("setting", [*SETTINGS, (0.7, 0.2, 2.0), (3.0, 1.5, 0.3)])
def test_the_risk_is_equation_6(setting):
    theta = CASE.theta(2)
    assert objective(COUNTS, *setting).risk(theta) == pytest.approx(reference.lps(CASE, theta, COUNTS, *setting))


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_risk_ignores_the_scale_of_q(setting):
    scaled = compile_model(CASE.source + "\nterm shift = x[1] + 50\nterm back = 2 * x[1]\nfix shift = 2\nfix back = -1")
    theta = CASE.theta(2)
    np.testing.assert_allclose(scaled.psi(theta, CASE.table()), MODEL.psi(theta, CASE.table()) + 100)
    assert objective(COUNTS, *setting, scaled).risk(theta) == pytest.approx(objective(COUNTS, *setting).risk(theta))


def test_the_risk_is_convex_if_and_only_if_beta_is_1():
    def least_curvature(setting):
        risk = objective(COUNTS, *setting)
        return min(np.linalg.eigvalsh(risk.hessian(CASE.theta(seed, 3.0)))[0] for seed in range(20))

    assert all(least_curvature(setting) > -1e-12 for setting in SETTINGS[:3])
    assert least_curvature((1.5, 0.2, 3.0)) < -1e-4


@pytest.mark.parametrize("setting", SETTINGS)
def test_exact_frequencies_give_the_true_weights_and_log_z(setting):
    truth = CASE.theta(3)
    alpha, alpha_prime, gamma = setting
    counts = np.round(1e12 * np.exp(CASE.log_p(truth))).ravel()
    fit = MODEL.fit(CASE.table(), counts=counts, alpha=alpha, alpha_prime=alpha_prime, gamma=gamma)
    assert fit.method == "lps"
    np.testing.assert_allclose(fit.theta, truth, atol=1e-7)
    assert fit.localized_log_z == pytest.approx(logsumexp(CASE.psi(truth)))


@pytest.mark.parametrize("name", ["third order", "coupled hidden"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_the_hessian_at_the_truth_is_kappa_times_the_fisher_information(name, setting):
    case = CASES[name]
    truth = case.theta(3)
    alpha, alpha_prime, gamma = setting
    gamma = gamma or (alpha - 1) / (1 - alpha_prime)
    counts = np.round(1e12 * np.exp(case.log_p(truth))).ravel()
    risk = compile_model(case.source).objective(case.table(), "lps", *setting, counts=counts)
    kappa = gamma * (alpha - alpha_prime) ** 2 / (1 + gamma) ** 2
    np.testing.assert_allclose(risk.hessian(truth), kappa * case.fisher(truth), atol=1e-8)


def test_proposition_2_the_mixture_of_alpha_divergences_has_the_same_minimum():
    alpha, alpha_prime = 2.0, -1.0
    counts = CASE.draw(CASE.theta(0), 500, 1)[0]
    seen, shares = counts > 0, counts[counts > 0] / counts.sum()

    def mixture(point):
        q = np.exp(point[-1] + CASE.psi(point[:-1])[0, seen])
        first, second = ((shares**a * q ** (1 - a)).sum() / (1 - a) for a in (alpha, alpha_prime))
        return second - first

    best = minimize(mixture, np.r_[np.zeros(CASE.size), -3.0], method="BFGS", options={"gtol": 1e-8}).x
    fit = MODEL.fit(CASE.table(), counts=counts, alpha=alpha, alpha_prime=alpha_prime)
    np.testing.assert_allclose(fit.theta, best[:-1], atol=1e-4)
    assert fit.localized_log_z == pytest.approx(-best[-1], abs=1e-4)


def test_the_objective_works_with_scipy():
    counts = CASE.draw(CASE.theta(0), 2000, 1)
    risk = objective(counts, 2.0, -1.0, None)
    found = minimize(risk.risk_and_gradient, np.zeros(CASE.size), jac=True, options={"gtol": 1e-9})
    fit = MODEL.fit(CASE.table(), counts=counts.ravel(), alpha=2.0, alpha_prime=-1.0)
    np.testing.assert_allclose(found.x, fit.theta, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alpha": 0.5, "alpha_prime": 0.2, "gamma": 1.0}, "minimum is at infinity"),
        ({"alpha": 0.5, "alpha_prime": 0.2}, "alpha > 1 > alpha-prime"),
        ({"alpha": 1.5, "alpha_prime": 2.0}, "must be greater"),
        ({"alpha": 1.5, "alpha_prime": 0.0}, "may be 0"),
        ({"alpha": 2.0, "alpha_prime": -1.0, "gamma": 2.0}, "may be 0"),
        ({"alpha": 2.0, "gamma": -1.0}, "gamma must be positive"),
    ],
)
def test_exponents_outside_the_definition_are_refused(options, cause):
    with pytest.raises(FitError, match=cause):
        MODEL.fit(CASE.table(), counts=COUNTS.ravel(), **options)
