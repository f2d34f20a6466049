"""`--method pmm`: pseudo-moment matching, a closed form that is exact on trees."""

from __future__ import annotations

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pmm import pseudo_moment_matching
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods.closed_form import ClosedForm


class Pmm(ClosedForm):
    name, title = "pmm", "pseudo-moment matching"

    def cost(self, sample: Sample) -> tuple[float, str]:
        Margins(sample).linked(self.name)
        return len(sample.patterns), "closed form, approximate unless the graph is a tree"

    def theta(self, sample: Sample) -> Floats:
        return pseudo_moment_matching(sample)

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        return None if fitted.sample.kernels.statistics.is_forest else super().warning(fitted)


METHOD = Pmm
