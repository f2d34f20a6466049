"""How the moves from some rows shift a total. Few distinct shifts occur, so tables are read once for each."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, sums_by
from lpsdsl.compiler.columns import as_slice
from lpsdsl.compiler.total_factors import TotalFactor


class Shifts:
    """`moves` picks the moves of the total's variables. From row r, its move m leads to after[kind[m, r], r].

    `variables` and `targets` describe all moves, and `states` is (rows, variables of the model).
    """

    def __init__(self, factor: TotalFactor, before: Ints, variables: Ints, targets: Ints, states: Ints) -> None:
        total = factor.total
        self.factor, self.before = factor, before
        self._moves = np.flatnonzero(np.isin(variables, total.variables))
        self.moves, moved = as_slice(self._moves), variables[self._moves]
        steps, place = total.steps.astype(np.int32), np.searchsorted(total.variables, moved)[:, None]
        reach = int(steps.max(initial=0))
        shifted = steps[place, targets[self.moves]] - steps[place, states.T[moved]] + reach
        occurs = np.zeros(2 * reach + 1, bool)
        occurs[shifted] = True
        self.kind = (np.cumsum(occurs) - 1).astype(np.min_scalar_type(int(occurs.sum())))[shifted]
        # A shift that no move of a row makes may lead outside the table, and is never picked there.
        self.after: Ints = np.clip(before + (np.flatnonzero(occurs) - reach)[:, None], 0, total.size - 1)

    @cached_property
    def _flat(self) -> Ints:
        return self.kind.astype(np.intp) * len(self.before) + np.arange(len(self.before))

    def reached(self, moves: slice, part: slice) -> Ints:
        """The positions that a run of moves of the total's variables leads to."""
        first, last = np.searchsorted(self._moves, [moves.start, moves.stop])
        return np.take_along_axis(self.after[:, part], self.kind[first:last, part], axis=0)

    def forbid(self, possible: Flags) -> None:
        if self.factor.allowed is not None:
            possible[self.moves] &= self.factor.allowed[self.after].take(self._flat)

    def add_changes(self, coefficients: Floats, columns: Floats, changes: Floats) -> None:
        factor, potentials = self.factor, self.factor.potentials(coefficients)
        by_shift = factor.energies(potentials, self.after, columns) - factor.energies(potentials, self.before, columns)
        changes[self.moves] += by_shift.astype(changes.dtype, copy=False).take(self._flat)

    def by_shift(self, by_move: Floats, part: slice = slice(None)) -> Floats:
        """(all moves, rows) → the sum over the moves of each shift, as (shifts, rows of the part)."""
        of_moves, kind = by_move[self.moves, part], self.kind[:, part]
        rows = of_moves.shape[1]
        flat = self._flat if rows == len(self.before) else kind.astype(np.intp) * rows + np.arange(rows)
        return sums_by(flat.ravel(), of_moves.ravel(), len(self.after) * rows).reshape(-1, rows)

    def add_moments(self, by_move: Floats, columns: Floats, total: Floats) -> None:
        """The transpose of `add_changes`."""
        by_shift = self.by_shift(by_move).astype(float, copy=False)
        self.factor.add_moments(self.after, by_shift, columns, total)
        self.factor.add_moments(self.before, -by_shift.sum(axis=0), columns, total)

    def row_sums(self, by_move: Floats, columns: Floats, part: slice, power: int = 1) -> Floats:
        """Σ over each row's moves of weight · (the change of each term)^power, as (terms, rows of the part)."""
        before, columns = self.before[part], columns[:, part]
        sums = np.zeros((len(self.factor.terms), len(before)))
        for after, weights in zip(self.after[:, part], self.by_shift(by_move, part), strict=True):
            sums += self.factor.differences(before, after[None], columns)[:, 0] ** power * weights
        return sums
