"""What pseudo-likelihood and ratio matching share: a loss on each variable's conditional given the rest."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.blankets import MoveCurvature, move_gram, row_scores
from lpsdsl.compiler.moves import Moves
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.inference.design import Parts
from lpsdsl.solvers.problem import Point

# exp of this is negligible beside 1, and its products with small numbers are still normal in float32.
NEGLIGIBLE = -50.0


def conditionals(moves: Moves, changes: Floats) -> tuple[Floats, Floats]:
    """Each row's -Σ log p(xᵢ | rest), and the probability of each move's target.

    `changes` holds the Δψ of each move as (moves, rows), and is overwritten by those probabilities.
    """
    losses = np.zeros(changes.shape[1])
    for group in moves.groups:
        odds = group.split(changes)
        stay: Floats | float = 1.0
        if odds.max() > 300:
            top = np.maximum(odds.max(axis=1, keepdims=True), 0.0)
            odds -= top
            stay = np.exp(-top)
            losses += top.sum(axis=(0, 1))
        np.exp(np.maximum(odds, NEGLIGIBLE, out=odds), out=odds)
        totals = (odds if group.each == 1 else odds.sum(axis=1, keepdims=True)) + stay
        odds /= totals
        losses += np.log(totals, out=totals).sum(axis=(0, 1))
    return losses, changes


def _can_list_moves(sample: Sample) -> bool:
    """With hidden variables a move's gradient involves every weight, so the Hessian needs each written out."""
    size = sample.kernels.size
    return 0 < size <= 400 and 0 < size * sample.moves.count * len(sample.patterns) <= 1 << 23


def _scores_with_hidden(sample: Sample, theta: Floats, slopes: Floats, part: slice) -> Floats:
    """A move changes the posterior of the hidden variables, so ∇ψ is taken anew where each move leads."""
    psi, rows = sample.kernels.psi, np.arange(part.start, part.stop)
    scores = psi.on(sample.patterns.rows.take(part)).at(theta).whole_jacobian() * -slopes[:, part].sum(axis=0)
    for move, slope in enumerate(slopes[:, part]):
        if len(felt := np.flatnonzero(slope)):
            after = psi.on(sample.moves.destinations(np.full(len(felt), move), rows[felt]))
            scores[:, felt] += after.at(theta).whole_jacobian() * slope[felt]
    return scores


class LocalObjective(Objective):
    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        kernels, self.on_block = self.kernels, type(self)
        if kernels.linear and kernels.size > 700:
            self.dense = False
        elif kernels.linear:
            each = kernels.sizes[kernels.visible] - 1
            work = float(kernels.blanket_sizes.astype(float) ** 2 @ each) * len(sample.patterns)
            self.dense = kernels.size <= 50 or work <= 2e9
        else:
            self.dense = kernels.size <= 60 or _can_list_moves(sample)

    @abstractmethod
    def by_moves(self, theta: Floats) -> LocalPoint: ...

    def at(self, theta: Floats) -> Point:
        return self.by_moves(theta)

    def scores(self, theta: Floats) -> Parts:
        slopes, sample = self.by_moves(theta).slopes(), self.sample
        slopes /= sample.shares
        for part in sample.batch.feature_parts(len(sample.patterns)):
            if self.kernels.linear:
                yield part, row_scores(sample.moves, slopes, part)
            else:
                yield part, _scores_with_hidden(sample, theta, slopes, part)


class LocalPoint(Point):
    def __init__(self, sample: Sample, theta: Floats) -> None:
        self.theta, self.sample, self.moves = theta, sample, sample.moves
        self._changes = self.moves.at(theta)
        self.log_losses, self.chances = conditionals(self.moves, self._changes.compute())

    @abstractmethod
    def slopes(self) -> Floats:
        """The derivative of the risk by each Δ, as a new array."""

    @abstractmethod
    def curvature(self, dtype: type[np.floating]) -> MoveCurvature:
        """The second derivatives of the risk by the Δs."""

    @cached_property
    def rough_curvature(self) -> MoveCurvature:
        return self.curvature(np.float32)

    @cached_property
    def exact_curvature(self) -> MoveCurvature:
        return self.curvature(np.float64)

    @cached_property
    def gradient(self) -> Floats:
        return self._changes.pull(self.slopes())

    def product(self, direction: Floats) -> Floats:
        curvature = self.rough_curvature if direction.dtype == np.float32 else self.exact_curvature
        product = self._changes.pull(curvature.apply(self.moves, self._changes.push(direction)))
        return product if self.sample.kernels.linear else product + self._changes.curvature(self.slopes(), direction)

    def hessian(self) -> Floats:
        kernels = self.sample.kernels
        if kernels.linear:
            return move_gram(self.moves, kernels.blankets, self.exact_curvature)
        if not _can_list_moves(self.sample):
            return super().hessian()
        before, after, slopes = self.sample.batch.at(self.theta), self.moves.listed.at(self.theta), self.slopes()
        changes = after.whole_jacobian().reshape(kernels.size, *slopes.shape) - before.whole_jacobian()[:, None]
        bent = self.exact_curvature.apply(self.moves, changes.copy())
        hessian = bent.reshape(kernels.size, -1) @ changes.reshape(kernels.size, -1).T
        return hessian + after.curvature_matrix(slopes.ravel()) - before.curvature_matrix(slopes.sum(axis=0))
