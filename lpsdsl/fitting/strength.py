"""Node strength and its interval."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.fitting.uncertainty.intervals import quantile
from lpsdsl.symbolic.network import Network


class Strengths:
    def __init__(self, kernels: Kernels) -> None:
        self._structure, self._network = kernels.structure, Network(kernels.structure)
        self._shown = (
            np.isin(np.arange(len(kernels.variables)), self._network.coupled) & kernels.anatomy.label_free_nodes
        )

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
