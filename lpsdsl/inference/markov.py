"""A hidden Markov model: a model with the lag of its hidden variable, on rows that are occasions.

The rows come unit by unit and in time, absent occasions included. The lag's cell is `start` at a unit's first row,
and means nothing at the others. An occasion has M[j, k] = q(x, k | j, given) / Z(j, given), missing cells summed out.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks, distinct_rows, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.inference.completions import Source, observed_parts, partition_on
from lpsdsl.inference.evidence import opened
from lpsdsl.latent.forward_backward import ForwardBackward, Layout, affine_scan
from lpsdsl.latent.mixture import Mixture
from lpsdsl.patterns import MISSING, Patterns, Rows


def answered(kernels: Kernels, rows: Rows) -> Flags:
    """An occasion without any answer only carries the state on, and does not count in n."""
    return (rows.states[:, kernels.visible] != MISSING).any(axis=1)


def is_start(kernels: Kernels, rows: Rows) -> Flags:
    return rows.states[:, kernels.structure.hidden_lag] == kernels.sizes[kernels.hidden[0]]


def with_states(kernels: Kernels, rows: Rows) -> Rows:
    """The rows for each state before and each state now, in the order (j, k, row). A start stays a start."""
    count = int(kernels.sizes[kernels.hidden[0]])
    states = np.tile(rows.widened(kernels.sizes), (count, count, 1, 1))
    states[..., kernels.structure.hidden_lag] = np.where(
        is_start(kernels, rows), count, np.arange(count)[:, None, None]
    )
    states[..., kernels.hidden[0]] = np.arange(count)[:, None]
    return Rows(states.reshape(-1, len(kernels.variables)), rows.reals)


class _Steps:
    """log M for some rows, flattened from (j, k, row)."""

    def __init__(self, kernels: Kernels, rows: Rows) -> None:
        pairs = with_states(kernels, rows)
        first, self.stratum = distinct_rows(pairs.states[:, kernels.given])
        self.count, self.strata = len(pairs), len(first)
        mixture = Mixture.of(kernels, pairs)
        self.joint: list[tuple[Ints, Source]] = (
            [(np.arange(len(pairs)), mixture)] if mixture else observed_parts(kernels.all_visible, pairs)
        )
        self.partition = partition_on(kernels, pairs.take(first))

    def slopes(self, theta: Floats) -> Floats:
        """∇ log M, as (entries, θ)."""
        slopes = -self.partition.at(theta).whole_jacobian().T[self.stratum]
        for group, source in self.joint:
            slopes[group] += source.at(theta).whole_jacobian().T
        return slopes


class Occasions:
    def __init__(self, kernels: Kernels, rows: Rows) -> None:
        if not kernels.partition.summation.affordable:
            raise FitError("a hidden Markov model needs each occasion's exact partition function: couple fewer items")
        self.kernels, self.rows, self.states = kernels, rows, int(kernels.sizes[kernels.hidden[0]])
        first, self.kind = distinct_rows(rows.states)
        self.kinds = rows.take(first)
        self.layout, self.steps = Layout(self.kind, len(first)), _Steps(kernels, self.kinds)

    def at(self, theta: Floats) -> Smoothed:
        return Smoothed(self, theta)


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some occasions. With s = ∇ log M less its posterior mean, `after[t, k]` = E[Σ s up to t | state k at t].

    `slopes` is s as (occasions, j, k, θ), `before` is `after` one occasion earlier, and `scores` is each row's
    ∇ log p(row | the rows before it).
    """

    part: slice
    pairs: Floats
    slopes: Floats
    before: Floats
    after: Floats
    scores: Floats


