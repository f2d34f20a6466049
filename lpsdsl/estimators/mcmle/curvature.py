"""Newton steps from sampled rows. The information matrix is only ever multiplied, never formed."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.mcmle.draws import KeptDraws
from lpsdsl.estimators.mcmle.gradient import Target
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pl import PseudoLikelihoodPoint
from lpsdsl.estimators.preconditioner import preconditioner
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.state import quick_batch
from lpsdsl.schema import Patterns, Rows
from lpsdsl.solvers.problem import Operator

_MOST_MISSING_INFORMATION = 0.95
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
        batch = quick_batch(kernels.psi, Rows.joined(rows))
        self.values, self.logs, self._count = batch.values, batch.at(theta), len(kept)
        self.group, weights = np.unique(kept.group, return_inverse=True)[1], np.exp(self._log_weights.clip(-40))
        self.within = weights / self._by_group(weights)
        # A mean taken from few draws lies too near them.
        self.weights = weights / (1 - self._by_group(self.within**2))

    def __len__(self) -> int:
        return self._count

    def _by_group(self, by_row: Floats) -> Floats:
        return sums_by(self.group, by_row.sum(axis=0), 0)[self.group]

    def changes(self, direction: Floats) -> Floats:
        """∇ψ · direction, as (moments, chains), less each group's mean."""
        # Unit size keeps single precision clear of its denormal numbers.
        size = float(np.abs(direction).max(initial=0.0)) or 1.0
        change = self.logs.push((direction / size).astype(self.values.dtype)).reshape(self.weights.shape) * size
        return change - self._by_group(self.within * change)

    def safe_part(self, step: Floats) -> float:
        """The part of a change in θ over which log Z grows not much faster than its curvature says.

        A step that is short where the chains are can still lift a far mode above all the others.
        """
        change, part = self.changes(step), 1.0
        variance = float(np.vdot(self.weights, change**2))
        while part > 1e-3:
            growth = float(np.exp((self._log_weights + part * change).clip(-60, 60)).sum())
            if growth / self._total - 1 <= math.expm1(part**2 * variance) + 1e-9:
                break
            part *= 0.7
        return part

    def deviations(self, direction: Floats) -> Floats:
        """Each row's weight times its centred change in ψ. Sums against these are covariances with that change."""
        return (self.changes(direction) * self.weights).ravel()

    def product(self, direction: Floats) -> Floats:
        deviations = self.deviations(direction)
        size = float(np.abs(deviations).max()) or 1.0
        return self.logs.pull((deviations / size).astype(self.values.dtype)) * size


def local_inverse(
    target: Target, theta: Floats, ridge: Floats, imputed: Chains | None, rng: np.random.Generator
) -> Operator:
    """About the inverse of pseudo-likelihood's curvature on the completed data, plus `ridge`.

    That curvature is smooth even for rare statistics, but blind to variables that move together.
    """
    kernels = target.kernels
    work = float((kernels.all_visible.star_sizes.astype(float) ** 2).sum())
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
        step, residual = np.zeros(len(slope)), slope * free
        direction, smoothed = self.inverse(residual) * free, residual
        size, gains = float(residual @ direction), [math.inf]
        for _ in range(most):
            if not size > 1e-24:
                break
            product = (1 - self.smoothing) * self._product(direction) * free + self.smoothing * smoothed
            floor = self.smoothing * float(direction @ smoothed)
            curvature = float(direction @ product)
            length = size / max(curvature, floor / 2)
            step, residual = step + length * direction, residual - length * product
            gains.append(length * size)
            if curvature < floor / 2 or sum(gains[-2:]) < tolerance * sum(gains[1:]):
                break
            preconditioned = self.inverse(residual) * free
            size, previous = float(residual @ preconditioned), size
            direction, smoothed = preconditioned + size / previous * direction, residual + size / previous * smoothed
        return step
