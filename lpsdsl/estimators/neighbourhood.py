"""Which patterns are one move apart, found from 64-bit keys so that no neighbour has to be written out."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.estimators.objective import Sample
from lpsdsl.patterns import Rows


class Keys:
    """A row's key is the sum of one code per visible state and one for its stratum, so a move changes one term.

    Codes are digits where all rows fit in 63 bits. Beyond that they are random, and two of
    N rows collide with probability N²/2⁶⁵.
    """

    def __init__(self, sample: Sample) -> None:
        kernels = sample.kernels
        sizes = [*kernels.sizes[kernels.visible].tolist(), sample.strata.count]
        self._visible = kernels.visible
        starts = np.cumsum([0, *sizes])
        self._starts = np.zeros(len(kernels.variables), np.intp)
        self._starts[kernels.visible], self._strata_start = starts[:-2], starts[-2]
        if sum(map(math.log2, sizes)) < 63:
            places = np.cumprod([1, *sizes[:-1]], dtype=np.int64)
            self._codes = (np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)) * np.repeat(places, sizes)
        else:
            self._codes = np.random.default_rng(0).integers(-(1 << 63), 1 << 63, starts[-1], np.int64)

    def codes(self, variables: Ints, states: Ints) -> Ints:
        """The codes of `states`, which is (variables, rows)."""
        return self._codes[self._starts[variables, None] + states]

    def of(self, rows: Rows, stratum: Ints) -> Ints:
        keys = self._codes[self._strata_start + stratum]
        for part in chunks(len(rows), len(self._visible)):
            keys[part] += self.codes(self._visible, rows.states[part, self._visible].T).sum(axis=0)
        return keys


class Neighbourhood:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.keys = Keys(sample)
        self.observed = self.keys.of(sample.patterns.rows, sample.strata.of_row)

    @cached_property
    def has_neighbour(self) -> Flags:
        """Which patterns are one move from another. Such a pair has equal keys once that variable is left out."""
        visible, states = self.sample.kernels.visible, self.sample.patterns.rows.states
        flags = np.zeros(len(states), bool)
        for part in chunks(len(visible), len(states)):
            blanked = self.observed - self.keys.codes(visible[part], states[:, visible[part]].T)
            order = np.argsort(blanked, axis=1)
            ordered = np.take_along_axis(blanked, order, axis=1)
            equal = ordered[:, 1:] == ordered[:, :-1]
            flags[order[:, 1:][equal]] = flags[order[:, :-1][equal]] = True
        return flags

    @cached_property
    def _reached(self) -> tuple[Ints, Ints, Floats]:
        moves, states = self.sample.moves, self.sample.patterns.rows.states
        keys = self.keys.codes(moves.variables, moves.targets())
        keys += self.observed - self.keys.codes(moves.variables, states[:, moves.variables].T)
        if moves.possible is not None:
            # An impossible move counts as one to an observed pattern, which adds nothing to the halo.
            np.copyto(keys, self.observed, where=~moves.possible)
        everything = np.concatenate([self.observed, keys.ravel()])
        order = np.argsort(everything)
        ordered = everything[order]
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
        lengths = np.diff(starts, append=len(ordered))
        first = np.minimum.reduceat(order, starts) - len(self.observed)
        shares = np.empty(len(everything))
        shares[order] = np.repeat((first >= 0) / lengths, lengths)
        return ordered[starts], first[first >= 0], shares[len(self.observed) :].reshape(keys.shape)

    @property
    def covered(self) -> Ints:
        """The sorted keys of the observed patterns and their neighbours."""
        return self._reached[0]

    @property
    def shares(self) -> Floats:
        """For each move, 1 / the number of moves that lead there; 0 if that pattern is observed or impossible."""
        return self._reached[2]

    @property
    def unobserved_count(self) -> int:
        return len(self._reached[1])

    def unobserved(self) -> tuple[Rows, Ints]:
        """The unobserved neighbours written out, and the stratum of each."""
        move, row = np.divmod(self._reached[1], len(self.observed))
        return self.sample.moves.destinations(move, row), self.sample.strata.of_row[row]
