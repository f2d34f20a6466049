"""Simulated series. Nothing here imports lpsdsl."""

import numpy as np


def sticky(n, d, stay=0.9, seed=0):
    """Independent 0/1 columns, each of which keeps its last value with the chance `stay`, or else is drawn anew."""
    rng = np.random.default_rng(seed)
    renewed = np.maximum.accumulate(np.arange(n)[:, None] * (rng.random((n, d)) > stay))
    return np.take_along_axis((rng.random((n, d)) < 0.4).astype(int), renewed, axis=0)


def kinetic(units, occasions, b, a, seed=0):
    """(units, occasions, variables), where variable i has the log odds b[i] + a[i] · the occasion before."""
    rng, x = np.random.default_rng(seed), np.zeros((units, occasions, len(b)), int)
    x[:, 0] = rng.random((units, len(b))) < 0.5
    for t in range(1, occasions):
        x[:, t] = rng.logistic(size=(units, len(b))) < b + x[:, t - 1] @ np.transpose(a)
    return x


def long_format(x):
    units, occasions, d = x.shape
    person, day = np.indices((units, occasions)).reshape(2, -1)
    return {"person": person, "day": day, **{f"x{i + 1}": x[:, :, i].ravel() for i in range(d)}}
