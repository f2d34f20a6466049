"""Newton steps on gradients from persistent chains, with more draws per step whenever noise takes over."""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.mcmle.curvature import Covariance, Curvature, local_inverse
from lpsdsl.estimators.mcmle.draws import KeptDraws, Runner
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.progress import Advance
from lpsdsl.sampling.allocation import Allocation
from lpsdsl.sampling.chains import Chains, overdispersed_rows
from lpsdsl.sampling.proposal import Proposal, training_size
from lpsdsl.sampling.settling import Schedule
from lpsdsl.schema import Rows
from lpsdsl.solvers.problem import Operator

AVERAGED_STEPS = 8
_RATE = 0.6
_COASTING_STEPS, _COASTING_RATE, _MOMENTUM = 36, 0.3, 0.75
# The standard deviation of the change in ψ that one step may make, and after which the proposal is stale.
_RADIUS, _STALE = 1.5, 3.0
_GROWTH = 1.6
_WORN, _WORK_PER_PROPOSAL = 0.7, 16
_CURVATURE_ROWS, _SWEEPS_PER_JUMP = 1 << 13, 4


def free_slopes(target: Target, theta: Floats, gradient: Floats) -> tuple[Flags | bool, Floats | float]:
    """The weights that no Laplace prior holds at its kink, and what those priors add to their gradient."""
    if (lasso := target.penalty.lasso) is None:
        return True, 0.0
    face = lasso.face(theta, gradient)
    return face.free, face.slope - gradient


