"""Functions of a total, and impossible rows: reference values, the K-pairwise fit, compiling, and selected samples.

Times are processor seconds on one thread.
"""

import itertools
from functools import partial

import numpy as np
from corners import least, timed
from harness import load, pairwise, print_table, run_as_script
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model

PRIORS = ("prior b ~ normal(0, 10)", "prior J ~ normal(0, 1)")
K_PAIRWISE = ("term V[k] = sum(x) == k for k in 0..size(x)", "prior V ~ normal(0, 10)")
# Hauser (1979): fathers' occupations by rows, sons' by columns.
MOBILITY = [
    [1414, 521, 302, 643, 40],
    [724, 524, 254, 703, 48],
    [798, 648, 856, 1676, 108],
    [756, 914, 771, 3325, 237],
    [409, 357, 441, 1611, 1832],
]


def mobility_figures():
    father, son = np.indices((5, 5)).reshape(2, -1)
    table, counts = {"Father": father, "Son": son}, np.ravel(MOBILITY)
    margins = "visible Father, Son : {0, 1, 2, 3, 4}\nterm b = each(Father, Son)\n"
    movers = compile_model(margins + "require Son != Father", table, counts=counts * (father != son)).fit(method="mle")
    yield "hauser, quasi-independence: deviance", f"{movers.deviance:.3f} on {movers.df_resid}", "683.342 on 11"
    pairs = "term S[a, b] = (Son == a) * (Father == b) + (Son == b) * (Father == a) for a < b in levels(Son)"
    symmetric = compile_model(margins + pairs, table, counts=counts).fit(method="mle")
    yield "hauser, quasi-symmetry: deviance", f"{symmetric.deviance:.3f} on {symmetric.df_resid}", "27.448 on 6"


def reference_figures(folder):
    yield from mobility_figures()
    if (answers := load(folder, "lsat6.csv")) is not None:
        model = compile_model(pairwise("binary", "require sum(x) >= 2"), answers[answers.sum(axis=1) >= 2])
        fit = model.fit(method="mle")
        yield "lsat6, sums of 2 or more: log-likelihood", f"{fit.llf:.3f}", "-2320.597"
        yield "the same: first pair", f"{fit.theta[5]:.5f}", "0.36990"
    if (words := load(folder, "spikes15.csv.gz")) is not None:
        fit = compile_model(pairwise("binary"), words).fit(method="mle")
        found = fit.entropy()
        yield "spikes15, pairwise: log-likelihood", f"{fit.llf:.3f}", "-179460.772"
        yield "the same: entropy; if independent", f"{found.bits:.5f}; {found.independent_bits:.5f}", "6.47268; 6.56943"
        yield "the same: heat capacity", f"{found.heat_capacity['value'][0]:.4f}", "5.8061"
        source = pairwise("binary", "term V[k] = sum(x) == k for k in 3..10", "require sum(x) <= 10")
        fit = compile_model(source, words).fit(method="mle")
        active = fit.residuals(words).active
        gap = len(words) * (active["observed"] - active["fitted"]).abs().max()
        yield "spikes15, K-pairwise up to 10: log-likelihood", f"{fit.llf:.3f}", "-179410.279"
        yield "the same: largest gap in the counts of K", f"{gap:.3f}", "0"


def spikes(words):
    rows, observed, first = [], np.bincount(words.sum(axis=1), minlength=words.shape[1] + 1) / len(words), None
    for name, more in (("pairwise", ()), ("K-pairwise", K_PAIRWISE)):
        spent, fit = timed(compile_model(pairwise("binary", *PRIORS, *more), words).fit)
        drawn, found = fit.sample(400_000, seed=0).to_numpy().sum(axis=1), fit.entropy()
        gap, first = np.abs(np.bincount(drawn, minlength=len(observed)) / len(drawn) - observed).max(), first or spent
        _, heat, error = found.heat_capacity.row(0)
        figures = f"{gap:.4f}", f"{found.bits:.2f} ± {found.bits_se:.2f}", f"{heat:.1f} ± {error:.1f}"
        rows.append([name, fit.method, f"{spent:.1f}", f"{spent / first:.2f}", *figures])
    header = ["model", "method", "seconds", "ratio", "largest gap in P(K)", "entropy, bits", "heat capacity"]
    print_table("The default fit of spikes50", header, rows)


def compiling():
    rows = []
    for count in (50, 1_000):
        terms = ["J = pairs(x)", "V[k] = sum(x) == k for k in 3..size(x)", "V = sum(x)^2", "V = sum(x)^5"]
        times = [least(partial(compile_model, f"visible x[{count}] : binary\nterm {term}"), 3) for term in terms]
        rows.append([f"{count:,}", *(f"{own:.3f}" for own in times)])
    print_table("Seconds to compile", ["variables", *(f"`{term}`" for term in terms)], rows)


def selected_samples(count=8, rows=1_000, repeats=100):
    rng, states = np.random.default_rng(0), np.array(list(itertools.product((0, 1), repeat=count)))
    first, second = np.triu_indices(count, 1)
    edges = 0.8 * (second - first == 1)
    weights = np.exp(states[:, first] * states[:, second] @ edges - 1.5 * states.sum(axis=1)) * (
        states.sum(axis=1) >= 2
    )
    samples, table = rng.multinomial(rows, weights / weights.sum(), repeats), []
    for name, more in (("ignored", ()), ("`require sum(x) >= 2`", ("require sum(x) >= 2",))):
        models = (compile_model(pairwise("binary", *more), states[own > 0], counts=own[own > 0]) for own in samples)
        fits = [model.fit(method="mle") for model in models]
        errors = np.array([fit.theta[count:] for fit in fits]) - edges
        covered = np.abs(errors) < 1.96 * np.array([list(fit.bse.values())[count:] for fit in fits])
        bias = f"{errors.mean():+.3f} ± {errors.mean(axis=1).std() / np.sqrt(repeats):.3f}"
        table.append([name, bias, f"{covered.mean():.1%}"])
    header = ["the selection is", "mean error of an edge", "95% intervals that cover"]
    print_table(f"{repeats} samples of {rows:,} people with at least 2 of {count} symptoms", header, table)


def run(data_folder):
    with threadpool_limits(1):
        print_table("Reference values", ["figure", "lpsdsl", "reference"], list(reference_figures(data_folder)))
        if (words := load(data_folder, "spikes50.csv.gz")) is not None:
            spikes(words)
        compiling()
        selected_samples()


if __name__ == "__main__":
    run_as_script(run)
