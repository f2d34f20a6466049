"""How much clusters and missing cells inflate the variance of an edge, beyond what the selecting risk implies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, sums_by
from lpsdsl.estimators.blockwise import blockwise
from lpsdsl.estimators.mle import likelihood
from lpsdsl.estimators.objective import Sample, Scorer
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.estimators.scores import score_covariance
from lpsdsl.fitting.imputation import imputations, observed_together
from lpsdsl.fitting.selection.candidates import Candidates
from lpsdsl.fitting.selection.centring import LeadingTerms
from lpsdsl.fitting.starts import pl_start

# For variables that no row shows together, whose edge must never be worth its price.
_LEAST_SHARE = 1e-6


@dataclass(frozen=True, eq=False)
class Inflation:
    """Each group's variance over what the risk implies, and the mean of the part of that which clusters cause."""

    by_group: Floats
    design_effect: float

    @classmethod
    def of(cls, sample: Sample, filled: Sample, theta: Floats, candidates: Candidates) -> Inflation:
        """`filled` is the sample as the risk sees it, and `theta` where the path begins."""
        clusters = _cluster_effects(filled, theta, candidates)
        imputation = 1.0 if filled is sample else _imputation_effects(sample, candidates)
        return cls(clusters + imputation - 1, float(clusters.mean()))

    @property
    def typical(self) -> float:
        return float(np.median(self.by_group))


def _cluster_effects(sample: Sample, theta: Floats, candidates: Candidates) -> Floats:
    """Each group's design effect: the variance of its total score, over that if each row were a cluster.

    With ν degrees of freedom such a ratio has a relative variance of 2/ν, so the ratios are shrunk toward their mean
    by the share of their spread that this noise explains (James and Stein). None is below 1. The result is (groups,).
    """
    design, groups = sample.patterns.design, candidates.groups
    if design is None or not design.clustered:
        return np.ones(groups.count)
    if design.df == 0:
        # Nothing shows how the rows of one cluster depend on each other, so they count as one.
        return np.full(groups.count, sample.patterns.effective_total)
    if sample.has_gaps or not sample.kernels.space.connected:
        objective = likelihood(sample)
    else:
        objective = blockwise(sample, PseudoLikelihood)
        theta = pl_start(sample, Penalty.of(sample)) if sample.kernels.linear else theta
    clustered = groups.sums(score_covariance(objective, theta, candidates.from_gradient, whole=False))[:-1]
    mean, first, second, squares = sample.summed(_moments, objective.scorer(theta), candidates.from_gradient) / sample.n
    independent = groups.sums(second - 2 * mean * first + mean**2 * squares)[:-1]
    informative = independent > 1e-9 * independent.max()
    if not informative.any():
        return np.ones(groups.count)
    overall = clustered[informative].sum() / independent[informative].sum()
    ratios = np.where(informative, clustered / np.where(informative, independent, 1.0), overall)
    noise = 2 * np.mean(ratios**2 / groups.sizes[:-1]) / design.df
    signal = max(0.0, 1 - noise / max(float(ratios.var()), 1e-12))
    return np.maximum(overall + signal * (ratios - overall), 1.0)


def _moments(block: Sample, scorer: Scorer, transform: Any) -> Floats:
    """Of the transformed scores s, with the rows' weights w: Σ w·s, Σ w²·s, Σ w²·s² and Σ w²."""
    design, moments = block.patterns.design, np.zeros((4, block.kernels.size))
    assert design
    squares = sums_by(design.pattern, design.square, len(block.patterns))
    for which, scores in scorer(block):
        scores = transform @ scores
        moments[:3] += scores @ block.patterns.counts[which], scores @ squares[which], scores**2 @ squares[which]
    moments[3] = squares.sum()
    return moments


def _imputation_effects(sample: Sample, candidates: Candidates) -> Floats:
    """(1 + (1 - p)/M) / p for each group, where a share p of the rows shows its variables and M imputations the rest.

    This is Rubin's total variance over the complete-data one, with 1 - p as the fraction of missing information.
    """
    leading, groups, count = LeadingTerms(sample.kernels), candidates.groups, len(sample.kernels.variables)
    together = np.pad(observed_together(sample), (0, 2), constant_values=1.0)
    # A total needs every one of its variables, for which the worst pair stands in. The last row serves the padding.
    together[count] = together[:, count] = together.min()
    together[-1] = together[:, -1] = 1.0
    variables = np.minimum(leading.variables, count)
    shares = together[variables[:, :, None], variables[:, None, :]].min(axis=(1, 2))
    group = groups.of[leading.weight]
    shares = sums_by(group, shares, groups.count + 1) / np.maximum(np.bincount(group, minlength=groups.count + 1), 1)
    return (1 + (1 - shares[:-1]) / max(imputations(sample), 1.0)) / np.maximum(shares[:-1], _LEAST_SHARE)
