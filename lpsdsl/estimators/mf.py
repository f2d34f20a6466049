"""Naive mean field: J = -C⁻¹ off the diagonal and b = atanh m - J·m, in ±1 coding."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError, some_of
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.objective import Sample


def require_fully_pairwise(margins: Margins) -> None:
    count = len(margins.kernels.visible)
    if (margins.kernels.sizes[margins.kernels.visible] != 2).any():
        raise margins.refusal("mf", "is a closed form for two-state variables only")
    if margins.linked("mf").sum() != 2 * count * (count - 1):
        raise margins.refusal("mf", "needs a weight for every pair of variables")


def mean_field(sample: Sample) -> Floats:
    margins = Margins(sample)
    require_fully_pairwise(margins)
    both_high = margins.joint[1::2, 1::2]
    high = both_high.diagonal()
    covariance, means = 4 * (both_high - np.outer(high, high)), 2 * high - 1
    values, vectors = np.linalg.eigh(covariance)
    if (dependent := np.abs(vectors[:, values < 1e-12]).sum(axis=1) > 1e-6).any():
        labels = some_of(sample.kernels.variables[v].label for v in np.flatnonzero(dependent))
        raise FitError(
            f"`mf` inverts the covariance matrix, which is singular: {labels} are constant or determine one another. "
            "Leave those columns out, or use `pl` with a prior"
        )
    couplings = -(vectors / values) @ vectors.T
    np.fill_diagonal(couplings, 0.0)
    spin = np.array([-1.0, 1.0])
    singles = np.kron(np.arctanh(means) - couplings @ means, spin)
    return margins.weights_for(singles, np.kron(np.triu(couplings), np.outer(spin, spin)))
