"""The compiled sweep, and the fits that rest on it.

python benchmarks/sampler.py DATA [--only PART ...]. `dhfr`, `retina` and `mnist` take minutes, and run only if named.
"""

import argparse
import importlib.util
import itertools
import os
import resource
import time
from pathlib import Path

import numpy as np
from harness import load, pairwise, print_table, seconds
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model
from lpsdsl.inference.evidence import blank
from lpsdsl.sampling.chains import Chains

PAIRS = pairwise("binary", "prior b ~ normal(0, 10)", "prior J ~ normal(0, 1)")
K_PAIRS = PAIRS + "\nterm V[k] = sum(x) == k for k in 0..160\nprior V ~ normal(0, 2)"
HIDDEN = pairwise("binary", "hidden h[32] : spin", "term c = each(h)", "term W = cross(x, h)")
HIDDEN += "\nprior b, c ~ normal(0, 10)\nprior J ~ normal(0, 0.1)\nprior W ~ normal(0, 0.3)"
MACHINE = "visible x[*] : binary\nhidden h[500] : binary\nterm b = each(x, h)\nterm W = cross(x, h)"
MACHINE += "\nprior b ~ normal(0, 5)\nprior W ~ normal(0, 0.5)"
DENSE = "visible x[{}] : {}\nterm b = each(x)\nterm J = pairs(x)\nprior b, J ~ normal(0, 1)"
PROTEIN = pairwise("protein", "prior b ~ normal(0, 7.07)", "prior J ~ normal(0, {})")
POTTS = """visible s[{0}, {0}] : categorical({1})
term K = sum((s[i, j] == s[i, j + 1]) + (s[j, i] == s[j + 1, i]) for i in 1..{0} for j in 1..{0} - 1)"""
SWEPT = {
    "100 dense spins": (DENSE.format(100, "spin"), 2_048, list(itertools.combinations(range(100), 2))),
    "32 × 32 torus": (
        "visible s[32, 32] : spin\nterm K = sum(torus(s))",
        256,
        [(i, j) for i in range(1_024) for j in ((i + 32) % 1_024, i // 32 * 32 + (i + 1) % 32)],
    ),
    "50 dense bits": (DENSE.format(50, "binary"), 2_048, None),
    "53 sites of a protein": (DENSE.format(53, "protein"), 1_024, None),
}


def peers(edges):
    """Nanoseconds for a draw by each installed sampler of Ising models, at a fixed temperature."""
    couplings, count, (reads, sweeps) = dict.fromkeys(edges, 0.1), 1 + max(map(max, edges)), (16, 1_000)
    if importlib.util.find_spec("dwave"):
        from dwave.samplers import SimulatedAnnealingSampler

        options = {"num_reads": reads, "num_sweeps": sweeps, "beta_range": (1, 1)}
        time_taken = seconds(lambda: SimulatedAnnealingSampler().sample_ising({}, couplings, **options))[0]
        yield f"dwave-samplers {1e9 * time_taken / (reads * sweeps * count):.1f}"
    if importlib.util.find_spec("openjij"):
        from openjij import SASampler

        options = {"num_reads": reads, "schedule": [[1.0, sweeps]]}
        time_taken = seconds(lambda: SASampler().sample_ising({}, couplings, **options))[0]
        yield f"openjij {1e9 * time_taken / (reads * sweeps * count):.1f}"


def sweeps(folder):
    rows = []
    for name, (source, count, edges) in SWEPT.items():
        kernels, rng = compile_model(source)._kernels, np.random.default_rng(0)
        with threadpool_limits(1):
            chains = Chains(kernels, rng.normal(0, 0.1, kernels.size), blank(kernels, count), rng)
            best = min(seconds(lambda chains=chains: chains.sweep(count=20))[0] for _ in range(4))
        rows.append([name, f"{1e9 * best / (20 * chains.states.size):.1f}", ", ".join(peers(edges)) if edges else ""])
    print_table("One draw on one core (a peer that is not installed is left out)", ["model", "ns", "peers, ns"], rows)


def fitted(name, model, threads=None, **options):
    with threadpool_limits(threads):
        took, fit = seconds(lambda: model.fit(method="mcmle", **options))
    return [name, threads or os.cpu_count(), f"{took:.1f} s", "yes" if fit.converged else "no"], fit


def wide(folder):
    compile_model(PAIRS, np.random.default_rng(0).integers(2, size=(500, 46))).fit(method="mcmle")
    tables, rows = {"spikes50": load(folder, "spikes50.csv.gz"), "plants": load(folder, "plants.train.csv.gz")}, []
    if any(table is None for table in tables.values()):
        return
    for (name, table), threads in itertools.product(tables.items(), (1, None)):
        rows.append(fitted(name, compile_model(PAIRS, table), threads)[0])
    rows.append(fitted("plants, 32 hidden units", compile_model(HIDDEN, tables["plants"]))[0])
    print_table("`mcmle`, with standard errors", ["data", "threads", "time", "converged"], rows)


def lattices(folder):
    rows = []
    for levels in (3, 10):
        model = compile_model(POTTS.format(10, levels))
        couplings = 0.2, np.log(1 + levels**0.5)
        times = [seconds(lambda k=k, model=model: model.with_params([k]).sample(10_000, seed=0))[0] for k in couplings]
        rows.append([levels, *(f"{each:.2f} s" for each in times)])
    print_table("10,000 rows of a 10 × 10 Potts lattice", ["levels", "hot", "at the transition"], rows)


def pair_correlations(states, weights=None):
    indicators = np.eye(21, dtype=np.float32)[states].reshape(len(states), -1)
    sites = np.arange(indicators.shape[1]) // 21
    return np.cov(indicators.T, aweights=weights, ddof=0, dtype=np.float32)[sites[:, None] < sites]


def protein(path, width, **reading):
    if not path.exists():
        return print(f"Skipped: {path.name} needs the data folder.")
    model = compile_model(PROTEIN.format(width), path, reweight=0.8, **reading)
    row, fit = fitted(path.name.partition(".")[0], model)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1_000
    took, frame = seconds(lambda: fit.sample(10_000, seed=0))
    patterns, levels = model._compiled.dataset.patterns, model._kernels.variables[0].domain.levels
    data = pair_correlations(patterns.rows.states, patterns.counts)
    drawn = pair_correlations(np.vectorize(levels.index)(frame.to_numpy()))
    row += [f"{seconds(model.fit)[0]:.1f} s", f"{took:.1f} s", f"{np.corrcoef(data, drawn)[0, 1]:.3f}"]
    header = ["family", "threads", "time", "converged", "`pl`'s time", "10,000 sequences", "r", "slope", "peak MB"]
    print_table("A protein by `mcmle`", header, [[*row, f"{data @ drawn / (data @ data):.3f}", megabytes]])


def ww(folder):
    protein(Path(folder or "", "as-saved", "WW.fasta.gz"), 0.408)


def dhfr(folder):
    protein(Path(folder or "", "as-saved", "DHFR.a2m.gz"), 0.177, focus="DYR_ECOLI")


def retina(folder):
    from scipy.io import loadmat

    spikes = loadmat(Path(folder, "as-saved", "bint_fishmovie32_100.mat"))["bint"].transpose(0, 2, 1).reshape(-1, 160)
    models = {"pairwise": PAIRS, "K-pairwise": K_PAIRS}
    rows = [fitted(name, compile_model(source, spikes))[0] for name, source in models.items()]
    print_table("160 cells of a retina", ["model", "threads", "time", "converged"], rows)


def mnist(folder):
    from sklearn.neural_network import BernoulliRBM

    pixels = np.loadtxt(Path(folder, "as-saved", "mnist_5k.csv.gz"), delimiter=",")[:, :784] > 127
    train, test = np.split(np.random.default_rng(0).permutation(pixels).astype(np.int8), [4_000])
    model = compile_model(MACHINE, train)
    took, fit = seconds(model.fit)
    pace = seconds(lambda: model.fit(method="cd", persistent=True, max_iter=20))[0] / 20
    fits = {fit.method: fit, "cd --persistent": model.fit(method="cd", persistent=True, max_iter=int(took / pace))}
    peer, end = BernoulliRBM(500, learning_rate=0.02, batch_size=20, random_state=0), time.perf_counter() + took
    while time.perf_counter() < end:
        for batch in np.split(train.astype(float), 200):
            peer.partial_fit(batch)
    weights = np.r_[peer.intercept_visible_, peer.intercept_hidden_, peer.components_.T.ravel()]
    fits["BernoulliRBM"] = model.with_params(weights)
    rows = [[name, f"{each.score(test):.1f}"] for name, each in fits.items()]
    print_table(f"500 hidden units on 4,000 digits, each in {took:.0f} s", ["method", "test log-likelihood"], rows)


PARTS = {part.__name__: part for part in (sweeps, ww, wide, lattices, dhfr, retina, mnist)}


def run(folder, parts=("sweeps", "ww", "wide", "lattices")):
    for part in parts:
        PARTS[part](folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ and as-saved/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=run.__defaults__[0])
    arguments = parser.parse_args()
    run(arguments.data, arguments.only)
