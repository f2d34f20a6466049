"""Runs one named method on a sample: its starts, its solver and, for `halo`, its scouts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError, some_of
from lpsdsl.estimators.cd import DEFAULT_STEPS, contrastive_divergence
from lpsdsl.estimators.halo import Halo
from lpsdsl.estimators.lps import LocalizedPS
from lpsdsl.estimators.mf import mean_field
from lpsdsl.estimators.mle import MaximumLikelihood, exact_cost
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.estimators.pmm import pseudo_moment_matching
from lpsdsl.estimators.ps import DEFAULT_GAMMA, PseudoSpherical
from lpsdsl.estimators.rm import RatioMatching
from lpsdsl.estimators.scouting import scout
from lpsdsl.fitting.options import WITH_RISK, FitOptions
from lpsdsl.fitting.starts import independent_start, past_empty_cells, random_start
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.lbfgs import descend
from lpsdsl.solvers.newton import minimize
from lpsdsl.solvers.problem import Settings, Solution

DEFAULT_TOL = 1e-10
DEFAULT_MAX_ITER = 200
_MOST_SCOUTING_ROUNDS = 15
_HASTY_TOL = 1e-3
# Without a whole Hessian, Newton steps are costly and only finish what L-BFGS has nearly done.
_DESCENT_STEPS_PER_ITERATION = 10


@dataclass(frozen=True, eq=False)
class Estimate:
    """`objective` is None for the methods that minimise none. `stray_mass` is what scouting left unexplained."""

    method: str
    solution: Solution
    penalty: Penalty
    objective: Objective | None = None
    starts: int = 1
    stray_mass: float = 0.0


def localization_obstacle(sample: Sample) -> str | None:
    """Why `lps` and `halo` do not apply, if they do not."""
    kernels = sample.kernels
    if reals := [variable.label for variable in kernels.variables if variable.domain.kind == "real"]:
        return f"compares rows that agree on the given variables, which a real one ({some_of(reals)}) rules out"
    if (sample.patterns.counts % 1 != 0).any():
        return "reads counts as repeats, so they must be whole numbers"
    return None


def require_localizable(sample: Sample, method: str) -> None:
    if obstacle := localization_obstacle(sample):
        raise FitError(f"`{method}` {obstacle}. Use `mle` or `pl`")


def make_objective(sample: Sample, options: FitOptions) -> Objective:
    method = options.method
    if method not in WITH_RISK:
        raise FitError(f"method `{method}` has no risk function; {', '.join(WITH_RISK)} have")
    if method in ("lps", "halo"):
        require_localizable(sample, method)
    if method == "lps":
        return LocalizedPS(sample, options.exponents)
    if method == "halo":
        return Halo(Neighbourhood(sample))
    if method == "ps":
        return PseudoSpherical(sample, DEFAULT_GAMMA if options.gamma is None else options.gamma)
    if method == "mle":
        return MaximumLikelihood(sample)
    return PseudoLikelihood(sample) if method == "pl" else RatioMatching(sample)


def solve(
    objective: Objective, penalty: Penalty, start: Floats, options: FitOptions, roughly: float | None = None
) -> Solution:
    """One run of Newton's method. `roughly` is a tolerance for a result that is only a start for another run."""
    sample, tol = objective.sample, roughly or options.tol or DEFAULT_TOL
    settings = Settings(
        scale=sample.scale,
        tol=tol,
        flat=tol if roughly or penalty.covers.all() else float(np.clip(1e-7 / sample.resolution, 1e-13, 1e-11)),
        max_iter=options.max_iter or DEFAULT_MAX_ITER,
        dense=objective.dense,
        reuse=objective.convex and objective.products_are_cheap and not penalty.rate.any(),
        convex=objective.convex,
        lasso=penalty.lasso,
    )
    return minimize(Penalised(objective, penalty), start, settings)