class Search:
    def __init__(self, target: Target, theta: Floats, runner: Runner, rng: np.random.Generator) -> None:
        self.target, self.theta, self._runner, self._rng, self.steps = target, theta, runner, rng, 0
        kernels = target.kernels
        self.gaps = Chains(kernels, theta, target.gap_evidence, rng) if target.gaps else None
        if self.gaps:
            self.gaps.sweep(count=3)
        start = target.data_rows(target.model.group, self.gaps, rng)
        self.model = Chains(kernels, theta, target.evidence, rng, start)
        self.model.sweep(count=3)
        self._recent, self._accepted = Rows.joined([start, self.model.rows()]), 1.0
        self.draws = 2 * target.model.effective
        self._moved = math.inf
        self._last: Floats = np.zeros(len(theta))
        self._jumps: Schedule
        self._inverse: Operator
        self._work = 0.0
        self._refit_proposal()

    def take_over(self, chains: Equilibrium) -> None:
        """Go on with fresh chains, which may have found modes that these lack."""
        self.theta, self.model, self.gaps = chains.theta, chains.model.far, chains.gaps.far if chains.gaps else None
        self._recent, self._moved = Rows.joined([chains.model.near.rows(), self.model.rows()]), math.inf
        self._refit_proposal()

    @property
    def _ridge(self) -> Floats:
        # One draw's worth keeps a lone chain in a rare cell from throwing that cell's weight far.
        return self.target.penalty.precision + self.target.sample.scale**2 / (4 * self.draws)

    def _refit_proposal(self) -> None:
        """Data rows and rows from afar join its training, so that chains can jump to any mode."""
        target, rng = self.target, self._rng
        few = min(len(self._recent), training_size(target.kernels)) // 8
        far = overdispersed_rows(
            target.kernels, self.theta, target.evidence.take(rng.integers(len(self.model), size=few)), rng
        )
        own = self._recent.take(rng.permutation(len(self._recent))[: 8 * few])
        proposal = Proposal(target.kernels, Rows.joined([own, far, target.random_rows(few, self.gaps, rng)]), rng)
        self._jumps = Schedule(period=_SWEEPS_PER_JUMP, proposal=proposal)
        self._best_accepted, self._fitted_at = 0.0, (self.steps, self._work)

    def _refresh(self) -> None:
        steps, work = self.steps - self._fitted_at[0], self._work - self._fitted_at[1]
        self._best_accepted = max(self._best_accepted, self._accepted * (steps > 0))
        worn = self._accepted < _WORN * self._best_accepted and steps >= 2
        if worn or work > _WORK_PER_PROPOSAL * training_size(self.target.kernels):
            self._refit_proposal()
        if self._moved >= _STALE:
            self._inverse, self._moved = local_inverse(self.target, self.theta, self._ridge, self.gaps, self._rng), 0.0

    def _measure(self) -> tuple[Floats, Curvature]:
        target, theta, rng = self.target, self.theta, self._rng
        rows = int(np.clip(self.draws, _CURVATURE_ROWS, max(_CURVATURE_ROWS, min(4 * len(theta), 4 * _CURVATURE_ROWS))))

        def run(chains: Chains, shares: Allocation, jumps: Schedule) -> tuple[Floats, KeptDraws]:
            chains.follow(theta)
            means, kept = self._runner([chains], shares, self.draws, jumps, rows / 2)
            return means[0], kept

        (model, kept), gaps = run(self.model, target.model, self._jumps), None
        self._accepted = self._runner.accepted
        imputed: Floats | float = 0.0
        if self.gaps and target.gaps:
            imputed, filled = run(self.gaps, target.gaps, self._jumps if target.gaps_jump else Schedule())
            gaps = Covariance(target.kernels, theta, filled)
        self._recent = Rows.joined(kept.rows)
        # The data's rows show what a step would do to modes that the chains have yet to reach.
        covariance = Covariance(target.kernels, theta, kept.plus(target.data_rows(kept.group, self.gaps, rng)))
        # Many draws for few weights leave few holes, and smoothing would only slow the weights of rare cells.
        smoothing = min(max(4 * len(theta) / rows, 0.05), 0.2) if target.kernels.linear and not gaps else 0.05
        return target.gradient(theta, model, imputed), Curvature(
            covariance, gaps, self._ridge, self._inverse, smoothing
        )

    def _moved_by(self, step: Floats) -> Floats:
        """θ less the step, except that a weight stops at its kink."""
        penalty, moved = self.target.penalty, self.theta - step
        crossed = (penalty.rate > 0) & ((moved - penalty.centre) * (self.theta - penalty.centre) < 0)
        return np.where(crossed, penalty.centre, moved)

    def step(self, rate: float = _RATE) -> tuple[Floats, bool]:
        """Where a whole Newton step points, and whether the last step's direction turned out to be mostly noise."""
        self._refresh()
        gradient, curvature = self._measure()
        free, kink = free_slopes(self.target, self.theta, gradient)
        slope = gradient + kink
        step = curvature.solve(slope, free, 0.05, 20)
        penalty = self.target.penalty
        step[(penalty.rate > 0) & (self.theta == penalty.centre) & (step * slope < 0)] = 0
        length = math.sqrt(max(float(slope @ step), 0.0))
        part = min(1.0, _RADIUS / max(length, 1e-300))
        part *= curvature.model.safe_part(-part * rate * step)
        noisy = float(slope @ self._last) < 0.1 * length**2 and self.steps > 0
        step *= part
        pointed, self.theta, self._last = self._moved_by(step), self._moved_by(rate * step), step
        self._moved += max(rate * part * length, _STALE / 12)
        self.steps, self._work = self.steps + 1, self._work + self.draws
        return pointed, noisy

    def coast(self, draws: float, most_steps: int, advance: Advance) -> None:
        """Cheap steps that keep most of the last move, for the long, curved valleys that hidden variables make.

        Plain steps creep along those however many draws they have.
        """
        self.draws, before = max(draws, 2 * self.target.model.effective), self.theta
        for _ in range(min(_COASTING_STEPS, most_steps - AVERAGED_STEPS - self.steps)):
            carried, before = _MOMENTUM * (before - self.theta), self.theta
            self.step(_COASTING_RATE)
            self.theta = self._moved_by(carried)
            advance(1)

    def run(self, draws: float, most_steps: int, advance: Advance) -> Floats:
        """Grow to so many draws per step, then average a few steps. It stops early after `most_steps` in all."""
        while self.draws < draws and self.steps < most_steps - AVERAGED_STEPS:
            if self.step()[1]:
                self.draws = min(draws, self.draws * _GROWTH)
            advance(1)
        points = []
        for _ in range(min(AVERAGED_STEPS, most_steps - self.steps)):
            points.append(self.step()[0])
            advance(1)
        penalty = self.target.penalty
        sides = np.sign(np.array(points) - penalty.centre).mean(axis=0)
        self.theta = np.where((penalty.rate > 0) & (np.abs(sides) < 0.6), penalty.centre, np.mean(points, axis=0))
        return self.theta
