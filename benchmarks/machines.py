"""Test log-likelihood of machines with hidden units, fitted by the default method.

The settings were chosen on a sixth of the training rows. Each sampled log Z is bounded from both sides.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from harness import load, print_table

from lpsdsl import compile_model

RESTRICTED = """
visible x[*] : binary
hidden h[K] : binary
term b = each(x, h)
term W = cross(x, h)
prior b ~ normal(0, 5)
prior W ~ normal(0, w)
"""
WITH_PAIRS = """
visible x[*] : binary
hidden h[K] : spin
term b = each(x, h)
term J = pairs(x)
term W = cross(x, h)
prior b ~ normal(0, 10)
prior J ~ normal(0, j)
prior W ~ normal(0, w)
"""
# The best published figures for Markov networks on these data sets of Lowd and Davis (2010).
PUBLISHED = {"nltcs": -6.00, "plants": -12.80, "baudio": -40.32}
# The hidden units K, and the widths of the priors on pairs and on the units' weights.
SETTINGS = {
    "nltcs": {"K": 24, "j": 0.1, "w": 0.7},
    "plants": {"K": 80, "j": 0.1, "w": 0.2},
    "baudio": {"K": 16, "j": 0.07, "w": 0.15},
}
DIGITS_WIDTHS, DIGITS_RATES, DIGITS_TRAINING_ROWS = (0.7,), (0.003, 0.01, 0.03, 0.1), 1_500
ANNEALING_STEPS = 3_000
BY_BOUNDS = ("test, by the upper bound", "by the lower")


def compiled(source, settings, rows):
    return compile_model("".join(f"const {name} = {value}\n" for name, value in settings.items()) + source, rows)


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def chosen(name, candidates, fit, train):
    held_out = np.random.default_rng(0).permutation(len(train)) < len(train) // 6
    scores = []
    for settings in candidates:
        scores.append(fit(settings, train[~held_out]).score(train[held_out]))
        print(f"{name}, {settings}: {scores[-1]:.3f} ± {scores[-1].se:.3f} on the held-out rows", flush=True)
    return candidates[int(np.argmax(scores))]


def bounded(found, train, test):
    """The test log-likelihood by the upper bound on log Z, which cannot flatter it, and by the lower."""
    mean, (low, high) = found.model.psi(found.theta, test).mean(), found.log_z_bounds(train, steps=ANNEALING_STEPS)
    return [f"{mean - side:.3f}" + (" (exact)" if side.exact else f" ± {side.se:.3f}") for side in (high, low)]


def described(settings, fit):
    return [", ".join(f"{name} = {value}" for name, value in settings.items()), f"`{fit.method}`", warning_codes(fit)]


def warning_codes(fit):
    return ", ".join(warning.code for warning in fit.warnings) or "none"


def digits():
    try:
        from sklearn.datasets import load_digits
        from sklearn.neural_network import BernoulliRBM
    except ImportError:
        return print("Skipped: digits needs scikit-learn.")
    train, test = np.split(np.random.default_rng(0).permutation(load_digits().data > 7) * 1, [DIGITS_TRAINING_ROWS])
    blank = compiled(RESTRICTED, {"K": 100, "w": 1}, train)

    def ours(settings, rows):
        return compiled(RESTRICTED, settings, rows).fit()

    def theirs(rate, rows):
        peer = BernoulliRBM(100, learning_rate=rate, n_iter=100, random_state=0).fit(rows)
        return blank.with_params(np.r_[peer.intercept_visible_, peer.intercept_hidden_, peer.components_.T.ravel()])

    rate = chosen("digits, `BernoulliRBM`'s learning rate", DIGITS_RATES, theirs, train)
    peer, other = timed(theirs, rate, train)
    rows = [[f"learning rate {rate}", "`BernoulliRBM`", "", *bounded(peer, train, test), f"{other:.1f} s", "1"]]
    for settings in ({"K": 100, "w": w} for w in DIGITS_WIDTHS):
        fit, own = timed(ours, settings, train)
        rows.append([*described(settings, fit), *bounded(fit, train, test), f"{own:.1f} s", f"{own / other:.1f}"])
    header = ["settings", "method", "warnings", *BY_BOUNDS, "time", "times the peer's"]
    print_table("Digits: 100 hidden units", header, rows)


def with_pairs(folder, name):
    train, test = load(folder, f"{name}.train.csv.gz"), load(folder, f"{name}.test.csv" + ".gz" * (name != "nltcs"))
    if train is None or test is None:
        return

    def ours(settings, rows):
        return compiled(WITH_PAIRS, settings, rows).fit(se=False)

    fit, seconds = timed(ours, settings := SETTINGS[name], train)
    row = [*described(settings, fit), *bounded(fit, train, test), f"{seconds:.0f} s", f"{PUBLISHED[name]:.2f}"]
    header = ["settings", "method", "warnings", *BY_BOUNDS, "time", "published"]
    print_table(f"{name}: pairs and hidden units", header, [row])


def run(data_folder, names=("digits", *SETTINGS)):
    for name in names:
        digits() if name == "digits" else with_pairs(data_folder, name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ with the public data")
    parser.add_argument("--only", nargs="+", choices=["digits", *SETTINGS], default=["digits", *SETTINGS])
    arguments = parser.parse_args()
    run(arguments.data, arguments.only)
