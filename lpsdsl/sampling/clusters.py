"""Cluster moves (Swendsen and Wang 1987), for sparse pairwise models of two-state variables.

Each coupling that a chain satisfies becomes a bond with the chance 1 - exp(-2β·|J|), and each bonded cluster flips
as one. Near a critical point that crosses in one step what single changes take thousands of sweeps for.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, sums_by
from lpsdsl.sampling.state import ChainState
from lpsdsl.symbolic.ragged import components

_MOST_COUPLINGS_EACH = 8


@dataclass(frozen=True, eq=False)
class Clusters:
    """log q = Σ couplings · s[first] · s[second] + Σ fields · s, in spins s = ±1 of `variables`.

    `first` and `second` are places among `variables`. `fields` and `held` are (chains, variables).
    The move is for the chains, and the θ, that it was made of.
    """

    variables: Ints
    first: Ints
    second: Ints
    couplings: Floats
    fields: Floats
    held: Flags

    @classmethod
    def of(cls, chains: ChainState) -> Clusters | None:
        """None where they do not apply, or would not help: with frustration a cluster takes in everything."""
        kernels, theta, evidence = chains.kernels, chains.theta, chains.evidence
        columns, variables = kernels.columns, evidence.open_variables
        codings, monomials = columns.codings_of(variables), columns.monomials
        if kernels.total_factors or monomials.shape[1] != 2 or not all(coding.flips for coding in codings):
            return None
        # A column is its middle + its radius · s.
        middle, radius = np.zeros((2, columns.count + 1))
        for coding in codings:
            middle[coding.columns], radius[coding.columns] = coding.table.mean(), np.diff(coding.table[:, 0]) / 2
        coefficients = kernels.weights.coefficients(theta)
        couplings = coefficients * radius[monomials].prod(axis=1)
        pairs = np.flatnonzero(couplings)
        if not 0 < len(pairs) <= _MOST_COUPLINGS_EACH * len(variables):
            return None
        first, second = np.searchsorted(variables, columns.owners[monomials[pairs]]).T
        if _is_frustrated(len(variables), first, second, couplings[pairs] > 0):
            return None
        values, first_columns = columns.evaluate(evidence), columns.starts[variables]
        values[first_columns] = middle[first_columns, None]
        fields = kernels.joint.base.fields(values, coefficients)[first_columns].T * radius[first_columns]
        order = np.argsort(first, kind="stable")
        held = chains.held[variables].T
        return cls(variables, first[order], second[order], couplings[pairs[order]], fields, held)

    def step(self, chains: ChainState) -> None:
        states, beta, rng = chains.states, np.broadcast_to(chains.beta, len(chains)), chains.rng
        spins = np.ascontiguousarray(2 * states[self.variables].T - 1)
        strengths = (spins[:, self.first] * spins[:, self.second]) * (2 * beta[:, None] * self.couplings)
        chain, pair = np.nonzero(strengths > rng.standard_exponential(strengths.shape))
        chain *= spins.shape[1]
        count, cluster = _clusters(spins.size, chain + self.first[pair], chain + self.second[pair])
        gains = sums_by(cluster, (-2 * beta[:, None] * self.fields * spins).ravel(), count)
        flipped = gains > rng.logistic(size=count)
        flipped[cluster[self.held.ravel()]] = False
        states[self.variables] ^= flipped[cluster].reshape(spins.shape).T
        chains.moved()


def _clusters(nodes: int, first: Ints, second: Ints) -> tuple[int, Ints]:
    """The number of connected groups, and each node's group. The edges must be sorted by `first`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    starts = np.append(0, np.cumsum(np.bincount(first, minlength=nodes)))
    return connected_components(csr_array((np.ones(len(first)), second, starts), (nodes, nodes)), directed=False)


def _is_frustrated(count: int, first: Ints, second: Ints, agree: Flags) -> bool:
    """Whether no state satisfies every coupling: then a path leads from some spin's one state to its other."""
    sources = np.concatenate([first, first + count])
    targets = np.concatenate([second + count * ~agree, second + count * agree])
    group = components(2 * count, np.column_stack([sources, targets]))
    return bool((group[:count] == group[count:]).any())
