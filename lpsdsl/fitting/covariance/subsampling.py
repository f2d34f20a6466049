"""The sandwich of long data from some of its patterns, where all of them would cost far more than the fit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.budget import budget
from lpsdsl.estimators.blockwise import Blockwise, blockwise
from lpsdsl.estimators.margins import Margins, has_small_margins
from lpsdsl.estimators.objective import Objective, Risk, Sample, Scorer
from lpsdsl.parallel.long_patterns import LongPatterns

# From N rows, a standard error is off by √((κ - 1) / 4N) if its scores have the kurtosis κ. So with this many rows for
# each unit of κ - 1, 5% is five such deviations.
_ROWS_PER_KURTOSIS, _LEAST_KURTOSIS = 2_500, 3.4
# The Hessian is cheaper for each row, and an error depends on it twice.
_MORE_FOR_HESSIAN = 8


def on_subsamples(objective: Objective, theta: Floats, seed: int) -> tuple[Objective, Objective] | None:
    """The risk on rows enough for the Hessian, and on rows enough for the scores. None where all should be used."""
    sample, kernels = objective.sample, objective.kernels
    patterns = sample.patterns
    if not (isinstance(objective, Blockwise) and isinstance(patterns, LongPatterns)) or patterns.design:
        return None
    if kernels.size**2 * len(patterns) <= budget().score_operations:
        return None
    if not (kernels.linear and has_small_margins(kernels)):
        return None

    def on(rows: float, stream: int, risk: Risk = objective.risk) -> Objective:
        if 2 * rows > len(patterns):
            return objective
        drawn = patterns.subsample(int(rows), 2 * seed + stream)
        return blockwise(Sample(kernels, replace(drawn, counts=drawn.counts * (sample.n / drawn.total))), risk)

    # A cell with the share p gives its weight a kurtosis of about 1/p, even if no drawn row happens to be in it.
    joint = (margins := Margins(sample.pilot)).joint
    rows = _ROWS_PER_KURTOSIS * (max(1 / joint[joint > 0].min() - 3, _LEAST_KURTOSIS) - 1)
    if margins.has_empty_cells and np.count_nonzero(Margins(sample).joint) > np.count_nonzero(joint):
        return None
    if (scored := on(rows, 1)) is objective:
        return None
    if (more := _ROWS_PER_KURTOSIS * (_kurtosis(scored, theta) - 1)) > 1.25 * rows:
        scored = on(rows := more, 1)
    # It takes double precision to tell the flat directions that empty cells leave.
    risk = objective.risk if margins.has_empty_cells else objective.rough_risk
    return None if scored is objective else (on(_MORE_FOR_HESSIAN * rows, 2, risk), scored)


def _kurtosis(objective: Objective, theta: Floats) -> float:
    """The largest of any weight's scores, leaving out those that vanish."""
    second, fourth = objective.sample.summed(_even_moments, objective.scorer(theta)) / objective.sample.n
    telling = second > 1e-9 * second.max()
    return float((fourth[telling] / second[telling] ** 2).max())


def _even_moments(block: Sample, scorer: Scorer) -> Floats:
    moments = np.zeros((2, block.kernels.size))
    for which, scores in scorer(block):
        for moment in moments:
            moment += np.square(scores, out=scores) @ block.patterns.counts[which]
    return moments
