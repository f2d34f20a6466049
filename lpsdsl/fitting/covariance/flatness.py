"""Finds the weights that the data does not determine, and inverts the Hessian on the others."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.margins import empty_cells
from lpsdsl.estimators.objective import Objective, Sample
from lpsdsl.fitting.covariance.dense import eigen_seconds, give_notice
from lpsdsl.fitting.estimation import Estimate, Flatness
from lpsdsl.fitting.hidden.identification import on_the_boundary
from lpsdsl.solvers.symmetric import LARGE, positive_inverse

_LOADING = 1e-3
STILL_MOVING = 0.05
_FAR_OUT = 3.0


def still_moving(step: Floats, sample: Sample) -> Flags:
    """On the way to infinity a weight's Newton steps do not die down."""
    return np.abs(step) * sample.scale > STILL_MOVING


def _spectrum(scaled: Floats) -> tuple[Floats, Floats, Flags]:
    """The eigenvalues and eigenvectors, and which of them are null."""
    values, vectors = np.linalg.eigh(scaled)
    return values, vectors, np.abs(values) < 1e-13 * values.max(initial=1.0) * np.sqrt(len(values))


def aliased_by_rules(objective: Objective, among: Flags) -> Flags:
    """The weights whose statistics are sums of those of others `among` them, on the possible rows."""
    scale, aliased = objective.sample.scale, np.zeros(len(among), bool)
    _, vectors, null = _spectrum((objective.reference_hessian() / np.outer(scale, scale))[np.ix_(among, among)])
    aliased[among] = _loaded(vectors[:, null])
    return aliased


def _loaded(directions: Floats) -> Flags:
    return np.linalg.norm(np.linalg.qr(directions)[0], axis=1) > _LOADING


def _plain_inverse(hessian: Floats, scale: Floats, resolution: float) -> Floats | None:
    """The inverse, if no variance is too large for one row's worth of information."""
    if (inverse := positive_inverse(hessian, scale)) is None:
        return None
    # Rounding can give a singular matrix a Cholesky factor, and its inverse huge entries of either sign.
    return inverse if np.abs(inverse.diagonal() * scale**2).max(initial=0.0) < min(100 * resolution, 1e9) else None


def from_hessian(fitted: Estimate, objective: Objective, hessian: Floats) -> Flatness:
    """Compares the curvature at the estimate with that at θ = 0, which makes the test free of any coding.

    A direction that is flat at both is aliased; one that has become flat leads to infinity.
    """
    sample, theta = objective.sample, fitted.solution.theta
    smooth = np.flatnonzero(fitted.penalty.rate == 0)
    hessian = hessian if len(smooth) == len(theta) else hessian[np.ix_(smooth, smooth)]
    infinite, aliased = np.zeros((2, len(theta)), bool)
    # Where normal priors hold every weight of a convex risk, a long search for flat directions is wasted.
    held = len(smooth) >= LARGE and objective.convex and fitted.penalty.precision.all()
    if (inverse := _plain_inverse(hessian, sample.scale[smooth], np.inf if held else sample.resolution)) is not None:
        return Flatness(infinite, aliased, 0, inverse)
    if len(smooth) >= LARGE:
        give_notice("Finding which weights the data leave open", eigen_seconds(len(smooth)))
    scale = np.outer(sample.scale[smooth], sample.scale[smooth])
    scaled = hessian / scale
    redundant: Floats = np.zeros((len(smooth), 0))
    whitening, lost = np.eye(len(smooth)), 0
    if sample.kernels.linear:
        reference = objective.reference_hessian() + np.diag(fitted.penalty.precision)
        values, vectors, null = _spectrum(reference[np.ix_(smooth, smooth)] / scale)
        redundant = vectors[:, null]
        aliased[smooth], lost = _loaded(redundant), int(null.sum())
        whitening = vectors[:, ~null] / np.sqrt(np.abs(values[~null]))
    ratios, vectors = np.linalg.eigh(whitening.T @ scaled @ whitening)
    directions, flat = whitening @ vectors, ratios < max(1e-4 / sample.resolution, 1e-11)
    undetermined = _loaded(directions[:, flat])
    in_theta = np.zeros((len(theta), lost + int(flat.sum())))
    in_theta[smooth] = np.linalg.qr(np.hstack([redundant, directions[:, flat]]))[0]
    if sample.kernels.linear and not sample.has_gaps:
        infinite[smooth] = undetermined & ~aliased[smooth]
    elif flat.any() and not sample.kernels.linear and (split := on_the_boundary(sample, theta, in_theta)):
        infinite, aliased = map(_loaded, split)
        infinite &= ~aliased
    else:
        # With a sum inside ψ a ridge can be flat without leading anywhere, so ask how far out the estimate lies.
        orthogonal = np.linalg.qr(directions[:, flat])[0]
        far = np.abs(orthogonal @ (theta[smooth] * sample.scale[smooth] @ orthogonal)).max(initial=0.0) > _FAR_OUT
        (infinite if far else aliased)[smooth] |= undetermined & ~aliased[smooth]
        lost += int(flat.sum()) * (sample.kernels.linear and not far)
    kept = directions[:, ~flat]
    return Flatness(infinite, aliased, lost, (kept / ratios[~flat]) @ kept.T / scale, in_theta.T / sample.scale)


def without_hessian(fitted: Estimate) -> Flatness:
    """For models too large for a Hessian, and methods without one: empty cells, and steps that have not died down."""
    sample, unpenalised = fitted.sample, ~fitted.penalty.covers
    infinite = np.zeros(len(unpenalised), bool)
    if fitted.objective and fitted.solution.converged:
        infinite = unpenalised & still_moving(fitted.solution.step, sample)
    if fitted.method.follows_empty_cells:
        infinite |= empty_cells(sample, unpenalised)[0]
    aliased = sample.kernels.statistics.redundant(unpenalised)
    return Flatness(infinite & ~aliased, aliased)
