"""The classes' means of an outcome, beside StepMix's three-step estimates with the same correction.

python benchmarks/outcomes.py. It needs no data, and is skipped without the package stepmix.
"""

from importlib.util import find_spec

import numpy as np
from harness import print_table, run_as_script
from level_studies.outcomes import MODEL, study

import lpsdsl


def table_row(usual):
    from stepmix.stepmix import StepMix

    data = study(np.random.default_rng(0), usual)
    tables = lpsdsl.compile_model(MODEL, data).fit().classes(data, outcome="y")
    steps = {"n_steps": 3, "correction": "BCH", "assignment": "modal"}
    solver = {"abs_tol": 1e-12, "max_iter": 20_000, "random_state": 0, "progress_bar": 0}
    peer = StepMix(3, measurement="binary", structural="gaussian_unit", **steps, **solver)
    peer.fit(np.column_stack([data[f"x{j}"] for j in range(6)]) * 1, data["y"][:, None])
    means = np.sort(tables.outcomes["estimate"]), np.sort(peer.get_parameters()["structural"]["means"].ravel())
    return [f"{tables.entropy:.2f}", *(", ".join(f"{mean:.4f}" for mean in each) for each in means)]


def run(data_folder):
    if find_spec("stepmix") is None:
        print("Skipped: stepmix is not installed.")
    else:
        print_table("Class means", ["entropy", "lpsdsl", "StepMix"], map(table_row, (0.745, 0.82, 0.93)))


if __name__ == "__main__":
    run_as_script(run)
