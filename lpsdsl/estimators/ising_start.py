"""Nearly the pseudo-likelihood fit of a dense Ising network, by L-BFGS in single precision.

A step costs about one Hessian product of the exact solver, which is then left with two or three steps of its own.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.ising import Ising, ising_obstacle
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.solvers.lbfgs import descend
from lpsdsl.solvers.logistic import Logistic
from lpsdsl.solvers.problem import Operator, Point

# Below this many patterns times weights, exact Newton steps are as quick.
_LEAST_WORK = 100_000
_MOST_STEPS, _REFRESH = 80, 5


def suits_ising_start(sample: Sample, penalty: Penalty) -> bool:
    kernels = sample.kernels
    dense = 8 * kernels.size >= len(kernels.variables) ** 2 and kernels.size * len(sample.patterns) >= _LEAST_WORK
    return dense and not (penalty.rate.any() or sample.incomplete.any() or ising_obstacle(kernels))


def ising_start(sample: Sample, penalty: Penalty, gain: float = 1e-6) -> Floats:
    """It ends once a step promises less than `gain` for each variable. Below the default, exact steps are quicker."""
    problem, start = _Problem(sample, penalty.softened(sample)), np.zeros(sample.kernels.size)
    tol = gain * problem.ising.count
    return descend(problem, start, sample.scale / 4, _MOST_STEPS, tol, memory=12, refresh=_REFRESH).theta


class _Problem:
    """Variable i's regression on the others has the coefficients in row i of θ's matrix, times factors[i]."""

    def __init__(self, sample: Sample, penalty: Penalty) -> None:
        self.ising = ising = Ising.of(sample.kernels)
        table, self.penalty = sample.patterns.rows.states.T > 0, penalty
        self.logistic = Logistic(table, table * ising.step[:, None] + ising.low[:, None], sample.patterns.counts)
        self.factors = ising.matrix(ising.coefficient) * ising.step[:, None]

    def at(self, theta: Floats) -> _Point:
        return _Point(self, theta)

    def preconditioner(self, point: Point, rough: bool) -> Operator:
        """Takes every regression to see one covariance C of its predictors, times a curvature w of its own.

        The Hessian then maps the matrix of pairs J to w·J·C + C·J·w, which one eigendecomposition inverts.
        """
        assert isinstance(point, _Point)
        ising, values, curvatures = self.ising, self.logistic.design[:-1], point.curvatures
        precision = ising.matrix(self.penalty.precision / ising.coefficient**2)
        own = curvatures.sum(axis=1) * ising.step**2 + precision[:, -1]
        means = curvatures @ values.T * (ising.step**2 / own)[:, None]
        shares = curvatures.sum(axis=0)
        shares /= shares.sum()
        centred = (values - (values @ shares)[:, None]) * np.sqrt(shares)
        covariance = centred @ centred.T + np.diag(precision[:, :-1].mean(axis=1) / own / 2)
        roots = own**-0.5
        sizes, axes = np.linalg.eigh(covariance * roots * roots[:, None])
        axes, sizes = axes * roots[:, None], np.abs(sizes + sizes[:, None])

        def inverse(gradient: Floats) -> Floats:
            matrix = ising.matrix(gradient / ising.coefficient)
            absorbed = means * matrix[:, -1:]
            pairs = axes @ (axes.T @ ((matrix[:, :-1] - absorbed - absorbed.T) * present) @ axes / sizes) @ axes.T
            pairs *= present
            matrix[:, -1], matrix[:, :-1] = matrix[:, -1] / own - (means * pairs).sum(axis=1), pairs
            return matrix[ising.first, ising.second] / ising.coefficient

        present = self.factors[:, :-1] != 0
        return inverse


class _Point(Point):
    def __init__(self, problem: _Problem, theta: Floats) -> None:
        ising, penalty = problem.ising, problem.penalty
        losses, slopes, self.curvatures = problem.logistic.at(slice(None), ising.matrix(theta) * problem.factors)
        self.theta, self.value = theta, float(losses.sum()) + penalty.value(theta)
        self._gradient = ising.sums(slopes * problem.factors) + penalty.precision * (theta - penalty.centre)

    @property
    def gradient(self) -> Floats:
        return self._gradient

    def product(self, direction: Floats) -> Floats:
        raise NotImplementedError("L-BFGS takes no Hessian products")
