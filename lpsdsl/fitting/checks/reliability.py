"""Whether a method serves a model, and the method to advise where one does not."""

from __future__ import annotations

from lpsdsl.compiler.tiles import is_protein_sized
from lpsdsl.errors import LpsdslWarning, Refusal
from lpsdsl.estimators.blockwise import blockwise
from lpsdsl.estimators.mcmle import cost
from lpsdsl.estimators.mle import exact_is_affordable
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.estimators.pairwise.risk import pseudo_likelihood
from lpsdsl.estimators.penalty import Penalised
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.goodness import exact_is_cheap
from lpsdsl.progress import duration
from lpsdsl.sampling.allocation import chain_count
from lpsdsl.solvers.directions import DenseSystem, IterativeSystem, System

# Of processor time.
_MOST_SECONDS = 7_200


def squared_distance(objective: Objective, fitted: Estimate) -> float:
    """How far a Newton step on `objective` would move the estimate, in squared standard errors per weight."""
    sample, theta, lasso = objective.sample, fitted.solution.theta, fitted.penalty.lasso
    if len(theta) == 0:
        return 0.0
    problem = Penalised(objective, fitted.penalty)
    point = problem.at(theta)
    face = lasso.face(theta, point.gradient) if lasso else None
    slope = face.slope if face else point.gradient
    system: System
    if objective.dense:
        system = DenseSystem(point.hessian(), sample.scale, objective.convex)
    else:
        system = IterativeSystem(point.product, sample.scale, problem.preconditioner(point, True), True, 0.0)
    step = system.solve(slope, face.free if face else None, 0.0)
    return abs(sample.patterns.effective_total * float(slope @ step)) / len(theta)


def approximation_warning(fitted: Estimate) -> LpsdslWarning | None:
    """A closed form that is only an approximation stays wrong however much data there is."""
    sample = fitted.sample
    if squared_distance(blockwise(sample, pseudo_likelihood), fitted) < 1:
        return None
    message = (
        f"The couplings are too strong for `{fitted.method.name}`: the error of its approximation is larger than "
        f"the sampling error. Use `--method {likelihood_method(sample) or 'pl'}`."
    )
    return LpsdslWarning("poor-approximation", message)


def require_connected(sample: Sample, method: str) -> None:
    """For the methods that compare a row only with those that differ from it in one variable."""
    space = sample.kernels.space
    if not space.connected:
        rules = space.describe([group for group in space.groups if not group.connected])
        cause = f"changes one variable at a time, which may not lead from one row to another under {rules}"
        if exact_is_affordable(sample):
            raise Refusal(method, cause, "Use `--method mle`")
        raise Refusal(method, cause, f"Use `--method {'mcmle' if space.can_draw else 'lps'}`, without --select")


def sampling_cost(sample: Sample) -> tuple[float, str]:
    """`Method.cost` of `mcmle`."""
    seconds = cost.seconds(sample)
    if seconds > _MOST_SECONDS:
        cause = (
            f"would take about {duration(seconds)} to sample {sample.kernels.size:,} weights for {sample.n:,.0f} rows"
        )
        raise Refusal("mcmle", cause, "Use `pl`, which fits each variable given the others, or a smaller model")
    return float(chain_count(sample.kernels) * len(sample.kernels.modelled)), "sampled"


def sampling_obstacle(sample: Sample) -> str | None:
    """Why `mcmle` would refuse this model, if it would."""
    try:
        sampling_cost(sample)
    except Refusal as refusal:
        return refusal.cause
    return None


def likelihood_method(sample: Sample) -> str | None:
    """The method that reaches the maximum of the likelihood here, if either can."""
    if sample.kernels.ignores_gaps:
        return None
    if is_protein_sized(sample.kernels):
        return "mcmle"
    if exact_is_cheap(sample):
        return "mle"
    return None if sampling_obstacle(sample) else "mcmle"
