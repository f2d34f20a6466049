"""Latent classes: published results, and speed beside a plain EM."""

import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_table, run_as_script

from lpsdsl import compile_model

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


def run(data_folder):
    if data_folder and (Path(data_folder) / "clean" / "election.csv.gz").exists():
        published(Path(data_folder) / "clean")
    else:
        print("Skipped: gss82 and election need the data folder.")


if __name__ == "__main__":
    run_as_script(run)