class Smoothed:
    """The occasions at one θ. Weights are by occasion, and must not change within a unit."""

    def __init__(self, occasions: Occasions, theta: Floats) -> None:
        self.occasions, self._theta, steps = occasions, theta, occasions.steps
        self._joint = [(group, source.at(theta)) for group, source in steps.joint]
        self._partition = steps.partition.at(theta)
        logs = -self._partition.values[steps.stratum]
        for group, weights in self._joint:
            logs[group] += weights.values
        self.recursion = ForwardBackward(occasions.layout, logs.reshape(occasions.states, occasions.states, -1))

    @property
    def values(self) -> Floats:
        """log p(row | the unit's rows before it)."""
        return self.occasions.layout.in_order(self.recursion.logs)

    @cached_property
    def pairs(self) -> Floats:
        """p(state before, state | the unit's rows), as (occasions, j, k)."""
        return self.occasions.layout.in_order(self.recursion.pairs)

    @property
    def classes(self) -> Floats:
        """(states, occasions)."""
        return self.pairs.sum(axis=1).T

    def expected(self, weights: Floats) -> Floats:
        """The weight of each entry of the steps, were the states known."""
        return self.recursion.by_kind(self.occasions.layout.blocked(weights, 0.0)).ravel()

    def _by_stratum(self, expected: Floats) -> Floats:
        return sums_by(self.occasions.steps.stratum, expected, self.occasions.steps.strata)

    def gradient(self, expected: Floats) -> Floats:
        """Of the log-likelihood, by Fisher's identity: the posterior mean of ∇ Σ log M."""
        pulls = [weights.pull(expected[group]) for group, weights in self._joint]
        return np.sum(pulls, axis=0) - self._partition.pull(self._by_stratum(expected))

    def complete_information(self, expected: Floats) -> Floats:
        """What the rows would hold if no state or cell were missing."""
        return self._partition.curvature_matrix(self._by_stratum(expected))

    def information(self, weights: Floats) -> Floats:
        """Minus the Hessian, by Louis (1982): the posterior mean of −∇² Σ log M, less the variance of ∇ Σ log M."""
        expected = self.expected(weights)
        total = self.complete_information(expected)
        for group, logs in self._joint:
            total -= logs.curvature_matrix(expected[group])
        for stretch in self.stretches():
            weighted = stretch.slopes * (stretch.pairs * weights[stretch.part, None, None])[..., None]
            across = np.tensordot(weighted.sum(axis=2), stretch.before, ([0, 1], [0, 1]))
            total -= np.tensordot(weighted, stretch.slopes, ([0, 1, 2], [0, 1, 2])) + across + across.T
        return total

    def stretches(self) -> Iterator[Stretch]:
        occasions, count, size = self.occasions, self.occasions.states, len(self._theta)
        filtered, goes_on = self.recursion.filtered, ~is_start(occasions.kernels, occasions.rows)
        backward = occasions.layout.in_order(self.recursion.filtered_pairs)
        backward = backward / np.maximum(backward.sum(axis=1, keepdims=True), 1e-300)
        last, level = np.zeros((count, size)), np.zeros(size)
        few_kinds = occasions.steps.count * size <= 1 << 22
        by_kind = occasions.steps.slopes(self._theta) if few_kinds else None
        for part in chunks(len(goes_on), count * count * size, 1 << 20):
            table, kind = by_kind, occasions.kind[part]
            if table is None:
                table = _Steps(occasions.kernels, occasions.rows.take(part)).slopes(self._theta)
                kind = np.arange(len(kind))
            slopes, pairs = np.moveaxis(table.reshape(count, count, -1, size), 2, 0)[kind], self.pairs[part]
            means = np.einsum("tjk,tjkm->tm", pairs, slopes)
            slopes -= means[:, None, None]
            carries = goes_on[part, None, None]
            inputs = np.einsum("tjk,tjkm->tkm", backward[part], slopes)
            after = affine_scan(backward[part].swapaxes(1, 2) * carries, inputs, last)
            levels = np.einsum("tk,tkm->tm", filtered[part], after)
            scores = means + levels - np.vstack([level, levels[:-1]]) * carries[:, 0]
            yield Stretch(part, pairs, slopes, np.concatenate([last[None], after[:-1]]) * carries, after, scores)
            last, level = after[-1], levels[-1]

    def with_lags_drawn_out(self, weights: Floats) -> Patterns:
        """The answered rows as ordinary patterns: each once for every state before, by its chance given the past."""
        occasions, kernels = self.occasions, self.occasions.kernels
        chances = occasions.layout.in_order(self.recursion.filtered_pairs).sum(axis=2)
        chances *= (weights * answered(kernels, occasions.rows) / chances.sum(axis=1))[:, None]
        counts = np.concatenate([sums_by(occasions.kind, column, len(occasions.kinds)) for column in chances.T])
        states = with_states(kernels, occasions.kinds).states.reshape(occasions.states, occasions.states, -1)
        rows = Rows(states[:, 0].reshape(len(counts), -1), occasions.rows.reals)
        return Patterns.of(opened(kernels, rows, kernels.hidden), counts)
