"""Annealed importance sampling (Neal 2001), and the temperatures that lead from the uniform distribution to a model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.parallel.threads import side_by_side
from lpsdsl.patterns import Rows
from lpsdsl.progress import Advance
from lpsdsl.sampling.chains import Chains

_PILOT_ROWS, _PILOT_CHAINS = 8, 64
_STEP_LENGTH, _FEWEST_STEPS, _MOST_STEPS = 0.25, 32, 2_000


def representatives(evidence: Rows) -> Rows:
    """A few rows, on which to tune the sampling of all."""
    return evidence.take(np.unique(np.linspace(0, len(evidence) - 1, _PILOT_ROWS).round().astype(np.intp)))


@dataclass(frozen=True, eq=False)
class Path:
    """Inverse temperatures from 0 to 1, and the distance ∫ sd(log q) dβ at which each lies."""

    betas: Floats
    distances: Floats

    @property
    def length(self) -> float:
        return float(self.distances[-1])

    def spaced(self, steps: int) -> Floats:
        """steps + 1 inverse temperatures, such that neighbours overlap equally."""
        return np.interp(np.linspace(0, self.length, steps + 1), self.distances, self.betas)


def find_path(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> Path:
    """Cool a few chains, in steps that are short where log q varies much."""
    rows = representatives(evidence)
    chains = Chains(kernels, theta, rows.repeated(_PILOT_CHAINS // min(len(rows), 4)), rng)
    betas, distances = [0.0], [0.0]
    while betas[-1] < 1:
        # The 1 keeps some steps where the chains have frozen and log q seems not to vary.
        speed = 1.0 + float(np.sqrt(chains.log_q().reshape(len(rows), -1).var(axis=1, ddof=1).mean()))
        if not np.isfinite(speed):
            raise FitError("the model's log weights overflow; a weight or a given value is far too large")
        step = min(_STEP_LENGTH / speed, 1 / _FEWEST_STEPS)
        if len(betas) > _MOST_STEPS:
            step = max(step, betas[-1] / _FEWEST_STEPS)
        step = min(step, 1 - betas[-1])
        betas.append(betas[-1] + step if step < 1 - betas[-1] else 1.0)
        distances.append(distances[-1] + speed * step)
        chains.sweep(betas[-1])
    return Path(np.array(betas), np.array(distances))


@side_by_side()
def anneal(chains: Chains, betas: Floats, advance: Advance) -> Floats:
    """Each chain's log weight Σₖ (βₖ₊₁ - βₖ) · log q(xₖ), where xₖ has had a sweep at βₖ.

    If the chains begin as draws at the first β, the weights' mean is Z(last β) / Z(first β).
    """
    log_weights = np.zeros(len(chains))
    for beta, rise in zip(betas[1:], np.diff(betas), strict=True):
        log_weights += rise * chains.log_q()
        chains.sweep(beta)
        advance(1)
    return log_weights


def log_mean(log_weights: Floats) -> tuple[Floats, Floats]:
    """The log of the mean weight along the last axis, and its variance."""
    top = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - top)
    variance = weights.var(axis=-1, ddof=1) / weights.shape[-1] / weights.mean(axis=-1) ** 2
    return top[..., 0] + np.log(weights.mean(axis=-1)), np.maximum(variance, 1e-24)
