"""A method's risk as plain numpy functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.api.core.conditions import as_theta
from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.checks.coverage import Coverage
from lpsdsl.fitting.estimation import Estimate, Method
from lpsdsl.fitting.options import FitOptions
from lpsdsl.parallel.long_patterns import LongPatterns
from lpsdsl.solvers.problem import Point, Solution

_MOST_UNPACKED = 1 << 24


def unpacked(sample: Sample) -> Sample:
    """A user's solver calls the risk many times. Unpacking wide rows for each call would nearly double its time."""
    patterns, kernels = sample.patterns, sample.kernels
    small = len(patterns) * kernels.columns.count <= _MOST_UNPACKED
    return Sample.of_block(kernels, patterns.gathered) if small and isinstance(patterns, LongPatterns) else sample


def sparsity_warnings(method: Method, sample: Sample) -> list[LpsdslWarning]:
    """The warning that a fit would give if the patterns are too sparse for the method."""
    if not method.localized:
        return []
    penalty, unfitted = Penalty.of(sample), Solution.exact(np.zeros(sample.kernels.size))
    try:
        # Short of plain sparsity, the bias is measured at the minimum.
        plain = Coverage.of(sample).against(method.name)
        fitted = Estimate(method, sample, unfitted, penalty) if plain else method.fit(sample, penalty)
    except FitError:
        # Some exponents have a risk but no minimum.
        fitted = type(method)(FitOptions()).fit(sample, penalty)
    return list(filter(None, [fitted.method.warning(fitted)]))


class Risk:
    """The method's own formula on one data set, without any prior."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective

    def _at(self, theta: Any) -> Point:
        return self._objective.at(as_theta(self._objective.kernels.structure, theta))

    def risk(self, theta: Any) -> float:
        return self._objective.kappa * self._at(theta).value

    def gradient(self, theta: Any) -> Floats:
        return self.risk_and_gradient(theta)[1]

    def risk_and_gradient(self, theta: Any) -> tuple[float, Floats]:
        """For `scipy.optimize.minimize(..., jac=True)`."""
        point, kappa = self._at(theta), self._objective.kappa
        return kappa * point.value, kappa * point.gradient

    def hessian(self, theta: Any) -> Floats:
        return self._objective.kappa * self._at(theta).hessian()
