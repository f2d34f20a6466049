"""Gibbs sampling of many chains at once."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.conditionals import Conditional
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.schema import Rows


class Chains:
    """The joint states of some chains, as (variables, chains), and their basis columns."""

    def __init__(self, kernels: Kernels, rows: Rows) -> None:
        self.states = np.ascontiguousarray(rows.widened(kernels.sizes).T)
        self.values = kernels.columns.evaluate(rows)
        self._reals = rows.reals

    def rows(self) -> Rows:
        return Rows(self.states.T.copy(), self._reals)

    def sweep(self, conditionals: list[Conditional], rng: np.random.Generator, beta: Floats | None = None) -> None:
        """Draw each variable once from q^beta, with one beta for each chain."""
        chains = self.states.shape[1]
        uniform = rng.random((sum(len(step.kin.variables) for step in conditionals), chains))
        with np.errstate(divide="ignore"):
            logistic = np.log(uniform / (1.0 - uniform))
        start = 0
        for step in conditionals:
            kin = step.kin
            own = slice(start, start + len(kin.variables))
            start = own.stop
            fields = step.fields(self.values)
            if beta is not None:
                fields *= beta
            if kin.table.shape == (2, 1):
                low, high = kin.table[:, 0]
                drawn = fields * (high - low) > logistic[own]
                self.values[kin.columns[:, 0]] = np.where(drawn, high, low)
            else:
                energies = kin.table @ fields.reshape(*kin.columns.shape, chains)
                cumulative = np.exp(energies - energies.max(axis=1, keepdims=True)).cumsum(axis=1)
                drawn = (cumulative[:, :-1] <= (uniform[own] * cumulative[:, -1])[:, None]).sum(axis=1)
                self.values[kin.columns] = kin.table[drawn].transpose(0, 2, 1)
            self.states[kin.variables] = drawn


def randomized(kernels: Kernels, rows: Rows, variables: Ints, rng: np.random.Generator) -> Rows:
    """A copy of the rows with uniform draws for `variables`."""
    states = rows.widened(kernels.sizes)
    states[:, variables] = rng.integers(kernels.sizes[variables], size=(len(rows), len(variables)))
    return Rows(states, rows.reals)
