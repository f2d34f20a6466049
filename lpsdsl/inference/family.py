"""How well a model's sequences match its family: in the connected correlations C = P(a, b) - P(a)·P(b) of two sites.

A fit keeps no sequences. It keeps Σ C² and some pairs of letters, drawn in proportion to their C², from which the sum
of C times any other correlation can be estimated without bias (Hansen and Hurwitz 1943).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference.sampler import Sampler
from lpsdsl.patterns import Patterns, Rows

_PAIRS, _EXACT_DRAWS = 4_000, 4_096


@dataclass(frozen=True, eq=False)
class FamilySketch:
    """`cells` are places in the flattened matrix of all C, each drawn so many `times`. `squares` is Σ C²."""

    cells: tuple[int, ...]
    times: tuple[int, ...]
    correlations: tuple[float, ...]
    squares: float

    def suits(self, columns: int) -> bool:
        alike = len(self.cells) == len(self.times) == len(self.correlations) > 0
        return (
            alike
            and all(self.correlations)
            and min(self.times) > 0
            and 0 <= min(self.cells) <= max(self.cells) < columns**2
        )


@dataclass(frozen=True, eq=False)
class FamilyMatch:
    """Pearson's `r` and the `slope` of the model's C on the family's, over all pairs and free of the draws' noise."""

    r: float
    slope: float
    # Of the sketch's pairs.
    observed: Floats
    fitted: Floats


def sketch_family(kernels: Kernels, patterns: Patterns) -> FamilySketch | None:
    """None unless the rows are whole sequences, with some correlation."""
    first = kernels.variables[0]
    if first.site is None or first.ignores_gaps or len(kernels.given) or kernels.incomplete(patterns.rows).any():
        return None
    correlations = _correlations(kernels, patterns.rows, patterns.counts / patterns.total).ravel()
    sums = np.cumsum(correlations**2, dtype=float)
    if not len(sums) or sums[-1] < 1e-10:
        return None
    cells, times = np.unique(np.searchsorted(sums, (np.arange(_PAIRS) + 0.5) / _PAIRS * sums[-1]), return_counts=True)
    rounded = (float(f"{value:.4g}") for value in correlations[cells])
    return FamilySketch(tuple(cells.tolist()), tuple(times.tolist()), tuple(rounded), float(sums[-1]))


def match_family(family: FamilySketch, sampler: Sampler) -> FamilyMatch:
    """The product of two halves of the draws estimates Σ C² of the model without their noise."""
    pilot = sampler.pilot
    rows = pilot.near.rows() if pilot else sampler.rows(_EXACT_DRAWS)
    half = len(rows) // 2
    first, second = (
        _correlations(sampler.kernels, rows.take(slice(start, start + half)), np.full(half, 1 / half)).ravel()
        for start in (0, half)
    )
    observed, fitted = np.array(family.correlations), (first[list(family.cells)] + second[list(family.cells)]) / 2
    slope = float(np.average(fitted / observed, weights=family.times))
    r = slope * math.sqrt(family.squares / max(float(first @ second), 1e-300))
    return FamilyMatch(min(max(r, -1.0), 1.0), slope, observed, fitted)


def _correlations(kernels: Kernels, rows: Rows, weights: Floats) -> Floats:
    """(columns, columns), with 0 unless the first column's site comes before the second's."""
    columns = kernels.columns
    products = np.zeros((columns.count + 1,) * 2, np.float32)
    for part in chunks(len(rows), 1, 2_048):
        values = columns.evaluate(rows.take(part), np.float32)
        values *= np.sqrt(weights[part]).astype(np.float32)
        products += values @ values.T
    shown, means = columns.of(kernels.visible)[:-1], products[-1, :-1]
    return (products[:-1, :-1] - means[:, None] * means) * (
        (columns.owners[:, None] < columns.owners) & shown & shown[:, None]
    )
