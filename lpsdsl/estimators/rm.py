"""Ratio matching (Hyvärinen 2007): the squared error of each variable's conditional."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.blankets import MoveCurvature
from lpsdsl.estimators.local import LocalObjective, LocalPoint
from lpsdsl.estimators.objective import Sample


class RatioMatching(LocalObjective):
    """Σ share · Σᵢ Σₖ (p(xᵢ = k | the rest) - [xᵢ = k])² / 2, over the patterns, variables and states."""

    convex = False

    def by_moves(self, theta: Floats) -> LocalPoint:
        return _RatioMatchingPoint(self.sample, theta)


class _RatioMatchingPoint(LocalPoint):
    def __init__(self, sample: Sample, theta: Floats) -> None:
        super().__init__(sample, theta)
        # Both are per variable, repeated for each of its moves.
        self._leave = self.moves.variable_sums(self.chances)
        self._squares = self.moves.variable_sums(self.chances**2)
        # Each move carries its share of leave², since leave = Σ chances.
        self.value = float(sample.shares @ (self.chances * (self.chances + self._leave)).sum(axis=0)) / 2

    def _unweighted_slopes(self) -> Floats:
        return self.chances * (self.chances - self._squares + self._leave * (1 - self._leave))

    def slopes(self) -> Floats:
        return self._unweighted_slopes() * self.sample.shares

    def curvature(self, dtype: type[np.floating]) -> MoveCurvature:
        diagonal = (self._unweighted_slopes() + self.chances**2) * self.sample.shares
        all_squares = self._squares + (1 - self._leave) ** 2
        left = diagonal - all_squares * self.chances * self.sample.shares / 2
        if self.moves.two_state:
            return MoveCurvature((diagonal - 2 * left * self.chances).astype(dtype))
        return MoveCurvature(diagonal.astype(dtype), self.chances.astype(dtype), left.astype(dtype))
