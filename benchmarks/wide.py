"""Default fits to wide data, judged by a sampler that shares no code with them; and `mcmle`'s accuracy."""

import argparse
import itertools
import time
from collections import Counter
from pathlib import Path

import independent
import numpy as np
from harness import load, pairwise, print_table
from scipy.special import expit, softmax

from lpsdsl import compile_model

TOLERANCE, STANDARD_ERRORS = 0.03, 2
SIMULATED_SETS = 40
# The judge anneals so many times more slowly, for at most so many runs, until it finds the margins right.
ANNEALING = ((1, 60), (8, 30))
COVARIATES = (None, "real", None, "binary")
# File, rows, columns and levels.
SUBSETS = (
    ("spikes50.csv.gz", 10_000, 50, 2),
    ("spikes50.csv.gz", 2_000, 30, 2),
    ("plants.train.csv.gz", 2_000, 40, 2),
    ("wenchuan.csv", 362, 17, 5),
    ("baudio.train.csv.gz", 3_000, 50, 2),
    ("plants.train.csv.gz", 10_000, 69, 2),
    ("baudio.train.csv.gz", 10_000, 100, 2),
    ("spikes50.csv.gz", 500, 50, 2),
)


def simulated(number):
    """Rows of 2 to 4 classes. The covariate shifts their shares, and in every other such set it is only noise."""
    rng = np.random.default_rng([0, number])
    d, n = np.exp(rng.uniform(np.log([30, 300]), np.log([100.9, 10_000]))).astype(int)
    classes, kind = rng.integers(2, 5), COVARIATES[number % 4]
    t = {None: np.zeros(n), "real": rng.normal(size=n), "binary": rng.integers(2, size=n)}[kind]
    chances = expit(rng.normal(-0.5, 1, d) + rng.normal(0, 1, (classes, 1)) + rng.normal(0, 0.7, (classes, d)))
    shares = softmax(rng.normal(0, 0.6, classes) + np.outer(t, rng.normal(0, 0.7, classes)) * (number % 8 < 4), axis=1)
    member = (shares.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    return (rng.random((n, d)) < chances[member]).astype(int), t, kind


def default_fit(states, levels, t, kind):
    """The fit, and its weights for the independent sampler. Scores count from 0, and have a weight for each value."""
    d = states.shape[1]
    lines = [
        f"visible x[{d}] : {'binary' if levels == 2 else f'0..{levels - 1}'}",
        f"term b[i, k] = x[i] == k for i in x for k in 1..{levels - 1}",
        "term J = pairs(x)",
        *([f"given t : {kind}", "term C = cross(x, t)"] if kind else []),
        f"prior b, J{', C' * bool(kind)} ~ normal(0, 2)",
    ]
    columns = {f"x{i + 1}": np.where(states[:, i] < 0, np.nan, states[:, i]) for i in range(d)}
    fit = compile_model("\n".join(lines), columns | ({"t": t} if kind else {})).fit(se=False)
    main, pairs, slopes = np.split(fit.theta, np.cumsum([d * (levels - 1), d * (d - 1) // 2]))
    couplings = np.zeros((d, d))
    couplings[np.triu_indices(d, 1)] = pairs
    main = np.c_[np.zeros(d), main.reshape(d, -1)]
    return fit, independent.Pairwise(main, couplings + couplings.T, slopes if kind else np.zeros(d))


def first_verdict(runs, most, seen, allowed):
    # The judge's first run is too short for its own errors to be trusted.
    for estimate, error in itertools.islice(runs, 1, most):
        miss = np.abs(estimate - seen)
        if (miss + 2 * error < allowed).all():
            return miss, error, "right"
    return miss, error, "off" if (miss > allowed).any() else "undecided"


def judged(states, levels, t, kind):
    """The method, its warnings and seconds, the worst margin's miss with its error, and the judge's verdict."""
    start = time.process_time()
    fit, model = default_fit(states, levels, t, kind)
    seconds, (n, d) = time.process_time() - start, states.shape
    seen = (states[:, :, None] == np.arange(levels)).sum(axis=0) / (states >= 0).sum(axis=0)[:, None]
    allowed = np.maximum(TOLERANCE, STANDARD_ERRORS * np.sqrt(seen * (1 - seen) / n))
    for slower, most in ANNEALING:
        runs = independent.margins(model, states, t, slower * (12 + 3 * d * d // n), np.random.default_rng(1))
        miss, error, verdict = first_verdict(runs, most, seen, allowed)
        if verdict == "right":
            break
    codes = ", ".join(warning.code for warning in fit.warnings)
    return fit.method, codes, seconds, miss.max(), error.flat[miss.argmax()], verdict


def row(label, states, result):
    method, codes, seconds, miss, error, verdict = result
    size = "{:,} × {}".format(*states.shape)
    return [label, size, f"`{method}`", codes, f"{seconds:.1f} s", f"{miss:.3f} ± {error:.3f}", verdict]


def simulated_set(number):
    states, t, kind = simulated(number)
    result = judged(states, 2, t, kind)
    print(*row(f"set {number}, covariate {kind}", states, result), sep="; ", flush=True)
    return result


def summarise(results):
    methods, codes, seconds, misses, _, verdicts = zip(*results, strict=True)
    silent = Counter(verdict for verdict, code in zip(verdicts, codes, strict=True) if not code)
    figures = [
        len(results),
        ", ".join(f"`{method}` {count}" for method, count in Counter(methods).most_common()),
        sum(map(bool, codes)),
        *(silent[verdict] for verdict in ("right", "undecided", "off")),
        f"{np.median(misses):.3f}, {max(misses):.3f}",
        f"{np.median(seconds):.1f} s, {max(seconds):.1f} s",
    ]
    header = ["sets", "methods", "warned", "right", "undecided", "off in silence", "worst margin", "time"]
    print_table("Simulated classes (the last two columns: median, largest)", header, [figures])


def real_subsets(folder):
    rows = []
    for name, n, d, levels in SUBSETS:
        if folder is None or not (path := Path(folder) / "clean" / name).exists():
            print(f"Skipped: {name} needs the data folder.")
            continue
        table = np.genfromtxt(path, delimiter=",", skip_header=1, max_rows=n)[:, :d]
        states = np.nan_to_num(table - (levels > 2), nan=-1).astype(int)
        rows.append(row(name.split(".")[0], states, judged(states, levels, np.zeros(len(states)), None)))
    header = ["data", "first rows × columns", "method", "warnings", "time", "worst margin", "verdict"]
    print_table("Subsets of public data", header, rows)


def beside_mle(folder):
    normal = ("prior b ~ normal(0, 10)", "prior J ~ normal(0, 1)")
    rows = []
    for name, n, d, gaps, more in (
        ("nltcs.train.csv.gz", None, 16, 0, ()),
        ("nltcs.train.csv.gz", 2_000, 12, 0.15, ()),
        ("nltcs.train.csv.gz", None, 10, 0, ("term T = order(3, x)",)),
        ("spikes15.csv.gz", None, 15, 0, ()),
        ("plants.train.csv.gz", 2_000, 20, 0, normal),
        ("baudio.train.csv.gz", 5_000, 20, 0, ()),
        ("adhd.csv", None, 19, 0, normal),
    ):
        if (table := load(folder, name)) is None:
            continue
        table = table[:n, :d]
        table = np.where(np.random.default_rng(0).random(table.shape) < gaps, np.nan, table)
        model = compile_model(pairwise("binary", *more), table)
        sampled, exact = model.fit(method="mcmle"), model.fit(method="mle")
        errors = [np.array(list(fit.bse.values())) for fit in (sampled, exact)]
        finite = np.isfinite(errors[1])
        misses, ratios = ((sampled.theta - exact.theta) / errors[1])[finite], (errors[0] / errors[1])[finite]
        kind = "priors" if more == normal else "triples" if more else f"{gaps:.0%} missing" if gaps else ""
        figures = [f"{np.sqrt(np.mean(misses**2)):.2f}", f"{ratios.min():.2f} to {ratios.max():.2f}"]
        figures.append(int((np.abs(ratios - 1) > 0.1).sum()))
        rows.append([name.split(".")[0], "{:,} × {}".format(*table.shape), kind, len(ratios), *figures])
    header = ["data", "rows × columns", "with", "finite weights", "distance", "ratio of errors", "off by over 10%"]
    print_table("`mcmle` beside `mle`", header, rows)


def coverage(_, d=40, n=3_000, replicates=12):
    """The truth couples only near variables, so it can be drawn exactly. The fits have every pair, and no prior."""
    band = "term J[i, j] = x[i] * x[j] for i < j in x if j - i <= 8"
    blank, rng = compile_model(f"visible x[{d}] : spin\nterm b = each(x)\n{band}"), np.random.default_rng(0)
    rows = []
    for label, mean, spread in (("mixed signs", 0.0, 0.12), ("two modes", 0.09, 0.05)):
        theta = np.r_[rng.normal(0, 0.05, d), rng.normal(mean, spread, len(blank.param_names) - d)]
        truth, covered, warned = blank.with_params(theta), [], 0
        for seed in range(replicates):
            fit = compile_model(pairwise(), truth.sample(n, seed)).fit(method="mcmle", seed=seed)
            true, warned = truth.params, warned + bool(fit.warnings)
            covered.append(np.mean([low <= true.get(name, 0) <= high for name, (low, high) in fit.conf_int().items()]))
        error = np.std(covered, ddof=1) / np.sqrt(replicates)
        rows.append([label, replicates, len(fit.theta), f"{np.mean(covered):.1%} ± {error:.1%}", warned])
    print_table(f"95% intervals, {n:,} × {d}", ["couplings", "fits", "weights", "covered", "warned"], rows)


PARTS = {
    "simulated": lambda _: summarise([simulated_set(number) for number in range(SIMULATED_SETS)]),
    "real": real_subsets,
    "exact": beside_mle,
    "coverage": coverage,
}


def run(data_folder, names=PARTS):
    for name in names:
        PARTS[name](data_folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ with the public data")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    run(arguments.data, arguments.only)
