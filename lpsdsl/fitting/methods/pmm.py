"""`--method pmm`: pseudo-moment matching, a closed form that is exact on trees."""

from __future__ import annotations

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.pmm import pseudo_moment_matching
from lpsdsl.fitting.checks.reliability import approximation_warning
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods.base import WithoutFormula
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution


class Pmm(WithoutFormula):
    name, title = "pmm", "pseudo-moment matching"
    iterates = False

    def cost(self, sample: Sample) -> tuple[float, str]:
        Margins(sample).linked(self.name)
        return len(sample.patterns), "closed form, approximate unless the graph is a tree"

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        return Estimate(self, sample, Solution.exact(pseudo_moment_matching(sample)), penalty)

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        return None if fitted.sample.kernels.statistics.is_forest else approximation_warning(fitted)


METHOD = Pmm
