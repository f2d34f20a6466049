"""A risk on long data: as the mean of the same risk on each block of its patterns, or with a subsample's Hessian."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from operator import methodcaller

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Objective, Risk, Sample
from lpsdsl.solvers.problem import Operator, Point

# With more weights, products with the Hessian are cheaper than sending it from each shard.
MOST_DENSE_BY_BLOCKS = 700
# A sum over many blocks is rounded more often than one over short data.
ROUNDING_BY_BLOCKS = 1e-13


def blockwise(sample: Sample, risk: Risk, rough_risk: Risk | None = None) -> Objective:
    """`risk(sample)`, by blocks if the sample is long. `rough_risk` is the same in single precision."""
    return Blockwise(sample, risk, rough_risk) if sample.is_long else risk(sample)


class Blockwise(Objective):
    pilot: Objective
    rounding = ROUNDING_BY_BLOCKS

    def __init__(self, sample: Sample, risk: Risk, rough_risk: Risk | None = None) -> None:
        super().__init__(sample)
        self.on_block, self.risk, self.rough_risk, self.pilot = risk, risk, rough_risk or risk, risk(sample.pilot)
        self.convex, self.has_classes = self.pilot.convex and not sample.has_gaps, self.pilot.has_classes
        self.dense = self.pilot.dense and self.kernels.size <= MOST_DENSE_BY_BLOCKS

    def rough(self) -> Objective:
        if self.rough_risk is self.risk:
            return self
        rough = Blockwise(self.sample, self.rough_risk)
        rough.rounding = 1e-6
        return rough

    @property
    def products_are_cheap(self) -> bool:
        return self.pilot.products_are_cheap

    def at(self, theta: Floats) -> Point:
        return _BlockwisePoint(self, theta)

    def mean(self, function: Callable[[Objective], Floats]) -> Floats:
        """Of function(a block's risk), in one pass over the rows."""
        return self.sample.summed(_weighted, function, self.risk) / self.sample.n

    def reference_hessian(self) -> Floats:
        return self.mean(methodcaller("reference_hessian"))


class _BlockwisePoint(Point):
    def __init__(self, objective: Blockwise, theta: Floats) -> None:
        self.theta, self._objective, self.rounding = theta, objective, objective.rounding
        both = objective.mean(methodcaller("value_and_gradient", theta))
        self.value, self._gradient = float(both[0]), both[1:]

    @property
    def gradient(self) -> Floats:
        return self._gradient

    def product(self, direction: Floats) -> Floats:
        return self._objective.mean(partial(_at, self.theta, methodcaller("product", direction)))

    def hessian(self) -> Floats:
        return self._objective.mean(partial(_at, self.theta, methodcaller("hessian")))

    def preconditioner(self, precision: Floats) -> Operator | None:
        return SubsampledHessian(self._objective).at(self.theta).preconditioner(precision)


def _weighted(block: Sample, function: Callable[[Objective], Floats], risk: Risk) -> Floats:
    return block.n * function(risk(block)).astype(float, copy=False)


def _at(theta: Floats, figure: Callable[[Point], Floats], objective: Objective) -> Floats:
    return figure(objective.at(theta))


class SubsampledHessian(Objective):
    """A risk with values and gradients from all rows, but Hessians from its pilot (Byrd et al. 2011)."""

    def __init__(self, whole: Objective) -> None:
        assert whole.pilot
        super().__init__(whole.sample)
        self.whole, self.on_pilot, self.convex = whole, whole.pilot, whole.convex
        self.dense = self.on_pilot.dense and not self.on_pilot.products_are_cheap
        # A statistic that the pilot happens to lack is taken to be in one of its rows.
        self.floor = self.sample.scale**2 / self.on_pilot.sample.n / 4

    def at(self, theta: Floats) -> Point:
        return _SubsampledPoint(self, theta)


class _SubsampledPoint(Point):
    """The pass over the rows waits until the value is asked for, since some callers want only the Hessian."""

    def __init__(self, objective: SubsampledHessian, theta: Floats) -> None:
        self.theta, self._objective, self._floor = theta, objective, objective.floor

    @cached_property
    def _on_all(self) -> Point:
        return self._objective.whole.at(self.theta)

    @cached_property
    def _on_pilot(self) -> Point:
        return self._objective.on_pilot.at(self.theta)

    value = property(lambda self: self._on_all.value)
    rounding = property(lambda self: self._on_all.rounding)
    gradient = property(lambda self: self._on_all.gradient)

    def product(self, direction: Floats) -> Floats:
        return self._on_pilot.product(direction) + self._floor * direction

    def hessian(self) -> Floats:
        return self._on_pilot.hessian() + np.diag(self._floor)

    def preconditioner(self, precision: Floats) -> Operator | None:
        return self._on_pilot.preconditioner(precision + self._floor)
