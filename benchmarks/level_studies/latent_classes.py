"""The intervals of class tables, and the bootstrap test of the number of classes."""

import numpy as np
from classes import COVARIATE, rng_of, source

from lpsdsl import compare, compile_model


def drawn(rng, n, shares, profiles, gaps=0.0, slope=0.0):
    """Yes-or-no answers, each row's class, and a covariate that raises the odds of all classes but the first."""
    z = rng.standard_normal(n).round(1)
    logs = np.log(shares) + slope * z[:, None] * (np.arange(len(shares)) > 0)
    classes = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
    answers = (rng.random((n, profiles.shape[1])) < profiles[classes]).astype(np.float32)
    answers[rng.random(answers.shape) < gaps] = np.nan
    return {f"q{j}": column for j, column in enumerate(answers.T)}, classes, z


TWO = np.array([0.65, 0.35]), np.array([[0.8, 0.75, 0.85, 0.7, 0.3, 0.8], [0.2, 0.3, 0.25, 0.15, 0.8, 0.35]])
THREE = np.array([0.5, 0.3, 0.2]), np.where([[1] * 8, [0] * 8, [1] * 4 + [0] * 4], 0.82, 0.18)


def covered(seed, truth, n, gaps=0.0, slope=0.0, survey=False):
    """Whether each interval holds the truth: of the shares, of the profiles, and of the slopes."""
    rng, (shares, profiles) = rng_of(seed), truth
    columns, classes, z = drawn(rng, n, shares, profiles, gaps, slope)
    if slope:
        odds = shares * np.exp(slope * rng_of(0).standard_normal((200_000, 1)) * (np.arange(len(shares)) > 0))
        columns, shares = columns | {"z": z}, (odds / odds.sum(axis=1, keepdims=True)).mean(axis=0)
    if survey:
        # Who is sampled depends on the class and on an answer, so that an unweighted fit would be wrong.
        chance = np.where(classes == 0, 0.3, 0.6) * np.where(columns["q0"] == 1, 1, 1.5)
        kept = rng.random(n) < chance
        columns = {name: column[kept] for name, column in (columns | {"w": 1 / chance}).items()}
    text, weights = source("binary", COVARIATE * bool(slope)), "w" if survey else None
    found = compile_model(text, columns, {"K": len(shares)}, weights=weights).fit(restarts=4, seed=seed).classes()
    tables = found.shares, found.profiles.filter(level="1"), found.effects
    # A class is the true one that it is nearest to. An interval that is not given counts as a miss.
    fitted = tables[1]["estimate"].to_numpy().reshape(-1, len(shares)).T
    own = np.abs(fitted[:, None] - profiles).sum(axis=2).argmin(axis=1)
    truths = shares[own], profiles[own].T.ravel(), np.full(len(tables[2]), slope)
    bounds = ([table[end].to_numpy().astype(float) for end in ("ci_low", "ci_high")] for table in tables)
    return [(low <= true) & (true <= high) for (low, high), true in zip(bounds, truths, strict=True)]


CASES = {
    "3 classes, 10% of cells missing": {"truth": THREE, "n": 1_500, "gaps": 0.1},
    "2 classes and a covariate": {"truth": TWO, "n": 1_000, "slope": 0.7},
    "2 classes and survey weights": {"truth": TWO, "n": 2_400, "survey": True},
}


def rows(trials):
    for name, case in CASES.items():
        hits = np.concatenate([table for seed in range(1, trials + 1) for table in covered(seed, **case)])
        yield f"class tables' intervals, {name}", 0.95, float(hits.mean()), len(hits)
    # With 19 replicates, p is 0.05 just when the data beats them all.
    options = {"constants": {"K": [1, 2]}, "bootstrap": 19, "restarts": 4}
    tables = (drawn(rng_of(seed), 500, np.ones(1), TWO[1][:1, :5])[0] for seed in range(trials))
    p = [compare(source("binary"), data=table, seed=seed, **options)["p_value"][1] for seed, table in enumerate(tables)]
    yield "the bootstrap test of 1 class against 2", 0.05, float(np.mean(np.array(p) <= 0.05)), trials
