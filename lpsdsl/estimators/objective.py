"""The protocol that every risk follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.compiler.moves import Moves
from lpsdsl.inference.completions import Source, observed_parts
from lpsdsl.inference.design import Parts
from lpsdsl.inference.evidence import given_only
from lpsdsl.inference.markov import Occasions
from lpsdsl.inference.strata import Strata
from lpsdsl.latent.mixture import Mixture
from lpsdsl.schema import Patterns
from lpsdsl.solvers.problem import Point


class Sample:
    """Patterns bound to a model, with the arrays that several methods can share."""

    def __init__(self, kernels: Kernels, patterns: Patterns) -> None:
        self.kernels, self.patterns = kernels, patterns
        self.n = patterns.total
        self.shares: Floats = patterns.counts / self.n

    def __reduce__(self) -> tuple[Any, ...]:
        return Sample, (self.kernels, self.patterns)

    @cached_property
    def batch(self) -> Batch:
        return self.kernels.psi.on(self.patterns.rows)

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.batch)

    @cached_property
    def strata(self) -> Strata:
        return Strata(self.kernels, self.patterns.rows)

    @cached_property
    def mixture(self) -> Mixture | None:
        """The quick form of the rows' likelihood, which a class model has."""
        return Mixture.of(self.kernels, self.patterns.rows)

    @cached_property
    def occasions(self) -> Occasions:
        """The patterns of a hidden Markov model."""
        return Occasions(self.kernels, self.patterns.rows)

    @property
    def is_markov(self) -> bool:
        return self.kernels.structure.hidden_lag is not None

    @cached_property
    def observed(self) -> list[tuple[Ints, Source]]:
        """The log weight of the patterns in parts, with hidden variables and missing cells summed out."""
        if self.mixture:
            return [(np.arange(len(self.patterns)), self.mixture)]
        return observed_parts(self.kernels, self.patterns.rows)

    @cached_property
    def partition(self) -> Source:
        """log Z in each stratum."""
        kernels, rows = self.kernels, self.strata.rows
        return Mixture.of(kernels, given_only(kernels, rows)) or kernels.partition.on(rows)

    @cached_property
    def scale(self) -> Floats:
        return self.kernels.ranges(self.patterns.rows)

    @cached_property
    def resolution(self) -> float:
        """The number of rows, counted in units of the rarest pattern if that is a fraction."""
        return self.n / min(1.0, float(self.patterns.counts.min()))

    @property
    def effective_rows(self) -> float:
        """The number of rows that says how noisy a share is."""
        return self.patterns.effective_total if self.patterns.design else self.resolution

    @cached_property
    def incomplete(self) -> Flags:
        return self.kernels.incomplete(self.patterns.rows)


class Objective(ABC):
    """A risk on the scale of a mean negative log-likelihood; the published formula is `kappa` times it.

    `at(theta)` gives a Point: the value, the gradient (θ,), Hessian products and the Hessian (θ, θ), with no prior.
    """

    kappa = 1.0
    convex: bool
    # Whether Newton steps should form the whole Hessian rather than its products.
    dense: bool
    # Set where the risk is the likelihood of a class model, which EM can climb.
    mixture: Mixture | None = None
    # Whether it is the likelihood of any model of classes, in time or not.
    has_classes = False

    def __init__(self, sample: Sample) -> None:
        self.sample, self.kernels = sample, sample.kernels

    @property
    def products_are_cheap(self) -> bool:
        """Whether a few Hessian products cost much less than the Hessian."""
        return self.kernels.size >= 60

    @abstractmethod
    def at(self, theta: Floats) -> Point: ...

    def leverage(self, point: Point) -> Floats:
        """Each pattern's share in the curvature at `point`, for a preconditioner."""
        return self.sample.shares

    def scores(self, theta: Floats) -> Parts:
        """How the gradient changes with each pattern's share, up to a common sign and shift. A survey needs it."""
        raise NotImplementedError

    def score_covariance(self, theta: Floats) -> Floats | None:
        """The middle of the sandwich; None where the inverse Hessian is the covariance."""
        return None

    def complete_information(self, theta: Floats) -> Floats:
        """The Hessian of the likelihood, were the hidden variables and missing cells known."""
        return self.sample.partition.at(theta).curvature_matrix(self.sample.strata.sums(self.sample.shares))

    def reference_hessian(self) -> Floats:
        """The curvature at θ = 0. Directions that are flat even there cannot be told apart by this data."""
        return self.at(np.zeros(self.kernels.size)).hessian()
