"""The variance of a weighted total over rows: under a survey's design, or with each row on its own.

Over strata of k clusters it is Σ k/(k - 1) · Σ (t - t̄)(t - t̄)ᵀ, for the clusters' totals t and their mean t̄ in the
stratum (Binder 1983). That is Σ k/(k - 1) · t tᵀ - Σ T Tᵀ/(k - 1), with each stratum's total T. So whole clusters can
be summed apart by `cluster_sums`, and `centred` ends the work.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, sums_by
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.patterns import Design
from lpsdsl.solvers.symmetric import Gram

# Values for every pattern, in parts: the positions of some patterns, and their values as (figures, those patterns).
Parts = Iterable[tuple[Ints | slice, Floats]]
_NOTABLE_LOSS = 1.1


def design_covariance(design: Design, parts: Parts, size: int) -> Floats:
    """Of the totals of `size` figures, as (size, size)."""
    return centred(design, *cluster_sums(design, parts, size, True))


def design_variance(design: Design, parts: Parts, size: int) -> Floats:
    """The diagonal of `design_covariance`."""
    return centred(design, *cluster_sums(design, parts, size, False))


def cluster_sums(design: Design, parts: Parts, size: int, whole: bool, dtype: Any = float) -> tuple[Floats, Floats]:
    """Σ k/(k - 1) · t tᵀ, or its diagonal unless `whole`; and the strata's totals, as (size, strata).

    With replicates only totals count: each replicate's, and last the sample's. A last row has those of the weights.
    """
    from scipy.sparse import csr_array

    if design.factors is not None:
        entries = np.arange(len(design.weight))
        by_entry = np.column_stack([design.factors * design.weight[:, None], design.weight])
        by_pattern = csr_array((np.ones(len(entries)), (design.pattern, entries))) @ by_entry
        sums = sum((values @ by_pattern[which] for which, values in parts), np.zeros((size, by_entry.shape[1])))
        return Gram(size, whole, dtype).total(), np.vstack([sums, by_entry.sum(axis=0)])
    sizes, patterns = design.sizes, int(design.pattern.max()) + 1
    factor, gram = (design.unsampled * sizes / (sizes - 1))[design.stratum], Gram(size, whole, dtype)
    # Where each row is a cluster, no total need be kept but the strata's.
    _, first, group = np.unique(
        design.stratum if design.cluster is None else design.cluster, return_index=True, return_inverse=True
    )
    weights = csr_array((design.weight, (design.pattern, group)), (patterns, len(first)))
    by_stratum, squares = np.zeros((size, len(sizes))), sums_by(design.pattern, factor * design.square, patterns)
    # Memory follows the patterns or the clusters, whichever are fewer.
    few_patterns = len(first) > patterns
    kept = np.zeros((patterns if few_patterns else len(first), size))
    for which, values in parts:
        if few_patterns:
            kept[which] = values.T
        else:
            kept += weights[which].T @ values.T
        if design.cluster is None:
            gram.add(values, squares[which])
    by_group = weights.T.tocsr() if few_patterns else None
    for some in chunks(len(first), size):
        totals = np.ascontiguousarray((kept[some] if by_group is None else by_group[some] @ kept).T)
        add_segment_sums(totals, np.ones(totals.shape[1]), design.stratum[first[some]], by_stratum)
        if design.cluster is not None:
            gram.add(totals, factor[first[some]])
    return gram.total(), by_stratum


def centred(design: Design, squares: Floats, by_stratum: Floats) -> Floats:
    """The variance, from the `cluster_sums` of all clusters. It overwrites `squares`."""
    means = Gram(len(squares), squares.ndim == 2, squares.dtype)
    if design.replicates:
        # Each replicate is scaled to the sample's size, so that a mean varies as it would if it were computed again.
        totals, sizes = by_stratum[:-1], by_stratum[-1, :-1] / by_stratum[-1, -1]
        deviations = (totals[:, :-1] / np.where(sizes > 0, sizes, 1.0) - totals[:, -1:]) * (sizes > 0)
        means.add(deviations, np.full(len(sizes), design.replicates.scale))
        return means.total()
    means.add(by_stratum, design.unsampled / (design.sizes - 1))
    squares -= means.total()
    squares *= _small_domain_factor(design)
    return squares


def _small_domain_factor(design: Design) -> float:
    """Scores sum to 0 over the D clusters that hold rows, so each total keeps only 1 - 1/D of its variance.

    k/(k - 1) makes up for that where a domain fills its strata. Where it does not, this factor does, as far as the
    clusters are alike. It is left out if it is small, so that the errors are those of other survey software.
    """
    held, sizes, count = design.held, design.sizes, design.held.sum()
    expected = (sizes / (sizes - 1)) @ (held * (1 - 1 / count) - held * (1 - held / count) / sizes)
    return float(count / expected) if 0 < _NOTABLE_LOSS * expected < count else 1.0
