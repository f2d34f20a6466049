"""Intervals for a true zero in series of independent items that each persist for about ten occasions."""

import numpy as np

from lpsdsl import compile_model

ITEMS = 6
SAME_TIME = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"


def series(units, occasions, rng):
    shape = (units, occasions, ITEMS)
    renewed = np.maximum.accumulate(np.arange(occasions)[:, None] * (rng.random(shape) > 0.9), axis=1)
    x = np.take_along_axis(rng.random(shape) < 0.4, renewed, axis=1).reshape(-1, ITEMS)
    return {"unit": np.arange(units).repeat(occasions), **{f"x{i}": column for i, column in enumerate(x.T)}}


def rows(trials):
    for units, occasions, lags in ((1, 5_000, False), (5, 1_000, False), (100, 50, False), (1, 5_000, True)):
        source = f"time by unit\n{SAME_TIME}" + "term A = cross(x, lag(x))" * lags
        rng, covered = np.random.default_rng(units), []
        for _ in range(trials):
            intervals = compile_model(source, series(units, occasions, rng)).fit().conf_int()
            covered += [low <= 0 <= high for name, (low, high) in intervals.items() if name.startswith("J")]
        what = f"a weight's interval in {units} × {occasions:,} occasions" + ", with lags" * lags
        yield what, 0.95, float(np.mean(covered)), len(covered)
