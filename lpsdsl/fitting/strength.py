"""Node strength and its interval, and which figures do not depend on how hidden states are labelled."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats, distinct_rows
from lpsdsl.compiler.columns import left_packed
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.fitting.uncertainty.intervals import quantile
from lpsdsl.symbolic.network import Network


def _hidden_factors(kernels: Kernels) -> Flags:
    return np.append(np.isin(kernels.columns.owners, kernels.hidden), False)[kernels.columns.monomials]


def label_free_weights(kernels: Kernels) -> Flags:
    """The entries of θ that no relabelling of hidden states can change.

    Flipping a spin only changes signs, but any other relabelling moves part of w · x · h into x's own weight.
    """
    monomials, hidden = kernels.columns.monomials, _hidden_factors(kernels)
    spins = np.array([variable.domain.kind == "spin" for variable in kernels.variables])
    shifting = (hidden & ~np.append(spins[kernels.columns.owners], True)[monomials]).any(axis=1)
    moved = hidden.sum(axis=1) > 0
    if shifting.any():
        rests = np.full_like(monomials[shifting], -1)
        packed = left_packed(monomials[shifting], ~hidden[shifting] & (monomials[shifting] >= 0))
        rests[:, : packed.shape[1]] = packed
        rank = distinct_rows(np.concatenate([monomials, rests]))[1]
        moved |= np.isin(rank[: len(monomials)], rank[len(monomials) :]) & (monomials[:, 0] >= 0)
    return np.bincount(kernels.weights.weight, moved[kernels.weights.monomial], kernels.size) == 0


def _label_free_nodes(kernels: Kernels) -> Flags:
    """A sum of magnitudes over all hidden units is free of their labels, unless a larger product mixes into it."""
    monomials = kernels.columns.monomials
    mixing = monomials[_hidden_factors(kernels).any(axis=1) & ((monomials >= 0).sum(axis=1) > 2)]
    free = np.ones(len(kernels.variables), bool)
    free[kernels.hidden] = free[kernels.columns.owners[mixing[mixing >= 0]]] = False
    return free


class Strengths:
    def __init__(self, kernels: Kernels) -> None:
        self._structure, self._network = kernels.structure, Network(kernels.structure)
        self._shown = np.isin(np.arange(len(kernels.variables)), self._network.coupled) & _label_free_nodes(kernels)

    def at(self, theta: Floats) -> Floats:
        """Each variable's strength: inf at an infinite edge, NaN at an unknown one or where it has no meaning."""
        network, weights = self._network, self._structure.all_weights(theta)
        links = network.weigh(np.where(np.isfinite(weights), weights, 0.0))
        for odd, value in ((np.isnan(weights), np.nan), (np.isinf(weights), np.inf)):
            if odd.any():
                links[network.touched_by(odd)] = value
        return np.where(self._shown, network.strengths(links), np.nan)

    def _of_each(self, draws: Floats) -> Floats:
        return np.array([self.at(draw) for draw in draws]).reshape(len(draws), len(self._shown))

    def interval(self, theta: Floats, draws: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """95% bounds on the true strengths. `noise` is θ where it cannot be told from zero, and else 0.

        A sum of absolute values is too large on average, and more so in the replicates, so their percentiles
        would lie above the truth. The upper bound takes only their spread. The lower one also takes off
        the bias that they would have if the weights in `noise` were truly zero.
        """
        estimate, replicates = self.at(theta), self._of_each(draws)
        estimate[np.isinf(estimate)] = np.nan
        least, middle, most = (quantile(replicates, level) for level in (0.025, 0.5, 0.975))
        bias = quantile(self._of_each(draws - noise), 0.5) - self.at(theta - noise) if noise.any() else 0.0
        low = estimate - np.maximum(bias, middle - estimate).clip(min=0.0) - (middle - least)
        return np.maximum(low, 0.0), estimate + most - middle
