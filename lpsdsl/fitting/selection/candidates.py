"""Which weights a selection may set to zero, which go together, and coordinates for them that no coding changes.

In those coordinates, η, each statistic's variables are centred at their means, and a group's norm is the
standard deviation of its term if the variables were independent with their observed margins.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, did_you_mean, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.selection.centring import ColumnMoments, LeadingTerms
from lpsdsl.solvers.groups import Groups
from lpsdsl.symbolic.network import lag_origins
from lpsdsl.symbolic.structure import Structure

# Beyond this many pairs of weights within groups, each weight is scaled on its own.
_MOST_GRAM_ENTRIES = 2e7


def restricted(structure: Structure, kept: Flags) -> Kernels:
    """The model with the other entries of θ fixed at zero."""
    fixed = structure.fixed.copy()
    fixed[structure.free[~kept]] = 0.0
    return Kernels(replace(structure, fixed=fixed))


def _in_families(kernels: Kernels, names: Sequence[str]) -> Flags:
    """The entries of θ that belong to these families, each of which must have some."""
    structure, flags = kernels.structure, np.zeros(kernels.size, bool)
    families = {family.name: family for family in structure.families}
    for name in names:
        if name not in families:
            hint = did_you_mean(name, families) or f"the terms are {some_of(families)}"
            raise FitError(f"--penalize names `{name}`, which is no term of the model; {hint}")
        start, stop = np.searchsorted(structure.free, [families[name].start, families[name].stop])
        if start == stop:
            raise FitError(f"--penalize names `{name}`, all of whose weights are fixed")
        flags[start:stop] = True
    return flags


def _penalised(kernels: Kernels, names: Sequence[str] | None) -> Flags:
    statistics, lags = kernels.statistics, np.flatnonzero(lag_origins(kernels.variables) >= 0)
    flags = _in_families(kernels, names) if names else statistics.orders + statistics.degrees(lags) >= 2
    if not flags.any():
        raise FitError(
            "--select has nothing to choose from: no free weight involves two visible or hidden variables. "
            "Add a term such as `pairs(…)`, or name terms with --penalize"
        )
    return flags


class Candidates:
    """θ = `to_theta` @ η. `flags` marks the candidates in both, and `groups` joins those of one set of variables.

    Group `upper[k]` is an interaction that needs the smaller one `lower[k]`. `mean_orders` is by group.
    """

    def __init__(self, sample: Sample, names: Sequence[str] | None) -> None:
        kernels, sample = sample.kernels, sample.pilot
        self.flags = _penalised(kernels, names)
        leading = LeadingTerms(kernels)
        moments = ColumnMoments(kernels, sample.patterns.rows, sample.shares, 0.5 / sample.resolution)
        self.means = moments.means
        self.groups = leading.groups(self.flags)
        self.mean_orders = self.groups.sums(kernels.statistics.orders.astype(float)) / np.maximum(self.groups.sizes, 1)
        # A main effect that may itself be zeroed cannot absorb what centring moves into it.
        owners = leading.owners(~self.flags | (leading.order > 1))
        self._centring, parts = leading.centring(moments.means, owners)
        # Weights that always stay are whitened too. Two statistics as alike as t and t² would otherwise need
        # huge η, which the path's wide prior would shrink, and false edges would make up the loss.
        blocks = _blocks(self.groups, leading.groups(~self.flags, tied_apart=False))
        whitening, self._colouring = leading.whitening(moments, blocks)
        self.to_theta = (whitening + self._centring @ whitening).tocsr()
        self.from_gradient = self.to_theta.T.tocsr()
        pairs = self.groups.of[np.column_stack(parts.nonzero())]
        pairs = pairs[(pairs < self.groups.count).all(axis=1) & (pairs[:, 0] != pairs[:, 1])]
        self.upper, self.lower = pairs[distinct_rows(pairs)[0]].T
        self._depth = int(leading.order.max())

    def to_eta(self, theta: Floats) -> Floats:
        centred = theta
        for _ in range(self._depth):
            centred = theta - self._centring @ centred
        return self._colouring @ centred

    def closure(self, kept: Flags) -> Flags:
        """These groups, the unpenalised weights, and the smaller interactions that they need."""
        closed = kept.copy()
        closed[-1] = True
        while (lacking := self.lower[closed[self.upper] & ~closed[self.lower]]).size:
            closed[lacking] = True
        return closed

    def support(self, eta: Floats) -> Flags:
        return self.closure(self.groups.norms(eta) > 0)

    def movable(self, kept: Flags) -> Flags:
        """The groups that can enter or leave alone, and leave the hierarchy whole."""
        free = np.ones(len(kept), bool)
        free[-1] = free[self.lower[kept[self.upper]]] = free[self.upper[~kept[self.lower]]] = False
        return free


def _blocks(*partitions: Groups) -> Groups:
    """The groups of partitions that complement each other; or single weights, where the groups are too large."""
    size = len(partitions[0].of)
    of, count = np.arange(size), size
    for groups in partitions:
        if (groups.sizes[:-1].astype(float) ** 2).sum() <= _MOST_GRAM_ENTRIES:
            of, count = np.where(groups.of < groups.count, count + groups.of, of), count + groups.count
    return Groups(of, count)
