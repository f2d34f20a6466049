"""Groups of coordinates, and the group lasso on them (Yuan and Lin 2006)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints

_FEWEST_ENTERING = 60


class Groups:
    """`of` gives each coordinate's group. The last group, number `count`, holds those that are never penalised."""

    def __init__(self, of: Ints, count: int) -> None:
        self.of, self.count = of, count
        self.sizes = np.bincount(of, minlength=count + 1)

    def sums(self, vector: Floats) -> Floats:
        return np.bincount(self.of, vector, self.count + 1).astype(float, copy=False)

    def norms(self, vector: Floats) -> Floats:
        return np.sqrt(self.sums(vector * vector))

    @cached_property
    def by_size(self) -> list[tuple[Ints, Ints]]:
        """The groups of each size, and their coordinates as (groups, size)."""
        order, starts = np.argsort(self.of, kind="stable"), np.cumsum(self.sizes) - self.sizes
        alike = [np.flatnonzero(self.sizes[:-1] == size) for size in np.unique(self.sizes[:-1]) if size]
        return [(members, order[starts[members, None] + np.arange(self.sizes[members[0]])]) for members in alike]

    def within(self, coordinates: Ints) -> Groups:
        return Groups(self.of[coordinates], self.count)


@dataclass(frozen=True, eq=False)
class Face:
    """Near a point, the lasso's term is smooth on the coordinates `free`, and holds the others at their kink.

    `slope` is the whole function's gradient on them. `unit` points away from the kink, with length 1 in each penalised
    free group. There the term's Hessian is bend · (I - unit · unitᵀ), where `bend` is by group.
    """

    slope: Floats
    free: Flags
    unit: Floats
    bend: Floats


@dataclass(frozen=True, eq=False)
class Lasso:
    """The term Σ rates[g] · ‖θ_g - centre_g‖ over the groups g. `rates` includes the last group's 0."""

    rates: Floats
    groups: Groups
    centre: Floats | float = 0.0

    @classmethod
    def plain(cls, rate: Floats, centre: Floats) -> Lasso:
        """Σ rate · |θ - centre|."""
        return cls(np.append(rate, 0.0), Groups(np.arange(len(rate)), len(rate)), centre)

    def value(self, theta: Floats) -> float:
        return float(self.rates @ self.groups.norms(theta - self.centre))

    def face(self, theta: Floats, gradient: Floats, gradually: bool = False) -> Face:
        """A group leaves its kink if the smooth part's `gradient` outweighs its rate.

        If `gradually`, only the strongest do, so that the free groups at most double.
        """
        rates, of, offset = self.rates, self.groups.of, theta - self.centre
        norms, pulls = self.groups.norms(offset), self.groups.norms(gradient)
        active = (norms > 0) & (rates > 0)
        excess = np.where(active | (rates == 0), 0.0, pulls / np.maximum(rates, 1e-300))
        entering, most = excess > 1, max(_FEWEST_ENTERING, int(np.count_nonzero(active)))
        if gradually and np.count_nonzero(entering) > most:
            entering = excess >= np.partition(excess, -most)[-most]
        moving = active | entering
        free = (moving | (rates == 0))[of]
        unit = np.where(active[of], offset, -gradient) * (moving / np.where(active, norms, pulls).clip(1e-300))[of]
        # An entering group's distance from its kink is guessed from a gradient step.
        bend = (moving & (self.groups.sizes > 1)) * rates / np.where(active, norms, pulls - rates).clip(1e-12)
        return Face((gradient + rates[of] * unit) * free, free, unit, bend)

    def crossed(self, theta: Floats, face: Face) -> Flags:
        """The coordinates of the groups that have passed through their kink."""
        return (self.groups.sums((theta - self.centre) * face.unit) < 0)[self.groups.of]
