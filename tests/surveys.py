"""A simulated survey, and its statistics from their definitions, row by row."""

import itertools

import numpy as np

DESIGN = {"weights": "w", "cluster": "psu", "strata": "region"}


def survey(rows=600, items=3, clusters=30, seed=0):
    """Clusters differ in their level, and the weights depend on the first item."""
    rng = np.random.default_rng(seed)
    psu = rng.integers(clusters, size=rows)
    level = rng.normal(0, 0.6, clusters)[psu] + rng.normal(0, 0.8, rows)
    x = (rng.logistic(size=(rows, items)) < level[:, None]).astype(int)
    data = {f"x{i + 1}": column for i, column in enumerate(x.T)}
    return data | {"w": rng.uniform(1, 4, rows) * (1 + x[:, 0]), "psu": psu, "region": psu % 4, "g": psu % 2}


def items(data):
    return np.column_stack([column for name, column in data.items() if name.startswith("x")])


def features(x):
    return np.column_stack([x, *(x[:, i] * x[:, j] for i, j in itertools.combinations(range(x.shape[1]), 2))])


def total_covariance(values, cluster, stratum):
    covariance = 0.0
    for h in np.unique(stratum):
        totals = np.array([values[(stratum == h) & (cluster == c)].sum(0) for c in np.unique(cluster[stratum == h])])
        covariance = covariance + len(totals) * np.atleast_2d(np.cov(totals.T))
    return covariance


def pairwise_sandwich(data, theta, cluster, stratum, used=1.0):
    """The covariance of the weighted maximum likelihood estimate. A row that is not `used` was still drawn."""
    x = items(data)
    table = features(np.array(list(itertools.product((0, 1), repeat=x.shape[1]))))
    chances = np.exp(table @ theta) / np.exp(table @ theta).sum()
    weights = data["w"] * used
    scores = weights[:, None] * (features(x) - chances @ table)
    assert np.abs(scores.sum(0)).max() < 1e-6 * weights.sum()
    bread = np.linalg.inv(weights.sum() * np.cov(table.T, aweights=chances, bias=True))
    return bread @ total_covariance(scores, cluster, stratum) @ bread
