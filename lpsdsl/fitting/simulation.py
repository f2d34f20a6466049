"""Weights that a model states itself, by `fix` or by its priors, for simulation."""

from __future__ import annotations

import numpy as np

from lpsdsl.errors import Mistake, ModelError, some_of
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import ESTIMATED, FitRecord
from lpsdsl.symbolic.structure import Structure

TRUTH = "truth"


def draw_truth(structure: Structure, seed: int) -> FitRecord:
    """The record of a fit to no data, whose free weights are drawn from their priors."""
    # A stream of its own, so that the saved weights and the same seed give the same rows again.
    rng, weights = np.random.default_rng([seed, 1]), np.full(len(structure.fixed), np.nan)
    for family in structure.families:
        if prior := family.prior:
            draw = rng.normal if prior.kind == "normal" else rng.laplace
            weights[family.start : family.stop] = draw(prior.centre, prior.scale, family.stop - family.start)
    unknown = np.isnan(weights) & np.isnan(structure.fixed)
    if names := [family.name for family in structure.families if unknown[family.start : family.stop].any()]:
        cause = f"the model gives no values to draw rows from for the weights of {some_of(f'`{n}`' for n in names)}"
        mend = f"add `fix {names[0]} = 0.5` or `prior {some_of(names)} ~ normal(0, 1)`, or sample from a saved fit"
        raise ModelError(Mistake(cause, None, mend))
    theta = weights[structure.free]
    return FitRecord(
        method=TRUTH,
        reason=None,
        options=FitOptions(seed=seed),
        converged=True,
        iterations=0,
        starts=0,
        n=0,
        patterns=0,
        rows_dropped=0,
        rows_incomplete=0,
        theta=theta,
        status=np.full(len(theta), ESTIMATED, np.int8),
        se=np.full(len(theta), np.nan),
        covariance=None,
        se_note="none: the weights were not estimated",
        goodness=Goodness(len(theta)),
        risk=None,
        localized_log_z=None,
        warnings=(),
    )
