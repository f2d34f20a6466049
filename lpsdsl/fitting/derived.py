"""Figures that follow from the weights, as a fit's record keeps them. NaN stands for what is not known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.symbolic.structure import Structure


@dataclass(frozen=True, eq=False)
class Undetermined:
    """What the errors of a probability need when some weights are infinite or aliased.

    `directions` is (any, θ): the risk is flat along each. A sum of such weights can still have an error, so
    `covariance` has their rows of a generalised inverse, where the record's own covariance has NaN.
    """

    directions: Floats
    covariance: Floats | None = None

    def suits(self, size: int, flagged: int) -> bool:
        """Whether it has the shape for so many weights, of which so many are infinite or aliased."""
        shaped = self.covariance is None or self.covariance.shape == (flagged, size)
        return shaped and self.directions.shape[1:] == (size,)

    def among(self, kept: Flags) -> Undetermined:
        """For a larger model, of whose weights these are the ones `kept`."""
        directions = np.zeros((len(self.directions), len(kept)))
        directions[:, kept] = self.directions
        return Undetermined(directions)


@dataclass(frozen=True, eq=False)
class Probabilities:
    """With sampling errors and 95% intervals. One on the boundary is exactly 0 or 1, and has neither."""

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    estimate: Floats
    se: Floats


@dataclass(frozen=True, eq=False)
class Separation:
    """How well rows are told apart, when each is assigned to its likeliest class.

    `assigned` is the share of rows that each class gets, and `posteriors` their mean posterior, as (assigned, true).
    `entropy` runs from 0, where the rows tell nothing, to 1, where each is certain; it is None for a single class.
    """

    entropy: float | None
    assigned: Floats
    posteriors: Floats


@dataclass(frozen=True, eq=False)
class ClassTable:
    """`states` lists the hidden variable's states, largest class first, and all else is in that order.

    `shares` is (classes,). `profiles` is (classes, the states of every visible variable in turn).
    `effects` are the weights, among all, that involve a given variable; `direct` says that some of those act on items.
    Then a weight on the class alone holds among rows with the same answers, and `on_class` has the effects over all
    rows, for the first of `effects`.
    """

    states: tuple[int, ...]
    shares: Probabilities
    profiles: Probabilities
    separation: Separation | None
    effects: tuple[int, ...]
    direct: bool
    on_class: Estimates | None = None
    # Of a hidden Markov model: from `start` and then from each class, as (classes + 1, classes).
    transitions: Probabilities | None = None

    def suits(self, structure: Structure) -> bool:
        """Whether it has the shape for this model."""
        hidden, visible = ([v.domain.size for v in structure.variables if v.role == r] for r in ("hidden", "visible"))
        count = len(self.states)
        shapes: list[tuple[Floats, tuple[int, ...]]] = [(figure, (count,)) for figure in vars(self.shares).values()]
        shapes += [(figure, (count, sum(visible))) for figure in vars(self.profiles).values()]
        if self.separation:
            shapes += [(self.separation.assigned, (count,)), (self.separation.posteriors, (count, count))]
        if self.transitions:
            shapes += [(figure, (count + 1, count)) for figure in vars(self.transitions).values()]
        if self.on_class:
            shapes += [
                (figure, (min(self.on_class.se.size, len(self.effects)),)) for figure in vars(self.on_class).values()
            ]
        return (
            hidden == [count]
            and sorted(self.states) == list(range(count))
            and all(figure.shape == shape for figure, shape in shapes)
            and all(0 <= weight < len(structure.fixed) for weight in self.effects)
        )
