"""Sums over the visible variables that go through every possible row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference import evidence as known
from lpsdsl.schema import Rows

_MOST_ROWS, _MOST_ENTRIES = 1 << 20, 1 << 28


def unfixed(kernels: Kernels, theta: Floats) -> tuple[Kernels, Floats]:
    """The same distribution, with the fixed weights as part of θ."""
    structure = kernels.structure
    if kernels.size == len(structure.fixed):
        return kernels, theta
    return Kernels(replace(structure, fixed=np.full(len(structure.fixed), np.nan))), structure.all_weights(theta)


def psi_is_cheap(kernels: Kernels, rows: float) -> bool:
    return kernels.has_psi and kernels.hidden_sum.summation.cost * rows <= _MOST_ENTRIES


def can_list(kernels: Kernels, strata: int) -> bool:
    """Whether ψ and its gradient are affordable on the whole table, for so many values of the given variables."""
    rows = kernels.cells * strata
    return rows <= _MOST_ROWS and rows * kernels.size <= _MOST_ENTRIES and psi_is_cheap(kernels, rows)


def possible_rows(kernels: Kernels, evidence: Rows) -> Iterator[tuple[Rows, Ints, Ints]]:
    """In chunks: the rows, the row of `evidence` that each completes, and its place in `table_rows`."""
    cells = known.cell_count(kernels, kernels.visible)
    for part in chunks(cells * len(evidence), len(kernels.variables)):
        rows = known.table_rows(kernels, evidence, kernels.visible, part)
        if len(kept := np.flatnonzero(kernels.possible(rows))):
            places = part.start + kept
            yield rows if len(kept) == len(rows) else rows.take(kept), places // cells, places


def whole_table(kernels: Kernels, evidence: Rows) -> tuple[Rows, Ints, Ints]:
    """`possible_rows` in one piece."""
    rows, strata, places = zip(*possible_rows(kernels, evidence), strict=True)
    return (
        Rows(np.concatenate([r.states for r in rows]), evidence.reals),
        np.concatenate(strata),
        np.concatenate(places),
    )
