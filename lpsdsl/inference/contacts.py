"""Direct coupling analysis: how strongly each pair of a Potts model's sites is coupled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.schema import Site
from lpsdsl.symbolic.network import coefficients
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Structure

# Neighbours along a chain touch in any fold, so contacts are sought at least this far apart.
APART = 5


@dataclass(frozen=True, eq=False)
class Contacts:
    """Each site's residue number and focus letter (empty without a focus), and the symmetric scores of their pairs.

    The diagonal of `scores` is NaN.
    """

    numbers: Ints
    letters: tuple[str, ...]
    scores: Floats

    def strongest(self, count: int, apart: int = APART) -> tuple[Ints, Ints]:
        """The positions i < j of the highest scores, among the sites whose numbers differ by `apart` or more."""
        first, second = np.nonzero(np.triu(np.abs(self.numbers - self.numbers[:, None]) >= apart, 1))
        best = np.argsort(-self.scores[first, second], kind="stable")[:count]
        return first[best], second[best]


def has_contacts(structure: Structure) -> bool:
    """Whether all variables are visible and have a weight for every level, and the terms join at most two."""
    plain = all(v.role == "visible" and not v.domain.has_reference for v in structure.variables)
    return plain and not structure.tables and structure.expansion.monomials.shape[1] == 2


def contacts(structure: Structure, theta: Floats) -> Contacts:
    """The Frobenius norm F of each pair's table, less the average product F̄ᵢ·F̄ⱼ/F̄ (Dunn, Wahl and Gloor 2008)."""
    count, monomials = len(structure.variables), structure.expansion.monomials
    values, squares = coefficients(structure, structure.all_weights(theta)), np.zeros(count * count)
    for part in chunks(len(values), 1, max(1 << 18, count * count)):
        first, second = structure.basis.owners[monomials[part]].T
        squares += np.bincount(first * count + second, values[part] ** 2 * (monomials[part, 1] != PAD), count**2)
    norms = np.sqrt(squares.reshape(count, count) + squares.reshape(count, count).T)
    means = norms.sum(axis=1) / (count - 1)
    scores = norms - np.outer(means, means) / (means.mean() or 1.0)
    np.fill_diagonal(scores, np.nan)
    sites = [variable.site or Site(place) for place, variable in enumerate(structure.variables, 1)]
    return Contacts(np.array([site.number for site in sites]), tuple(site.letter for site in sites), scores)
