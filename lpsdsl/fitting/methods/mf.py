"""`--method mf`: naive mean field, a closed form for weak couplings."""

from __future__ import annotations

from lpsdsl.arrays import Floats
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.mf import mean_field, require_fully_pairwise
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.methods.closed_form import ClosedForm


class Mf(ClosedForm):
    name, title = "mf", "mean field"
    follows_empty_cells = False

    def cost(self, sample: Sample) -> tuple[float, str]:
        require_fully_pairwise(Margins(sample))
        return len(sample.patterns), "closed form, approximate"

    def theta(self, sample: Sample) -> Floats:
        return mean_field(sample)


METHOD = Mf
