"""`--method cd`: contrastive divergence."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import counted
from lpsdsl.estimators.cd import CHAINS, DEFAULT_STEPS, contrastive_divergence
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.covariance.assessment import without_formula
from lpsdsl.fitting.estimation import Estimate, Method, Uncertainty
from lpsdsl.fitting.methods.minimising import moves_per_row
from lpsdsl.fitting.starts import past_empty_cells, pl_start, random_start
from lpsdsl.parallel.tasks import Mapper


class Cd(Method):
    name, title = "cd", "contrastive divergence"

    @property
    def settings(self) -> str:
        return counted(self.options.sweeps or 1, "sweep") + ", persistent" * bool(self.options.persistent)

    def cost(self, sample: Sample) -> tuple[float, str]:
        moves = moves_per_row(sample.kernels) + len(sample.kernels.hidden)
        return CHAINS * moves, f"{DEFAULT_STEPS:,} stochastic steps"

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        options, rng = self.options, np.random.default_rng(self.options.seed)
        if start is None and sample.kernels.linear:
            start = past_empty_cells(sample, penalty, pl_start(sample, penalty))
        elif start is None:
            start = random_start(sample, rng)
        sweeps, steps = options.sweeps or 1, options.max_iter or DEFAULT_STEPS
        solution = contrastive_divergence(sample, penalty, start, rng, sweeps, bool(options.persistent), steps)
        return Estimate(self, sample, solution, penalty)

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        return without_formula(fitted, withheld)


METHOD = Cd
