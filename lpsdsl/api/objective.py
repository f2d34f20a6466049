"""A method's risk as plain numpy functions."""

from __future__ import annotations

from typing import Any

from lpsdsl.api.core.thetas import as_theta
from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Objective
from lpsdsl.solvers.problem import Point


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
