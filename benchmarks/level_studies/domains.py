"""The test of a true zero in a domain that lies in a few of a survey's 40 clusters."""

import warnings

import numpy as np

from lpsdsl import compile_model

SOURCE = "visible a, b : binary\nterm m = each(a, b)\nterm J = a * b"
CLUSTERS, ROWS = 40, 40


def rejects(clusters, rng):
    """The two items are independent in the population, but each cluster has an association of its own."""
    town = np.repeat(np.arange(CLUSTERS), ROWS)
    a = rng.random(len(town)) < 0.5
    b = a ^ (rng.random(len(town)) < rng.uniform(0.35, 0.65, CLUSTERS)[town])
    data = {"a": a, "b": b, "town": town, "inside": (town < clusters).astype(int)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = compile_model(SOURCE, data, cluster="town", where={"inside": 1}).fit()
    low, high = fit.conf_int()["J"]
    return not low <= 0 <= high


def rows(trials):
    for clusters in (2, 3, 5, 10):
        rng = np.random.default_rng(clusters)
        rejected = np.mean([rejects(clusters, rng) for _ in range(4 * trials)])
        yield f"a weight's test in a domain of {clusters} clusters", 0.05, float(rejected), 4 * trials
