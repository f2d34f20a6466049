"""`--method mle`: exact maximum likelihood."""

from __future__ import annotations

from lpsdsl.arrays import Floats
from lpsdsl.estimators.blockwise import blockwise
from lpsdsl.estimators.markov import MarkovLikelihood
from lpsdsl.estimators.mle import exact_cost, likelihood, require_exact
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.pairwise.kinetic import KineticRisk, are_regressions
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.methods.minimising import Minimising, terms_per_state
from lpsdsl.fitting.starts import independent_start, past_empty_cells


class Mle(Minimising):
    name, title = "mle", "exact maximum likelihood"
    maximises_likelihood = True
    likelihood = "likelihood"

    def cost(self, sample: Sample) -> tuple[float, str]:
        require_exact(sample, self.name)
        return exact_cost(sample) + len(sample.patterns) * terms_per_state(sample), "exact"

    def objective(self, sample: Sample) -> Objective:
        if are_regressions(sample):
            return blockwise(sample, KineticRisk)
        return MarkovLikelihood(sample) if sample.is_markov else likelihood(sample)

    def start(self, sample: Sample, penalty: Penalty) -> Floats:
        if sample.has_gaps or exact_cost(sample) <= 1 << 14 or are_regressions(sample):
            return past_empty_cells(sample, penalty, independent_start(sample))
        return super().start(sample, penalty)

    def covariance_work(self, sample: Sample) -> float:
        return sample.kernels.size * 100 * exact_cost(sample)


METHOD = Mle
