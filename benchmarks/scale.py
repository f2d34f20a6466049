"""The kernels beside bare matrix products, and time and memory at large sizes."""

import itertools
import json
import os
import resource
import subprocess
import sys

import numpy as np
from harness import best_seconds, pairwise, print_table, run_as_script, seconds
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model

PRIOR = "prior b, J ~ normal(0, 1)"


def chain_rows(n, d, levels, copy_chance=0.3):
    """Each column copies the one before it, or is drawn afresh."""
    rng = np.random.default_rng(0)
    rows = rng.integers(levels, size=(d, n), dtype=np.int8)
    for previous, column in itertools.pairwise(rows):
        np.copyto(column, previous, where=rng.random(n) < copy_chance)
    return np.ascontiguousarray(rows.T)


def kernel_overhead():
    rows = chain_rows(100_000, 100, 2)
    model = compile_model(pairwise(), rows)
    objective, theta = model.objective(), np.random.default_rng(0).normal(0, 0.02, 5_050)
    spins, couplings = 2.0 * rows - 1, np.ones((100, 100))
    other, out = spins.copy(), np.empty_like(spins)
    own, bare = best_seconds(
        lambda: objective.risk_and_gradient(theta),
        lambda: (np.matmul(spins, couplings, out=out), spins.T @ other),
        rounds=20,
    )
    return [f"{own * 1000:.0f} ms", f"{bare * 1000:.0f} ms", f"{own / bare:.2f}"]


def measure(levels, d, n):
    """Compile (n = 0) or fit by `pl`, in a process of its own so that its peak memory is its own."""
    compile_model(pairwise(), chain_rows(10, 3, 2))
    if n == 0:
        spent, _ = seconds(lambda: compile_model(pairwise().replace("*", str(d)))._kernels.psi)
        weights, converged = d * (d + 1) // 2, True
    else:
        source, rows = pairwise("spin" if levels == 2 else "categorical", PRIOR), chain_rows(n, d, levels)
        spent, fit = seconds(lambda: compile_model(source, rows).fit(method="pl", se=False))
        weights, converged = len(fit.theta), fit.converged
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        json.dumps([f"{weights:,}", f"{spent:.1f} s" + " (not converged)" * (not converged), f"{peak / 1e6:,.0f} MB"])
    )


def large_runs():
    for name, *size in [
        ("compile 1,000 spins", 2, 1_000, 0),
        ("`pl`, 1,000 spins × 20,000 rows", 2, 1_000, 20_000),
        ("`pl`, 316 spins × 20,000 rows", 2, 316, 20_000),
        ("`pl`, 100 spins × 20,000 rows", 2, 100, 20_000),
        ("`pl`, 100 spins × 200,000 rows", 2, 100, 200_000),
        ("`pl`, Potts, 100 sites × 21 levels × 5,000 rows", 21, 100, 5_000),
    ]:
        # The launcher is small, since a child's peak memory starts from its parent's.
        launcher = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], check=True)"
        command = [sys.executable, "-c", launcher, f"import scale; scale.measure(*{size})"]
        done = subprocess.run(command, cwd=os.path.dirname(os.path.abspath(__file__)), check=True, capture_output=True)
        yield [name, *json.loads(done.stdout)]


def threads():
    for method, d, n in [
        ("mle", 16, 5_000),
        ("mle", 21, 5_000),
        ("lps", 16, 20_000),
        ("halo", 16, 20_000),
        ("pl", 16, 5_000),
        ("pl", 60, 10_000),
    ]:
        model = compile_model(pairwise("spin", PRIOR), chain_rows(n, d, 2, 0.7))

        def fit(count, model=model, method=method):
            with threadpool_limits(count):
                model.fit(method=method)

        one, two = best_seconds(lambda: fit(1), lambda: fit(2), rounds=7)
        yield [f"`{method}`, {d} spins × {n:,} rows", f"{one:.3f} s", f"{two:.3f} s", f"{two / one:.2f}"]


def run(data_folder):
    title = "`lps` risk and gradient, 100 pairwise spins × 100,000 patterns"
    print_table(title, ["ours", "two bare matrix products", "ratio"], [kernel_overhead()])
    print_table("Large models", ["work", "weights", "time", "peak memory"], large_runs())
    print_table("Threads", ["fit with standard errors", "one thread", "two threads", "ratio"], threads())


if __name__ == "__main__":
    run_as_script(run)
