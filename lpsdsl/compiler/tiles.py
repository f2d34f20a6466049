"""A pairwise model's weights as one matrix, cut into tiles of a few variables each.

The fields on a tile's variables are `Predictors` times its part of the matrix. A tile's work fits in the cache and
needs no other tile's, so tiles run side by side, and no array of all columns × all rows is ever formed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.columns import SharedCoding
from lpsdsl.compiler.kernels import Kernels

# Sparse products are at their fastest from about this width.
_TILE_COLUMNS = 128
# With more empty cells than this for each weight, `Polynomial`'s sparse matrix does better.
_MOST_CELLS_PER_WEIGHT = 8
# From this many weights, anything that is kept for each of them counts.
PROTEIN_WEIGHTS = 200_000
_FEWEST_SITES = 30


def has_tiles(kernels: Kernels) -> bool:
    """Whether nothing is hidden, each weight has a column or a pair of columns to itself, and most pairs have one."""
    expansion, count = kernels.structure.expansion, len(kernels.structure.fixed)
    return (
        kernels.linear
        and not (kernels.structure.tables or kernels.structure.rules)
        and expansion.monomials.shape[1] == 2
        and len(expansion.weight) == len(expansion.monomials) == count
        and kernels.columns.count**2 <= _MOST_CELLS_PER_WEIGHT * count
        and bool((expansion.coefficient == 1).all())
    )


def is_protein_sized(kernels: Kernels) -> bool:
    """Whether the model is as large and as densely coupled as a protein's, so that no sum over its states is near."""
    return kernels.size > PROTEIN_WEIGHTS and len(kernels.visible) >= _FEWEST_SITES and has_tiles(kernels)


@dataclass(frozen=True, eq=False)
class Tile:
    """Visible variables: each of `groups` with its slice of the tile's `columns`.

    `indices` is (all columns + 1, own columns), and says where each pair's weight stands in `Tiles.padded`. Its last
    row holds the main effects.
    """

    groups: list[tuple[SharedCoding, slice]]
    columns: Ints
    indices: Ints


class Tiles:
    """For a model that `has_tiles`."""

    def __init__(self, kernels: Kernels) -> None:
        structure, width = kernels.structure, kernels.columns.count + 1
        fixed = np.flatnonzero(~np.isnan(structure.fixed))
        self._tail = np.append(structure.fixed[fixed], 0.0)
        self.padded_size = len(structure.fixed) + 1
        indices = np.full((width, width), self.padded_size - 1, np.int32)
        for first, weights in ((0, structure.free), (kernels.size, fixed)):
            for part in chunks(len(weights), 1, 1 << 18):
                left, right = kernels.columns.monomials.take(structure.expansion.monomial[weights[part]], axis=0).T
                indices[left, right] = indices[right, left] = np.arange(first + part.start, first + part.stop)
        self.all = [_tile(groups, indices) for groups in _bundled(kernels.columns.codings_of(kernels.visible))]

    def padded(self, theta: Floats) -> Floats:
        """θ, the fixed weights, and a zero for the pairs that have no weight; in θ's precision."""
        return np.concatenate([theta, self._tail], dtype=theta.dtype)


def _bundled(codings: list[SharedCoding]) -> Iterator[list[SharedCoding]]:
    bundle: list[SharedCoding] = []
    width = budget().at_once(_TILE_COLUMNS)
    for coding in codings:
        for part in chunks(len(coding.variables), coding.table.shape[1], width):
            piece = SharedCoding(coding.variables[part], coding.columns[part], coding.table)
            if bundle and sum(each.columns.size for each in (*bundle, piece)) > width:
                yield bundle
                bundle = []
            bundle.append(piece)
    yield bundle


def _tile(groups: list[SharedCoding], indices: Ints) -> Tile:
    columns = np.concatenate([coding.columns.ravel() for coding in groups])
    stops = np.cumsum([coding.columns.size for coding in groups]).tolist()
    spans = [(coding, slice(stop - coding.columns.size, stop)) for coding, stop in zip(groups, stops, strict=True)]
    return Tile(spans, columns, indices.take(columns, axis=1))
