"""The totals of Gibbs chains, kept up to date as one variable after another changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.tallies import Tally
from lpsdsl.schema import Rows


class RunningTotals:
    """`positions` is (tallies, chains). `links` lists, for each variable in some total, (tally, steps by state).

    Methods take the chains' basis `columns`, for the tables' cofactors.
    """

    def __init__(self, tallies: Sequence[Tally], dtype: Any) -> None:
        self._tallies, self._dtype = tallies, dtype
        links: dict[int, list[tuple[int, Ints]]] = defaultdict(list)
        for number, tally in enumerate(tallies):
            for variable in tally.total.variables.tolist():
                links[variable].append((number, tally.total.addends[variable]))
        self.links = dict(links)
        self._shifts = {v: [(number, int(steps[1] - steps[0])) for number, steps in own] for v, own in links.items()}

    def restart(self, rows: Rows) -> None:
        self.positions = np.array([tally.total.positions(rows) for tally in self._tallies], np.intp)

    def follow(self, coefficients: Floats) -> None:
        self._potentials = [tally.potentials(coefficients) for tally in self._tallies]
        self._gains: dict[tuple[int, int, float], list[tuple[Ints, Floats]]] = {}

    def by_state(self, variable: int, state: Ints, columns: Floats) -> tuple[Floats, Flags]:
        """The tables' part of log q in each state of a variable, less the present one's; and the forbidden states."""
        shape = (len(self.links[variable][0][1]), len(state))
        energies, forbidden = np.zeros(shape), np.zeros(shape, bool)
        for number, steps in self.links[variable]:
            tally, before = self._tallies[number], self.positions[number]
            after = before - steps.take(state) + steps[:, None]
            if tally.tables:
                energies += self._energies(number, after, columns) - self._energies(number, before, columns)
            if tally.allowed is not None:
                forbidden |= ~tally.allowed.take(after)
        return energies, forbidden

    def move(self, variable: int, old: Ints, new: Ints) -> None:
        for number, steps in self.links.get(variable, ()):
            self.positions[number] += steps.take(new) - steps.take(old)

    def _energies(self, number: int, positions: Ints, columns: Floats) -> Floats:
        return self._tallies[number].energies(self._potentials[number], positions, columns)

    def draw_bit(
        self, variable: int, old: Ints, field: Floats, threshold: Floats, gap: float, columns: Floats
    ) -> Flags:
        """Whether field + (the tables' gain from the second state) / gap passes the threshold. Overwrites `field`."""
        shifts = self._shifts[variable]
        for number, shift in shifts:
            position = self.positions[number]
            position -= old if shift == 1 else old * np.intp(shift)
            for cofactor, gains in self._gains_of(number, shift, gap):
                gain = gains.take(position, mode="clip")
                field += gain * columns[cofactor].prod(axis=0) if len(cofactor) else gain
        new = field > threshold
        for number, shift in shifts:
            self.positions[number] += new if shift == 1 else new * shift
        return new

    def _gains_of(self, number: int, shift: int, gap: float) -> list[tuple[Ints, Floats]]:
        """Cofactors, each with its gains by the position in the first state. A rule's gain is infinite or 0."""
        if (key := (number, shift, gap)) not in self._gains:
            tally = self._tallies[number]
            after = np.clip(np.arange(tally.total.size) + shift, 0, tally.total.size - 1)
            gains = {
                tuple(table.cofactor): (potential[after] - potential) / gap
                for table, potential in zip(tally.tables, self._potentials[number], strict=True)
            }
            if (allowed := tally.allowed) is not None:
                gains[()] = np.where(allowed, np.where(allowed[after], gains.get((), 0.0), -np.inf), np.inf)
            self._gains[key] = [(np.array(own, np.intp), gain.astype(self._dtype)) for own, gain in gains.items()]
        return self._gains[key]
