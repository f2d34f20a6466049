"""When the localized estimators can be trusted, and what `auto` runs otherwise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.elimination.ordering import connected_groups, edges_of, graph_of
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.halo import Halo
from lpsdsl.estimators.mle import CHEAP_COST, MaximumLikelihood, exact_cost, exact_is_affordable
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalised
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.estimators.scouting import stray_height
from lpsdsl.fitting.estimation import Estimate, localization_obstacle
from lpsdsl.solvers.directions import DenseSystem, IterativeSystem

# docs/estimators.md gives the simulations behind these.
LPS_ROWS = 0.985
LPS_SPACE = 0.9
LPS_BIAS_PER_WEIGHT = 0.1
HALO_ROWS = 0.97
HALO_PATTERNS = 0.8
MOST_INCOMPLETE = 0.05
# A local fit is doubted if it loses this much log-likelihood per row, or has a mode this far above the data.
_TOLERATED_LOSS = 0.05
_TOLERATED_HEIGHT = 1.0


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


def _squared_distance(objective: Objective, fitted: Estimate) -> float:
    """How far a Newton step on `objective` would move the estimate, in squared standard errors per weight."""
    sample, theta, lasso = objective.sample, fitted.solution.theta, fitted.penalty.lasso
    if len(theta) == 0:
        return 0.0
    problem = Penalised(objective, fitted.penalty)
    point = problem.at(theta)
    slope = lasso.slope(theta, point.gradient) if lasso else point.gradient
    system: DenseSystem | IterativeSystem
    if objective.dense:
        system = DenseSystem(point, sample.scale, objective.convex)
    else:
        system = IterativeSystem(point, sample.scale, problem.preconditioner(point, True), True, 0.0)
    step = system.solve(slope, lasso.free(theta, slope) if lasso else None, 0.0)
    return abs(sample.n * float(slope @ step)) / len(theta)


def against_lps_estimate(sample: Sample, fitted: Estimate) -> str | None:
    bias = _squared_distance(Halo(Neighbourhood(sample)), fitted)
    if bias < LPS_BIAS_PER_WEIGHT:
        return None
    return f"the bias is about {np.sqrt(bias):,.{2 if bias < 1 else 1}f} standard errors per weight"


def closed_form_doubt(sample: Sample, fitted: Estimate) -> LpsdslWarning | None:
    """Mean field, and pseudo-moment matching off a tree, stay wrong however much data there is."""
    graph = graph_of(sample.kernels.visible.tolist(), edges := edges_of(sample.kernels.columns.scopes))
    if fitted.method == "pmm" and len(edges) + len(list(connected_groups(graph))) == len(graph):
        return None
    if _squared_distance(PseudoLikelihood(sample), fitted) < 1:
        return None
    message = (
        f"The couplings are too strong for `{fitted.method}`: the error of its approximation is larger than "
        f"the sampling error. Use `--method {beyond_lps(sample, None)[0]}`."
    )
    return LpsdslWarning("poor-approximation", message)


def local_doubt(sample: Sample, fitted: Estimate, seed: int) -> LpsdslWarning | None:
    """A fit to conditionals near the data can be right about each weight, yet put its mass somewhere else."""
    kernels = sample.kernels
    if not (kernels.has_psi and fitted.solution.converged):
        return None
    if exact_is_cheap(sample) and kernels.linear:
        distance = _squared_distance(MaximumLikelihood(sample), fitted)
        if distance < 1 or distance * kernels.size / (2 * sample.n) < _TOLERATED_LOSS:
            return None
        sign = "the means of its statistics are far from the data's"
    elif stray_height(sample, fitted.solution.theta, np.random.default_rng(seed)) > _TOLERATED_HEIGHT:
        sign = "it has a mode, far from the data, that is more likely than any observed row"
    else:
        return None
    better = "mle" if exact_is_affordable(sample) else "cd --persistent"
    message = (
        f"This `{fitted.method}` fit describes each variable given the others, but not whole rows: {sign}. "
        f"Its samples, queries and likelihood will be wrong; for those use `--method {better}`."
    )
    return LpsdslWarning("misplaced-mass", message)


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
    harm = "Its weights are biased" if method == "lps" else "Its weights may be far less accurate than they could be"
    message = f"`{method}` needs denser patterns than this data has: {cause}. {harm}; use `--method {better}`."
    return LpsdslWarning("sparse-patterns", message)
