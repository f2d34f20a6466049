"""Fits a pairwise model of many-levelled variables by pseudo-likelihood, without the large arrays of Newton steps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.tiles import PROTEIN_WEIGHTS, has_tiles, is_protein_sized
from lpsdsl.errors import FitError, Refusal
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.centred import CentredProblem
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.solving import DEFAULT_TOL
from lpsdsl.fitting.covariance.assessment import MAX_COVARIANCE_WEIGHTS
from lpsdsl.fitting.estimation import Method
from lpsdsl.fitting.options import FitOptions, flag
from lpsdsl.parallel.threads import side_by_side
from lpsdsl.solvers.lbfgs import descend
from lpsdsl.solvers.problem import Point, Solution

_MOST_STEPS = 2_000
# A rough fit stops once all further steps can gain at most this share of its value. A smaller model can afford less.
_GAP_SHARE, _GAP_SHARE_PER_WEIGHT = 5e-4, 5e-10
# Where double precision follows, single precision goes on until its rounding shows.
_ROUNDING_SHARE = 1e-8
# Where variables nearly determine each other, the last digits take thousands of steps. Unless --tol is given, such a
# fit ends once a stretch of steps gains so little in its total that no weight has a fifth of a standard error to go.
_MANY_STEPS, _STRETCH, _NEGLIGIBLE_GAIN = 300, 60, 0.01
_FEWEST_WEIGHTS, _EMPTY_SHARE = 2_000, 0.1
# The steps that L-BFGS remembers.
_SHORT_HISTORY, _USUAL_HISTORY = 4, 30


def require_skipping(method: type[Method], options: FitOptions) -> None:
    """Anything else would drop the sequences with gaps, or take a gap for an unknown letter."""
    if method.name != "pl":
        raise Refusal(method.name, "cannot ignore gaps", "Use `pl`, or leave out --ignore-gaps")
    if given := [flag(name) for name in ("select", "missing", "restarts") if getattr(options, name)]:
        raise FitError(f"--ignore-gaps does not go with {given[0]}")


def is_nearly_deterministic(sample: Sample) -> bool:
    """Whether a large table of many-levelled variables lacks many pairs of levels that chance would have given it.

    Its couplings are then nearly rules, which rest on the prior and take very many steps to fit.
    """
    kernels, sizes = sample.kernels, sample.kernels.sizes[sample.kernels.visible]
    if not (kernels.size > _FEWEST_WEIGHTS and 3 * len(sizes) < sizes.sum() <= 1_000 and has_tiles(kernels)):
        return False
    margins = Margins(sample.pilot)
    answered = margins.by_variable(margins.joint)
    by_chance = sample.pilot.n * answered * answered.T > 5 * margins.by_variable(answered.T)
    expected = by_chance & (margins.variable != margins.variable[:, None])
    return bool(np.count_nonzero(margins.joint[expected] == 0) > _EMPTY_SHARE * expected.sum())


def only_pl_serves(kernels: Kernels) -> str | None:
    """Why `auto` need look at no other method, if it need not."""
    if kernels.ignores_gaps:
        return "gaps are ignored"
    if is_protein_sized(kernels):
        return f"with {kernels.size:,} weights, no other method is quick enough"
    if kernels.linear and kernels.variables[0].site:
        return "it is the usual method for an alignment, and the usual priors are tuned to it"
    return None


def can_descend(sample: Sample, penalty: Penalty) -> bool:
    """Whether the model has tiles, and its minimum is sure to be finite and single.

    That takes a normal prior on every coupling, and on the main effects too unless every state occurs.
    """
    kernels, structure = sample.kernels, sample.kernels.structure
    if not has_tiles(kernels) or penalty.rate.any():
        return False
    unpenalised = structure.free[penalty.precision == 0]
    if (structure.expansion.monomials[structure.expansion.monomial[unpenalised], 1] >= 0).any():
        return False
    return not len(unpenalised) or sample.has_every_state


def stays_rough(kernels: Kernels, options: FitOptions) -> bool:
    """Whether the fit may stop early: a Potts model too large for standard errors does, unless --tol is given."""
    potts = not any(variable.domain.has_reference for variable in kernels.variables)
    return potts and kernels.size > MAX_COVARIANCE_WEIGHTS and options.tol is None


def descent_memory(sample: Sample, options: FitOptions) -> float:
    """In bytes: the solver's vectors, the tiles' places, and the predictors and targets of each cell of the data."""
    kernels = sample.kernels
    vectors = 2 * (_SHORT_HISTORY if kernels.size > PROTEIN_WEIGHTS else _USUAL_HISTORY) + 10
    each = 4 if stays_rough(kernels, options) else 8
    cells = len(sample.patterns) * len(kernels.variables)
    return each * vectors * kernels.size + 8 * kernels.columns.count**2 + (20 + 4 * each) * cells


def descended(sample: Sample, penalty: Penalty, start: Floats | None, options: FitOptions) -> Solution:
    """L-BFGS in single precision and then, unless that is enough for a fit that `stays_rough`, in double."""
    size, rough = sample.kernels.size, stays_rough(sample.kernels, options)
    steps, history = options.max_iter or _MOST_STEPS, _SHORT_HISTORY if size > PROTEIN_WEIGHTS else _USUAL_HISTORY
    gap_share = min(_GAP_SHARE, _GAP_SHARE_PER_WEIGHT * size)

    values: list[float] = []

    def creeps(point: Point) -> bool:
        values.append(point.value * sample.n)
        return options.tol is None and len(values) > _MANY_STEPS and values[-_STRETCH] - values[-1] < _NEGLIGIBLE_GAIN

    def at_minimum(point: Point, promised: float) -> bool:
        # A quasi-Newton step promises less than is left to gain.
        return creeps(point) or promised < (options.tol or DEFAULT_TOL) / 100

    def near(point: Point, promised: float) -> bool:
        allowed = gap_share * point.value
        return promised <= allowed / 2 and problem.gap(point) <= allowed

    def at_rounding(point: Point, promised: float) -> bool:
        return creeps(point) or promised <= _ROUNDING_SHARE * point.value

    with side_by_side() as mapper:
        problem = CentredProblem(sample, penalty, np.float32, mapper)
        first = problem.start() if start is None else problem.shifted(start, 1)
        solution = descend(problem, first, 1.0, steps, near if rough else at_rounding, history)
        if not (rough and solution.converged) and (spent := solution.iterations) < steps:
            problem = CentredProblem(sample, penalty, np.float64, mapper)
            enough = near if rough else at_minimum
            solution = descend(problem, solution.theta.astype(float), 1.0, steps - spent, enough, history)
            solution = replace(solution, iterations=spent + solution.iterations)
    return replace(solution, theta=problem.shifted(solution.theta, -1).astype(float))
