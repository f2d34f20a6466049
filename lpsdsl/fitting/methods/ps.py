"""`--method ps`: the plain pseudo-spherical divergence, which resists outliers."""

from __future__ import annotations

from lpsdsl.estimators.mle import exact_cost
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.ps import DEFAULT_GAMMA, PseudoSpherical, require_normaliser
from lpsdsl.fitting.methods.minimising import Minimising, terms_per_state


class Ps(Minimising):
    name, title = "ps", "pseudo-spherical divergence"
    sandwich = True

    @property
    def gamma(self) -> float:
        return DEFAULT_GAMMA if self.options.gamma is None else self.options.gamma

    @property
    def settings(self) -> str:
        return f"γ = {self.gamma:g}"

    def cost(self, sample: Sample) -> tuple[float, str]:
        require_normaliser(sample)
        kernels, each = sample.kernels, terms_per_state(sample)
        listed = exact_cost(sample) if kernels.linear else kernels.cells * sample.strata.count * each
        return listed + len(sample.patterns) * each, "robust to outliers"

    def objective(self, sample: Sample) -> PseudoSpherical:
        return PseudoSpherical(sample, self.gamma)


METHOD = Ps
