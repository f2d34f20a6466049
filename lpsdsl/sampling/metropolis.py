"""Changes of several variables at once, for rules such as `sum(x) == 3` that single changes cannot get past.

Every proposal is as likely as its reverse, so Metropolis's test needs only the change in log q.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.compiler.rule_groups import RuleGroup
from lpsdsl.patterns import MISSING
from lpsdsl.sampling.gibbs import Gibbs
from lpsdsl.sampling.state import ChainState


class BlockMetropolis:
    """A move within one group of rules."""

    def __init__(self, chains: ChainState, group: RuleGroup, gibbs: Gibbs) -> None:
        self._gibbs = gibbs
        kernels, evidence, rng = chains.kernels, chains.evidence, chains.rng
        self._space, self._sizes, self._group, self._rng = kernels.space, kernels.sizes, group, rng
        self._held = group.states(evidence)
        self._is_open = dict(zip(group.variables.tolist(), self._held[group.free] == MISSING, strict=True))
        movable = [variable for variable, is_open in self._is_open.items() if is_open.any()]
        self._ruled = [np.intersect1d(factor.total.variables, movable) for factor in group.total_factors]

    def step(self, chains: ChainState) -> None:
        for variables, new in self._proposals(chains.states):
            old = chains.states[variables]
            gains, possible = self._gibbs.assign(chains, variables, new)
            taken = possible & (chains.beta * gains >= -self._rng.standard_exponential(len(chains)))
            chains.states[variables] = np.where(taken, new, old)
            chains.moved(gains=-gains * ~taken)

    def _proposals(self, states: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Variables and their new states. `states` is (all variables, chains), and may change between proposals.

        Pairs within a rule make the usual short steps. A uniform draw of the whole group can reach any possible state.
        """
        for variables in self._ruled:
            for pair in self._rng.permutation(variables)[: len(variables) // 2 * 2].reshape(-1, 2):
                both_open = self._is_open[pair[0]] & self._is_open[pair[1]]
                yield pair, np.where(both_open, self._changed(states[pair], self._sizes[pair]), states[pair])
        if any(map(len, self._ruled)):
            yield self._group.variables, self._space.draw(self._group, self._held, None, self._rng)[self._group.free]

    def _changed(self, old: Ints, sizes: Ints) -> Ints:
        """Both flip. With more states they trade places, or step up and down by as much, as keeps a sum or a tie."""
        if sizes.max() == 2:
            return 1 - old
        count = old.shape[1]
        steps = self._rng.integers(1, sizes.max(), count) * self._rng.choice([-1, 1], (2, count))
        new = (old + steps) % sizes[:, None]
        return np.where(self._rng.random(count) < 0.5, old[::-1], new) if sizes[0] == sizes[1] else new
