"""The protocol that every method follows, and what a method gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.derived import Undetermined
from lpsdsl.fitting.goodness import Goodness, exact_is_cheap, goodness
from lpsdsl.fitting.hidden.order import in_order
from lpsdsl.fitting.options import FitOptions
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution


@dataclass(frozen=True, eq=False)
class Estimate:
    """One method's fit to one sample. `objective` is None for the methods that minimise none.

    `warning` says that the method cannot be trusted here, and `reason` says why `auto` chose it.
    `near_maximum` says that `auto` found it as good as the maximum of the likelihood.
    """

    method: Method
    sample: Sample
    solution: Solution
    penalty: Penalty
    objective: Objective | None = None
    starts: int = 1
    warning: LpsdslWarning | None = None
    reason: str | None = None
    near_maximum: bool = False
    # How many of the starts came to the best value, where that can be told.
    reached: int | None = None


@dataclass(frozen=True, eq=False)
class Flatness:
    """`inverse` is a generalised inverse of the Hessian, right for the weights that are not flagged."""

    infinite: Flags
    aliased: Flags
    lost_rank: int = 0
    inverse: Floats | None = None
    # The flat directions in θ, as rows.
    directions: Floats | None = None


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """`covariance` has NaN for weights without a standard error. `note` gives its kind, or why there is none.

    Under a survey's design, `design_effect` is the mean ratio of the variances to those of the inverse Hessian.
    """

    flatness: Flatness
    covariance: Floats | None
    note: str
    design_effect: float | None = None
    # The rows of the weights without a standard error, as a generalised inverse gives them.
    flagged_rows: Floats | None = None
    # θ under each of a survey's replicate weights.
    replicates: Floats | None = None

    @property
    def undetermined(self) -> Undetermined | None:
        directions, flagged = self.flatness.directions, (self.flatness.infinite | self.flatness.aliased).any()
        return Undetermined(directions, self.flagged_rows) if flagged and directions is not None else None

    @property
    def se(self) -> Floats:
        if self.covariance is None:
            return np.full(len(self.flatness.infinite), np.nan)
        return np.sqrt(np.abs(self.covariance.diagonal()), dtype=float)

    @classmethod
    def none(cls, flatness: Flatness, reason: str | None) -> Uncertainty:
        return cls(flatness, None, f"none: {reason}")


class Method(ABC):
    """A way to estimate θ, bound to the user's options. It is pickled for the workers."""

    name: ClassVar[str]
    title: ClassVar[str]
    # Only such a method can sum out missing cells.
    maximises_likelihood: ClassVar[bool] = False
    # A closed form has no solver, and so no start.
    iterates: ClassVar[bool] = True
    # Whether an empty cell sends its weights to infinity.
    follows_empty_cells: ClassVar[bool] = True
    # Whether it sees only the observed patterns and perhaps their neighbours. Its warning is then one of bias.
    localized: ClassVar[bool] = False

    def __init__(self, options: FitOptions) -> None:
        self.options = options

    @property
    def settings(self) -> str:
        """Its options in force, for the summary."""
        return ""

    @abstractmethod
    def cost(self, sample: Sample) -> tuple[float, str]:
        """The terms that one step takes, and a remark for `check`; or the Refusal that `fit` would raise."""

    @abstractmethod
    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        """`start` is θ or None. `mapper` runs independent tasks, such as restarts."""

    def relabelled(self, fitted: Estimate) -> Estimate:
        """The same fit with its hidden states in their fixed order. Replicates and folds do not ask."""
        theta = in_order(fitted.sample, fitted.penalty, fitted.solution.theta)
        return replace(fitted, solution=replace(fitted.solution, theta=theta))

    def memory(self, sample: Sample, penalty: Penalty) -> float:
        """About how many bytes `fit` needs, or at least those that grow with the weights."""
        return 250.0 * sample.kernels.size

    def seconds(self, sample: Sample) -> float | None:
        """About how long `fit` takes, if its first steps would not tell."""
        return None

    def has_tasks(self, kernels: Kernels, started: bool) -> bool:
        """Whether `fit` has work for several workers. `started` tells whether it is given a start."""
        return False

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        """A reason of its own not to trust this fit. The check by sampling comes after it."""
        return None

    def shortfall(self, fitted: Estimate) -> str:
        """What to tell the user of a fit that did not converge."""
        mend = "Raise --max-iter" + ("" if fitted.penalty.covers.all() else ", or add a prior")
        steps = counted(fitted.solution.iterations, "iteration")
        return f"The solver stopped after {steps}, short of a minimum. {mend}."

    def prior_advice(self, prior: str) -> str:
        """How to fit under this statement."""
        return prior

    def bias(self, warnings: Iterable[LpsdslWarning]) -> str | None:
        """Why no interval around a fit with these warnings would be right, be it a formula's or the bootstrap's."""
        return None

    @abstractmethod
    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        """`withheld` is the caller's reason to give no standard errors, if it has one."""

    def at_maximum(self, fitted: Estimate) -> bool:
        """Whether the fit is, or is as good as, the maximum of the likelihood or posterior."""
        return self.maximises_likelihood and fitted.solution.converged

    def goodness(self, fitted: Estimate, df_model: int) -> Goodness:
        if not (self.maximises_likelihood or exact_is_cheap(fitted.sample)):
            return Goodness(df_model)
        return goodness(fitted.sample, fitted.solution.theta, df_model, self.at_maximum(fitted))
