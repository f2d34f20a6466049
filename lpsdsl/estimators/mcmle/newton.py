"""Newton steps on gradients from persistent chains, with more draws per step whenever noise takes over.

A step is θ -= rate · H⁻¹g, with g and H = Cov(∇ψ) from the same draws (Geyer and Thompson 1992), within a trust region.
The result is the mean of where the last steps point (Polyak and Juditsky 1992).
"""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.mcmle.curvature import Covariance, Curvature, local_inverse
from lpsdsl.estimators.mcmle.first_order import FirstOrderSearch
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.estimators.mcmle.whitening import can_whiten
from lpsdsl.patterns import Rows
from lpsdsl.progress import Advance
from lpsdsl.solvers.problem import Operator

AVERAGED_STEPS, DRAWS_PER_ROW = 6, 5
_RATE = 0.6
_MOMENTUM_STEPS, _MOMENTUM_RATE, _MOMENTUM = 36, 0.3, 0.75
_LONGEST_CARRIED = 0.25
# The standard deviation of the change in ψ that one step may make, and after which the preconditioner is stale.
_RADIUS, _STALE = 1.5, 3.0
_GROWTH, _CURVATURE_ROWS = 1.6, 1 << 13
# First-order updates lead the way from so many weights. Hidden variables take far more to find their parts.
_FEWEST_WEIGHTS_TO_DESCEND, _UPDATES, _UPDATES_IF_HIDDEN = 1_000, 100, 1_000


