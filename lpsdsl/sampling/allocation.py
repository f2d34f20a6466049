"""How many chains to run, and how to share them out among groups of rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.compiler.kernels import Kernels

_FEWEST_CHAINS, _MOST_CHAINS, _CELLS, _STATES = 256, 2_048, 1 << 18, 3_500_000


def chain_count(kernels: Kernels) -> int:
    """Enough that a call's overhead is small, and few enough that a sweep of a large model is quick."""
    count = min(_CELLS // len(kernels.variables), _STATES // int(kernels.sizes.sum()))
    return int(np.clip(count // 128 * 128, _FEWEST_CHAINS, _MOST_CHAINS))


@dataclass(frozen=True, eq=False)
class Allocation:
    """Each chain's `group`, and the part of that group's share that it stands for."""

    group: Ints
    weights: Floats

    @classmethod
    def of(cls, shares: Floats, chains: float) -> Allocation:
        """In proportion to the shares, but at least one chain for each group."""
        copies = np.maximum(1, np.round(shares * chains)).astype(np.intp)
        return cls(np.repeat(np.arange(len(shares)), copies), np.repeat(shares / copies, copies))

    @property
    def effective(self) -> float:
        """The number of equal chains, over all rows, that would be as precise."""
        return float(self.weights.sum() / (self.weights @ self.weights))


def members(group_of_row: Ints, weights: Floats, groups: Ints, rng: np.random.Generator) -> Ints:
    """A row of each listed group, drawn in proportion to its weight."""
    order = np.argsort(group_of_row, kind="stable")
    totals, counts = sums_by(group_of_row, weights, 0), np.bincount(group_of_row)
    places = (np.cumsum(totals) - totals)[groups] + rng.random(len(groups)) * totals[groups]
    last = np.cumsum(counts)[groups] - 1
    return order[np.clip(np.searchsorted(np.cumsum(weights[order]), places), last + 1 - counts[groups], last)]
