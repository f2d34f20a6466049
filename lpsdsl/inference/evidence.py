"""Evidence: rows whose MISSING cells are to be summed out or drawn, while the others are held.

Such cells are summed by elimination where `is_exact`, or listed where `can_list`. Otherwise they are sampled.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Marginal
from lpsdsl.patterns import MISSING, Rows, state_dtype
from lpsdsl.symbolic.ragged import fan_out


def is_exact(marginal: Marginal, rows: int) -> bool:
    """Whether to take this sum exactly on so many rows."""
    return marginal.linear or (marginal.summation.affordable and budget().can_sum(marginal.summation.work, rows))


def psi_is_cheap(kernels: Kernels, rows: float) -> bool:
    return kernels.has_psi and kernels.hidden_sum.summation.cost * rows <= budget().listed_entries


def can_list(kernels: Kernels, rows: float, width: float) -> bool:
    """Whether ψ, and `width` further numbers, are affordable for each of so many rows."""
    return budget().can_list(rows, width) and psi_is_cheap(kernels, rows)


def can_list_table(kernels: Kernels, strata: int) -> bool:
    """Whether ψ and its gradient are affordable on the whole table, for so many values of the given variables."""
    return can_list(kernels, kernels.cells * strata, kernels.size)


def blank(kernels: Kernels, count: int = 1) -> Rows:
    """Rows that hold nothing."""
    return Rows(np.full((count, len(kernels.variables)), MISSING, state_dtype(kernels.sizes.max())))


def opened(kernels: Kernels, rows: Rows, variables: Ints) -> Rows:
    """A copy of the rows that leaves these variables open too."""
    states = rows.widened(kernels.sizes)
    states[:, variables] = MISSING
    return Rows(states, rows.reals)


def given_only(kernels: Kernels, rows: Rows) -> Rows:
    return opened(kernels, rows, kernels.modelled)


def by_open_cells(kernels: Kernels, rows: Rows) -> Iterator[tuple[Ints, Marginal]]:
    """The positions of the rows that leave the same variables open, and the sum over those."""
    is_open = rows.states == MISSING
    first, mask_of = distinct_rows(is_open.astype(np.int8))
    order = np.argsort(mask_of, kind="stable")
    for example, group in zip(first, np.split(order, np.cumsum(np.bincount(mask_of))[:-1]), strict=False):
        yield group, kernels.summing(np.flatnonzero(is_open[example]))


def cell_count(kernels: Kernels, variables: Ints) -> int:
    return math.prod(kernels.sizes[variables].tolist())


def table_rows(kernels: Kernels, evidence: Rows, variables: Ints, part: slice | None = None) -> Rows:
    """Each row of evidence with every state of `variables`, the last varying fastest; or a part of that."""
    cells = cell_count(kernels, variables)
    part = part or slice(0, cells * len(evidence))
    number = np.arange(part.start, part.stop, dtype=np.int32 if part.stop < 1 << 31 else np.int64)
    states = np.ascontiguousarray(evidence.widened(kernels.sizes).T).take(number // cells, axis=1)
    for variable, size in reversed(list(zip(variables, kernels.sizes[variables].tolist(), strict=True))):
        rest = number // size
        states[variable], number = number - rest * size, rest
    return Rows(states.T, evidence.reals)


def completion_counts(kernels: Kernels, rows: Rows) -> Floats:
    """The ways to fill each row's missing visible cells, impossible ones too."""
    bits = (rows.states[:, kernels.visible] == MISSING) @ np.log2(kernels.sizes[kernels.visible])
    return np.exp2(np.minimum(bits, 200)).round()


def completed(kernels: Kernels, rows: Rows) -> tuple[Rows, Ints]:
    """Every possible way to fill each row's missing visible cells, and the row that each came from."""
    states = rows.widened(kernels.sizes)
    choices = np.where(states[:, kernels.visible] == MISSING, kernels.sizes[kernels.visible], 1)
    origin, number = fan_out(choices.prod(axis=1))
    states = states[origin]
    for variable, sizes in reversed(list(zip(kernels.visible, choices.T, strict=True))):
        if (states[:, variable] == MISSING).any():
            number, state = np.divmod(number, sizes[origin])
            states[:, variable] = np.where(states[:, variable] == MISSING, state, states[:, variable])
    filled = Rows(states, rows.reals)
    possible = kernels.possible(filled) if kernels.space.restricted else slice(None)
    return filled.take(possible), origin[possible]
