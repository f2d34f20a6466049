"""`halo` beside `pl` on 30 to 60 variables, by how many rows have an observed neighbour. It sets step 3 of `auto`."""

import itertools

import numpy as np
from harness import print_table, run_as_script

from lpsdsl import compile_model
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.checks.coverage import Coverage

PRIOR = "prior b, J ~ normal(0, 1)"
BANDS = (0.0, 0.5, 0.9, 0.97, 0.985, 0.995, 1.01)


def source(kind, d):
    """Graphs narrow enough for an exact KL. `auto` would fit them by `mle`, but `halo` and `pl` do not use that."""
    couplings = {
        "chain": "term J = grid(x)",
        "band": "term J[i, j] = x[i] * x[j] for i < j in x if j - i <= 8",
        "two-moded band": "term J[i, j] = x[i] * x[j] for i < j in x if j - i <= 8",
    }[kind]
    return f"visible x[{d}] : spin\nterm b = each(x)\n{couplings}\n{PRIOR}"


def weights(kind, d, pairs, strength, rng):
    """A greater strength makes the distribution more concentrated, and so its samples denser."""
    if kind == "two-moded band":
        return np.r_[rng.normal(0, 0.03, d), rng.normal(0.075 + 0.045 * strength, 0.05, pairs)]
    if kind == "chain":
        return np.r_[rng.normal(0, 0.4 * strength, d), rng.normal(0, 0.5 + 0.6 * strength, pairs)]
    return np.r_[rng.normal(0, 0.3 * strength, d), rng.normal(0, 0.15 + 0.15 * strength, pairs)]


def trials():
    rng = np.random.default_rng(0)
    for kind, d, strength, n in itertools.product(
        ("chain", "band", "two-moded band"), (30, 45, 60), (1, 1.5, 2, 3, 4), (2_000, 20_000)
    ):
        blank = compile_model(source(kind, d))
        truth = blank.with_params(weights(kind, d, len(blank.param_names) - d, strength, rng))
        model = compile_model(source(kind, d), truth.sample(n, seed=int(rng.integers(1 << 31))))
        coverage = Coverage.of(Sample(model._kernels, model._compiled.dataset.patterns))
        halo, pl = (truth.kl(model.fit(method=method, se=False)) for method in ("halo", "pl"))
        yield kind, coverage.rows_with_neighbour, coverage.patterns_with_neighbour, halo / pl


def run(data_folder):
    results, rows = list(trials()), []
    for low, high in itertools.pairwise(BANDS):
        cells = []
        for kind in ("chain", "band", "two-moded band"):
            ratios = [ratio for own, near, _, ratio in results if own == kind and low <= near < high]
            cells.append(
                f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}; {len(ratios)})" if ratios else ""
            )
        rows.append([f"{low:.1%} to {min(high, 1):.1%}", *cells])
    title = "KL of `halo` over that of `pl`: median (range; trials)"
    print_table(title, ["rows with a neighbour", "chain", "band", "two-moded band"], rows)


if __name__ == "__main__":
    run_as_script(run)
