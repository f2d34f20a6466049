"""The covariance of a saved fit that lacks one, computed again from the fitted rows."""

from __future__ import annotations

from dataclasses import replace

from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.covariance.assessment import MAX_COVARIANCE_WEIGHTS
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.methods.minimising import Minimising, minimising
from lpsdsl.fitting.record import FitRecord, statuses
from lpsdsl.fitting.simulation import TRUTH
from lpsdsl.solvers.problem import Solution


def can_reassess(record: FitRecord) -> bool:
    """Whether the fit is the minimum of a risk, which a formula may give errors for."""
    if record.method == TRUTH or record.selection or not record.converged:
        return False
    if len(record.theta) > MAX_COVARIANCE_WEIGHTS or "Laplace" in record.se_note:
        return False
    method = method_named(record.method, record.options)
    return isinstance(method, Minimising) and not method.bias(record.warnings)


def reassessed(sample: Sample, record: FitRecord) -> FitRecord:
    """The weights and their labels stay as they are."""
    method, solution = minimising(record.method, record.options), Solution.exact(record.theta)
    uncertainty = method.uncertainty(
        Estimate(method, sample, solution, Penalty.of(sample), method.objective(sample)), None
    )
    if uncertainty.covariance is None:
        return replace(record, se_note=uncertainty.note)
    return replace(
        record,
        status=statuses(uncertainty.flatness.aliased, uncertainty.flatness.infinite),
        se=uncertainty.se,
        covariance=uncertainty.covariance,
        se_note=uncertainty.note,
        undetermined=uncertainty.undetermined,
        bootstrap=None,
    )
