"""Each method's intervals, on 5,000 rows of 6 spins."""

import numpy as np
from accuracy import draw, spins


def rows(trials):
    model, rng = spins(6), np.random.default_rng(1)
    theta = rng.normal(0, 0.25, len(model.param_names))
    for method in ("auto", "lps", "halo", "mle", "pl", "rm", "ps"):
        fits = (model.fit(draw(model, theta, 5_000, rng)[1], method) for _ in range(trials))
        low, high = np.transpose([list(fit.conf_int().values()) for fit in fits], (2, 0, 1))
        hits = ((low <= theta) & (theta <= high))[np.isfinite(low)]
        yield f"intervals of `{method}`", 0.95, float(hits.mean()), len(hits)
