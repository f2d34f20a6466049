"""The variance, under a survey's design, of a weighted total over its rows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.schema import Design

# Values for every pattern, in parts: the positions of some patterns, and their values as (figures, those patterns).
Parts = Iterable[tuple[Ints | slice, Floats]]


def design_covariance(design: Design, parts: Parts, size: int) -> Floats:
    """Of the totals of `size` figures, as (size, size)."""
    return _spread(design, parts, size, whole=True)


def design_variance(design: Design, parts: Parts, size: int) -> Floats:
    """The diagonal of `design_covariance`."""
    return _spread(design, parts, size, whole=False)


def _spread(design: Design, parts: Parts, size: int, whole: bool) -> Floats:
    """Over strata of k clusters, k/(k - 1) times the outer products of the clusters' centred totals."""
    from scipy.sparse import csr_array

    def outer(columns: Floats, weights: Floats) -> Floats:
        scaled = columns * np.sqrt(weights)
        return scaled @ scaled.T if whole else np.einsum("ij,ij->i", scaled, scaled)

    sizes, patterns = design.sizes, int(design.pattern.max()) + 1
    factor = (sizes / (sizes - 1))[design.stratum]
    # Where each row is a cluster, no total need be kept but the strata's.
    _, first, group = np.unique(
        design.stratum if design.cluster is None else design.cluster, return_index=True, return_inverse=True
    )
    squares = sums_by(design.pattern, factor * design.square, patterns)
    weight_in_group = csr_array((design.weight, (design.pattern, group)), (patterns, len(first)))
    totals, spread = np.zeros((size, len(first))), np.zeros((size, size) if whole else size)
    for which, values in parts:
        totals += values @ weight_in_group[which]
        if design.cluster is None:
            spread += outer(values, squares[which])
    by_stratum = np.zeros((size, len(sizes)))
    add_segment_sums(totals, np.ones(len(first)), design.stratum[first], by_stratum)
    if design.cluster is not None:
        spread += outer(totals, factor[first])
    return spread - outer(by_stratum, 1 / (sizes - 1))
