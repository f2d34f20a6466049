"""The sampling error of probabilities, from a fit's covariance by the delta method or from its bootstrap."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.fitting.derived import Probabilities
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.fitting.uncertainty.intervals import normal_alpha_of, normal_reach, quantile

# A probability is not determined if its log odds move this fast along a flat direction.
_MOVING = 1e-3
# Then it is on the boundary if fewer rows than this are expected of it, or of its complement.
_NO_ROWS = 1e-2


def replicates_of(record: FitRecord) -> Floats | None:
    """The bootstrap's draws of θ, each weight where the solver stopped; None unless they can give errors."""
    if (bootstrap := record.bootstrap) is None or bootstrap.stopped_at is None:
        return None
    draws = bootstrap.replicates.astype(float)
    draws[~np.isfinite(draws)] = bootstrap.stopped_at
    return draws


def has_errors(record: FitRecord) -> bool:
    """Whether the record holds what the errors of a probability take."""
    return (replicates_of(record) if record.bootstrap else record.covariance) is not None


def why_no_errors(record: FitRecord) -> str:
    if record.bootstrap and record.has_errors:
        return "the fit does not record where the solver left its replicates"
    if record.has_errors:
        return f"the covariance of {len(record.theta):,} weights is not in the saved fit"
    # A fit without errors has a note that begins with "none".
    return f"they come from the weights' errors, and the fit has {record.se_note}"


def _covariance(record: FitRecord) -> tuple[Floats | None, Floats]:
    """A covariance without NaN, and the flat directions as rows."""
    covariance, known = record.covariance, record.undetermined
    flagged = np.flatnonzero(np.isin(record.status, (INFINITE, ALIASED)))
    if not len(flagged):
        return covariance, np.zeros((0, len(record.theta)))
    if covariance is not None:
        covariance = np.nan_to_num(covariance)
        if known and known.covariance is not None:
            covariance[flagged], covariance[:, flagged] = known.covariance, known.covariance.T
    # Where the directions are not known, any of those weights may be one.
    return covariance, known.directions if known else np.arange(len(record.theta)) == flagged[:, None]


def covariance_root(record: FitRecord) -> Floats:
    """Directions of θ whose outer products sum to its covariance; none if the fit has no errors."""
    draws = replicates_of(record)
    covariance = _covariance(record)[0] if draws is None else np.atleast_2d(np.cov(draws.T))
    if covariance is None:
        return np.zeros((0, len(record.theta)))
    variances, directions = np.linalg.eigh(covariance)
    return (directions * np.sqrt(variances.clip(min=0.0))).T


def with_errors(
    record: FitRecord,
    estimate: Floats,
    gradient: Floats,
    at: Callable[[Floats], Floats] | None = None,
    second_draw: Floats | None = None,
    more_variance: Floats | float = 0.0,
) -> Probabilities:
    """`gradient` is (θ, probabilities). If it is sampled, a `second_draw` keeps its noise from being squared.

    `at` maps (replicates, θ) to (replicates, probabilities); without it the replicates go through the gradient too.
    """
    covariance, flat = _covariance(record)
    second_draw, spread = gradient if second_draw is None else second_draw, estimate * (1 - estimate)
    undetermined = np.abs(flat @ gradient).max(axis=0, initial=0.0) > _MOVING * spread
    # Next to 1, the gradient is lost in rounding.
    undetermined |= (spread < 1e-12) & (estimate > 0.5) & bool(len(flat))
    variance, draws = np.full(len(estimate), np.nan), replicates_of(record)
    if draws is not None:
        moved = at(draws) if at else (draws - record.theta) @ (gradient + second_draw) / 2
        variance = moved.var(axis=0, ddof=1)
    elif at and record.survey and record.survey.replicates is not None and not record.bootstrap:
        variance = record.survey.scale * ((at(record.survey.replicates) - estimate) ** 2).sum(axis=0)
    elif covariance is not None and not record.bootstrap:
        variance = np.maximum(np.einsum("wp,wp->p", gradient, covariance @ second_draw), 0.0)
    se = np.sqrt(variance + more_variance)
    with np.errstate(all="ignore"):
        if draws is not None and at:
            # As for the weights, the percentiles are centred on the estimate.
            middle, widening = quantile(moved, 0.5), np.where(variance > 0, se / np.sqrt(variance), 1.0)
            tail = normal_alpha_of(record, 0.05) / 2
            low, high = ((estimate + widening * (quantile(moved, q) - middle)).clip(0, 1) for q in (tail, 1 - tail))
        else:
            # Symmetric in the log odds, so that it stays between 0 and 1.
            factor = np.exp(np.minimum(normal_reach(record, 0.05) * se / np.maximum(spread, 1e-300), 600.0))
            low, high = (estimate / (estimate + (1 - estimate) * odds) for odds in (factor, 1 / factor))
    boundary = undetermined & (spread * record.n < _NO_ROWS)
    errors = (np.where(undetermined, np.nan, figure) for figure in (se, low, high))
    return Probabilities(np.where(boundary, estimate.round(), estimate), *errors)
