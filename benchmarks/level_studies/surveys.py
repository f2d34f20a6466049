"""Intervals and tests in simulated surveys with weights, 5 strata and 20 clusters."""

import itertools
import warnings

import numpy as np

from lpsdsl import compare, compile_model

DESIGN = {"weights": "w", "cluster": "psu", "strata": "region"}


def source(items, *more):
    return "\n".join([f"visible x[{items}] : binary", "term b = each(x)", "term J = pairs(x)", *more])


def model(items, *more):
    return compile_model(source(items, *more))


def survey(theta, items, clusters, rows, rng):
    """The population is exactly the pairwise model. Clusters lean high or low, and some answers are oversampled."""
    cells = np.array(list(itertools.product((0, 1), repeat=items)))
    products = [cells[:, i] * cells[:, j] for i, j in itertools.combinations(range(items), 2)]
    shares = np.exp(np.column_stack([cells, *products]) @ theta)
    shares /= shares.sum()
    lean = np.tanh(cells.sum(axis=1) - shares @ cells.sum(axis=1))
    lean -= shares @ lean
    chance, parts = np.exp(0.8 * cells[:, 0] - 0.6 * cells[:, 1] * cells[:, 2]), []
    for psu in range(clusters):
        rate = rng.choice([0.6, 1.4])
        expected = shares * (1 + rng.uniform(-0.6, 0.6) * lean) * chance * rate * rows / clusters / (shares @ chance)
        drawn = np.repeat(np.arange(len(cells)), rng.poisson(expected))
        design = np.column_stack([1 / (chance[drawn] * rate), np.full((len(drawn), 2), [psu, psu % 5])])
        parts.append(np.hstack([cells[drawn], design]))
    return dict(zip([*(f"x{i + 1}" for i in range(items)), "w", "psu", "region"], np.vstack(parts).T, strict=True))


def truth(items, rng):
    return np.concatenate([rng.normal(-0.6, 0.3, items), rng.normal(0.25, 0.25, items * (items - 1) // 2)])


def coverage(clusters, trials, **options):
    fitter, covered = model(5), []
    for trial in range(trials):
        rng = np.random.default_rng([clusters, trial])
        theta = truth(5, rng)
        low, high = np.array(list(fitter.fit(survey(theta, 5, clusters, 4_000, rng), **options).conf_int().values())).T
        covered += ((low <= theta) & (theta <= high))[np.isfinite(low)].tolist()
    return float(np.mean(covered)), len(covered)


def levels(clusters, trials):
    """How often a true pairwise model is rejected at 5%: by its deviance, and against all triples."""
    small, large, p_values = model(4), model(4, "term T = order(3, x)"), []
    for trial in range(trials):
        rng = np.random.default_rng([clusters, trial, 1])
        data = survey(truth(4, rng), 4, clusters, 4_000, rng)
        fits = [each.fit(data, **DESIGN) for each in (small, large)]
        p_values.append([fits[0]._record.survey.deviance_test.p_value, compare(*fits)["p_value"][1]])
    return (np.array(p_values) < 0.05).mean(axis=0)


def sparse_levels(trials):
    """The same where each row has a few copies in its cluster, and the table is about as sparse as a test allows."""
    small, large, p_values = model(5), model(5, "term T = order(3, x)"), ([], [])
    for trial in range(trials):
        rng = np.random.default_rng([trial, 2])
        units = int(np.exp(rng.uniform(np.log(300), np.log(6_000))))
        unit = np.repeat(np.arange(units), rng.geometric(1 / 4, units))
        data = {f"x{i + 1}": column[unit] * 1 for i, column in enumerate(rng.random((5, units)) < 0.35)}
        with warnings.catch_warnings(action="ignore"):
            fits = [each.fit(data | {"psu": unit % 40}, cluster="psu") for each in (small, large)]
        test = fits[0]._record.survey.deviance_test
        for given, p_value in zip(p_values, (test and test.p_value, compare(*fits)["p_value"][1]), strict=True):
            given += [] if p_value is None else [p_value]
    return [(float(np.mean(np.array(given) < 0.05)), len(given)) for given in p_values]


def rows(trials):
    for what, options in (("`mle`", {"method": "mle"}), ("`pl`", {"method": "pl"})):
        yield f"a survey of 20 clusters: intervals of {what}", 0.95, *coverage(20, trials, **options, **DESIGN)
    yield "the same: the bootstrap's", 0.95, *coverage(20, trials // 4, bootstrap=200, **DESIGN)
    for what, share in zip(("the test of the deviance", "`compare`"), levels(20, 3 * trials), strict=True):
        yield f"the same: {what}", 0.05, float(share), 3 * trials
    for what, level in zip(("the test of the deviance", "`compare`"), sparse_levels(2 * trials), strict=True):
        yield f"sparse tables in 40 clusters, where there is a p-value: {what}", 0.05, *level
