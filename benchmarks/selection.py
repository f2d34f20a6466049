"""The time of a selection and of a whole study, beside one glmnet path per variable."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from harness import load, pairwise, print_table, run_as_script
from processor import best_processor_seconds, python_process

from lpsdsl import compile_model

NODEWISE = Path(__file__).with_name("nodewise.R")
# Each file, and how many times it is timed.
FILES = {"adhd.csv": 7, "nltcs.train.csv.gz": 3, "plants.train.csv.gz": 1}
FITS = [{"select": "nodewise"}, {"select": "ebic"}, {"select": "ebic", "method": "pl"}]


@cache
def has_glmnet():
    found = shutil.which("Rscript")
    if found and subprocess.run([found, "-e", "library(glmnet)"], capture_output=True).returncode == 0:
        return True
    print("Skipped: the baseline needs R and glmnet (Debian's r-cran-glmnet).")
    return False


def glmnet_networks(tables):
    """For each 0/1 table: which pairs the baseline keeps, and its processor seconds without start-up or reading."""
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{i}.csv" for i in range(len(tables))]
        for file, table in zip(files, tables, strict=True):
            np.savetxt(file, table, "%d", ",")
        output = subprocess.run(["Rscript", NODEWISE, *files], capture_output=True, text=True, check=True).stdout
        edges = [np.loadtxt(f"{file}.edges") > 0 for file in files]
    times = map(float, output.split())
    return [(kept[np.triu_indices(len(kept), 1)], own) for kept, own in zip(edges, times, strict=True)]


def our_network(table, **options):
    """Which pairs lpsdsl keeps. It runs from the array to the finished fit."""
    return compile_model(pairwise("binary"), table).fit(**options).theta[table.shape[1] :] != 0


def timed_rows(name, table, rounds):
    works = [partial(our_network, table, **options) for options in FITS]
    kept, times = [work() for work in works], best_processor_seconds(*works, rounds=rounds)
    edges, peer = min(glmnet_networks([table] * rounds), key=lambda run: run[1]) if has_glmnet() else (None, np.nan)
    for options, own, spent in zip(FITS, kept, times, strict=True):
        flags = " ".join(f"--{option} {value}" for option, value in options.items())
        differing = "" if edges is None else int((own != edges).sum())
        yield [name, f"`{flags}`", int(own.sum()), differing, f"{spent:.3f} s", f"{peer:.3f} s", f"{peer / spent:.1f}"]


def study_row(file, symptoms):
    """From the command line, with 1,000 each of replicates, subsamples and permutations: 4,000 networks."""
    fit = ["fit", "model.bm", file, "--select", "nodewise", "--bootstrap", 1000, "--stability", 1000, "-o", "fit.json"]
    contrast = ["contrast", "model.bm", file, "--select", "nodewise", "--by", "group", "--permutations", 1000]
    peers = glmnet_networks([symptoms] * 8)[1:] if has_glmnet() else []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.bm").write_text(pairwise('binary except "group"'))
        commands = (fit, ["centrality", "fit.json", file], contrast)
        times, peaks, _ = zip(*(python_process("-m", "lpsdsl", *own, folder=folder) for own in commands), strict=True)
    # A long run meets the machine's busy spells, so here the peer's time is a mean, from before and after.
    peers += glmnet_networks([symptoms] * 8)[1:] if has_glmnet() else []
    peer = 4_000 * np.mean([run[1] for run in peers] or np.nan)
    return [f"{sum(times):.0f} s", f"{peer:.0f} s", f"{peer / sum(times):.1f}", f"{max(peaks):.0f} MB"]


def agreement_row(expected, symptoms):
    """`expected` holds IsingFit's network, with the thresholds on its diagonal, and qgraph's centralities of it."""
    size, fit = symptoms.shape[1], compile_model(pairwise("binary"), symptoms).fit(select="nodewise")
    theirs = np.loadtxt(expected / "adhd_isingfit.csv", delimiter=",", skiprows=1, usecols=range(1, size + 1))
    theirs = np.append(theirs.diagonal(), theirs[np.triu_indices(size, 1)])
    centralities = np.loadtxt(expected / "adhd_centrality.csv", delimiter=",", skiprows=1, usecols=range(1, 5))
    ours = fit.centrality().nodes["betweenness", "closeness", "strength", "expected_influence"].to_numpy()
    edges = [np.count_nonzero(theta[size:]) for theta in (fit.theta, theirs)]
    gaps = np.abs(fit.theta - theirs).max(), *np.abs(ours - centralities).max(axis=0)
    return [*edges, *(f"{gap:.1g}" for gap in gaps)]


def run(data_folder: Path | None) -> None:
    tables = {name: table for name in FILES if (table := load(data_folder, name)) is not None}
    if "adhd.csv" in tables:
        tables["adhd.csv"] = symptoms = tables["adhd.csv"][:, 1:]
        if (data_folder / "expected" / "adhd_isingfit.csv").exists():
            header = ["edges", "IsingFit's", "weights", "betweenness", "closeness", "strength", "expected influence"]
            print_table("adhd: largest differences from R", header, [agreement_row(data_folder / "expected", symptoms)])
        row = study_row((data_folder / "clean" / "adhd.csv").resolve(), symptoms)
        print_table("A whole study of adhd", ["ours", "4,000 runs of glmnet", "times as fast", "peak memory"], [row])
    rows = [row for name, table in tables.items() for row in timed_rows(name.split(".")[0], table, FILES[name])]
    header = ["data", "fit", "edges", "differ from glmnet's", "ours", "glmnet", "times as fast"]
    print_table("Selecting a network", header, rows)


if __name__ == "__main__":
    run_as_script(run)
