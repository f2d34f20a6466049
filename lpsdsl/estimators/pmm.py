"""Pseudo-moment matching: q = Π p̃ᵢ · Π p̃ᵢⱼ / (p̃ᵢ p̃ⱼ) over the coupled pairs. On a tree it is the MLE."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.objective import Sample


def pseudo_moment_matching(sample: Sample) -> Floats:
    margins = Margins(sample)
    linked = margins.linked("pmm")
    # An empty cell has no finite logarithm. This stands in for it, and its weights are reported as infinite.
    floor = 1e-6 / sample.resolution
    shares = np.maximum(margins.joint.diagonal(), floor)
    ratios = np.maximum(margins.joint / shares / shares[:, None], floor)
    unseen = margins.joint.diagonal() == 0
    return margins.weights_for(np.log(shares), np.log(ratios) * (linked & ~unseen & ~unseen[:, None]))
