"""Many small lasso regressions at once, each of one 0/1 variable on some of the others.

They take proximal Newton steps (Lee, Sun and Saunders 2014) side by side in arrays, and each stops on its own.
`solvers.newton` on their sum gives all one step length, and took 1.2 to 1.7 times as long for a network.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.regressions import BitRegressions, precision_for, working_places

# A Newton step that gains less than this per row is the last: what remains after it is about its square.
_LAST_GAIN = 2e-5
_MOST_STEPS = 60
_MOST_EXCHANGES = 200
_BOLD_EXCHANGES = 5
# Coefficients whose gradient is this near to the penalty take part in a step.
_NEAR = 0.7
# Keeps the equations solvable where two columns are equal.
_DAMPING = 1e-6
_MOST_CELLS = 1 << 20


# From the coefficients that take part in a step to `BitRegressions.hessians`.
Hessians = Callable[[Flags], tuple[Any, Floats]]


class LogisticLassos:
    """Lasso regressions of the `variables` on the standardised others.

    `allowed[i, j]` lets j predict i. None of them is constant.
    """

    def __init__(self, sample: Sample, variables: Ints, allowed: Flags) -> None:
        moments = sample.summed(_moments, variables) / sample.n
        self.means: Floats = moments.diagonal()
        self.spreads: Floats = np.sqrt(self.means * (1 - self.means))
        coding = -self.means / self.spreads, 1 / self.spreads
        self._sample, self._of = sample, partial(_regressions, variables, *coding, sample.n, precision_for(sample))
        self._regressions = None if sample.is_long else self._of(sample)
        self._allowed = np.column_stack([allowed, np.ones(len(variables), bool)])
        covariances = moments - np.outer(self.means, self.means)
        self.largest_penalties: Floats = np.abs(covariances * allowed / self.spreads).max(axis=1)
        self.converged = True

    def empty(self) -> tuple[Floats, Floats]:
        """Each variable's coefficients and mean loss without any predictor."""
        coefficients, means = np.zeros(self._allowed.shape), self.means
        coefficients[:, -1] = np.log(means / (1 - means))
        return coefficients, -means * np.log(means) - (1 - means) * np.log1p(-means)

    def solve(self, targets: Ints, penalties: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """The coefficients that minimise the mean loss + penalty · Σ|coefficient|, and that mean loss."""
        coefficients, losses = starts.copy(), np.zeros(len(targets))
        rows = 0 if self._sample.is_long else len(self._sample.patterns)
        for part in chunks(len(targets), max(rows, starts.shape[1] ** 2), _MOST_CELLS):
            self._newton(targets[part], penalties[part], coefficients[part], losses[part])
        return coefficients, losses

    def _at(self, coefficients: Floats, targets: Ints) -> tuple[Floats, Floats, Hessians]:
        if self._regressions:
            losses, gradient, curvatures = _evaluated(self._regressions, coefficients, targets)
            return losses, gradient, partial(self._regressions.hessians, curvatures)
        summed = partial(self._sample.summed, _on_block, self._of, coefficients, targets)
        losses, gradient = summed(None)
        return losses, gradient, lambda working: (working_places(working), summed(working))

    def _newton(self, targets: Ints, penalties: Floats, coefficients: Floats, losses: Floats) -> None:
        """Works in place. A problem leaves the batch once it is solved."""
        left, accepted, values = np.arange(len(targets)), coefficients.copy(), np.full(len(targets), np.inf)
        for _ in range(_MOST_STEPS):
            now, penalty = coefficients[left], penalties[left]
            loss, gradient, hessians = self._at(now, targets[left])
            value = loss + penalty * np.abs(now[:, :-1]).sum(axis=1)
            after, change, gain = self._step(now, gradient.T, hessians, penalty, self._allowed[targets[left]])
            worse = value > values[left] + 1e-6
            if worse.any():
                after[worse] = (now[worse] + accepted[left[worse]]) / 2
                now[worse], value[worse] = accepted[left[worse]], values[left[worse]]
            accepted[left], values[left], coefficients[left], losses[left] = now, value, after, loss + change
            left = left[worse | ~(gain < _LAST_GAIN)]
            if not len(left):
                return
        self.converged = False

    def _step(
        self, now: Floats, gradient: Floats, hessians_on: Hessians, penalties: Floats, allowed: Flags
    ) -> tuple[Floats, Floats, Floats]:
        """The minimum of the quadratic model, the change in the loss that it predicts, and the step's size."""
        working = allowed & ((now != 0) | (np.abs(gradient) > _NEAR * penalties[:, None]))
        working[:, -1] = True
        rates = np.where(working, penalties[:, None], 1e9)
        rates[:, -1] = 0.0
        places, hessians = hessians_on(working)
        hessians.reshape(len(now), -1)[:, :: hessians.shape[1] + 1] += _DAMPING
        start, slopes = now[places], gradient[places]
        minima = _quadratic_lassos(hessians, _times(hessians, start) - slopes, rates[places], np.sign(start))
        after, step = np.zeros_like(now), minima - start
        after[places] = minima
        gains = (step * _times(hessians, step)).sum(axis=1) / 2
        return after, (slopes * step).sum(axis=1) + gains, gains


def _bits(block: Sample, variables: Ints) -> Flags:
    """As (variables, patterns)."""
    return block.patterns.rows.states.T[variables] > 0


def _moments(block: Sample, variables: Ints) -> Floats:
    weighted: Floats = np.sqrt(block.patterns.counts) * _bits(block, variables)
    return weighted @ weighted.T


def _regressions(variables: Ints, low: Floats, step: Floats, n: float, dtype: Any, block: Sample) -> BitRegressions:
    return BitRegressions.on_each_other(_bits(block, variables), low, step, block.patterns.counts / n, dtype)


def _evaluated(regressions: BitRegressions, coefficients: Floats, targets: Ints) -> tuple[Floats, Floats, Floats]:
    curvatures = np.empty((len(targets), regressions.design.shape[1]), regressions.design.dtype)
    return *regressions.at(coefficients.astype(curvatures.dtype).T, targets, curvatures), curvatures


def _on_block(block: Sample, of: Any, coefficients: Floats, targets: Ints, working: Flags | None) -> Any:
    """The losses and their gradient; or, once the `working` coefficients are known, the Hessians on those."""
    losses, gradient, curvatures = _evaluated(regressions := of(block), coefficients, targets)
    return (losses, gradient.astype(float)) if working is None else regressions.working_hessians(curvatures, working)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]


