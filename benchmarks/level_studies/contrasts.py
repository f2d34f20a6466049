"""`contrast` where the groups share their edges, and differ in their thresholds."""

from dataclasses import replace

import numpy as np
from harness import pairwise
from recovery import Setting

import lpsdsl

# The fewest with which p can be 0.05.
PERMUTATIONS = 19
# A fixed prior saves the cross-validation, which would take most of the time.
MODEL = pairwise("binary", "prior J ~ normal(0, 1)")
NETWORK = Setting(7, tilt=-0.2)


def groups(rng, sizes=(300, 300), shifts=(-0.7, 0.0), gaps=0.0, clusters=0, whole=False):
    """In each of the `clusters` half the rows repeat earlier ones. `whole` puts a cluster into one group."""
    thresholds, couplings = NETWORK.truth(rng)
    parts = [
        replace(NETWORK, rows=n).sample(thresholds + s, couplings, rng) for n, s in zip(sizes, shifts, strict=True)
    ]
    table, group = np.vstack(parts).astype(float), np.repeat(np.arange(len(sizes)), sizes)
    design = {}
    if clusters:
        cluster = np.arange(len(table)) // 2 % clusters
        table[1::2] = table[::2]
        design = {"town": cluster // 2 + clusters * group if whole else cluster, "w": rng.uniform(1, 3, len(table))}
    table[rng.random(table.shape) < gaps] = np.nan
    return {f"x{i}": column for i, column in enumerate(table.T)} | {"group": group} | design


SURVEY = {"cluster": "town", "weights": "w"}
CASES = {
    "rarer items in one group": ({}, {}),
    "the same, `nodewise`": ({}, {"select": "nodewise"}),
    "equal thresholds, 80 and 320 rows": ({"sizes": (80, 320), "shifts": (-0.3, -0.3)}, {}),
    "three groups": ({"sizes": (200, 300, 200), "shifts": (-0.7, 0.0, 0.3)}, {}),
    "15% of cells missing": ({"gaps": 0.15}, {}),
    "weights and 30 clusters": ({"sizes": (600, 600), "clusters": 30}, SURVEY),
    "weights and 15 clusters in each group": ({"sizes": (600, 600), "clusters": 30, "whole": True}, SURVEY),
}


def rows(trials, cases=CASES):
    for name in cases:
        shape, options = CASES[name]
        model, p = pairwise("binary") if "select" in options else MODEL, []
        for trial in range(trials):
            data = groups(np.random.default_rng([2, trial]), **shape)
            tests = lpsdsl.contrast(model, data, "group", PERMUTATIONS, seed=trial, **options)
            p.append((tests.max_difference.p, tests.strength_difference.p))
        for test, share in zip(("largest edge", "strength"), np.mean(np.array(p) <= 0.05, axis=0), strict=True):
            yield f"`contrast`, {name}: {test}", 0.05, share, trials
