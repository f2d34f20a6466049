"""Exact maximum likelihood, with missing cells summed out."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import describe_cost
from lpsdsl.errors import FitError
from lpsdsl.estimators.blockwise import blockwise
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.inference.completions import Source
from lpsdsl.inference.design import Parts
from lpsdsl.solvers.problem import Point

# With more, each block of long data sums log Z for its own strata.
_FEW_STRATA = 1_000


def exact_cost(sample: Sample) -> float:
    """The table entries that log Z takes, over all strata."""
    return sample.kernels.partition.summation.cost * sample.strata.count


def exact_is_affordable(sample: Sample) -> bool:
    kernels = sample.kernels
    return (
        kernels.partition.summation.affordable and exact_cost(sample) <= budget().most_terms_in_all and kernels.has_psi
    )


def require_exact(sample: Sample, method: str) -> None:
    if sample.kernels.psi and not exact_is_affordable(sample):
        cost, limits = sample.kernels.partition.summation.cost, budget()
        if cost > limits.most_terms:
            excess = f"{describe_cost(cost)} terms, and the limit is {describe_cost(limits.most_terms)}"
        else:
            excess = (
                f"{describe_cost(cost)} terms for each of {sample.strata.count:,} values of the given variables, "
                f"and the limit is {describe_cost(limits.most_terms_in_all)} in all"
            )
        raise FitError(
            f"`{method}` needs the exact partition function, which here takes {excess}. "
            "Use `mcmle`, which reaches the same maximum by sampling, or leave the choice to `auto`"
        )


def likelihood(sample: Sample) -> Objective:
    """Complete rows without hidden variables are summed once, into their statistics. Other long data goes by blocks."""
    require_exact(sample, "mle")
    sufficient = sample.is_long and sample.kernels.linear and not sample.has_gaps and sample.strata.count <= _FEW_STRATA
    return MaximumLikelihood(sample) if sufficient else blockwise(sample, MaximumLikelihood)


class MeanLogWeight:
    """ψ's mean over complete rows without hidden variables, which is linear in θ. It is a Source of one row."""

    def __init__(self, sample: Sample) -> None:
        self.offset, self.statistics = (total / sample.n for total in sample.summed(_at_zero))

    def at(self, theta: Floats) -> MeanLogWeight:
        point = copy(self)
        point.values = np.array([self.offset + self.statistics @ theta])
        return point

    def pull(self, weights: Floats) -> Floats:
        return weights[0] * self.statistics

    def curvature(self, *_: Floats) -> float:
        return 0.0

    curvature_matrix = curvature
    values: Floats


def _at_zero(block: Sample) -> tuple[float, Floats]:
    logs = block.batch.at(np.zeros(block.kernels.size))
    return float(block.patterns.counts @ logs.values), logs.pull(block.patterns.counts)


class MaximumLikelihood(Objective):
    """Σ share · (log Z - ψ). Its gradient is the model's mean of ∇ψ less the data's."""

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        kernels, self.on_block = self.kernels, MaximumLikelihood
        self.convex = kernels.linear and not sample.has_gaps
        eliminated = sum(part.cost for part in kernels.partition.summation.parts if part.way == "elimination")
        self._eliminates = eliminated > 0
        products = eliminated * sample.strata.count * kernels.size
        self.dense = kernels.size <= 40 or (kernels.size <= (3_000 if self.convex else 600) and products <= 2e7)
        self.mixture = None if kernels.linear else sample.mixture
        self.has_classes = self.mixture is not None
        self.dense |= self.has_classes
        # The risk is Σ weight · log weight over these parts: log Z counts up, the rows count down.
        self.parts: list[tuple[Floats, Any]] = [(sample.stratum_shares, sample.partition)]
        if sample.is_long:
            self.parts.append((-np.ones(1), MeanLogWeight(sample)))
        else:
            self.parts += [(-sample.shares[rows], source) for rows, source in sample.observed]

    @property
    def products_are_cheap(self) -> bool:
        # The transform gives the whole Hessian for less than one product.
        return super().products_are_cheap and self._eliminates

    def at(self, theta: Floats) -> Point:
        return _LikelihoodPoint(self.parts, theta)

    def scores(self, theta: Floats) -> Parts:
        sample, means = self.sample, self.sample.partition.at(theta).whole_jacobian()
        for rows, source in sample.observed:
            for part, jacobian in source.at(theta).jacobian():
                yield rows[part], jacobian - means[:, sample.strata.of_row[rows[part]]]

    def reference_hessian(self) -> Floats:
        return _LikelihoodPoint(self.parts[:1], np.zeros(self.kernels.size)).hessian()


class _LikelihoodPoint(Point):
    def __init__(self, parts: list[tuple[Floats, Source]], theta: Floats) -> None:
        self.theta = theta
        self._parts = [(weights, source.at(theta)) for weights, source in parts]
        self.value = sum(float(weights @ logs.values) for weights, logs in self._parts)

    @cached_property
    def gradient(self) -> Floats:
        return np.sum([logs.pull(weights) for weights, logs in self._parts], axis=0)

    def product(self, direction: Floats) -> Floats:
        product = np.zeros(len(direction))
        for weights, logs in self._parts:
            product += logs.curvature(weights, direction)
        return product

    def hessian(self) -> Floats:
        hessian = np.zeros((len(self.theta), len(self.theta)))
        for weights, logs in self._parts:
            hessian += logs.curvature_matrix(weights)
        return hessian
