"""Pseudo-likelihood: -Σᵢ log p(xᵢ | the rest), as one joint problem."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.blankets import MoveCurvature
from lpsdsl.errors import FitError
from lpsdsl.estimators.local import LocalObjective, LocalPoint
from lpsdsl.estimators.objective import Sample


class PseudoLikelihood(LocalObjective):
    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self.convex = self.kernels.linear

    def by_moves(self, theta: Floats) -> PseudoLikelihoodPoint:
        if self.sample.has_gaps:
            raise FitError("only a plain fit by `pl` can ignore gaps")
        return PseudoLikelihoodPoint(self.sample, theta)


class PseudoLikelihoodPoint(LocalPoint):
    def __init__(self, sample: Sample, theta: Floats, shares: Floats | None = None) -> None:
        super().__init__(sample, theta)
        self.shares = sample.shares if shares is None else shares
        self.value = float(self.shares @ self.log_losses)

    def slopes(self) -> Floats:
        return self.chances * self.shares

    def curvature(self, dtype: type[np.floating]) -> MoveCurvature:
        chances = self.chances.astype(dtype, copy=False)
        weighted = chances * self.shares.astype(dtype)
        if self.moves.two_state:
            weighted *= 1 - chances
            return MoveCurvature(weighted)
        return MoveCurvature(weighted, chances, None)
