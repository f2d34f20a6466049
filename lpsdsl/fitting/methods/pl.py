"""`--method pl`: pseudo-likelihood."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.islands import require_connected
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.fitting.methods.minimising import Minimising
from lpsdsl.fitting.starts import past_empty_cells


class Pl(Minimising):
    name, title = "pl", "pseudo-likelihood"
    sandwich = conditional = True
    likelihood = "pseudo-likelihood"

    def cost(self, sample: Sample) -> tuple[float, str]:
        require_connected(sample, self.name)
        return super().cost(sample)

    def objective(self, sample: Sample) -> PseudoLikelihood:
        require_connected(sample, self.name)
        return PseudoLikelihood(sample)

    def start(self, sample: Sample, penalty: Penalty) -> Floats:
        # A logistic loss is at its most curved at 0, so steps from there do not overshoot.
        return past_empty_cells(sample, penalty, np.zeros(sample.kernels.size))


METHOD = Pl
