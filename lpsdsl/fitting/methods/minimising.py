"""What the methods that minimise a risk share: starts, restarts, the solver and standard errors."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels, describe_cost
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.fitting.estimation import DEFAULT_MAX_ITER, Estimate, solve
from lpsdsl.fitting.methods import NAMES, method_class
from lpsdsl.fitting.methods.base import Method, moves_per_row, pl_start
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.starts import past_empty_cells, random_start
from lpsdsl.fitting.uncertainty.covariance import Uncertainty, assess
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.lbfgs import descend
from lpsdsl.solvers.problem import Solution

# Without a whole Hessian, Newton steps are costly and only finish what L-BFGS has nearly done.
_DESCENT_STEPS_PER_ITERATION = 10


class Minimising(Method):
    takes: ClassVar[tuple[str, ...]] = ("restarts", "tol", "max_iter", "select")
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

    def cost(self, sample: Sample) -> tuple[float, str]:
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
        starts = self.starts(objective, penalty, start, np.random.default_rng(self.options.seed))
        solution = self.best_of(objective, penalty, starts, start is None, mapper)
        return Estimate(self, sample, solution, penalty, objective, len(starts))

    def starts(
        self, objective: Objective, penalty: Penalty, start: Floats | None, rng: np.random.Generator
    ) -> list[Floats]:
        sample, kernels, count = objective.sample, objective.kernels, self.options.restarts
        if objective.convex and (count or 0) > 1:
            raise FitError(f"--restarts would change nothing: for this model the risk of `{self.name}` has one minimum")
        if count is None:
            small = len(sample.patterns) * kernels.size <= 50_000 and kernels.size <= 100
            count = 1 if kernels.linear or start is not None else 10 if small else 3
        if start is None and kernels.linear:
            start = self.start(sample, penalty)
        given = [] if start is None else [start]
        return given + [random_start(sample, rng) for _ in range(max(count, 1) - len(given))]

    def best_of(
        self,
        objective: Objective,
        penalty: Penalty,
        starts: list[Floats],
        cold: bool,
        mapper: Mapper,
        roughly: float | None = None,
    ) -> Solution:
        """The lowest minimum that the starts lead to. A `cold` start is far from any."""
        if len(starts) == 1:
            return self._from_start(objective, penalty, cold, roughly, starts[0])
        runs = mapper(partial(self._from_start, objective, penalty, True, roughly), starts)
        # Rounding must not decide between equal optima, or the choice would depend on the machine.
        return min(runs, key=lambda run: (round(run.value, 8), not run.converged))

    def _from_start(
        self, objective: Objective, penalty: Penalty, cold: bool, roughly: float | None, start: Floats
    ) -> Solution:
        if cold and not objective.kernels.linear:
            # The wide prior keeps units from saturating before they have found their place.
            problem = Penalised(objective, penalty.softened(objective.sample))
            steps = (self.options.max_iter or DEFAULT_MAX_ITER) * (
                1 if objective.dense else _DESCENT_STEPS_PER_ITERATION
            )
            start = descend(problem, start, objective.sample.scale, steps, 1e-6).theta
        return solve(objective, penalty, start, self.options, roughly)


def minimising(name: str, options: FitOptions) -> Minimising:
    """The method of that name, which must be one that minimises a risk."""
    able = {other: kind for other in NAMES if issubclass(kind := method_class(other), Minimising)}
    if name not in able:
        raise FitError(f"method `{name}` has no risk function; {', '.join(able)} have")
    return able[name](options)


def terms_per_state(sample: Sample) -> float:
    """What ψ of one row costs: more than one term if hidden variables are summed out."""
    return max(1.0, sample.kernels.psi.summation.cost)


def with_hidden_terms(sample: Sample, states: float, remark: str) -> tuple[float, str]:
    each = terms_per_state(sample)
    return states * each, remark + f"; each state sums {describe_cost(each)} hidden terms" * (each > 1)
