"""Redraws Figures 1 and 2 of Takenouchi and Kanamori (2015), with and without a prior."""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import numpy as np
from harness import print_table
from joblib import Parallel, delayed

from lpsdsl import LpsdslWarning, compile_model

SIZES = [100 * 2**k for k in range(9)]
METHODS = {
    "mle": {"method": "mle"},
    "rm": {"method": "rm"},
    "lps (1.01, 0.01)": {"alpha": 1.01, "alpha_prime": 0.01},
    "lps (1.01, −0.01)": {"alpha": 1.01, "alpha_prime": -0.01},
    "lps (2, −1)": {"alpha": 2.0, "alpha_prime": -1.0},
    "halo": {"method": "halo"},
    "pl": {"method": "pl"},
}
PRIORS = {"no prior": "", "N(0, 1) prior": "prior b, J ~ normal(0, 1)"}
MEASURES = ("rmse", "kl", "train", "test", "seconds", "doubtful", "patterns")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
STYLES = ["k-", "#999999:", "#0072B2-", "#56B4E9--", "#009E73-.", "#D55E00-", "#E69F00--"]


def source(hidden, prior, d=10):
    if hidden:
        return f"visible x[{d}] : spin\nhidden h[2] : spin\nterm b = each(x, h)\nterm J = pairs(x, h)\n{prior}"
    return f"visible x[{d}] : spin\nterm b = each(x)\nterm J = pairs(x)\n{prior}"


def trial(hidden, number):
    """The measures of one truth, as (priors, sizes, methods, measures)."""
    warnings.simplefilter("ignore", LpsdslWarning)
    rng, blank = np.random.default_rng([hidden, number]), compile_model(source(hidden, ""))
    theta, start = rng.standard_normal((2, len(blank.param_names)))
    truth = blank.with_params(theta)
    rows = truth.sample(SIZES[-1] + 10_000, seed=number).to_numpy()
    test, counts = np.unique(rows[SIZES[-1] :], axis=0, return_counts=True)
    # With hidden units every method has the same one start, as in the paper, and 100 iterations, as R's optim has.
    options = {"start": start, "max_iter": 100} if hidden else {}
    results = []
    for prior, n in itertools.product(PRIORS.values(), SIZES):
        model, patterns = compile_model(source(hidden, prior), rows[:n]), len(np.unique(rows[:n], axis=0))
        for method in METHODS.values():
            began = time.process_time()
            fit = model.fit(se=False, **method, **options)
            spent = time.process_time() - began
            doubtful = any(warning.code != "sparse-patterns" for warning in fit.warnings)
            rmse = np.sqrt(np.mean((fit.theta - theta) ** 2))
            results.append(
                [rmse, truth.kl(fit), fit.llf / n, fit.score(test, counts=counts), spent, doubtful, patterns]
            )
    return np.reshape(results, (len(PRIORS), len(SIZES), len(METHODS), len(MEASURES)))


def draw(results, panels, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.6 * len(panels), 6.4), layout="constrained")
    grid = figure.subplots(len(PRIORS), len(panels), sharex="col")
    for (p, prior), (c, (measure, label)) in itertools.product(enumerate(PRIORS), enumerate(panels.items())):
        axes, values = grid[p, c], results[:, p, :, :, MEASURES.index(measure)]
        axes.set(title=f"{label}, {prior}", xlabel="rows" if p else None)
        axes.title.set_fontsize(10)
        if measure == "patterns":
            axes.boxplot(values[:, :, 0])
            axes.set_xticks(range(1, len(SIZES) + 1, 2), [f"{n:,}" for n in SIZES[::2]])
            continue
        for name, style, medians in zip(METHODS, STYLES, np.median(values, axis=0).T, strict=True):
            colour = style.rstrip("-.:")
            axes.plot(SIZES, medians, color=colour, linestyle=style.removeprefix(colour), label=name)
        axes.set_xscale("log")
        if measure not in ("train", "test"):
            axes.set_yscale("log")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=len(METHODS), frameon=False
    )
    figure.savefig(path, dpi=80)


def tabulate(title, results, measures):
    rows = []
    for measure, (p, prior), n in itertools.product(measures, enumerate(PRIORS), (1_600, 25_600)):
        values = results[:, p, SIZES.index(n), :, MEASURES.index(measure)]
        cells = (
            [f"{v:.0%}" for v in values.mean(0)]
            if measure == "doubtful"
            else [f"{v:.3g}" for v in np.median(values, 0)]
        )
        rows.append([measures[measure], prior, f"{n:,}", *cells])
    print_table(f"{title}: medians of {len(results)} trials", ["", "", "rows", *METHODS], rows)


def run(data_folder, trials=20, images=None, figures=(1,)):
    doubtful, spent = "fits with a warning, sparsity aside", "seconds"
    if 1 in figures:
        results = np.array(Parallel(-1)(delayed(trial)(False, number) for number in range(trials)))
        panels = {"rmse": "RMSE", "kl": "KL from the truth", "patterns": "distinct patterns", "seconds": "seconds"}
        if images:
            draw(results, panels, images / "paper-figure-1.png")
        tabulate("Figure 1", results, {"rmse": "RMSE", "kl": "KL", "doubtful": doubtful, "seconds": spent})
    if 2 in figures:
        results = np.array(Parallel(-1)(delayed(trial)(True, number) for number in range(trials)))
        panels = {"train": "log-likelihood", "test": "test log-likelihood", "kl": "KL", "seconds": "seconds"}
        if images:
            draw(results, panels, images / "paper-figure-2.png")
        tabulate("Figure 2", results, {"test": "test log-likelihood", "kl": "KL", "seconds": spent})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--images", type=Path, help="the folder for the figures")
    parser.add_argument("--figures", type=int, nargs="+", default=(1, 2))
    run(None, **vars(parser.parse_args()))