def _quadratic_lassos(matrices: Floats, pulls: Floats, rates: Floats, signs: Floats) -> Floats:
    """Each x that minimises xᵀ · matrix · x / 2 - pull · x + rate · |x|, by correcting a guess of its signs.

    Correcting all wrong signs at once is quick, but can go round in a circle. Correcting the first alone cannot.
    """
    minima, left, identity = np.zeros_like(pulls), np.arange(len(pulls)), np.eye(pulls.shape[1])
    for count in range(_MOST_EXCHANGES):
        free = (signs != 0) | (rates == 0)
        systems = np.where(free[:, :, None] & free[:, None], matrices, identity)
        minima[left] = x = np.linalg.solve(systems, ((pulls - rates * signs) * free)[:, :, None])[:, :, 0]
        rest = pulls - _times(matrices, x)
        wrong = np.where(free, x * signs * rates < 0, np.abs(rest) > rates * (1 + 1e-9))
        unsolved = wrong.any(axis=1)
        if not unsolved.any():
            break
        if count >= _BOLD_EXCHANGES:
            wrong &= wrong.cumsum(axis=1) == 1
        signs = np.where(wrong, np.sign(rest) * ~free, signs)
        left = left[unsolved]
        matrices, pulls, rates, signs = (a[unsolved] for a in (matrices, pulls, rates, signs))
    return minima
