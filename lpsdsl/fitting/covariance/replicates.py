"""The fit again under each of a survey's replicate weights."""

from __future__ import annotations

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Flags, Floats, sums_by
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.solving import solve
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.patterns import Patterns

MOST_WEIGHTS = 500
# A weight whose effect on the log weight moves this far has run off, as when a replicate empties a cell.
_RUNAWAY = 10.0


def replicate_fits(fitted: Estimate, undetermined: Flags) -> Floats | None:
    """(replicates, θ). None without replicate weights, for a large or sampled fit, or if a refit has no minimum."""
    sample, theta, design = fitted.sample, fitted.solution.theta, fitted.sample.patterns.design
    risk = getattr(fitted.method, "objective", None)
    if not (design and design.replicates and risk) or sample.is_long or len(theta) > MOST_WEIGHTS:
        return None
    thetas, factors = [], design.factors
    assert factors is not None
    for column in progress.track("Fitting the replicates", factors.T):
        counts = sums_by(design.pattern, design.weight * column, len(sample.patterns)).clip(min=0)
        if not counts.any():
            return None
        # The design stays, since some methods count the rows of a pattern whatever their weights.
        patterns = Patterns(sample.patterns.rows, counts * (sample.n / counts.sum()), design).take(counts > 0)
        solution = solve(risk(Sample(sample.kernels, patterns)), fitted.penalty, theta)
        if not solution.converged or (np.abs(solution.theta - theta) * sample.scale > _RUNAWAY)[~undetermined].any():
            return None
        thetas.append(solution.theta)
    return np.array(thetas)
