"""What the methods that minimise a risk share: starts, restarts, the solver and standard errors."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels, describe_cost
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.checks.coverage import require_localizable
from lpsdsl.fitting.checks.reliability import require_connected
from lpsdsl.fitting.covariance.assessment import assess
from lpsdsl.fitting.estimation import Estimate, Method, Uncertainty
from lpsdsl.fitting.methods import method_class
from lpsdsl.fitting.options import NAMES, FitOptions
from lpsdsl.fitting.restarts import StartSearch
from lpsdsl.fitting.starts import past_empty_cells, pl_start
from lpsdsl.parallel.memory import return_freed_memory
from lpsdsl.parallel.tasks import Mapper

_PILOT_TOL = 1e-3


class Minimising(Method):
    # Whether the covariance is a sandwich rather than the inverse Hessian.
    sandwich: ClassVar[bool] = False
    # Whether the risk is a sum over each variable's conditional, and so counts a product once per variable.
    conditional: ClassVar[bool] = False
    # The name of the risk, if it is a kind of likelihood.
    likelihood: ClassVar[str | None] = None

    @abstractmethod
    def objective(self, sample: Sample) -> Objective: ...

    def start(self, sample: Sample, penalty: Penalty) -> Floats:
        """Where a model without hidden variables begins."""
        return past_empty_cells(sample, penalty, pl_start(sample, penalty))

    def require(self, sample: Sample) -> None:
        """Refuses a sample on which a risk of this kind means nothing."""
        if self.conditional:
            require_connected(sample, self.name)
        if self.localized:
            require_localizable(sample, self.name)

    def cost(self, sample: Sample) -> tuple[float, str]:
        self.require(sample)
        states = len(sample.patterns) * (1 + moves_per_row(sample.kernels))
        return with_hidden_terms(sample, states, "the observed patterns and their neighbours")

    def covariance_work(self, sample: Sample) -> float:
        return sample.kernels.size**2 * float(len(sample.patterns))

    def has_tasks(self, kernels: Kernels, started: bool) -> bool:
        return not (kernels.linear or started) if self.options.restarts is None else self.options.restarts > 1

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        return assess(fitted, withheld, self.sandwich, self.covariance_work(fitted.sample))

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        objective = self.objective(sample)
        if objective.pilot:
            return self._fit_long(objective, objective.pilot, penalty, start, mapper)
        first = self.first_start(objective, penalty, start)
        search = StartSearch(objective, penalty, self.options)
        outcome = search.run(first, np.random.default_rng(self.options.seed), mapper)
        return Estimate(self, sample, outcome.solution, penalty, objective, outcome.starts, reached=outcome.reached)

    def _fit_long(
        self, objective: Objective, pilot: Objective, penalty: Penalty, start: Floats | None, mapper: Mapper
    ) -> Estimate:
        """The search is made on a subsample, and only its best minima are taken on to all the rows."""
        sample, options = objective.sample, self.options
        # Cells that only the subsample leaves empty must not send weights to infinity.
        softened, rough = penalty.softened(pilot.sample), type(self)(replace(options, tol=_PILOT_TOL, restarts=None))
        if objective.convex and (options.restarts or 0) <= 1:
            outcome, starts = None, [rough.fit(pilot.sample, softened).solution.theta if start is None else start]
        else:
            first, rng = self.first_start(pilot, penalty, start), np.random.default_rng(options.seed)
            outcome = StartSearch(pilot, penalty, options).run(first, rng, mapper)
            starts = [rough.fit(pilot.sample, softened, theta).solution.theta for theta in outcome.best_minima]
        if sample.kernels.linear and start is None:
            starts = [past_empty_cells(sample, penalty, theta) for theta in starts]
        solutions = list(map(StartSearch(objective, penalty, options, smooths_laplace=True).minimum_from, starts))
        # The checks that follow load the sampler, on top of whatever the passes have left behind.
        return_freed_memory()
        best = min(solutions, key=lambda solution: (round(solution.value, 8), not solution.converged))
        tried, reached = (outcome.starts, outcome.reached) if outcome else (1, 1)
        return Estimate(self, sample, best, penalty, objective, tried, reached=reached)

    def first_start(self, objective: Objective, penalty: Penalty, start: Floats | None) -> Floats | None:
        """None where all starts are random."""
        if objective.convex and (self.options.restarts or 0) > 1:
            raise FitError(f"--restarts would change nothing: for this model the risk of `{self.name}` has one minimum")
        return self.start(objective.sample, penalty) if start is None and objective.kernels.linear else start

    def relabelled(self, fitted: Estimate) -> Estimate:
        assert fitted.objective
        search = StartSearch(fitted.objective, fitted.penalty, self.options)
        return replace(fitted, solution=search.ordered(fitted.solution))


def minimising(name: str, options: FitOptions) -> Minimising:
    """The method of that name, which must be one that minimises a risk."""
    able = {other: kind for other in NAMES if issubclass(kind := method_class(other), Minimising)}
    if name not in able:
        raise FitError(f"method `{name}` has no risk function; {', '.join(able)} have")
    return able[name](options)


def moves_per_row(kernels: Kernels) -> float:
    return float((kernels.sizes[kernels.visible] - 1).sum())


def terms_per_state(sample: Sample) -> float:
    """What ψ of one row costs: more than one term if hidden variables are summed out."""
    return max(1.0, sample.kernels.psi.summation.cost)


def with_hidden_terms(sample: Sample, states: float, remark: str) -> tuple[float, str]:
    each = terms_per_state(sample)
    return states * each, remark + f"; each state sums {describe_cost(each)} hidden terms" * (each > 1)
