"""The protocol that every method follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.estimators.ising_start import ising_start, suits_ising_start
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.fitting.coverage import Coverage
from lpsdsl.fitting.estimation import Estimate, solve
from lpsdsl.fitting.goodness import Goodness, exact_is_cheap, goodness
from lpsdsl.fitting.hidden.order import in_order
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.uncertainty.covariance import Uncertainty
from lpsdsl.fitting.uncertainty.flatness import without_hessian
from lpsdsl.parallel.tasks import Mapper


class Method(ABC):
    """A way to estimate θ, bound to the user's options. It is pickled for the workers."""

    name: ClassVar[str]
    title: ClassVar[str]
    # Its own among the options that not every method takes.
    takes: ClassVar[tuple[str, ...]] = ()
    sums_missing: ClassVar[bool] = False
    # Whether its objective gives the scores that a survey's errors need.
    honours_design: ClassVar[bool] = False
    # Whether it can leave out an alignment's gaps, as neither predicted nor predictors.
    skips_gaps: ClassVar[bool] = False
    maximises_likelihood: ClassVar[bool] = False
    # A closed form has no solver, and so no start.
    iterates: ClassVar[bool] = True
    # Whether an empty cell sends its weights to infinity.
    follows_empty_cells: ClassVar[bool] = True
    # Whether it sees only the observed patterns and perhaps their neighbours. Its doubt is then one of bias.
    localized: ClassVar[bool] = False
    # The range of its whole time, as a multiple of that of one of its first steps. `check` forecasts by it.
    usual_steps: ClassVar[tuple[int, int]] = (6, 40)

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

    def has_tasks(self, kernels: Kernels, started: bool) -> bool:
        """Whether `fit` has work for several workers. `started` tells whether it is given a start."""
        return False

    def too_sparse(self, coverage: Coverage) -> str | None:
        """Why patterns that lie like these would not serve it, as far as can be told before a fit."""
        return None

    def doubt(self, fitted: Estimate) -> LpsdslWarning | None:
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

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        """`withheld` is the caller's reason to give no standard errors, if it has one."""
        reason = withheld or f"`{self.name}` has no formula for them; use --bootstrap"
        return Uncertainty.none(without_hessian(fitted), reason)

    def at_maximum(self, fitted: Estimate) -> bool:
        """Whether the fit is, or is as good as, the maximum of the likelihood or posterior."""
        return self.maximises_likelihood and fitted.solution.converged

    def goodness(self, fitted: Estimate, df_model: int) -> Goodness:
        if not (self.maximises_likelihood or exact_is_cheap(fitted.sample)):
            return Goodness(df_model)
        return goodness(fitted.sample, fitted.solution.theta, df_model, self.at_maximum(fitted))

    def localized_log_z(self, fitted: Estimate) -> float | None:
        return None


def pl_start(sample: Sample, penalty: Penalty) -> Floats:
    """A rough pseudo-likelihood fit, which is near most other methods' and is always finite."""
    if suits_ising_start(sample, penalty):
        return ising_start(sample, penalty, 1e-4)
    zeros = np.zeros(sample.kernels.size)
    return solve(PseudoLikelihood(sample), penalty.softened(sample), zeros, FitOptions(max_iter=30), 1e-2).theta


def moves_per_row(kernels: Kernels) -> float:
    return float((kernels.sizes[kernels.visible] - 1).sum())