def estimate(
    sample: Sample, options: FitOptions, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map
) -> Estimate:
    """Fit by `options.method`, which is not `auto`. `mapper` runs the restarts."""
    rng = np.random.default_rng(options.seed)
    if options.method not in WITH_RISK:
        return Estimate(options.method, _direct(sample, options, penalty, start, rng), penalty)
    objective = make_objective(sample, options)
    if isinstance(objective, LocalizedPS) and not objective.exponents.alpha > 1 > objective.exponents.alpha_prime:
        raise FitError("a fit needs alpha > 1 > alpha-prime: with both on one side of 1 the minimum is at infinity")
    starts = _starts(objective, options, penalty, start, rng)
    # Scouting may change a large `halo` problem several times, so the first solves need not be exact.
    hasty = isinstance(objective, Halo) and not objective.dense
    if len(starts) == 1:
        solution = _from_start(objective, penalty, options, start is None, hasty, starts[0])
    else:
        runs = mapper(partial(_from_start, objective, penalty, options, True, hasty), starts)
        # Rounding must not decide between equal optima, or the choice would depend on the machine.
        solution = min(runs, key=lambda run: (round(run.value, 8), not run.converged))
    fitted = Estimate(options.method, solution, penalty, objective, len(starts))
    if hasty:
        fitted = _scouted(fitted, starts[0], options, rng, hasty=True)
        assert fitted.objective
        fitted = replace(fitted, solution=solve(fitted.objective, penalty, fitted.solution.theta, options))
    return _scouted(fitted, starts[0], options, rng, hasty=False) if isinstance(objective, Halo) else fitted


def _scouted(fitted: Estimate, first: Floats, options: FitOptions, rng: np.random.Generator, hasty: bool) -> Estimate:
    for rounds_left in range(_MOST_SCOUTING_ROUNDS, -1, -1):
        assert isinstance(fitted.objective, Halo)
        wider, stray_mass = scout(fitted.objective, fitted.solution.theta, rng)
        if wider is None or not rounds_left:
            break
        # A fit that has put nearly all its mass on a few stray patterns is a worse start than the first one was.
        start = min(fitted.solution.theta, first, key=lambda theta: wider.at(theta).value)
        solution = solve(wider, fitted.penalty, start, options, _HASTY_TOL if hasty else None)
        fitted = replace(fitted, objective=wider, solution=solution)
    return replace(fitted, stray_mass=stray_mass)


def _direct(
    sample: Sample, options: FitOptions, penalty: Penalty, start: Floats | None, rng: np.random.Generator
) -> Solution:
    if options.method == "cd":
        if start is None:
            start = _visible_start(sample, "cd", penalty) if sample.kernels.linear else random_start(sample, rng)
        sweeps, steps = options.sweeps or 1, options.max_iter or DEFAULT_STEPS
        return contrastive_divergence(sample, penalty, start, rng, sweeps, bool(options.persistent), steps)
    theta = pseudo_moment_matching(sample) if options.method == "pmm" else mean_field(sample)
    return Solution(theta, np.nan, True, 0, np.zeros(len(theta)))


def _visible_start(sample: Sample, method: str, penalty: Penalty) -> Floats:
    start: Floats
    if method == "pl":
        # A logistic loss is at its most curved at 0, so steps from there do not overshoot.
        start = np.zeros(sample.kernels.size)
    elif method == "lps" or sample.incomplete.any() or (method == "mle" and exact_cost(sample) <= 1 << 14):
        start = independent_start(sample)
    else:
        pl, zeros = PseudoLikelihood(sample), np.zeros(sample.kernels.size)
        start = solve(pl, penalty.softened(sample), zeros, FitOptions(max_iter=30), roughly=1e-2).theta
    return start if method in ("lps", "rm") else past_empty_cells(sample, penalty, start)


def _starts(
    objective: Objective,
    options: FitOptions,
    penalty: Penalty,
    start: Floats | None,
    rng: np.random.Generator,
) -> list[Floats]:
    sample, kernels = objective.sample, objective.kernels
    if objective.convex and (options.restarts or 0) > 1:
        raise FitError(
            f"--restarts would change nothing: for this model the risk of `{options.method}` has one minimum"
        )
    count = options.restarts
    if count is None:
        small = len(sample.patterns) * kernels.size <= 50_000 and kernels.size <= 100
        count = 1 if kernels.linear or start is not None else 10 if small else 3
    if start is None and kernels.linear:
        start = _visible_start(sample, options.method, penalty)
    given = [] if start is None else [start]
    return given + [random_start(sample, rng) for _ in range(max(count, 1) - len(given))]


def _from_start(
    objective: Objective, penalty: Penalty, options: FitOptions, cold: bool, hasty: bool, start: Floats
) -> Solution:
    if cold and not objective.kernels.linear:
        # The wide prior keeps units from saturating before they have found their place.
        steps = (options.max_iter or DEFAULT_MAX_ITER) * (1 if objective.dense else _DESCENT_STEPS_PER_ITERATION)
        problem = Penalised(objective, penalty.softened(objective.sample))
        start = descend(problem, start, objective.sample.scale, steps, 1e-6).theta
    return solve(objective, penalty, start, options, _HASTY_TOL if hasty else None)
