"""A fit's links, with how far each can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.fitting.record import ALIASED, INFINITE
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.symbolic.network import Network


@dataclass(frozen=True, eq=False)
class Links:
    """`unsettled` links rest on an infinite or aliased weight; `unclear` ones only on weights that may be 0."""

    network: Network
    values: Floats
    unsettled: Flags
    unclear: Flags
    unclear_means: str

    @classmethod
    def of(cls, table: ParameterTable) -> Links:
        network = Network(table.structure)
        may_be_zero, meaning = (table.ci_low <= 0) & (table.ci_high >= 0), "95% interval holds 0"
        if table.inclusion is not None:
            # Under selection, an interval reaches 0 as soon as one resample in forty drops the weight.
            may_be_zero, meaning = table.inclusion < 0.5, "chosen in under half the resamples"
        unsettled = network.touched_by(np.isin(table.status, [INFINITE, ALIASED]))
        unclear = ~network.touched_by(~may_be_zero & (table.estimate != 0))
        return cls(network, network.weigh(table.estimate), unsettled, unclear, meaning)

    @property
    def joining(self) -> Ints:
        """The edges and factors whose weight is not zero."""
        return np.flatnonzero((self.network.order > 1) & (self.values != 0))

    def reach(self, links: Ints) -> float:
        """The end of a scale for these links. Where a solver happened to stop must not set it."""
        settled = links[~self.unsettled[links]]
        return float(np.abs(self.values[settled if len(settled) else links]).max(initial=0.0)) or 1.0

    def most_linked(self, variables: Ints, most: int) -> Ints:
        """At most so many of these variables, in their order."""
        if len(variables) <= most:
            return variables
        strengths = self.network.strengths(np.where(self.unsettled, 0.0, self.values))[variables]
        return np.sort(variables[np.argsort(-strengths, kind="stable")[:most]])
