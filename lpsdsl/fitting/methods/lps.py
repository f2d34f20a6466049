"""`--method lps`: the localized pseudo-spherical divergence."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.estimators.halo import Halo
from lpsdsl.estimators.lps import Exponents, LocalizedPS
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.checks.coverage import Coverage, require_localizable, sparse_warning
from lpsdsl.fitting.checks.reliability import likelihood_method, squared_distance
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods.minimising import Minimising, with_hidden_terms
from lpsdsl.fitting.starts import independent_start
from lpsdsl.parallel.tasks import Mapper

# docs/measurements/accuracy.md gives the simulations behind this. It is in squared standard errors per weight.
TOLERATED_BIAS = 0.1


class Lps(Minimising):
    name, title = "lps", "localized pseudo-spherical divergence"
    localized = True

    @property
    def exponents(self) -> Exponents:
        return Exponents.of(self.options.alpha, self.options.alpha_prime, self.options.gamma)

    @property
    def settings(self) -> str:
        exponents = self.exponents
        return f"α = {exponents.alpha:g}, α′ = {exponents.alpha_prime:g}, γ = {exponents.gamma:.4g}"

    def cost(self, sample: Sample) -> tuple[float, str]:
        require_localizable(sample, self.name)
        return with_hidden_terms(sample, len(sample.patterns), "the observed patterns")

    def objective(self, sample: Sample) -> LocalizedPS:
        require_localizable(sample, self.name)
        return LocalizedPS(sample, self.exponents)

    def start(self, sample: Sample, penalty: Penalty) -> Floats:
        return independent_start(sample)

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        if not self.exponents.alpha > 1 > self.exponents.alpha_prime:
            raise FitError("a fit needs alpha > 1 > alpha-prime: with both on one side of 1 the minimum is at infinity")
        return super().fit(sample, penalty, start, mapper)

    def doubt(self, fitted: Estimate) -> LpsdslWarning | None:
        coverage = Coverage.of(fitted.sample)
        if cause := coverage.against_lps or measured_bias(fitted):
            return sparse_warning(self.name, cause, "Its weights are biased", likelihood_method(fitted.sample) or "pl")
        return None

    def bias(self, warnings: Iterable[LpsdslWarning]) -> str | None:
        doubted = any(warning.code == "sparse-patterns" for warning in warnings)
        return "the bias of `lps` on this data would make its intervals wrong" if doubted else None

    def at_maximum(self, fitted: Estimate) -> bool:
        return fitted.solution.converged and not fitted.doubt


def measured_bias(fitted: Estimate) -> str | None:
    """How far `halo`, which lacks the bias, would move the estimate; None if that is negligible."""
    bias = squared_distance(Halo(Neighbourhood(fitted.sample)), fitted)
    if bias < TOLERATED_BIAS:
        return None
    return f"the bias is about {np.sqrt(bias):,.{2 if bias < 1 else 1}f} standard errors per weight"


METHOD = Lps
