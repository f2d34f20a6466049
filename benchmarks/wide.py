"""Whether default fits to wide data have the data's margins, as judged by a sampler that shares no code with them."""

import argparse
import itertools
import time
from collections import Counter
from pathlib import Path

import independent
import numpy as np
from harness import print_table
from scipy.special import expit, softmax

from lpsdsl import compile_model

TOLERANCE, STANDARD_ERRORS = 0.03, 2
MOST_ANNEALING_RUNS = 60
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


def judged(states, levels, t, kind):
    """The method, its warnings and seconds, the worst margin's miss with its error, and the judge's verdict."""
    start = time.process_time()
    fit, model = default_fit(states, levels, t, kind)
    seconds, (n, d) = time.process_time() - start, states.shape
    seen = (states[:, :, None] == np.arange(levels)).sum(axis=0) / (states >= 0).sum(axis=0)[:, None]
    allowed = np.maximum(TOLERANCE, STANDARD_ERRORS * np.sqrt(seen * (1 - seen) / n))
    runs = independent.margins(model, states, t, 12 + 3 * d * d // n, np.random.default_rng(1))
    # The judge's first run is too short for its own errors to be trusted.
    for estimate, error in itertools.islice(runs, 1, MOST_ANNEALING_RUNS):
        miss = np.abs(estimate - seen)
        if (miss + 2 * error < allowed).all():
            break
    verdict = "off" if (miss > allowed).any() else "right" if (miss + 2 * error < allowed).all() else "undecided"
    codes = ", ".join(warning.code for warning in fit.warnings)
    return fit.method, codes, seconds, miss.max(), error.flat[miss.argmax()], verdict


def row(label, states, result):
    method, codes, seconds, miss, error, verdict = result
    size = "{:,} × {}".format(*states.shape)
    return [label, size, f"`{method}`", codes, f"{seconds:.0f} s", f"{miss:.3f} ± {error:.3f}", verdict]


def simulated_sets(numbers):
    results = []
    for number in numbers:
        states, t, kind = simulated(number)
        results.append(judged(states, 2, t, kind))
        print(*row(f"set {number}, covariate {kind}", states, results[-1]), sep="; ", flush=True)
    methods, codes, seconds, misses, _, verdicts = zip(*results, strict=True)
    silent = Counter(verdict for verdict, code in zip(verdicts, codes, strict=True) if not code)
    figures = [
        len(results),
        ", ".join(f"`{method}` {count}" for method, count in Counter(methods).most_common()),
        sum(map(bool, codes)),
        *(silent[verdict] for verdict in ("right", "undecided", "off")),
        f"{np.median(misses):.3f}, {max(misses):.3f}",
        f"{np.median(seconds):.0f} s, {max(seconds):.0f} s",
    ]
    header = ["sets", "methods", "warned", "right", "undecided", "off in silence", "worst margin", "time"]
    print_table("Simulated classes (the last two columns: median, largest)", header, [figures])


def real_subsets(folder, subsets):
    rows = []
    for name, n, d, levels in subsets:
        if folder is None or not (path := Path(folder) / "clean" / name).exists():
            print(f"Skipped: {name} needs the data folder.")
            continue
        table = np.genfromtxt(path, delimiter=",", skip_header=1, max_rows=n)[:, :d]
        states = np.nan_to_num(table - (levels > 2), nan=-1).astype(int)
        rows.append(row(name.split(".")[0], states, judged(states, levels, np.zeros(len(states)), None)))
    header = ["data", "first rows × columns", "method", "warnings", "time", "worst margin", "verdict"]
    print_table("Subsets of public data", header, rows)


def run(data_folder):
    simulated_sets(range(4))
    real_subsets(data_folder, SUBSETS[1:4])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ with the public data")
    parser.add_argument("--sets", type=int, help="so many simulated sets, and all the subsets of public data")
    arguments = parser.parse_args()
    if arguments.sets is None:
        run(arguments.data)
    else:
        simulated_sets(range(arguments.sets))
        real_subsets(arguments.data, SUBSETS)
