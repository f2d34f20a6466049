"""When the localized estimators can be trusted, and what `auto` runs otherwise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.halo import Halo
from lpsdsl.estimators.mle import CHEAP_COST, exact_cost
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalised
from lpsdsl.fitting.estimation import Estimate, localization_obstacle
from lpsdsl.solvers.directions import DenseSystem, IterativeSystem

# docs/estimators.md gives the simulations behind these.
LPS_ROWS = 0.985
LPS_SPACE = 0.9
LPS_BIAS_PER_WEIGHT = 0.1
HALO_ROWS = 0.985
HALO_PATTERNS = 0.9
MOST_INCOMPLETE = 0.05


def _percent(share: float) -> str:
    return f"{np.floor(share * 1000 + 1e-9) / 10:g}%"


@dataclass(frozen=True)
class Coverage:
    """How densely the patterns lie."""

    patterns: int
    weights: int
    space_share: float
    rows_seen_once: float
    rows_with_neighbour: float
    patterns_with_neighbour: float

    @classmethod
    def of(cls, sample: Sample) -> Coverage:
        near, counts = Neighbourhood(sample).has_neighbour, sample.patterns.counts
        space = len(counts) / (sample.kernels.cells * sample.strata.count)
        once, rows = float(sample.shares @ (counts == 1)), float(sample.shares @ near)
        return cls(len(counts), sample.kernels.size, space, once, rows, float(near.mean()))

    def _too_few_rows(self, needed: float) -> str | None:
        if self.rows_seen_once > 1 - 1e-12:
            return "no row occurs twice"
        if self.rows_with_neighbour < needed:
            return f"only {_percent(self.rows_with_neighbour)} of the rows have an observed neighbour"
        return None

    @property
    def against_lps(self) -> str | None:
        if too_few := self._too_few_rows(LPS_ROWS):
            return too_few
        if self.patterns < 2 * self.weights and self.space_share < LPS_SPACE:
            return f"there are only {self.patterns:,} patterns for {self.weights:,} weights"
        return None

    @property
    def against_halo(self) -> str | None:
        if self.rows_with_neighbour < HALO_ROWS:
            return self._too_few_rows(HALO_ROWS)
        if self.patterns_with_neighbour < HALO_PATTERNS:
            return f"only {_percent(self.patterns_with_neighbour)} of the patterns have an observed neighbour"
        return None


def against_lps_estimate(sample: Sample, fitted: Estimate) -> str | None:
    """Measures the localization bias as the distance that a Newton step on the `halo` risk would go."""
    halo, theta, lasso = Halo(Neighbourhood(sample)), fitted.solution.theta, fitted.penalty.lasso
    if len(theta) == 0:
        return None
    problem = Penalised(halo, fitted.penalty)
    point = problem.at(theta)
    slope = lasso.slope(theta, point.gradient) if lasso else point.gradient
    system: DenseSystem | IterativeSystem
    if halo.dense:
        system = DenseSystem(point, sample.scale, halo.convex)
    else:
        system = IterativeSystem(point, sample.scale, problem.preconditioner(point, True), True, 0.0)
    bias = -sample.n * float(slope @ system.solve(slope, None, 0.0)) / len(theta)
    if not bias < LPS_BIAS_PER_WEIGHT:
        return f"its bias from unseen patterns is about {np.sqrt(bias):.2g} standard errors per weight"
    return None


def exact_is_cheap(sample: Sample) -> bool:
    return exact_cost(sample) <= CHEAP_COST and sample.kernels.has_psi


def beyond_lps(sample: Sample, coverage: Coverage | None) -> tuple[str, str]:
    """The method for data that `lps` cannot be trusted on, and why. `coverage` is None where `halo` does not apply."""
    if not sample.kernels.has_psi:
        return "cd", "the hidden variables are too entangled to sum out"
    if exact_is_cheap(sample):
        return "mle", "the exact likelihood is cheap"
    if coverage is None:
        return "pl", "the exact likelihood is costly"
    if against := coverage.against_halo:
        return "pl", f"the exact likelihood is costly, and for `halo` {against}"
    near = _percent(coverage.rows_with_neighbour)
    return "halo", f"the exact likelihood is costly, and {near} of the rows have an observed neighbour"


def coverage_of(sample: Sample) -> Coverage | None:
    return None if localization_obstacle(sample) else Coverage.of(sample)


def sparse_warning(method: str, cause: str, better: str) -> LpsdslWarning:
    harm = "its weights are biased" if method == "lps" else "its weights may be far less accurate than they could be"
    message = f"The data is too sparse for `{method}`: {cause}, so {harm}. Use `--method {better}`."
    return LpsdslWarning("sparse-patterns", message)
