"""Newton steps from sampled rows. The information matrix is only ever multiplied, never formed."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, chunks, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.mcmle.draws import ChainBatches, KeptDraws
from lpsdsl.estimators.mcmle.gradient import Target
from lpsdsl.estimators.mcmle.whitening import can_whiten
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pl import PseudoLikelihoodPoint
from lpsdsl.estimators.preconditioner import preconditioner
from lpsdsl.parallel.threads import on_threads
from lpsdsl.patterns import Patterns, Rows
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.state import quick_batch
from lpsdsl.solvers.conjugate_gradients import conjugate_gradients
from lpsdsl.solvers.problem import Operator

_MOST_MISSING_INFORMATION = 0.95
# Of the change in ψ that a step makes. Beyond it, any growth of log Z would pass for safe.
_MOST_VARIANCE = 60.0
_ROWS_PER_TASK, _MOST_WEIGHTS_FOR_BLOCKS = 1 << 14, 6_000
_LOCAL_WORK, _LOCAL_ROWS = 2e9, (512, 4_096)


class Covariance:
    """Draws in groups, as a weighted sum of the covariances of ∇ψ within each group.

    Proposed rows join in with importance weights. They stand for modes too light for any chain to be in.
    """

    def __init__(self, kernels: Kernels, theta: Floats, kept: KeptDraws) -> None:
        depth = len(kept.rows)
        self._total = float(kept.weights.sum())
        rows, self._log_weights = kept.rows, np.tile(np.log(kept.weights / depth), (depth, 1))
        if kept.proposed and kept.odds is not None:
            log_share = -np.logaddexp(math.log(depth + 1), -kept.odds)
            self._log_weights += np.log1p(-np.exp(log_share))
            self._log_weights = np.vstack([self._log_weights, np.log(kept.weights) + log_share])
            rows = [*rows, kept.proposed]
        joined, self._count = Rows.joined(rows), len(kept)
        # Two halves, for two threads.
        self._parts = list(chunks(len(joined), 1, min(-(-len(joined) // 2), _ROWS_PER_TASK)))
        self.batches = on_threads(lambda part: quick_batch(kernels.psi, joined.take(part)), self._parts)
        self._logs, self._dtype = on_threads(lambda batch: batch.at(theta), self.batches), self.batches[0].values.dtype
        self.group, weights = np.unique(kept.group, return_inverse=True)[1], np.exp(self._log_weights.clip(-40))
        self.within = weights / self._by_group(weights)
        # A mean taken from few draws lies too near them.
        self.weights = weights / (1 - self._by_group(self.within**2))

    def __len__(self) -> int:
        return self._count

    def _by_group(self, by_row: Floats) -> Floats:
        return sums_by(self.group, by_row.sum(axis=0), 0)[self.group] if self.group.any() else by_row.sum(keepdims=True)

    def changes(self, direction: Floats) -> Floats:
        """∇ψ · direction, as (moments, chains), less each group's mean."""
        # Unit size keeps single precision clear of its denormal numbers.
        size = float(np.abs(direction).max(initial=0.0)) or 1.0
        unit = (direction / size).astype(self._dtype)
        change = np.concatenate(on_threads(lambda logs: logs.push(unit), self._logs)).reshape(self.weights.shape) * size
        return change - self._by_group(self.within * change)

    def safe_part(self, step: Floats) -> float:
        """The part of a change in θ over which log Z grows not much faster than its curvature says.

        A step that is short where the chains are can still lift a far mode above all the others.
        """
        change, part = self.changes(step), 1.0
        variance = float(np.vdot(self.weights, change**2))
        while part > 1e-3:
            growth = float(np.exp((self._log_weights + part * change).clip(-60, 60)).sum())
            squared = part**2 * variance
            if squared < _MOST_VARIANCE and growth / self._total - 1 <= math.expm1(squared) + 1e-9:
                break
            part *= 0.7
        return part

    def deviations(self, direction: Floats) -> Floats:
        """Each row's weight times its centred change in ψ. Sums against these are covariances with that change."""
        return (self.changes(direction) * self.weights).ravel()

    def product(self, direction: Floats) -> Floats:
        """Cov(∇ψ) · direction = Σ weight · ∇ψ · (∇ψ · direction - its group's mean), as (θ,)."""
        deviations = self.deviations(direction)
        size = float(np.abs(deviations).max()) or 1.0
        unit = (deviations / size).astype(self._dtype)
        pulls = on_threads(lambda i: self._logs[i].pull(unit[self._parts[i]]), range(len(self._parts)))
        return np.sum(pulls, axis=0) * size


def local_inverse(
    target: Target, theta: Floats, ridge: Floats, imputed: Chains | ChainBatches | None, rng: np.random.Generator
) -> Operator:
    """About the inverse of pseudo-likelihood's curvature on the completed data, plus `ridge`.

    That curvature is smooth even for rare statistics, but blind to variables that move together. For many weights
    it costs too much, and the whitening takes its place.
    """
    kernels = target.kernels
    if kernels.size > _MOST_WEIGHTS_FOR_BLOCKS and can_whiten(kernels):
        return target.whitening(theta, imputed, rng, target.sample.n)
    work = float((kernels.all_visible.blanket_sizes.astype(float) ** 2).sum())
    rows = target.random_rows(int(np.clip(_LOCAL_WORK / max(work, 1.0), *_LOCAL_ROWS)), imputed, rng)
    if not kernels.linear:
        kernels, rows = kernels.all_visible, kernels.psi.on(rows).at(theta).draw(rng)
    return preconditioner(PseudoLikelihoodPoint(Sample(kernels, Patterns.of(rows)), theta), ridge, rough=False)


@dataclass(frozen=True, eq=False)
class Curvature:
    """(1 - smoothing) · (information + ridge) + smoothing · the matrix that `inverse` inverts.

    The information is the `model`'s covariance less that of the imputed `gaps`. Few draws leave holes in it,
    which smoothing fills.
    """

    model: Covariance
    gaps: Covariance | None
    ridge: Floats
    inverse: Operator
    smoothing: float

    def _product(self, direction: Floats) -> Floats:
        product = self.model.product(direction) + self.ridge * direction
        if self.gaps:
            # A difference of two noisy matrices would not be positive.
            noise = math.sqrt(len(direction) / len(self.model)) + math.sqrt(len(direction) / len(self.gaps))
            product -= min(max(1 - noise, 0.0), _MOST_MISSING_INFORMATION) * self.gaps.product(direction)
        return product

    def solve(self, slope: Floats, free: Flags | bool, tolerance: float, most: int) -> Floats:
        """Conjugate gradients on the `free` weights, until two steps add less than `tolerance` of the gain."""

        def enough(size: float, gains: list[float]) -> bool:
            return size < 1e-24 or (len(gains) > 1 and sum(gains[-2:]) < tolerance * sum(gains))

        return conjugate_gradients(
            lambda direction: (1 - self.smoothing) * self._product(direction) * free,
            slope * free,
            lambda residual: self.inverse(residual) * free,
            enough,
            most,
            self.smoothing,
        )[0]
