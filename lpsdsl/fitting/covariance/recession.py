"""Directions of recession (Geyer 2009) of a sampled fit, whose search stops once less than a row is at stake.

Along such a direction every row becomes as likely as can be among its neighbours too. So the last Newton step of a
risk that sets rows against their neighbours follows it. It counts if no random row lies further along it than the data.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.estimators.solving import solve
from lpsdsl.fitting.covariance.flatness import STILL_MOVING, still_moving
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.inference.evidence import given_only
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.solvers.problem import Point

_RANDOM_ROWS, _FEWEST_NEIGHBOURS = 4_096, 16


def receding(fitted: Estimate) -> Flags:
    """The weights that the data sends to infinity, in a model without hidden variables."""
    sample, penalty, kernels = fitted.sample, fitted.penalty, fitted.sample.kernels
    rng, theta = np.random.default_rng(0), fitted.solution.theta

    def last_step(some: Sample) -> Floats:
        if some.incomplete.all():
            return np.zeros(kernels.size)
        complete = Sample(kernels, some.patterns.take(~some.incomplete))
        risk = PseudoLikelihood(complete) if kernels.space.connected else _PairedComparisons(complete, rng)
        solution = solve(risk, penalty, theta)
        step = solution.step * (~penalty.covers & still_moving(solution.step, sample))
        return step * np.sign(step @ (solution.theta - theta))

    # Where a subsample keeps every weight finite, so do all the rows.
    if (sample.is_long and not last_step(sample.pilot).any()) or not (direction := last_step(sample)).any():
        return np.zeros(kernels.size, bool)
    rows = sample.patterns.rows
    which = np.resize(rng.permutation(len(rows)), max(len(rows), _RANDOM_ROWS))

    def along(evidence: Rows) -> Floats:
        return kernels.psi.on(kernels.space.filled(evidence, rng)).at(theta).push(direction)

    # An incomplete row counts by its best completion.
    reached = np.max([along(rows) for _ in range(32 if sample.has_gaps else 1)], axis=0)
    beyond = along(given_only(kernels, rows.take(which))) - reached[which]
    return (direction != 0) & (beyond.max() < STILL_MOVING)


class _PairedComparisons(Objective):
    """Σ share · log(1 + q(y)/q(x)), where y is the row x with some cells drawn anew. Rules may bar single changes."""

    convex = True

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        super().__init__(sample)
        kernels, copies = self.kernels, max(_FEWEST_NEIGHBOURS, _RANDOM_ROWS // len(sample.patterns))
        rows, width = sample.patterns.rows.repeated(copies), len(kernels.visible)
        redrawn = np.zeros(rows.states.shape, bool)
        redrawn[:, kernels.visible] = rng.random((len(rows), width)) < (2 / width) ** rng.random((len(rows), 1))
        others = kernels.space.filled(Rows(np.where(redrawn, MISSING, rows.states), rows.reals), rng)
        self.both, self.shares = kernels.psi.on(Rows.joined([others, rows])), np.repeat(sample.shares / copies, copies)
        self.dense = kernels.size <= 100

    def at(self, theta: Floats) -> Point:
        return _Compared(self, theta)


class _Compared(Point):
    def __init__(self, risk: _PairedComparisons, theta: Floats) -> None:
        self.theta, self._shares, self._logs = theta, risk.shares, risk.both.at(theta)
        odds = np.subtract(*np.split(self._logs.values, 2))
        self.value, self._chances = float(risk.shares @ np.logaddexp(0, odds)), np.exp(-np.logaddexp(0, -odds))

    def _pulled(self, by_pair: Floats) -> Floats:
        return self._logs.pull(np.outer([1, -1], self._shares * by_pair).ravel())

    @property
    def gradient(self) -> Floats:
        return self._pulled(self._chances)

    def product(self, direction: Floats) -> Floats:
        return self._pulled(self._chances * (1 - self._chances) * np.subtract(*np.split(self._logs.push(direction), 2)))
