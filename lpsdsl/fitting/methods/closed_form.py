"""What the closed forms share."""

from __future__ import annotations

from abc import abstractmethod

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.checks.reliability import approximation_warning
from lpsdsl.fitting.covariance.assessment import without_formula
from lpsdsl.fitting.estimation import Estimate, Method, Uncertainty
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution


class ClosedForm(Method):
    iterates = False

    @abstractmethod
    def theta(self, sample: Sample) -> Floats: ...

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        return Estimate(self, sample, Solution.exact(self.theta(sample)), penalty)

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        return approximation_warning(fitted)

    def prior_advice(self, prior: str) -> str:
        return f"{prior}, with --method pl, since `{self.name}` takes none"

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        return without_formula(fitted, withheld)
