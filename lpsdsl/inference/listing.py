"""Sums over the visible variables that go through every possible row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference import evidence as known
from lpsdsl.patterns import Rows


def unfixed(kernels: Kernels, theta: Floats) -> tuple[Kernels, Floats]:
    """The same distribution, with the fixed weights as part of θ."""
    structure = kernels.structure
    if kernels.size == len(structure.fixed):
        return kernels, theta
    return Kernels(replace(structure, fixed=np.full(len(structure.fixed), np.nan))), structure.all_weights(theta)


def psi_is_cheap(kernels: Kernels, rows: float) -> bool:
    return kernels.has_psi and kernels.hidden_sum.summation.cost * rows <= budget().listed_entries


def can_list(kernels: Kernels, strata: int) -> bool:
    """Whether ψ and its gradient are affordable on the whole table, for so many values of the given variables."""
    rows = kernels.cells * strata
    return budget().can_list(rows, kernels.size) and psi_is_cheap(kernels, rows)


def whole_table(kernels: Kernels, evidence: Rows) -> tuple[Rows, Ints, Ints]:
    """The possible rows, the row of `evidence` that each completes, and its place in `table_rows`."""
    rows = known.table_rows(kernels, evidence, kernels.visible)
    places = np.flatnonzero(kernels.possible(rows))
    return rows.take(places), places // known.cell_count(kernels, kernels.visible), places
