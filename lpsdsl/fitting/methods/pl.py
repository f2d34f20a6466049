"""`--method pl`: pseudo-likelihood."""

from __future__ import annotations

from functools import partial

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.budget import budget
from lpsdsl.compiler.tiles import PROTEIN_WEIGHTS
from lpsdsl.errors import Refusal
from lpsdsl.estimators.blockwise import blockwise
from lpsdsl.estimators.margins import unseen_cells
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.pairwise.risk import pseudo_likelihood
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.descent import can_descend, descended, descent_memory, is_nearly_deterministic, stays_rough
from lpsdsl.fitting.estimation import Estimate, Flatness, Uncertainty
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.methods.minimising import Minimising
from lpsdsl.fitting.starts import ising_start, past_empty_cells
from lpsdsl.parallel.tasks import Mapper

# From this size, tiles are quicker than Newton steps for variables of many levels.
_FEWEST_WEIGHTS_FOR_TILES = 500
_MOST_WEIGHTS_BY_BLOCKS = 20_000


class Pl(Minimising):
    name, title = "pl", "pseudo-likelihood"
    sandwich = conditional = True
    likelihood = "pseudo-likelihood"

    def objective(self, sample: Sample) -> Objective:
        self.require(sample)
        return blockwise(sample, pseudo_likelihood, partial(pseudo_likelihood, dtype=np.float32))

    def start(self, sample: Sample, penalty: Penalty) -> Floats:
        start = ising_start(sample, penalty)
        # A logistic loss is at its most curved at 0, so steps from there do not overshoot.
        return past_empty_cells(sample, penalty, np.zeros(sample.kernels.size) if start is None else start)

    def memory(self, sample: Sample, penalty: Penalty) -> float:
        if _descends(sample, penalty):
            return descent_memory(sample, self.options)
        # Newton steps hold several arrays of all moves from all rows.
        return super().memory(sample, penalty) + 50.0 * sample.kernels.columns.count * len(sample.pilot.patterns)

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        if not _descends(sample, penalty) or (self.options.restarts or 0) > 1:
            return super().fit(sample, penalty, start, mapper)
        return Estimate(self, sample, descended(sample, penalty, start, self.options), penalty, self.objective(sample))

    def goodness(self, fitted: Estimate, df_model: int) -> Goodness:
        # The likelihood would take an ignored gap for an unknown letter.
        return Goodness(df_model) if fitted.sample.has_gaps else super().goodness(fitted, df_model)

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        kernels = fitted.sample.kernels
        if kernels.ignores_gaps:
            reason = "there is no formula for them where gaps are ignored"
        elif fitted.sample.has_gaps:
            flatness = Flatness(unseen_cells(fitted.sample, ~fitted.penalty.covers), np.zeros(kernels.size, bool))
            return Uncertainty.none(
                flatness, withheld or "a formula would take imputed cells for data; use --bootstrap"
            )
        elif stays_rough(kernels, self.options) and fitted.penalty.covers.all():
            reason = f"the covariance of {kernels.size:,} weights would take too much memory"
        elif fitted.penalty.covers.all() and is_nearly_deterministic(fitted.sample):
            reason = "so many pairs of levels never occur that their weights rest on the prior, which a sandwich misses"
        else:
            return super().uncertainty(fitted, withheld)
        # Under their priors all weights are finite and determined.
        return Uncertainty.none(Flatness(*np.zeros((2, kernels.size), bool)), withheld or reason)


def _descends(sample: Sample, penalty: Penalty) -> bool:
    """Whether L-BFGS over tiles fits this model, rather than Newton's method."""
    if not sample.has_gaps:
        return _gains_by_tiles(sample) and can_descend(sample, penalty)
    if not can_descend(sample, penalty):
        cause = "ignores gaps only in a model of `each` and `pairs` over most sites, with normal priors"
        raise Refusal(Pl.name, cause, "Leave out --ignore-gaps")
    return True


def _gains_by_tiles(sample: Sample) -> bool:
    """Tiles hold all the rows at once, so on long data they serve only what Newton's method is far too slow for."""
    kernels = sample.kernels
    many_levelled = kernels.columns.count > 2 * len(kernels.variables)
    if sample.is_long and not (many_levelled and kernels.size > _MOST_WEIGHTS_BY_BLOCKS):
        return False
    return budget().pays(kernels.size - 1, _FEWEST_WEIGHTS_FOR_TILES if many_levelled else PROTEIN_WEIGHTS)


METHOD = Pl
