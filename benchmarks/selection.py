"""The time of --select ebic, beside one glmnet path per variable: python benchmarks/selection.py [DATA_FOLDER]"""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from harness import load, pairwise, print_table, run_as_script
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model

NODEWISE = Path(__file__).with_name("nodewise.R")
# Each file, and how many times it is timed.
FILES = {"adhd.csv": 5, "nltcs.train.csv.gz": 3, "plants.train.csv.gz": 1}


@cache
def has_glmnet():
    found = shutil.which("Rscript")
    if found and subprocess.run([found, "-e", "library(glmnet)"], capture_output=True).returncode == 0:
        return True
    print("Skipped: the baseline needs R and glmnet (Debian's r-cran-glmnet).")
    return False


def glmnet_networks(tables):
    """For each 0/1 table: which pairs the baseline keeps, and its wall and CPU seconds without start-up or reading."""
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{i}.csv" for i in range(len(tables))]
        for file, table in zip(files, tables, strict=True):
            np.savetxt(file, table, "%d", ",")
        output = subprocess.run(["Rscript", NODEWISE, *files], capture_output=True, text=True, check=True).stdout
        edges = [np.loadtxt(f"{file}.edges") > 0 for file in files]
    times = [tuple(map(float, line.split())) for line in output.splitlines()]
    return [(kept[np.triu_indices(len(kept), 1)], *own) for kept, own in zip(edges, times, strict=True)]


def our_network(table, rule="ebic"):
    """The same for lpsdsl, from the array to the finished fit: counting, compiling, path, refit."""
    wall, cpu = time.perf_counter(), time.process_time()
    fit = compile_model(pairwise("binary"), table).fit(select=rule)
    return fit.theta[table.shape[1] :] != 0, time.perf_counter() - wall, time.process_time() - cpu


def _cells(runs):
    edges, wall, cpu = min(runs, key=lambda run: run[1])
    return wall, [int(edges.sum()), f"{wall:.2f} ({cpu:.2f})"]


def _rows(data_folder):
    for name, rounds in FILES.items():
        if (table := load(data_folder, name)) is None:
            continue
        ours, cells = _cells([our_network(table) for _ in range(rounds)])
        row = [name.split(".")[0], f"{len(table):,} × {table.shape[1]}", *cells]
        if has_glmnet():
            theirs, cells = _cells(glmnet_networks([table] * rounds))
            yield [*row, *cells, f"{theirs / ours:.1f}"]
        else:
            yield [*row, "", "", ""]


def run(data_folder: Path | None) -> None:
    header = ["data", "size", "edges", "seconds (CPU)", "glmnet's edges", "glmnet's seconds (CPU)", "ratio"]
    # glmnet uses one core, so lpsdsl gets one too.
    with threadpool_limits(1):
        rows = list(_rows(data_folder))
    print_table("Selecting a network by EBIC, on one core", header, rows)


if __name__ == "__main__":
    run_as_script(run)
