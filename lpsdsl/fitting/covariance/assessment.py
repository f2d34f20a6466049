"""Each weight's status, and the covariance of the kind that suits the method."""

from __future__ import annotations

import numpy as np

from lpsdsl.estimators.objective import Objective
from lpsdsl.estimators.penalty import Penalised
from lpsdsl.estimators.scores import sandwich
from lpsdsl.fitting.covariance.dense import error_seconds, give_notice
from lpsdsl.fitting.covariance.flatness import from_hessian, without_hessian
from lpsdsl.fitting.covariance.replicates import replicate_fits
from lpsdsl.fitting.covariance.subsampling import on_subsamples
from lpsdsl.fitting.covariance.unobserved import with_unobserved
from lpsdsl.fitting.estimation import Estimate, Uncertainty
from lpsdsl.parallel.threads import side_by_side
from lpsdsl.solvers.symmetric import LARGE

MAX_COVARIANCE_WEIGHTS = 6_000
_MAX_COVARIANCE_WORK = 1e12
_FEWEST_ROWS_FOR_SANDWICH = 30
NO_DEGREES_OF_FREEDOM = "the rows lie within one cluster (in each stratum), and sampling error needs two to compare"


def _reason_for_none(fitted: Estimate, objective: Objective, is_sandwich: bool, work: float) -> str | None:
    sample, size = fitted.sample, fitted.sample.kernels.size
    if fitted.penalty.rate.any():
        return "a Laplace prior selects weights; use --bootstrap"
    if not fitted.solution.converged:
        return "the fit did not converge"
    if sample.patterns.design and sample.patterns.design.df == 0:
        return NO_DEGREES_OF_FREEDOM
    if is_sandwich and not sample.patterns.design and sample.resolution < _FEWEST_ROWS_FOR_SANDWICH:
        return f"the sandwich measures the spread between rows, and needs {_FEWEST_ROWS_FOR_SANDWICH} of them"
    if size > MAX_COVARIANCE_WEIGHTS or (
        work > _MAX_COVARIANCE_WORK * (10 if sample.is_long else 1) and not objective.dense
    ):
        return f"the covariance of {size:,} weights would take too much memory or time"
    return None


def without_formula(fitted: Estimate, withheld: str | None) -> Uncertainty:
    reason = withheld or f"`{fitted.method.name}` has no formula for them; use --bootstrap"
    return Uncertainty.none(without_hessian(fitted), reason)


def assess(fitted: Estimate, withheld: str | None, is_sandwich: bool, work: float) -> Uncertainty:
    """For the minimum of a risk. `withheld` is a reason to give no errors, and `work` the operations that they take."""
    sample, objective, solution = fitted.sample, fitted.objective, fitted.solution
    assert objective
    scored, source = objective, ""
    if (
        is_sandwich
        and not withheld
        and (subsampled := on_subsamples(objective, solution.theta, fitted.method.options.seed))
    ):
        (objective, scored), subsampled = subsampled, None
        work *= len(scored.sample.patterns) / len(sample.patterns)
        source = f", from {len(scored.sample.patterns):,} of the patterns and within 5%"
    reason = withheld or _reason_for_none(fitted, objective, is_sandwich, work)
    if not solution.converged or (reason and solution.hessian is None):
        return Uncertainty.none(with_unobserved(fitted, without_hessian(fitted)), reason)
    size, columns = sample.kernels.size, len(scored.sample.patterns) * is_sandwich
    if size >= LARGE and not reason:
        give_notice(f"Standard errors for {size:,} weights", error_seconds(size, columns))
    # The solver's last Hessian is a short step behind the estimate, which only a loose tolerance would show.
    # Or a curved ridge, which is flat only on its very crest.
    hessian, moved = solution.hessian, np.abs(solution.step * sample.scale).max(initial=0.0) > 1e-5
    if hessian is None or not objective.convex or (moved and not reason):
        hessian = Penalised(objective, fitted.penalty).at(solution.theta).hessian()
    flatness = with_unobserved(fitted, from_hessian(fitted, objective, hessian))
    if reason or flatness.inverse is None:
        return Uncertainty.none(flatness, reason)
    covariance, design, precision = flatness.inverse, sample.patterns.design, fitted.penalty.precision
    note, effect = "sandwich" + source if is_sandwich else "inverse Hessian", None
    spent = np.einsum("ij,ij->", covariance, hessian) - covariance.diagonal() @ precision if design else 0.0
    del hessian, objective
    if design or is_sandwich:
        with side_by_side():
            covariance, trace = sandwich(scored, solution.theta, covariance, precision)
        covariance /= sample.n
        effect = float(trace / spent) if spent > 0 else None
    else:
        covariance = covariance / sample.n
    undetermined = flatness.infinite | flatness.aliased
    if design:
        note = f"sandwich for the design, with t on {design.df:,} df"
    if (thetas := replicate_fits(fitted, undetermined)) is not None and design and design.replicates:
        prior = (flatness.inverse * precision) @ flatness.inverse / sample.n
        covariance = design.replicates.scale * (thetas - solution.theta).T @ (thetas - solution.theta) + prior
        note = f"fits under {len(thetas):,} replicate weights ({design.replicates.method}), with t on {design.df:,} df"
    rows = covariance[undetermined]
    covariance[undetermined] = covariance[:, undetermined] = np.nan
    return Uncertainty(
        flatness, covariance, note + ", with the prior" * bool(fitted.penalty.covers.any()), effect, rows, thetas
    )
