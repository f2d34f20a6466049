"""Models of time: the kinetic Ising model beside scikit-learn, a hidden Markov model beside hmmlearn, and their growth.

It needs no data.
"""

import importlib.util
import logging
import tracemalloc

import numpy as np
from harness import best_seconds, print_table, run_as_script, seconds
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model

KINETIC = "time\nvisible x[*] : binary\nterm b = each(x)\nterm A = cross(x, lag(x))\nprior A ~ normal(0, 1)"
MARKOV = (
    "time by unit\nvisible x : categorical(6)\nhidden h : categorical(3)\n"
    "term b = each(x, h)\nterm P = cross(x, h)\nterm T = cross(h, lag(h))"
)
STARTS = 5


def spikes(bins, cells=100):
    rng, x = np.random.default_rng(0), np.zeros((bins, cells), np.int8)
    couplings = rng.normal(0, 0.25, (cells, cells))
    for t in range(1, bins):
        x[t] = rng.logistic(size=cells) < couplings @ x[t - 1] - 2
    return x


def panel(units, waves):
    """Three states that persist, each with two likely answers of six."""
    rng, moves, answers = np.random.default_rng(0), 0.1 + 0.7 * np.eye(3), 0.05 + 0.35 * np.eye(3).repeat(2, axis=1)
    state, x = rng.integers(3, size=units), np.zeros((units, waves), int)
    for wave in range(waves):
        state = (moves[state].cumsum(axis=1) < rng.random((units, 1))).sum(axis=1)
        x[:, wave] = (answers[state].cumsum(axis=1) < rng.random((units, 1))).sum(axis=1)
    return {"unit": np.arange(units).repeat(waves), "x": x.ravel() + 1}


def kinetic_row():
    x, results = spikes(20_000), {}

    def ours():
        results["ours"] = compile_model(KINETIC, x).fit().theta[x.shape[1] :]

    def theirs():
        before, regression = x[:-1].astype(float), LogisticRegression(C=1, tol=1e-6, max_iter=1_000)
        results["theirs"] = np.concatenate([regression.fit(before, after).coef_[0] for after in x[1:].T])

    mine, peer = best_seconds(ours, theirs, rounds=3)
    apart = f"weights within {np.abs(results['ours'] - results['theirs']).max():.0e}"
    return (
        "Kinetic Ising, 100 cells, 20,000 bins",
        f"{mine:.2f}",
        "scikit-learn",
        f"{peer:.2f}",
        f"{peer / mine:.1f}",
        apart,
    )


def markov_row(units, waves):
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    data = panel(units, waves)
    rows, lengths = data["x"][:, None] - 1, [waves] * units
    mine, fit = seconds(lambda: compile_model(MARKOV, data).fit(restarts=STARTS))
    models = [
        CategoricalHMM(3, n_iter=1_000, tol=1e-3, implementation="scaling", random_state=seed) for seed in range(STARTS)
    ]
    peer, _ = seconds(lambda: [model.fit(rows, lengths) for model in models])
    gain = f"log-likelihood {fit.llf - max(model.score(rows, lengths) for model in models):+.3f}"
    what = f"Hidden Markov, 3 states, {units:,} × {waves:,} occasions, a start"
    return what, f"{mine / STARTS:.2f}", "hmmlearn", f"{peer / STARTS:.2f}", f"{peer / mine:.1f}", gain


def growth_rows():
    for name, source, make, options in (
        ("kinetic, 100 cells", KINETIC, spikes, {}),
        ("hidden Markov, 100 units", MARKOV, lambda rows: panel(100, rows // 100), {"restarts": 1}),
    ):
        for rows in (20_000, 80_000):
            data = make(rows)
            took, _ = seconds(lambda: compile_model(source, data).fit(**options))  # noqa: B023
            tracemalloc.start()
            compile_model(source, data).fit(**options)
            yield name, f"{rows:,}", f"{took:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"
            tracemalloc.stop()


def run(data_folder):
    # scikit-learn's small regressions are several times slower on two threads than on one.
    with threadpool_limits(1):
        rows = [kinetic_row()]
        if importlib.util.find_spec("hmmlearn"):
            rows += [markov_row(200, 10), markov_row(1, 20_000)]
        else:
            print("Skipped: hmmlearn is not installed.")
    print_table("Beside peers, on one thread", ["job", "lpsdsl, s", "peer", "peer, s", "ratio", "agreement"], rows)
    print_table("Growth with the occasions", ["model", "occasions", "seconds", "peak MB"], growth_rows())


if __name__ == "__main__":
    run_as_script(run)
