"""The protocol that every risk follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.compiler.moves import Moves
from lpsdsl.inference.completions import Source, observed_parts, partition_on
from lpsdsl.inference.design import Parts
from lpsdsl.inference.markov import Occasions
from lpsdsl.inference.strata import Strata
from lpsdsl.latent.mixture import Mixture
from lpsdsl.parallel.long_patterns import as_long
from lpsdsl.patterns import Patterns, Rows
from lpsdsl.solvers.problem import Point


class Sample:
    """Patterns bound to a model, with the arrays that several methods can share.

    If it `is_long`, whatever has an entry for each pattern gathers all the rows. `summed` and `pilot` do not.
    """

    def __init__(self, kernels: Kernels, patterns: Patterns) -> None:
        # The occasions of a hidden Markov model must stay in their order.
        self.kernels = kernels
        self.patterns = patterns if self.is_markov else as_long(patterns)
        self.is_long, self.n = self.patterns.is_long, patterns.total

    @classmethod
    def of_block(cls, kernels: Kernels, patterns: Patterns) -> Sample:
        """A part of long data, which is never cut up again."""
        block = cls.__new__(cls)
        block.kernels, block.patterns, block.is_long, block.n = kernels, patterns, False, patterns.total
        return block

    def summed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Σ function(block, *arguments) over blocks that are Samples. Every sum over all the patterns can go here."""
        if not self.is_long:
            return function(self, *arguments)
        return self.patterns.summed(_on_block, self.kernels, function, *arguments, width=self.kernels.columns.count)

    @property
    def pilot(self) -> Sample:
        return self._pilot if self.is_long else self

    @cached_property
    def _pilot(self) -> Sample:
        return Sample.of_block(self.kernels, self.patterns.pilot)

    @cached_property
    def shares(self) -> Floats:
        return self.patterns.counts / self.n

    @cached_property
    def state_shares(self) -> list[Floats]:
        """The one-way margins: for each variable, the share of the rows in each of its states."""
        return np.split(self.summed(_state_shares, self.n), np.cumsum(self.kernels.sizes)[:-1])

    @cached_property
    def log_counts(self) -> Floats:
        return np.log(self.patterns.counts)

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
        return _LongStrata(self) if self.is_long else Strata(self.kernels, self.patterns.rows)

    def stratum_among(self, strata: Rows) -> Ints:
        """Each pattern's stratum, as numbered in the `strata.rows` of data that includes these patterns."""
        if len(strata) == self.strata.count:
            return self.strata.of_row
        both = Rows.joined([strata, self.strata.rows]).states[:, self.kernels.given]
        return distinct_rows(both)[1][len(strata) :][self.strata.of_row]

    @cached_property
    def stratum_shares(self) -> Floats:
        return self.strata.counts / self.n if isinstance(self.strata, _LongStrata) else self.strata.sums(self.shares)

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
        return partition_on(self.kernels, self.strata.rows)

    @cached_property
    def scale(self) -> Floats:
        return self.kernels.ranges(self.patterns.pilot.rows)

    @cached_property
    def resolution(self) -> float:
        """The number of rows, counted in units of the rarest pattern if that is a fraction."""
        return self.n / min(1.0, self.patterns.smallest_count)

    @property
    def effective_rows(self) -> float:
        """The number of rows that says how noisy a share is."""
        return self.patterns.effective_total if self.patterns.design else self.resolution

    @property
    def has_every_state(self) -> bool:
        return all(self.state_shares[v].all() for v in self.kernels.visible.tolist())

    @cached_property
    def incomplete(self) -> Flags:
        return self.kernels.incomplete(self.patterns.rows)

    @cached_property
    def incomplete_rows(self) -> float:
        """How many rows lack a visible cell, whatever their weights."""
        return self.summed(_incomplete_rows) if self.patterns.may_lack(self.kernels.visible) else 0.0

    @property
    def has_gaps(self) -> bool:
        return self.incomplete_rows > 0


def _on_block(patterns: Patterns, kernels: Kernels, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(Sample.of_block(kernels, patterns), *arguments)


def _state_shares(block: Sample, n: float) -> Floats:
    sizes = block.kernels.sizes
    return block.patterns.rows.state_weights(block.patterns.counts / n, np.flatnonzero(sizes), sizes)


def _incomplete_rows(block: Sample) -> float:
    return float(block.patterns.repeats @ block.incomplete)


class _LongStrata(Strata):
    """Its `rows` hold only the given variables, and have the `counts`. `first` and `of_row` gather the data."""

    def __init__(self, sample: Sample) -> None:
        self._kernels, self._patterns = sample.kernels, sample.patterns
        margin = sample.patterns.margin(sample.kernels.given)
        assert margin is not None
        self.rows, self.counts, self.count = margin.rows, margin.counts, len(margin)

    @cached_property
    def _gathered(self) -> Strata:
        return Strata(self._kernels, self._patterns.rows)

    first = property(lambda self: self._gathered.first)
    of_row = property(lambda self: self._gathered.of_row)


Risk = Callable[[Sample], "Objective"]
# From some of the patterns to their scores.
Scorer = Callable[[Sample], Parts]


class Objective(ABC):
    """A risk on the scale of a mean negative log-likelihood; the published formula is `kappa` times it.

    `at(theta)` gives a Point: the value, the gradient (θ,), Hessian products and the Hessian (θ, θ), with no prior.
    """

    kappa = 1.0
    convex: bool
    # Whether Newton steps should form the whole Hessian rather than its products.
    dense: bool
    # Set where the risk is the likelihood of a class model, which EM can maximise.
    mixture: Mixture | None = None
    # Whether it is the likelihood of any model of classes, in time or not.
    has_classes = False
    # Set where the risk is a mean over the rows: the same risk on some of them.
    on_block: Risk | None = None
    # Set where each figure is a pass over long data: the same risk on a subsample, which starts and steers a fit.
    pilot: Objective | None = None

    def __init__(self, sample: Sample) -> None:
        self.sample, self.kernels = sample, sample.kernels

    @property
    def products_are_cheap(self) -> bool:
        """Whether a few Hessian products cost much less than the Hessian."""
        return self.kernels.size >= 60

    @abstractmethod
    def at(self, theta: Floats) -> Point: ...

    def rough(self) -> Objective:
        """The same risk in single precision, if that makes a pass quicker."""
        return self

    def value_and_gradient(self, theta: Floats) -> Floats:
        """As one vector, for a caller that wants no curvature."""
        point = self.at(theta)
        return np.append(point.value, point.gradient)

    def leverage(self, point: Point) -> Floats:
        """Each pattern's share in the curvature at `point`, for a preconditioner."""
        return self.sample.shares

    def scores(self, theta: Floats) -> Parts:
        """How the gradient changes with each pattern's share, up to a common sign and shift."""
        raise NotImplementedError

    def scorer(self, theta: Floats) -> Scorer | None:
        """The same for any block of the patterns, where a pattern's score does not need the others at hand."""
        return partial(_scores, self.on_block, theta) if self.on_block else None

    def complete_information(self, theta: Floats) -> Floats:
        """The Hessian of the likelihood, were the hidden variables and missing cells known."""
        sample = (self.pilot or self).sample
        return sample.partition.at(theta).curvature_matrix(sample.stratum_shares)

    def reference_hessian(self) -> Floats:
        """The curvature at θ = 0. Directions that are flat even there cannot be told apart by this data."""
        return self.at(np.zeros(self.kernels.size)).hessian()


def _scores(risk: Risk, theta: Floats, block: Sample) -> Parts:
    return risk(block).scores(theta)
