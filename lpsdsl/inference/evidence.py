"""Evidence: rows whose MISSING cells are to be summed out or drawn, while the others are held."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Ints, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Marginal
from lpsdsl.patterns import MISSING, Rows, state_dtype


def is_exact(marginal: Marginal, rows: int) -> bool:
    """Whether to take this sum exactly on so many rows."""
    return marginal.linear or (marginal.summation.affordable and budget().can_sum(marginal.summation.work, rows))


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


def summing(kernels: Kernels, variables: Ints) -> Marginal:
    """`kernels.summing`, but the two usual sums are planned only once."""
    if len(variables) == len(kernels.modelled):
        return kernels.partition
    return kernels.hidden_sum if np.array_equal(variables, kernels.hidden) else kernels.summing(variables)


def by_open_cells(kernels: Kernels, rows: Rows) -> Iterator[tuple[Ints, Marginal]]:
    """The positions of the rows that leave the same variables open, and the sum over those."""
    is_open = rows.states == MISSING
    first, mask_of = distinct_rows(is_open.astype(np.int8))
    order = np.argsort(mask_of, kind="stable")
    for example, group in zip(first, np.split(order, np.cumsum(np.bincount(mask_of))[:-1]), strict=False):
        yield group, summing(kernels, np.flatnonzero(is_open[example]))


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
