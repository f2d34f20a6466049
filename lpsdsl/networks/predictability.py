"""How well the model predicts each variable from all the others."""

from __future__ import annotations

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Sample

# An infinite weight decides a prediction as surely at this size, and gives no NaN.
_FAR = 40.0


def predictability(sample: Sample, thetas: Floats) -> Floats:
    """(fits, θ) → (fits, visible variables), on complete rows.

    For scores it is the R² of the conditional mean. For levels it is (accuracy - modal share) / (1 - modal share),
    where the likeliest level is predicted. A variable that never varies has none.
    """
    shares = np.full((len(thetas), len(sample.kernels.variables)), np.nan)
    for figures_at, theta in zip(shares, progress.track("Predicting", thetas), strict=True):
        if not np.isnan(theta).any():
            _fill(figures_at, sample, np.nan_to_num(theta.astype(float), posinf=_FAR, neginf=-_FAR))
    return shares[:, sample.kernels.visible]


def _fill(explained: Floats, sample: Sample, theta: Floats) -> None:
    changes, shares = sample.moves.at(theta).compute(), sample.shares
    for group in sample.moves.groups:
        # (variables, states, rows), with each row's own state first.
        gains = np.concatenate([np.zeros_like(group.states, float)[:, None], group.split(changes)], axis=1)
        domain = sample.kernels.variables[group.coding.variables[0]].domain
        if domain.kind == "integer" and domain.size > 2:
            scores = np.array(domain.values, float)[np.concatenate([group.states[:, None], group.targets()], axis=1)]
            odds = np.exp(gains - gains.max(axis=1, keepdims=True))
            loss = ((odds * scores).sum(axis=1) / odds.sum(axis=1) - scores[:, 0]) ** 2 @ shares
            without = (scores[:, 0] - (scores[:, 0] @ shares)[:, None]) ** 2 @ shares
        else:
            likeliest = gains == gains.max(axis=1, keepdims=True)
            loss = 1 - (likeliest[:, 0] / likeliest.sum(axis=1)) @ shares
            without = 1 - np.array([np.bincount(states, shares).max() for states in group.states])
        explained[group.coding.variables] = 1 - loss / np.where(np.ptp(group.states, axis=1) > 0, without, np.nan)
