"""Two models of the same variables: one's states and statistics, written in the other's terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, some_of
from lpsdsl.patterns import Rows
from lpsdsl.schema import Variable
from lpsdsl.symbolic.algebra import in_basis
from lpsdsl.symbolic.totals import Addend, Total


class Matching:
    """`partner[v]` is the variable of `ours` that has the name of `other`'s v; hidden ones have none.

    `states[v][s]` is v's state when its partner's is s.
    """

    def __init__(self, ours: Kernels, other: Kernels, name: Callable[[Variable], str]) -> None:
        self.ours, self.other = ours, other
        mine, theirs = ({name(k.variables[v]) for v in k.visible} for k in (ours, other))
        if mine != theirs:
            raise FitError(f"only one of the models has the visible variable {some_of(sorted(mine ^ theirs))}")
        places = {(str(v.role), name(v)): i for i, v in enumerate(ours.variables) if v.role != "hidden"}
        counterparts = {i: places.get((v.role, name(v))) for i, v in enumerate(other.variables)}
        self.partner = {v: partner for v, partner in counterparts.items() if partner is not None}
        self.states = {v: _states(ours.variables[p], other.variables[v]) for v, p in self.partner.items()}
        self._sum_of = cache(self._column)

    def rows(self, rows: Rows, evidence: Rows) -> Rows:
        """Rows of `ours` as rows of `other`, whose given values are in `evidence`: one row, or one for each."""
        states = np.resize(evidence.states, (len(rows), evidence.states.shape[1]))
        for v in self.other.visible.tolist():
            states[:, v] = self.states[v][rows.states[:, self.partner[v]]]
        return Rows(states, evidence.reals)

    def monomial(self, columns: Sequence[int]) -> Iterator[tuple[tuple[int, ...], float]]:
        """A product of `other`'s Basis columns as a sum of products of those of `ours`.

        A column that `ours` lacks is numbered after all that it has.
        """
        for choice in product(*(self._sum_of(column) for column in columns if column >= 0)):
            yield tuple(sorted(column for column, _ in choice if column >= 0)), math.prod(f for _, f in choice)

    def total(self, total: Total) -> tuple[Total, Ints]:
        """One of `other`'s totals over the variables of `ours`, and the position that each of its own had there.

        Of a total and its mirror image, which is what recoding makes of it, the same one is always given.
        """
        addends: dict[Addend, Ints] = {}
        for addend, steps in total.addends.items():
            variable = addend if isinstance(addend, int) else addend.variable
            partner = self.partner.get(variable, len(self.ours.variables) + variable)
            if isinstance(addend, int):
                addends[partner] = steps[self.states[variable]] if variable in self.states else steps
            else:
                addends[replace(addend, variable=partner)] = steps
        ours = Total.of(addends)
        first = ours.addends[int(ours.variables[0])]
        if ours.cuts or first.tolist() <= (first.max() - first).tolist():
            return ours, np.arange(ours.size)
        return Total.of({key: steps.max() - steps for key, steps in addends.items()}), np.arange(ours.size)[::-1]

    def _column(self, column: int) -> list[tuple[int, float]]:
        """One of `other`'s Basis columns as a sum of those of `ours`; -1 is the constant."""
        mine, theirs = self.ours.columns.basis, self.other.columns.basis
        variable, foreign = int(theirs.owners[column]), [(len(mine.owners) + column, 1.0)]
        if (partner := self.partner.get(variable)) is None:
            return foreign
        if real := theirs.real(column):
            same = replace(real, variable=partner)
            if same not in mine.real_columns:
                return foreign
            return [(int(mine.offsets[-1]) + mine.real_columns.index(same), 1.0)]
        first, by_state = int(mine.offsets[partner]), theirs.table(column)[self.states[variable]]
        factors = in_basis(mine.variables[partner].domain, by_state[None])[0].tolist()
        return [(first + i - 1 if i else -1, factor) for i, factor in enumerate(factors) if abs(factor) > 1e-12]


def _states(ours: Variable, other: Variable) -> Ints:
    """By name where the names agree. Otherwise low goes with low, since a bit and a spin differ only in coding."""
    for mine, theirs in product(_namings(ours), _namings(other)):
        if sorted(mine) == sorted(theirs):
            return np.array([theirs.index(name) for name in mine], np.intp)
    both_two = ours.domain.size == other.domain.size == 2
    if both_two and not (ours.domain.levels and other.domain.levels):
        return np.arange(2)
    raise FitError(
        f"`{ours.label}` has other states in the two models: "
        f"{some_of(ours.state_names) or 'real numbers'} against {some_of(other.state_names) or 'real numbers'}"
    )


def _namings(variable: Variable) -> list[tuple[str, ...]]:
    return [variable.state_names, *([variable.domain.levels] if variable.domain.levels else [])]
