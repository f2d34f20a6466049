"""How often `contrast` rejects at 0.05 when the edges of two simulated groups differ. levels.py has its level.

python benchmarks/contrast.py. It needs no data.
"""

from dataclasses import replace

import numpy as np
from harness import pairwise, print_table, run_as_script
from recovery import Setting
from threadpoolctl import threadpool_limits

import lpsdsl

# The fewest with which p can be 0.05. The level does not depend on their number; power grows a little with it.
PERMUTATIONS = 19
COMMON, RARE = Setting(10, tilt=-0.3), Setting(10, tilt=-1.0)
METHODS = {"default": {}, "`--select nodewise`": {"select": "nodewise"}}
PAIRS = pairwise("binary")
TRIALS = 80


def one_edge(couplings, rng):
    """An absent edge gets the weight 1.5."""
    changed, (first, second) = couplings.copy(), rng.choice(np.argwhere(np.triu(couplings == 0, 1)))
    changed[first, second] = changed[second, first] = 1.5
    return changed


def weaker(couplings, rng):
    return 0.6 * couplings


def rewired(couplings, rng):
    """Two variables trade their edges."""
    order = np.arange(len(couplings))
    order[:2] = 1, 0
    return couplings[np.ix_(order, order)]


POWERS = [
    ("one more edge", COMMON, (300, 300), one_edge),
    ("all edges 40% weaker", COMMON, (300, 300), weaker),
    ("two nodes trade edges", COMMON, (150, 450), rewired),
    ("one more edge, rare items", RARE, (300, 900), one_edge),
]


def rejections(setting, sizes, change, trials):
    """As (trials, methods, statistics), on the same permutations; and each variable's share of 1s.

    `change` gives the first group's edges.
    """
    found, shares = np.zeros((len(trials), len(METHODS), 2), bool), []
    for place, trial in enumerate(trials):
        rng = np.random.default_rng([1, trial])
        couplings = setting.truth(rng)[1]
        groups = zip(sizes, (change(couplings, rng), couplings), strict=True)
        parts = [replace(setting, rows=n).sample(setting.thresholds(own), own, rng) for n, own in groups]
        table = np.vstack(parts)
        data = {f"x{i}": column for i, column in enumerate(table.T)} | {"group": np.repeat([0, 1], sizes)}
        for row, options in zip(found[place], METHODS.values(), strict=True):
            tests = lpsdsl.contrast(PAIRS, data, "group", PERMUTATIONS, seed=trial, **options)
            row[:] = tests.max_difference.p <= 0.05, tests.strength_difference.p <= 0.05
        shares.append(table.mean(axis=0))
    return found, np.mean(shares, axis=0)


def table_row(trials, name, setting, sizes, change):
    found, shares = rejections(setting, sizes, change, range(trials))
    rates = [f"{rate:.1%}" for rate in found.mean(axis=0).ravel()]
    return [name, f"{shares.min():.0%} to {shares.max():.0%}", f"{sizes[0]} and {sizes[1]}", trials, *rates]


def run(data_folder):
    tests = [f"{method}: {test}" for method in METHODS for test in ("largest edge", "strength")]
    header = ["difference", "share of 1s", "rows", "trials", *tests]
    with threadpool_limits(1):
        print_table("Power", header, (table_row(TRIALS, *case) for case in POWERS))


if __name__ == "__main__":
    run_as_script(run)
