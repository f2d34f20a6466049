"""Latent classes: published results, speed against a plain EM, scale, coverage, and the level of the test of K."""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_table

from lpsdsl import compare, compile_model

RATINGS = [f"{trait}{who}" for who in "GB" for trait in ("MORAL", "CARES", "KNOW", "LEAD", "DISHON", "INTEL")]
COVARIATE = "given z : real\nterm g = class * z"


def source(domain="categorical", more=""):
    head = f"const K = 2\nvisible x[*] : {domain}\nhidden class : categorical(K)\n"
    return f"{head}term b = each(x, class)\nterm W = cross(x, class)\n{more}"


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def plain_em(answers, classes, starts, rng):
    """The best log-likelihood of textbook EM on one-hot rows, where -1 is a missing cell and has no indicator."""
    sizes = answers.max(axis=0) + 1
    hot = np.hstack([column[:, None] == np.arange(size) for column, size in zip(answers.T, sizes, strict=True)]) * 1.0
    firsts, best = np.cumsum(sizes) - sizes, -np.inf
    for _ in range(starts):
        counts, shares, last = rng.random((classes, hot.shape[1])), np.full(classes, 1 / classes), -np.inf
        for _ in range(5_000):
            profiles = counts / np.repeat(np.add.reduceat(counts, firsts, axis=1), sizes, axis=1)
            joint = np.exp(np.log(profiles + 1e-300) @ hot.T) * shares[:, None]
            total = np.log(sums := joint.sum(axis=0)).sum()
            if total - last < 1e-6:
                break
            joint /= sums
            counts, shares, last = joint @ hot, joint.mean(axis=1), total
        best = max(best, total)
    return best


def published(folder):
    gss, election = folder / "gss82.csv", pl.read_csv(folder / "election.csv.gz", null_values="NA")
    fits = [compile_model(source(), gss, {"K": k}, counts="count").fit() for k in (2, 3, 4)]
    ratings = compile_model(source(), election[RATINGS], {"K": 3})
    party = election.select(*RATINGS, z="PARTY").drop_nulls()
    fits += [ratings.fit(), compile_model(source(more=COVARIATE), party, {"K": 3}).fit()]
    names = [f"gss82, {k} classes" for k in (2, 3, 4)] + ["election, missing cells", "election, given party"]
    theirs = -2783.268, -2754.545, -2746.621, -21311.536, -16222.323
    rows = [
        (name, f"{fit.llf:.3f}", f"{value:.3f}", f"{fit._record.reached} of {fit._record.starts}")
        for name, fit, value in zip(names, fits, theirs, strict=True)
    ]
    print_table("Published results", ["data", "log-likelihood", "poLCA", "starts that reached it"], rows)
    two = fits[0].classes()
    good = two.profiles.filter(variable="PURPOSE", level="Good")
    figures = [f"{row['estimate']:.4f} ({row['se']:.4f})" for row in (two.shares.row(0, named=True), *good.to_dicts())]
    print(f"\ngss82, 2 classes: share, and P(PURPOSE = Good) in each: {', '.join(figures)}; entropy {two.entropy:.4f}")
    print("election, slopes of party:", fits[-1].classes().effects["estimate"].round(4).to_list())
    answers = election[RATINGS].select(pl.all().str.head(1).cast(int).fill_null(0) - 1).to_numpy()
    ours, plain = zip(
        *(
            (timed(lambda s=seed: ratings.fit(seed=s).llf), timed(lambda s=seed: plain_em(answers, 3, 12, rng_of(s))))
            for seed in range(7)
        ),
        strict=True,
    )
    rows = [
        (name, f"{np.median([t for t, _ in runs]):.3f}", sum(abs(value + 21311.536) < 2e-3 for _, value in runs))
        for name, runs in (
            ("`fit`, with errors and class tables", ours),
            ("plain EM, 12 starts, estimates only", plain),
        )
    ]
    print_table("election with its missing cells", ["", "seconds", "seeds of 7 at the maximum"], rows)


def rng_of(*seed):
    return np.random.default_rng(seed)


