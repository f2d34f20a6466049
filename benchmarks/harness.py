"""What the benchmarks share: timing, data files, simulated models and Markdown tables."""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import numpy as np

from lpsdsl import LpsdslWarning

warnings.simplefilter("ignore", LpsdslWarning)


def pairwise(domain="spin", *more):
    return "\n".join([f"visible x[*] : {domain}", "term b = each(x)", "term J = pairs(x)", *more])


def load(folder, name):
    """A 0/1 table of the public data as an array, or None with a note."""
    path = Path(folder or "") / "clean" / name
    if folder is None or not path.exists():
        print(f"Skipped: {name} needs the data folder.")
        return None
    return np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.int8)


def seconds(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_seconds(*works, rounds=5):
    """The least time of each work. They take turns, so that a busy spell of the machine hits them alike."""
    times = [[seconds(work)[0] for work in works] for _ in range(rounds)]
    return np.min(times, axis=0)


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for line in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, line)) + " |", flush=True)


def run_as_script(run):
    parser = argparse.ArgumentParser(description=run.__globals__["__doc__"])
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ with the public data")
    run(parser.parse_args().data)
