"""`--method rm`: ratio matching."""

from __future__ import annotations

from lpsdsl.arrays import Floats
from lpsdsl.estimators.blockwise import blockwise
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.rm import RatioMatching
from lpsdsl.fitting.methods.minimising import Minimising
from lpsdsl.fitting.starts import pl_start


class Rm(Minimising):
    name, title = "rm", "ratio matching"
    sandwich = conditional = True

    def objective(self, sample: Sample) -> Objective:
        self.require(sample)
        return blockwise(sample, RatioMatching)

    def start(self, sample: Sample, penalty: Penalty) -> Floats:
        return pl_start(sample, penalty)


METHOD = Rm
