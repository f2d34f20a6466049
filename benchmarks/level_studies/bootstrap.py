"""The bootstrap's intervals after `--select ebic`, for the thresholds and the true edges of a ring of 6 items."""

import itertools
import warnings

import numpy as np

from lpsdsl import compile_model

SOURCE = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)"
ITEMS, ROWS, REPLICATES = 6, 1_000, 79
EDGES = {(i, i + 1): 1.0 if i % 2 else -1.2 for i in range(1, ITEMS)} | {(1, ITEMS): 0.9}
TRUTH = {f"J[x{i},x{j}]": weight for (i, j), weight in EDGES.items()} | {f"b[x{i + 1}]": 0.0 for i in range(ITEMS)}


def covered(missing, rng):
    states = np.array(list(itertools.product((0.0, 1.0), repeat=ITEMS)))
    weights = np.exp(sum(weight * states[:, i - 1] * states[:, j - 1] for (i, j), weight in EDGES.items()))
    table = rng.choice(states, ROWS, p=weights / weights.sum())
    table[rng.random(table.shape) < missing] = np.nan
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = compile_model(SOURCE, {f"x{i + 1}": column for i, column in enumerate(table.T)})
        intervals = model.fit(select="ebic", bootstrap=REPLICATES, seed=int(rng.integers(1 << 30))).conf_int()
    return [intervals[name][0] <= truth <= intervals[name][1] for name, truth in TRUTH.items()]


def rows(trials):
    """A data set gives twelve intervals."""
    for what, missing in (("complete rows", 0.0), ("15% of cells missing", 0.15)):
        rng = np.random.default_rng(0)
        hits = np.concatenate([covered(missing, rng) for _ in range(-(-trials // 8))])
        yield f"the bootstrap's intervals after selection, {what}", 0.95, float(hits.mean()), len(hits)
