"""A risk on long data, as the mean of the same risk on each block of its patterns."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Objective, Risk, Sample
from lpsdsl.solvers.problem import Operator, Point

# With more weights, products with the Hessian are cheaper than sending it from each shard.
_MOST_DENSE = 700


def blockwise(sample: Sample, risk: Risk, rough_risk: Risk | None = None) -> Objective:
    """`risk(sample)`, by blocks if the sample is long. `rough_risk` is the same in single precision."""
    return Blockwise(sample, risk, rough_risk) if sample.is_long else risk(sample)


class Blockwise(Objective):
    """`pilot` is the risk on a subsample. It gives the starts, and the curvature of a `guided` copy."""

    def __init__(self, sample: Sample, risk: Risk, rough_risk: Risk | None = None) -> None:
        super().__init__(sample)
        self.on_block, self.risk, self.rough_risk = risk, risk, rough_risk or risk
        self.pilot, self.is_guided = risk(sample.pilot), False
        self.convex = self.pilot.convex and not sample.has_gaps
        self.dense = self.pilot.dense and self.kernels.size <= _MOST_DENSE

    def guided(self, rough: bool) -> Self:
        """With values and gradients from all rows, but Hessians from the pilot (Byrd et al. 2011)."""
        guided = copy(self)
        guided.is_guided, guided.dense = True, self.pilot.dense and not self.products_are_cheap
        if rough:
            guided.risk, guided.pilot = self.rough_risk, self.rough_risk(self.sample.pilot)
        return guided

    @property
    def products_are_cheap(self) -> bool:
        return self.pilot.products_are_cheap

    def at(self, theta: Floats) -> Point:
        return BlockwisePoint(self, theta)

    def mean(self, function: Callable[..., Floats], theta: Floats, *arguments: Floats) -> Floats:
        return self.sample.summed(_weighted, function, self.risk, theta, *arguments) / self.sample.n

    def reference_hessian(self) -> Floats:
        return self.mean(_reference_hessian, np.zeros(0))


class BlockwisePoint(Point):
    """Each figure takes a pass over the rows when it is first asked for. The value comes with the gradient."""

    def __init__(self, objective: Blockwise, theta: Floats) -> None:
        self.theta, self._objective = theta, objective
        self.rounding = 1e-6 if objective.risk is not objective.on_block else 1e-13
        # A statistic that the pilot happens to lack is taken to be in one of its rows.
        self._floor = objective.sample.scale**2 / objective.pilot.sample.n / 4

    @cached_property
    def _value_and_gradient(self) -> Floats:
        return self._objective.mean(_value_and_gradient, self.theta)

    @cached_property
    def value(self) -> float:  # type: ignore[override]
        return float(self._value_and_gradient[0])

    @property
    def gradient(self) -> Floats:
        return self._value_and_gradient[1:]

    @cached_property
    def on_pilot(self) -> Point:
        return self._objective.pilot.at(self.theta)

    def product(self, direction: Floats) -> Floats:
        if self._objective.is_guided:
            return self.on_pilot.product(direction) + self._floor * direction
        return self.exact_product(direction)

    def hessian(self) -> Floats:
        return self.on_pilot.hessian() + np.diag(self._floor) if self._objective.is_guided else self.exact_hessian()

    def exact_product(self, direction: Floats) -> Floats:
        return self._objective.mean(_product, self.theta, direction)

    def exact_hessian(self) -> Floats:
        return self._objective.mean(_hessian, self.theta)

    def preconditioner(self, precision: Floats) -> Operator | None:
        return self.on_pilot.preconditioner(precision + self._floor)


def _weighted(block: Sample, function: Callable[..., Floats], risk: Risk, *arguments: Floats) -> Floats:
    return block.n * function(risk(block), *arguments)


def _value_and_gradient(objective: Objective, theta: Floats) -> Floats:
    return objective.value_and_gradient(theta)


def _product(objective: Objective, theta: Floats, direction: Floats) -> Floats:
    return objective.at(theta).product(direction).astype(float)


def _hessian(objective: Objective, theta: Floats) -> Floats:
    return objective.at(theta).hessian()


def _reference_hessian(objective: Objective, _: Floats) -> Floats:
    return objective.reference_hessian()
