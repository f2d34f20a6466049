"""Simulated clustered surveys: the coverage of intervals, the level of tests, and what a design costs."""

import itertools
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_seconds, print_table, run_as_script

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
    return f"{np.mean(covered):.1%}"


def levels(clusters, trials):
    """How often a true pairwise model is rejected at 5%: by its deviance, and against all triples."""
    small, large, found = model(4), model(4, "term T = order(3, x)"), []
    for trial in range(trials):
        rng = np.random.default_rng([clusters, trial, 1])
        data = survey(truth(4, rng), 4, clusters, 4_000, rng)
        fits = [each.fit(data, **DESIGN) for each in (small, large)]
        found.append([fits[0]._record.survey.deviance_test.p_value, compare(*fits)["p_value"][1]])
    return [f"{share:.1%}" for share in (np.array(found) < 0.05).mean(axis=0)]


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def costs(folder):
    for items, rows in ((5, 10_000), (14, 10_000), (14, 200_000), (5, 200_000), (5, 2_000_000)):
        rng, path = np.random.default_rng(0), Path(folder) / "survey.csv"
        theta = truth(items, rng) * np.where(np.arange(items * (items + 1) // 2) < items, 1, 4 / items)
        frame = pl.DataFrame(survey(theta, items, 100, rows, rng))
        frame.with_columns(pl.exclude("w").cast(int), w=pl.col("w") * rng.lognormal(0, 0.2, len(frame))).write_csv(path)
        works = [lambda own=own, d=items, file=path: model(d).fit(file, "mle", **own) for own in (DESIGN, {})]
        designed, plain = best_seconds(*works, rounds=3)
        read = [compile_model(source(items), path, **own) for own in (DESIGN, {})]
        alone = np.divide(*best_seconds(*(partial(each.fit, method="mle") for each in read)))
        times = f"{designed:.3f} s", f"{plain:.3f} s", f"{designed / plain:.1f}", f"{alone:.1f}"
        yield items, f"{rows:,}", *times, f"{peak_megabytes(works[0]):.0f} MB"


def published(path):
    """The log odds ratio of high cholesterol and sex in NHANES 2009-2010, beside R's survey 4.5."""
    text = "visible HI_CHOL : binary\nvisible RIAGENDR : binary {1, 2}\nterm b = HI_CHOL, RIAGENDR\n"
    weights = {"weights": "WTMEC2YR", "missing": "drop"}
    design = weights | {"strata": "SDMVSTRA", "cluster": "SDMVPSU"}
    weighted, designed = (
        compile_model(text + "term J = HI_CHOL * RIAGENDR").fit(path, **options) for options in (weights, design)
    )
    yield "log odds ratio", f"{designed.params['J']:.6f}", 0.225556
    yield "its error, with weights alone", f"{weighted.bse['J']:.6f}", 0.094798
    yield "with strata and clusters too", f"{designed.bse['J']:.6f}", "0.077180"
    test = compile_model(text).fit(path, **design)._record.survey.pearson_test
    yield "Rao and Scott's F for independence", f"{test.statistic:.4f}", 8.5663


def run(data):
    if data and (path := Path(data) / "clean" / "nhanes.csv.gz").exists():
        print_table("nhanes", ["", "lpsdsl", "R"], published(path))
    else:
        print("Skipped: nhanes needs the data folder.")
    trials = {"mle": 200, "lps": 200, "halo": 200, "pl": 200, "mcmle": 60}
    rows = [
        [
            clusters,
            *(coverage(clusters, count, method=method, **DESIGN) for method, count in trials.items()),
            coverage(clusters, 80, bootstrap=200, **DESIGN),
            coverage(clusters, 100, method="mle"),
        ]
        for clusters in (20, 60)
    ]
    print_table("Coverage of 95% intervals", ["clusters", *trials, "bootstrap", "design ignored"], rows)
    rows = [[clusters, *levels(clusters, 400)] for clusters in (20, 60)]
    print_table("True models rejected at 5%", ["clusters", "deviance", "compare"], rows)
    with tempfile.TemporaryDirectory() as folder:
        header = [
            "items",
            "rows",
            "with the design",
            "without",
            "ratio",
            "ratio of the fits alone",
            "numpy's peak memory",
        ]
        print_table("From a CSV file to a fit", header, list(costs(folder)))


if __name__ == "__main__":
    run_as_script(run)
