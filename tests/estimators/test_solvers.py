"""Conjugate gradients, Newton's method and L-BFGS, on problems whose answers are known in closed form."""

import numpy as np
import pytest

from lpsdsl.solvers.conjugate_gradients import conjugate_gradients
from lpsdsl.solvers.groups import Groups, Lasso
from lpsdsl.solvers.lbfgs import descend
from lpsdsl.solvers.newton import minimize
from lpsdsl.solvers.problem import NewtonSettings, Point
from lpsdsl.solvers.working_set import GroupSolver


class Function:
    """From formulas for the value, the gradient and the Hessian."""

    convex = True

    def __init__(self, *formulas):
        self.formulas = formulas

    def at(self, theta):
        return Evaluated(theta, *(formula(theta) for formula in self.formulas))

    def preconditioner(self, point, rough):
        return None

    def hessian(self, point, wanted):
        return wanted, point.hessian()[np.ix_(wanted, wanted)]


class Evaluated(Point):
    gradient = None

    def __init__(self, theta, value, gradient, matrix):
        self.theta, self.value, self.gradient, self.matrix = theta, value, gradient, matrix

    def product(self, direction):
        return self.matrix @ direction


def positive(size, seed=0):
    root = np.random.default_rng(seed).normal(size=(size, 2 * size))
    return root @ root.T / size


def quadratic(matrix, target):
    return Function(
        lambda x: (x - target) @ matrix @ (x - target) / 2, lambda x: matrix @ (x - target), lambda x: matrix
    )


def poisson(counts):
    """Its minimum is log(counts)."""
    return Function(
        lambda x: np.sum(np.exp(x) - counts * x), lambda x: np.exp(x) - counts, lambda x: np.diag(np.exp(x))
    )


ROSENBROCK = Function(
    lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2,
    lambda x: np.array([2 * (x[0] - 1) - 400 * x[0] * (x[1] - x[0] ** 2), 200 * (x[1] - x[0] ** 2)]),
    lambda x: np.array([[2 - 400 * x[1] + 1200 * x[0] ** 2, -400 * x[0]], [-400 * x[0], 200]]),
)


@pytest.mark.parametrize("shift", [0.0, 0.7])
def test_conjugate_gradients_solve_the_shifted_system_in_as_many_steps_as_it_has_rows(shift):
    matrix, metric, right = positive(6), positive(6, 1), np.arange(6.0)
    solution, steps = conjugate_gradients(
        matrix.dot, right, np.linalg.inv(metric).dot, lambda size, _: size < 1e-16, 50, shift
    )
    assert solution == pytest.approx(np.linalg.solve(matrix + shift * metric, right)) and steps <= 7


def test_conjugate_gradients_still_descend_where_the_curvature_is_negative():
    for right in ([1.0, 3.0], [3.0, 1.0]):
        solution, _ = conjugate_gradients(np.diag([1.0, -1.0]).dot, np.array(right), np.copy, lambda *_: False, 9)
        assert solution @ right > 0


@pytest.mark.parametrize("dense", [True, False])
def test_newton_finds_a_minimum_from_afar_and_goes_far_toward_one_at_infinity(dense):
    counts, settings = np.array([0.01, 1.0, 500.0, 0.0]), NewtonSettings(np.ones(4), dense=dense)
    solution = minimize(poisson(counts), np.array([5.0, -5.0, 0.0, 0.0]), settings)
    assert solution.converged and solution.theta[:3] == pytest.approx(np.log(counts[:3]), abs=1e-4)
    assert solution.theta[3] < -20
    assert not minimize(poisson(counts), np.zeros(4), NewtonSettings(np.ones(4), max_iter=2)).converged


def test_newton_and_lbfgs_follow_rosenbrocks_valley():
    start = np.array([-1.2, 1.0])
    newton = minimize(ROSENBROCK, start, NewtonSettings(np.ones(2), convex=False))
    quasi_newton = descend(ROSENBROCK, start, 1.0, 2000, 1e-14)
    for solution in (newton, quasi_newton):
        assert solution.converged and solution.theta == pytest.approx([1, 1], abs=1e-5)


def test_lbfgs_keeps_the_precision_of_its_start():
    target = np.arange(8, dtype=np.float32)
    solution = descend(quadratic(positive(8).astype(np.float32), target), np.zeros(8, np.float32), 1.0, 100, 1e-9)
    assert solution.theta.dtype == np.float32 and solution.theta == pytest.approx(target, abs=1e-3)


@pytest.mark.parametrize("dense", [True, False])
def test_the_lasso_of_a_diagonal_quadratic_is_soft_thresholding(dense):
    target, centre, rate = (
        np.array([2.0, -0.3, 0.6, -3.0]),
        np.array([0.0, 0.0, 0.5, 1.0]),
        np.array([0.5, 0.5, 0.5, 0]),
    )
    solution = minimize(
        quadratic(np.eye(4), target), -target, NewtonSettings(np.ones(4), dense=dense), Lasso.plain(rate, centre)
    )
    assert solution.theta == pytest.approx([1.5, 0, 0.5, -3]) and list(solution.theta[1:3]) == [0, 0.5]


@pytest.mark.parametrize("most_dense", [100, 0])
def test_a_group_lasso_path_meets_its_optimality_conditions(most_dense):
    matrix, target = positive(9), np.array([2, 1, -1, 0.1, 0, 0.1, 1, -1, 3])
    groups, theta = Groups(np.array([0, 0, 0, 1, 1, 1, 2, 2, 3]), 3), np.zeros(9)
    solver = GroupSolver(quadratic(matrix, target), groups, 1e-12, 100, most_dense)
    for rate in (3.0, 1.5):
        # Each run only cuts the decrement to a share of its first.
        for _ in range(12):
            theta = solver.lasso(theta, np.array([rate, rate, rate, 0])).theta
        pulls, kept = groups.norms(matrix @ (theta - target)), groups.norms(theta)[:3] > 0
        assert pulls[:3][kept] == pytest.approx(rate, abs=1e-4) and (pulls[:3][~kept] < rate).all() and pulls[3] < 1e-4
    assert kept.any() and not kept.all()
    free = groups.of != 1
    refit = solver.refit(theta, np.array([True, False, True, True])).theta
    assert refit[free] == pytest.approx(np.linalg.solve(matrix[np.ix_(free, free)], (matrix @ target)[free]), abs=1e-4)
