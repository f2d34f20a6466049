"""How near each method comes to the truth: the checks behind `halo` and `auto`."""

import itertools
from collections import Counter

import numpy as np
from harness import load, pairwise, print_table, run_as_script

from lpsdsl import compile_model

PRIOR = "prior b, J ~ normal(0, 1)"
COUPLINGS = ("weak", "strong", "two-moded")


def spins(d, *more):
    return compile_model("\n".join([f"visible x[{d}] : spin", "term b = each(x)", "term J = pairs(x)", *more]))


def weights(kind, d, rng):
    pairs = d * (d - 1) // 2
    if kind == "two-moded":
        return np.r_[rng.normal(0, 0.05, d), rng.normal(1.6 / d, 0.3 / np.sqrt(d), pairs)]
    spread = {"weak": 0.5 / np.sqrt(d), "strong": 1.5 / np.sqrt(d), "paper": 1.0}[kind]
    return np.r_[rng.normal(0, 1.0 if kind == "paper" else 0.3, d), rng.normal(0, spread, pairs)]


def draw(model, theta, n, rng):
    truth = model.with_params(theta)
    return truth, truth.sample(n, seed=int(rng.integers(1 << 31))).to_numpy()


def paper_setting():
    model, methods = spins(10, PRIOR), ("mle", "lps", "halo", "pl", "auto")
    for n in (1_600, 25_600):
        rng, losses = np.random.default_rng(n), []
        for _ in range(50):
            truth, rows = draw(model, weights("paper", 10, rng), n, rng)
            losses.append([truth.kl(model.fit(rows, method, se=False)) for method in methods])
        medians = np.median(losses, axis=0)
        yield [f"{n:,}", f"{medians[0]:.4f}", *(f"{loss / medians[0]:.2f}" for loss in medians[1:])]


def auto_grid():
    for d, kind in itertools.product((5, 10, 14, 18), COUPLINGS):
        model, rng, cells = spins(d, PRIOR), np.random.default_rng(d), []
        for n in (50, 500, 5_000, 50_000):
            losses, chosen = [], Counter()
            for _ in range(5):
                truth, rows = draw(model, weights(kind, d, rng), n, rng)
                fit = model.fit(rows, se=False)
                exact = fit if fit.method == "mle" else model.fit(rows, "mle", se=False)
                losses.append([truth.kl(fit), truth.kl(exact)])
                chosen[fit.method] += 1
            own, best = np.median(losses, axis=0)
            cells.append(f"{own / best:.2f} ({chosen['lps']})")
        yield [d, kind, *cells]


def whole_recording(spikes):
    rows = spikes[np.random.default_rng(0).permutation(len(spikes))]
    model = compile_model(pairwise("binary", "prior J ~ normal(0, 1)"), rows[:32_000])
    for options in ({"method": "pl"}, {"method": "halo"}, {"method": "cd", "persistent": True}, {"method": "mcmle"}):
        fit = model.fit(se=False, **options)
        yield [f"`{fit.method}`", f"{fit.score(rows[32_000:]):.1f}", ", ".join(w.code for w in fit.warnings)]


def run(data_folder):
    header = ["n", "KL of `mle`", "`lps`", "`halo`", "`pl`", "`auto`"]
    print_table("The paper's §6.1: median KL from the truth, over the MLE's", header, paper_setting())
    header = ["spins", "couplings", "n = 50", "500", "5,000", "50,000"]
    print_table("`auto`: median KL over the MLE's (and how many of 5 fits were `lps`)", header, auto_grid())
    if (spikes := load(data_folder, "spikes50.csv.gz")) is not None:
        print_table("All 50 neurons", ["method", "test log-likelihood", "warnings"], whole_recording(spikes))


if __name__ == "__main__":
    run_as_script(run)
