"""Checks of a fit that did not maximise the likelihood, and the method to advise where one fails."""

from __future__ import annotations

import numpy as np

from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.mle import MaximumLikelihood, exact_is_affordable
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalised
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.estimators.scouting import stray_height
from lpsdsl.fitting.coverage import Coverage, percent
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.goodness import exact_is_cheap
from lpsdsl.solvers.directions import DenseSystem, IterativeSystem

# A local fit is doubted if it loses this much log-likelihood per row, or has a mode this far above the data.
_TOLERATED_LOSS = 0.05
_TOLERATED_HEIGHT = 1.0


def squared_distance(objective: Objective, fitted: Estimate) -> float:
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


def approximation_doubt(fitted: Estimate) -> LpsdslWarning | None:
    """A closed form that is only an approximation stays wrong however much data there is."""
    sample = fitted.sample
    if squared_distance(PseudoLikelihood(sample), fitted) < 1:
        return None
    message = (
        f"The couplings are too strong for `{fitted.method.name}`: the error of its approximation is larger than "
        f"the sampling error. Use `--method {safer_method(sample, None)[0]}`."
    )
    return LpsdslWarning("poor-approximation", message)


def local_doubt(fitted: Estimate) -> LpsdslWarning | None:
    """A fit to conditionals near the data can be right about each weight, yet put its mass somewhere else."""
    sample, kernels, seed = fitted.sample, fitted.sample.kernels, fitted.method.options.seed
    if not (kernels.has_psi and fitted.solution.converged):
        return None
    if exact_is_cheap(sample) and kernels.linear:
        distance = squared_distance(MaximumLikelihood(sample), fitted)
        if distance < 1 or distance * kernels.size / (2 * sample.n) < _TOLERATED_LOSS:
            return None
        sign = "the means of its statistics are far from the data's"
    elif stray_height(sample, fitted.solution.theta, np.random.default_rng(seed)) > _TOLERATED_HEIGHT:
        sign = "it has a mode, far from the data, that is more likely than any observed row"
    else:
        return None
    better = "mle" if exact_is_affordable(sample) else "cd --persistent"
    message = (
        f"This `{fitted.method.name}` fit describes each variable given the others, but not whole rows: {sign}. "
        f"Its samples, queries and likelihood will be wrong; for those use `--method {better}`."
    )
    return LpsdslWarning("misplaced-mass", message)


def safer_method(sample: Sample, coverage: Coverage | None) -> tuple[str, str]:
    """The method for data that `lps` cannot be trusted on, and why. `coverage` is None where `halo` does not apply."""
    if not sample.kernels.has_psi:
        return "cd", "the hidden variables are too entangled to sum out"
    if exact_is_cheap(sample):
        return "mle", "the exact likelihood is cheap"
    if coverage is None:
        return "pl", "the exact likelihood is costly"
    if against := coverage.against_halo:
        return "pl", f"the exact likelihood is costly, and for `halo` {against}"
    near = percent(coverage.rows_with_neighbour)
    return "halo", f"the exact likelihood is costly, and {near} of the rows have an observed neighbour"
