"""Summing over missing cells."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.inference.evidence import by_open_cells, completed, completion_counts, given_only, opened
from lpsdsl.inference.strata import add_segment_sums, segment_softmax
from lpsdsl.latent.mixture import Mixture
from lpsdsl.patterns import Rows


class Completions:
    """log Σ exp(power · ψ) / power over each row's completions, which are listed one by one."""

    def __init__(self, kernels: Kernels, rows: Rows) -> None:
        filled, self.origin = completed(kernels, rows)
        self.batch, self.count = kernels.psi.on(filled), len(rows)

    def at(self, theta: Floats, power: float = 1.0) -> CompletedWeights:
        return CompletedWeights(self, theta, power)


class CompletedWeights:
    """The same operations as LogWeights."""

    def __init__(self, completions: Completions, theta: Floats, power: float) -> None:
        self._psi, self._power, self._size = completions.batch.at(theta), power, len(theta)
        self._origin, self._count = completions.origin, completions.count
        logs, self._shares = segment_softmax(power * self._psi.values, self._origin, self._count)
        self.values = logs / power

    def _by_completion(self, weights: Floats) -> Floats:
        return weights[self._origin] * self._shares

    def _mean(self, by_completion: Floats) -> Floats:
        return sums_by(self._origin, self._shares * by_completion, self._count)

    def push(self, direction: Floats) -> Floats:
        return self._mean(self._psi.push(direction))

    def pull(self, weights: Floats) -> Floats:
        return self._psi.pull(self._by_completion(weights))

    def curvature(self, weights: Floats, direction: Floats) -> Floats:
        change, spread = self._psi.push(direction), self._by_completion(weights)
        centred = change - self._mean(change)[self._origin]
        return self._psi.pull(self._power * spread * centred) + self._psi.curvature(spread, direction)

    @cached_property
    def _means(self) -> Floats:
        means = np.zeros((self._size, self._count))
        for part, jacobian in self._psi.jacobian():
            add_segment_sums(jacobian, self._shares[part], self._origin[part], means)
        return means

    def jacobian(self) -> Iterator[tuple[slice, Floats]]:
        yield slice(0, self._count), self._means

    def whole_jacobian(self) -> Floats:
        return self._means

    def curvature_matrix(self, weights: Floats) -> Floats:
        spread = self._by_completion(weights)
        covariance = self._psi.gram(spread) - (self._means * weights) @ self._means.T
        return self._power * covariance + self._psi.curvature_matrix(spread)


Source = Batch | Completions | Mixture


def observed_parts(kernels: Kernels, rows: Rows) -> list[tuple[Ints, Source]]:
    """Split rows by how their log weight is found, with hidden variables and missing cells summed out.

    Each part gives the positions of its rows. A Batch's summation is affordable wherever log Z's is.
    """
    incomplete = kernels.incomplete(rows)
    if not incomplete.any():
        return [(np.arange(len(rows)), kernels.psi.on(rows))]
    if mixture := Mixture.of(kernels, rows):
        return [(np.arange(len(rows)), mixture)]
    # Rows with more completions go to the eliminator, one set of missing cells at a time.
    few = completion_counts(kernels, rows) <= max(budget().completions, 1)
    parts: list[tuple[Ints, Source]] = []
    if len(whole := np.flatnonzero(~incomplete)):
        parts.append((whole, kernels.psi.on(rows.take(whole))))
    if len(listed := np.flatnonzero(incomplete & few)):
        parts.append((listed, Completions(kernels, rows.take(listed))))
    if len(rest := np.flatnonzero(~few)):
        groups = by_open_cells(kernels, opened(kernels, rows.take(rest), kernels.hidden))
        parts += [(rest[group], marginal.on(rows.take(rest[group]))) for group, marginal in groups]
    return parts


def partition_on(kernels: Kernels, rows: Rows) -> Source:
    """log Z at each row's given values."""
    return Mixture.of(kernels, given_only(kernels, rows)) or kernels.partition.on(rows)