def drawn(rng, n, shares, profiles, gaps=0.0, slope=0.0):
    """Yes-or-no answers, each row's class, and a covariate that raises the odds of all classes but the first."""
    z = rng.standard_normal(n).round(1)
    logs = np.log(shares) + slope * z[:, None] * (np.arange(len(shares)) > 0)
    classes = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
    answers = (rng.random((n, profiles.shape[1])) < profiles[classes]).astype(np.float32)
    answers[rng.random(answers.shape) < gaps] = np.nan
    return {f"q{j}": column for j, column in enumerate(answers.T)}, classes, z


def large_fit(n):
    rng = rng_of(0)
    columns = drawn(rng, n, np.arange(9, 3, -1) / 39, rng.uniform(0.1, 0.9, (6, 30)), gaps=0.03)[0]
    model = compile_model(source("binary"), columns, {"K": 6})
    # One start that lingers at a saddle can take as long as all the others.
    times, fits = zip(*(timed(lambda s=seed: model.fit(seed=s)) for seed in range(5)), strict=True)
    spent, fit = np.median(times), fits[0]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{n:,}", fit._record.starts, f"{spent:.1f}", f"{1e6 * spent / n:.0f}", f"{memory:.0f}"


def scale():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(large_fit, (25_000, 50_000, 100_000)))
    print_table("30 items, 6 classes, 3% missing", ["rows", "starts", "median seconds", "µs per row", "peak MB"], rows)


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


def coverage(trials):
    cases = {
        "2 classes, 6 items, 1,000 rows": {"truth": TWO, "n": 1_000},
        "3 classes, 8 items, 1,500 rows, 10% missing": {"truth": THREE, "n": 1_500, "gaps": 0.1},
        "2 classes, 1,000 rows, a covariate": {"truth": TWO, "n": 1_000, "slope": 0.7},
        "2 classes, about 1,200 rows, survey weights": {"truth": TWO, "n": 2_400, "survey": True},
    }
    rows = []
    for name, case in cases.items():
        hits = map(np.concatenate, zip(*(covered(seed, **case) for seed in range(1, trials + 1)), strict=True))
        rows.append((name, trials, *(f"{own.mean():.1%}" if len(own) else "" for own in hits)))
    print_table("Coverage of 95% intervals", ["truth", "trials", "shares", "profiles", "slopes"], rows)


def level(trials):
    """With 19 replicates, p is 0.05 just when the data beats them all, so the level is exact for an ideal test."""
    rows = []
    for name, truth, counts, share in (
        ("1 class against 2; 1 is true", (np.ones(1), TWO[1][:1, :5]), [1, 2], 1),
        ("2 classes against 3; 2 are true", (TWO[0], TWO[1][:, :5]), [2, 3], 1),
        ("1 class against 2; 2 are true", (TWO[0], TWO[1][:, :5]), [1, 2], 0.1),
    ):
        chances = np.array(
            [
                compare(
                    source("binary"),
                    data=drawn(rng_of(seed), 500, *truth)[0],
                    constants={"K": counts},
                    bootstrap=19,
                    restarts=4,
                    seed=seed,
                )["p_value"][1]
                for seed in range(max(round(share * trials), 1))
            ]
        )
        rows.append((name, len(chances), *(f"{np.mean(chances <= alpha):.1%}" for alpha in (0.05, 0.2, 0.5))))
    print_table("Bootstrap test of K, 500 rows of 5 items", ["test", "trials", "p ≤ 0.05", "p ≤ 0.2", "p ≤ 0.5"], rows)


def run(data, trials=600, tests=100, only=("published", "scale", "coverage", "level")):
    if "published" in only and data and (Path(data) / "clean" / "election.csv.gz").exists():
        published(Path(data) / "clean")
    elif "published" in only:
        print("Skipped: gss82 and election need the data folder.")
    for name, part in {"scale": scale, "coverage": lambda: coverage(trials), "level": lambda: level(tests)}.items():
        if name in only:
            part()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("data", nargs="?", default=None, help="the folder that holds clean/ with the public data")
    parser.add_argument("--trials", type=int, help="for each coverage (600)")
    parser.add_argument("--tests", type=int, help="for each level (100)")
    parser.add_argument("--only", nargs="+", choices=("published", "scale", "coverage", "level"))
    run(**vars(parser.parse_args()))
