"""The closed form for two-state variables that touch no other summed variable."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.elimination.problem import Posterior, Problem


class LoneUnits:
    """One monomial per variable, in the same order: log 2cosh for a spin, softplus for a bit."""

    def __init__(self, problem: Problem) -> None:
        values = np.array([problem.tables[column] for column in problem.monomials[:, 0]])
        self.low = values[:, :1]
        self.gap = values[:, 1:] - self.low

    def solve(self, fields: Floats, offsets: Ints) -> Posterior:
        return _UnitPosterior(self, fields)


class _UnitPosterior(Posterior):
    def __init__(self, units: LoneUnits, fields: Floats) -> None:
        self._low, self._gap = units.low.astype(fields.dtype), units.gap.astype(fields.dtype)
        self._logit = fields * self._gap
        self._lesser_odds = np.exp(-np.abs(self._logit))
        softplus = np.log1p(self._lesser_odds)
        softplus += np.maximum(self._logit, 0.0)
        self.log_z = softplus.sum(axis=0) + self._low[:, 0] @ fields

    @cached_property
    def _high(self) -> Floats:
        return np.maximum(self._lesser_odds, self._logit > 0) / (1.0 + self._lesser_odds)

    @cached_property
    def _variance(self) -> Floats:
        return self._lesser_odds * (self._gap / (1.0 + self._lesser_odds)) ** 2

    @cached_property
    def means(self) -> Floats:
        return self._low + self._gap * self._high

    def marginals(self) -> list[Floats]:
        return list(np.stack([1 - self._high, self._high], axis=1))

    def covariance_product(self, directions: Floats) -> Floats:
        return self._variance * directions

    def covariance(self, cost: float) -> Floats:
        return np.eye(len(self._variance))[:, :, None] * self._variance

    def sample(self, rng: np.random.Generator, rows: Ints) -> Ints:
        high = self._high[:, rows]
        return (rng.random(high.shape) < high).astype(np.int8)
