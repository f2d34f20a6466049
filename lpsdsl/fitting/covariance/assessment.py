"""Each weight's status, and the covariance of the kind that suits the method."""

from __future__ import annotations

import numpy as np

from lpsdsl.estimators.local import LocalObjective
from lpsdsl.estimators.objective import Objective
from lpsdsl.estimators.penalty import Penalised
from lpsdsl.fitting.covariance.dense import LARGE, error_seconds, give_notice, sandwich_of_roots
from lpsdsl.fitting.covariance.flatness import from_hessian, without_hessian
from lpsdsl.fitting.covariance.unobserved import with_unobserved
from lpsdsl.fitting.estimation import Estimate, Uncertainty
from lpsdsl.inference.design import design_covariance

MAX_COVARIANCE_WEIGHTS = 6_000
_MAX_COVARIANCE_WORK = 1e12
_FEWEST_ROWS_FOR_SANDWICH = 30
NO_DEGREES_OF_FREEDOM = "the rows lie within one cluster (in each stratum), and sampling error needs two to compare"


def _reason_for_none(fitted: Estimate, objective: Objective, sandwich: bool, work: float) -> str | None:
    sample, size = fitted.sample, fitted.sample.kernels.size
    if fitted.penalty.rate.any():
        return "a Laplace prior selects weights; use --bootstrap"
    if not fitted.solution.converged:
        return "the fit did not converge"
    if sample.patterns.design and sample.patterns.design.df == 0:
        return NO_DEGREES_OF_FREEDOM
    if (sandwich or sample.patterns.design) and sample.resolution < _FEWEST_ROWS_FOR_SANDWICH:
        return f"the sandwich measures the spread between rows, and needs {_FEWEST_ROWS_FOR_SANDWICH} of them"
    if size > MAX_COVARIANCE_WEIGHTS or (work > _MAX_COVARIANCE_WORK and not objective.dense):
        return f"the covariance of {size:,} weights would take too much memory or time"
    return None


def assess(fitted: Estimate, withheld: str | None, sandwich: bool, work: float) -> Uncertainty:
    """For the minimum of a risk. `withheld` is a reason to give no errors, and `work` the operations that they take."""
    sample, objective, solution = fitted.sample, fitted.objective, fitted.solution
    assert objective
    reason = withheld or _reason_for_none(fitted, objective, sandwich, work)
    if not solution.converged or (reason and solution.hessian is None):
        return Uncertainty.none(with_unobserved(fitted, without_hessian(fitted)), reason)
    size, columns = sample.kernels.size, len(sample.patterns) * sandwich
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
    covariance, note, effect, middle = flatness.inverse, "inverse Hessian", None, None
    if design := sample.patterns.design:
        middle = design_covariance(design, objective.scores(solution.theta), len(covariance)) / sample.n
        spent = np.sum(covariance * hessian) - covariance.diagonal() @ fitted.penalty.precision
        note = f"sandwich for the survey's design, with t on {design.df:,} df"
        effect = float(np.sum(covariance * middle) / spent) if spent > 0 else None
    elif size >= LARGE and isinstance(objective, LocalObjective):
        hessian, note = None, "sandwich"
        roots = (scores * np.sqrt(sample.shares[part]) for part, scores in objective.scores(solution.theta))
        covariance = sandwich_of_roots(covariance, roots, columns, fitted.penalty.precision)
    elif (middle := objective.score_covariance(solution.theta)) is not None:
        note = "sandwich"
    del hessian
    if middle is not None:
        # The prior is a source of information too, as it is in the inverse Hessian.
        middle.flat[:: len(middle) + 1] += fitted.penalty.precision
        covariance = covariance @ middle @ covariance
    covariance = np.divide(covariance, sample.n, dtype=float)
    undetermined = flatness.infinite | flatness.aliased
    rows = covariance[undetermined]
    covariance[undetermined] = covariance[:, undetermined] = np.nan
    return Uncertainty(
        flatness, covariance, note + ", with the prior" * bool(fitted.penalty.covers.any()), effect, rows
    )
