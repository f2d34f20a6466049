"""Many small lasso regressions at once, each of one 0/1 variable on some of the others.

They take proximal Newton steps (Lee, Sun and Saunders 2014) side by side in arrays, since a loop over them in
Python would cost more than the steps do.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.estimators.pairwise.regressions import BitRegressions, precision_for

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


class LogisticLassos:
    """Lasso regressions of variables on the standardised others. `allowed[i, j]` lets j predict i; none is constant."""

    def __init__(self, table: Flags, counts: Floats, allowed: Flags) -> None:
        shares = counts / counts.sum()
        self.means: Floats = table @ shares
        self.spreads: Floats = np.sqrt(self.means * (1 - self.means))
        standardised = (table - self.means[:, None]) / self.spreads[:, None]
        low, step = -self.means / self.spreads, 1 / self.spreads
        self._regressions = BitRegressions(table, low, step, shares, precision_for(counts))
        self._allowed = np.column_stack([allowed, np.ones(len(table), bool)])
        correlations = (standardised * shares) @ standardised.T
        self.largest_penalties: Floats = np.abs(correlations * allowed).max(axis=1) * self.spreads
        self.converged = True

    def empty(self) -> tuple[Floats, Floats]:
        """Each variable's coefficients and mean loss without any predictor."""
        coefficients, means = np.zeros(self._allowed.shape), self.means
        coefficients[:, -1] = np.log(means / (1 - means))
        return coefficients, -means * np.log(means) - (1 - means) * np.log1p(-means)

    def solve(self, targets: Ints, penalties: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """The coefficients that minimise the mean loss + penalty · Σ|coefficient|, and that mean loss."""
        coefficients, losses = starts.copy(), np.zeros(len(targets))
        size = max(1, _MOST_CELLS // max(self._regressions.design.shape[1], starts.shape[1] ** 2))
        for first in range(0, len(targets), size):
            part = slice(first, first + size)
            self._newton(targets[part], penalties[part], coefficients[part], losses[part])
        return coefficients, losses

    def _newton(self, targets: Ints, penalties: Floats, coefficients: Floats, losses: Floats) -> None:
        """Works in place. A problem leaves the batch once it is solved."""
        left, accepted, values = np.arange(len(targets)), coefficients.copy(), np.full(len(targets), np.inf)
        design = self._regressions.design
        for _ in range(_MOST_STEPS):
            now, penalty = coefficients[left], penalties[left]
            curvatures = np.empty((len(left), design.shape[1]), design.dtype)
            loss, gradient = self._regressions.at(now.astype(design.dtype).T, targets[left], curvatures)
            value = loss + penalty * np.abs(now[:, :-1]).sum(axis=1)
            after, change, gain = self._step(now, gradient.T, curvatures, penalty, self._allowed[targets[left]])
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
        self, now: Floats, gradient: Floats, curvatures: Floats, penalties: Floats, allowed: Flags
    ) -> tuple[Floats, Floats, Floats]:
        """The minimum of the quadratic model, the change in the loss that it predicts, and the step's size."""
        working = allowed & ((now != 0) | (np.abs(gradient) > _NEAR * penalties[:, None]))
        working[:, -1] = True
        rates = np.where(working, penalties[:, None], 1e9)
        rates[:, -1] = 0.0
        places, hessians = self._regressions.hessians(curvatures, working)
        hessians.reshape(len(now), -1)[:, :: hessians.shape[1] + 1] += _DAMPING
        start, slopes = now[places], gradient[places]
        minima = _quadratic_lassos(hessians, _times(hessians, start) - slopes, rates[places], np.sign(start))
        after, step = np.zeros_like(now), minima - start
        after[places] = minima
        gains = (step * _times(hessians, step)).sum(axis=1) / 2
        return after, (slopes * step).sum(axis=1) + gains, gains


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