class NewtonSearch(FirstOrderSearch):
    def __init__(self, target: Target, theta: Floats, rng: np.random.Generator) -> None:
        super().__init__(target, theta, rng)
        self._draws, self._moved, self._in_valley = 2 * target.model.effective, math.inf, False
        self._last: Floats = np.zeros(len(theta))
        self._recent: Rows | None = None
        self._inverse: Operator
        # A round that failed has left something in the flattest directions, so later ones solve more closely.
        self._accuracy = 1

    def take_over(self, chains: Equilibrium) -> None:
        super().take_over(chains)
        self._recent, self._moved = chains.model.near.rows(), math.inf
        self._in_valley = not self.target.sample.kernels.linear

    def run(self, effort: int, most_steps: int, advance: Advance) -> Floats:
        """Grows to the full draws for a step, then averages a few steps."""
        target, penalty, points = self.target, self.target.penalty, []
        self._accuracy, draws = min(effort, 2), effort * DRAWS_PER_ROW * max(target.sample.n, target.model.effective)
        if self._descends(most_steps):
            self.descend(_UPDATES if target.kernels.linear else _UPDATES_IF_HIDDEN, lambda part: advance(part / 4))
            self._draws, self._moved = max(self._draws, draws / 4), math.inf
        elif self._in_valley:
            self._with_momentum(draws / 8, most_steps)
            self._draws = draws
        rises = max(math.log(draws / self._draws, _GROWTH), 1)
        while self._draws < draws and self.steps < most_steps - AVERAGED_STEPS:
            if self._step()[1]:
                self._draws = min(draws, self._draws * _GROWTH)
                advance(0.5 / rises)
        for _ in range(min(AVERAGED_STEPS, most_steps - self.steps)):
            points.append(self._step()[0])
            advance(0.5 / AVERAGED_STEPS)
        sides = np.sign(np.array(points) - penalty.centre).mean(axis=0)
        self.theta = np.where((penalty.rate > 0) & (np.abs(sides) < 0.6), penalty.centre, np.mean(points, axis=0))
        return self.theta

    def _descends(self, most_steps: int) -> bool:
        """Whether first-order steps lead the way. They are far cheaper, but leave some directions nearly untouched."""
        kernels, due = self.target.kernels, self._in_valley or self.steps == 0
        suits = kernels.size >= _FEWEST_WEIGHTS_TO_DESCEND and can_whiten(kernels) and not self.target.penalty.lasso
        return due and suits and most_steps - self.steps > 2 * AVERAGED_STEPS

    def _measure(self) -> tuple[Floats, Curvature]:
        target, theta, rng = self.target, self.theta, self.rng
        self.follow(self._draws, self._recent)
        # One draw's worth keeps a lone chain in a rare cell from throwing that cell's weight far.
        ridge = target.penalty.precision + target.sample.scale**2 / (4 * self._draws)
        if self._moved >= _STALE:
            self._inverse, self._moved = local_inverse(target, theta, ridge, self.gaps, rng), 0.0
        rows = int(
            np.clip(self._draws, _CURVATURE_ROWS, max(_CURVATURE_ROWS, min(4 * len(theta), 4 * _CURVATURE_ROWS)))
        )
        (means, kept), gaps = self.model.measure(self._draws, rows / 2, target.leverage), None
        if self.gaps:
            imputed, filled = self.gaps.measure(self._draws, rows / 2, target.leverage)
            means, gaps = means - imputed, Covariance(target.kernels, theta, filled) if filled else None
        assert kept
        self._recent = Rows.joined(kept.rows)
        # The data's rows show what a step would do to modes that the chains have yet to reach.
        covariance = Covariance(target.kernels, theta, kept.plus(target.data_rows(kept.group, self.gaps, rng)))
        # Many draws for few weights leave few holes, and smoothing would only slow the weights of rare cells.
        smoothing = (
            min(max(4 * len(theta) / rows, 0.05), 0.2 / self._accuracy) if target.kernels.linear and not gaps else 0.05
        )
        return target.gradient(theta, means[0]), Curvature(covariance, gaps, ridge, self._inverse, smoothing)

    def _moved_by(self, step: Floats) -> Floats:
        """θ less the step, except that a weight stops at its kink."""
        penalty, moved = self.target.penalty, self.theta - step
        crossed = (penalty.rate > 0) & ((moved - penalty.centre) * (self.theta - penalty.centre) < 0)
        return np.where(crossed, penalty.centre, moved)

    def _step(self, rate: float = _RATE, longest: float = math.inf) -> tuple[Floats, bool]:
        """Where a whole Newton step points, and whether the last step's direction turned out to be mostly noise."""
        (gradient, curvature), penalty = self._measure(), self.target.penalty
        free, kink = self.target.free_slopes(self.theta, gradient)
        slope = gradient + kink
        step = curvature.solve(slope, free, 0.05 / self._accuracy**2, 20 * self._accuracy)
        step[(penalty.rate > 0) & (self.theta == penalty.centre) & (step * slope < 0)] = 0
        length = math.sqrt(max(float(slope @ step), 0.0))
        part = min(1.0, _RADIUS / max(length, 1e-300))
        part = min(part, longest / max(np.abs(rate * step * self.target.sample.scale).max(), 1e-300))
        part *= curvature.model.safe_part(-part * rate * step)
        noisy = float(slope @ self._last) < 0.1 * length**2 and self.steps > 0
        step *= part
        pointed, self.theta, self._last = self._moved_by(step), self._moved_by(rate * step), step
        self._moved += max(rate * part * length, _STALE / 12)
        self.steps += 1
        return pointed, noisy

    def _with_momentum(self, draws: float, most_steps: int) -> None:
        """Cheap steps that keep most of the last move, for the long, curved valleys that hidden variables make.

        Plain steps creep along those however many draws they have.
        """
        self._draws, before = max(draws, 2 * self.target.model.effective), self.theta
        for _ in range(min(_MOMENTUM_STEPS, most_steps - AVERAGED_STEPS - self.steps)):
            carried, before = _MOMENTUM * (before - self.theta), self.theta
            # Near saturation a long step barely changes ψ on the draws, and momentum would carry it on and on.
            self._step(_MOMENTUM_RATE, _LONGEST_CARRIED)
            self.theta = self._moved_by(carried)
