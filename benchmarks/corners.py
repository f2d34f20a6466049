"""The costly corners: the largest exact sums, a real covariate, missing cells, and lattices at their critical point.

All data is simulated. Times are processor seconds on one thread, without the start of Python.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
from harness import pairwise, print_table, run_as_script
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model

TORUS = "visible s[{0}, {0}] : spin\nterm J = sum(torus(s))"


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def least(work, rounds=2):
    return min(timed(work)[0] for _ in range(rounds))


def items(rng, rows, count, levels=2, shift=0.0):
    """Answers that share one normal factor."""
    leanings = 0.7 * (rng.normal(size=rows) + shift)[:, None] + rng.normal(size=(rows, count))
    return np.digitize(leanings, np.quantile(leanings, np.arange(1, levels) / levels))


def named(table):
    return {f"x{number}": column for number, column in enumerate(table.T)}


def plain_pass(spins):
    """What any sum over a table of all states must pay, for each step of a fit: one exponential of each."""
    energies = np.linspace(-20, 0, 1 << 16)
    return least(lambda: [np.exp(energies).sum() for _ in range(1 << (spins - 16))])


def exact_fits(rng):
    gapped = items(rng, 1_000, 9, 5).astype(float)
    gapped[rng.random(gapped.shape) < 0.1] = np.nan
    rows = []
    for name, model in (
        ("26 spins, 10,000 rows", compile_model(pairwise(), items(rng, 10_000, 26))),
        ("9 items of 5 levels, 1,000 rows, 10% of the cells missing", compile_model(pairwise("categorical"), gapped)),
    ):
        spent, fit = timed(partial(model.fit, method="mle"))
        tracemalloc.start()
        model.fit(method="mle")
        rows.append([name, f"{len(fit.theta):,}", f"{spent:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"])
        tracemalloc.stop()
    print_table("`mle` with standard errors", ["pairs of", "weights", "seconds", "MB of arrays"], rows)
    print(f"\nOne exponential of each of 2^26 states takes {plain_pass(26):.2f} s.")


def covariate(rng):
    age, found = rng.normal(size=1_000), {}
    for count in (32, 20, 21, 22):
        data = named(items(rng, len(age), count, shift=age)) | {"age": age}
        fit = compile_model("given age : real\n" + pairwise("binary", "term g = cross(x, age)"), data).fit(method="pl")
        scoring, score = timed(partial(fit.score, data))
        found[count] = ("sampled" if score.se else "exact", scoring, timed(partial(fit.residuals, data))[0])
    rows = [
        [count, way, *(f"{own:.2f} ({own / usual:.1f})" for own, usual in zip(times, found[32][1:], strict=True))]
        for count, (way, *times) in sorted(found.items())
    ]
    header = ["items", "log Z", "`score`", "`residuals`"]
    print_table("1,000 values of a real covariate: seconds, and their ratio to 32 items", header, rows)


def lattices():
    rows, hot = [], None
    for side, coupling in ((12, 0.2), (12, 0.44), (16, 0.44)):
        model = compile_model(TORUS.format(side)).with_params([coupling])
        spent = least(partial(model.sample, 2_000, seed=0))
        spins, hot = model.sample(2_000, seed=1).to_numpy().reshape(-1, side, side), hot or spent
        bonds = (spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).sum(axis=(1, 2))
        exact = (kaufman_log_z(side, coupling + 1e-5) - kaufman_log_z(side, coupling - 1e-5)) / 2e-5
        drawn = f"{bonds.mean():.1f} ± {bonds.std() / np.sqrt(len(bonds)):.1f}"
        rows.append([f"{side} × {side}", coupling, f"{spent:.2f}", f"{spent / hot:.1f}", drawn, f"{exact:.1f}"])
    header = ["torus", "coupling", "seconds", "ratio to the first", "mean sum of the bonds", "exact"]
    print_table("2,000 draws of a lattice", header, rows)


def kaufman_log_z(side, coupling):
    """Kaufman (1949), for a small square torus."""
    gamma = np.arccosh(np.cosh(2 * coupling) / np.tanh(2 * coupling) - np.cos(np.arange(2 * side) * np.pi / side))
    gamma[0] = 2 * coupling + np.log(np.tanh(coupling))
    products = sum(np.prod(2 * f(side * gamma[odd::2] / 2)) for f in (np.cosh, np.sinh) for odd in (0, 1))
    return side**2 / 2 * np.log(2 * np.sinh(2 * coupling)) + np.log(products / 2)


def run(data_folder):
    with threadpool_limits(1):
        exact_fits(np.random.default_rng(0))
        covariate(np.random.default_rng(1))
        lattices()


if __name__ == "__main__":
    run_as_script(run)
