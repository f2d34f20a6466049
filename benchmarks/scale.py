"""The kernels beside bare matrix products, and time and memory at large sizes."""

import itertools
from pathlib import Path

import numpy as np
from harness import pairwise, print_table, run_as_script
from processor import best_processor_seconds, processor_seconds, python_process

from lpsdsl import compile_model

PRIOR = "prior b, J ~ normal(0, 1)"


def chain_rows(n, d, copy_chance=0.3):
    """Each column copies the one before it, or is drawn afresh."""
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(d, n), dtype=np.int8)
    for previous, column in itertools.pairwise(rows):
        np.copyto(column, previous, where=rng.random(n) < copy_chance)
    return np.ascontiguousarray(rows.T)


def kernel_overhead():
    rows = chain_rows(100_000, 100)
    model = compile_model(pairwise(), rows)
    objective, theta = model.objective(), np.random.default_rng(0).normal(0, 0.02, 5_050)
    spins, couplings = 2.0 * rows - 1, np.ones((100, 100))
    other, out = spins.copy(), np.empty_like(spins)
    own, bare = best_processor_seconds(
        lambda: objective.risk_and_gradient(theta),
        lambda: (np.matmul(spins, couplings, out=out), spins.T @ other),
        rounds=20,
    )
    return [f"{own * 1000:.0f} ms", f"{bare * 1000:.0f} ms", f"{own / bare:.2f}"]


def measure(d, n):
    """Compile (n = 0) or fit by `pl`, and print the time. It runs in a process of its own, for its peak memory."""
    compile_model(pairwise(), chain_rows(10, 3))
    if n == 0:
        spent, _ = processor_seconds(lambda: compile_model(pairwise().replace("*", str(d)))._kernels.psi)
        print(f"{spent:.1f} s")
    else:
        rows = chain_rows(n, d)
        spent, fit = processor_seconds(lambda: compile_model(pairwise("spin", PRIOR), rows).fit(method="pl", se=False))
        print(f"{spent:.1f} s" + " (not converged)" * (not fit.converged))


def large_runs():
    for d, n in [(1_000, 0), (100, 20_000), (100, 200_000), (316, 20_000), (1_000, 20_000)]:
        _, peak, output = python_process("-c", f"import scale; scale.measure({d}, {n})", folder=Path(__file__).parent)
        name = f"`pl`, {d:,} spins × {n:,} rows" if n else f"compiling {d:,} spins"
        yield [name, f"{d * (d + 1) // 2:,}", output.strip(), f"{peak:,.0f} MB"]


def run(data_folder):
    title = "`lps` risk and gradient, 100 pairwise spins × 100,000 patterns"
    print_table(title, ["ours", "two bare matrix products", "ratio"], [kernel_overhead()])
    print_table("Large models", ["work", "weights", "time", "peak memory"], large_runs())


if __name__ == "__main__":
    run_as_script(run)
