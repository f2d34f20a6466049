"""`--method mf`: naive mean field, a closed form for weak couplings."""

from __future__ import annotations

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.mf import mean_field, require_fully_pairwise
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.checks.reliability import approximation_warning
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods.base import WithoutFormula
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution


class Mf(WithoutFormula):
    name, title = "mf", "mean field"
    iterates = follows_empty_cells = False

    def cost(self, sample: Sample) -> tuple[float, str]:
        require_fully_pairwise(Margins(sample))
        return len(sample.patterns), "closed form, approximate"

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        return Estimate(self, sample, Solution.exact(mean_field(sample)), penalty)

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        return approximation_warning(fitted)


METHOD = Mf
