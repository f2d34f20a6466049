"""Contrastive divergence (Hinton 2002) and its persistent form (Tieleman 2008), by averaged stochastic steps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, Ints
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.pl import PseudoLikelihoodPoint
from lpsdsl.estimators.preconditioner import preconditioner
from lpsdsl.inference.evidence import given_only
from lpsdsl.patterns import Rows
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.state import samplable
from lpsdsl.solvers.problem import Operator, Solution

CHAINS = 500
DEFAULT_STEPS = 1_000
_CLAMPED_SWEEPS = 5
# The run has settled if, between its last two quarters, the mean weight moved ψ by less than this standard deviation.
_SETTLED = 0.03


class _Contrast:
    """Draws the model's statistics minus the data's: the gradient of the likelihood, were the chains mixed."""

    def __init__(self, sample: Sample, sweeps: int, persistent: bool, rng: np.random.Generator) -> None:
        self._sample, self._kernels, self._rng = sample, sample.kernels, rng
        self._sweeps, self._persistent = sweeps, persistent
        self._cumulative = np.cumsum(sample.shares)
        self._rows = self._kernels.space.filled(sample.patterns.rows, rng)
        self._chains: Chains | None = None
        # Persistent chains keep their given variables, so every stratum needs chains of its own.
        self._all_rows = persistent and sample.strata.count > 1

    def _draw(self) -> tuple[Ints, Floats]:
        """Patterns in proportion to their counts, by systematic sampling, and the weight of each."""
        if self._all_rows:
            shares = self._sample.shares
            copies = np.ceil(shares * CHAINS).astype(int)
            return np.repeat(np.arange(len(shares)), copies), np.repeat(shares / copies, copies)
        places = (np.arange(CHAINS) + self._rng.random(CHAINS)) / CHAINS * self._cumulative[-1]
        return np.searchsorted(self._cumulative, places), np.full(CHAINS, 1 / CHAINS)

    def _with_hidden_drawn(self, which: Ints, theta: Floats) -> Rows:
        kernels, rows = self._kernels, self._rows.take(which)
        if samplable(kernels) is kernels:
            return rows if kernels.linear else kernels.psi.on(rows).at(theta).draw(self._rng)
        # Each pattern keeps its hidden states between steps, so these short runs add up to a long one.
        chains = Chains(kernels, theta, self._sample.patterns.rows.take(which), self._rng, rows)
        chains.sweep(count=_CLAMPED_SWEEPS)
        self._rows.states[which] = chains.states.T
        return chains.rows()

    def __call__(self, theta: Floats) -> Floats:
        kernels = self._kernels
        which, weights = self._draw()
        rows = self._with_hidden_drawn(which, theta)
        if self._chains is None:
            chains = Chains(kernels, theta, given_only(kernels, rows), self._rng, rows)
            observed = chains.joint().pull(weights)
            self._chains = chains if self._persistent else None
        else:
            chains, observed = self._chains, kernels.joint.on(rows).at(theta).pull(weights)
            chains.follow(theta)
        chains.sweep(count=self._sweeps)
        return chains.joint().pull(weights) - observed


@dataclass
class _Adam:
    """Steps of about unit size (Kingma and Ba 2015), for models whose curvature is not at hand."""

    scale: Floats
    mean: Floats | float = 0.0
    square: Floats | float = 0.0
    steps: int = 0

    def __call__(self, gradient: Floats) -> Floats:
        self.steps += 1
        self.mean, self.square = 0.9 * self.mean + 0.1 * gradient, 0.99 * self.square + 0.01 * gradient**2
        size = np.sqrt(self.square / (1 - 0.99**self.steps)) + 1e-8
        return self.mean / (1 - 0.9**self.steps) / size / self.scale


def contrastive_divergence(
    sample: Sample,
    penalty: Penalty,
    start: Floats,
    rng: np.random.Generator,
    sweeps: int = 1,
    persistent: bool = False,
    steps: int = DEFAULT_STEPS,
) -> Solution:
    """Steps θ -= rate · M⁻¹ · (the mean of ϕ after some sweeps from the data - its mean on the data).

    The result is the mean of θ over the second half of the steps. `step` is its drift between the last two quarters.
    """
    contrast, scale = _Contrast(sample, sweeps, persistent, rng), sample.scale
    direct: Operator = _Adam(scale)
    rate = 0.1
    if persistent and not sample.kernels.linear:
        # Persistent chains cannot follow large steps, so plain chains first bring θ near.
        start, rate = contrastive_divergence(sample, penalty, start, rng, sweeps, False, steps).theta, 0.003
    if sample.kernels.linear:
        # The ridge keeps one unlucky chain from throwing a rare statistic's weight far.
        ridge = penalty.precision + scale**2 / (10 * CHAINS)
        direct = preconditioner(PseudoLikelihoodPoint(sample, start), ridge, rough=False)
    theta, quarters, counts = start, np.zeros((4, len(start))), np.zeros(4)
    mean_gradient, squares, sides = np.zeros((3, len(start)))
    for step in progress.track("Fitting", range(steps)):
        gradient = contrast(theta) + penalty.precision * (theta - penalty.centre)
        side = np.sign(theta - penalty.centre)
        move = rate * min(1.0, 2.05 * (1 - step / steps) ** 2 + 0.05) * direct(gradient + penalty.rate * side)
        theta = theta - move / max(1.0, 2 * np.abs(move * scale).max(initial=0.0))
        quarter = 3 - 4 * (steps - 1 - step) // steps
        quarters[quarter] += theta
        counts[quarter] += 1
        if quarter >= 2:
            mean_gradient += gradient
            squares += gradient**2
            sides += side
    averaged = counts[2:].sum()
    estimate = quarters[2:].sum(axis=0) / averaged
    # A weight that hovers about its kink, held there by the Laplace prior, is at the kink.
    held = (np.abs(mean_gradient) < penalty.rate * averaged) & (np.abs(sides) < 0.9 * averaged)
    drift = quarters[3] / counts[3] - (quarters[2] / counts[2] if counts[2] else start)
    # A gradient is a mean over the chains, so its noise tells how much each statistic varies.
    effects = drift**2 * squares / averaged * CHAINS
    settled = steps >= 100 and float(effects.sum()) <= _SETTLED**2 * len(start)
    return Solution(np.where(held, penalty.centre, estimate), np.nan, settled, steps, drift)
