"""Runs the benchmarks behind docs/measurements.md. A peer or a data file that is missing is skipped with a note."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# These run one at a time, with the machine to themselves.
TIMED = ["speed", "selection", "classes", "time_series", "reading", "proteins", "sampler", "scale", "long"]
# These publish no time, so each core runs one. The longest come first.
UNTIMED = ["levels", "wide", "machines", "recovery", "accuracy", "paper", "surveys", "outcomes"]


def output(name, data, threads):
    script = f"import pathlib, {name}; {name}.run({f'pathlib.Path({str(data.resolve())!r})' if data else None})"
    environment, start = os.environ | {"OPENBLAS_NUM_THREADS": str(threads)}, time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=environment, stdout=subprocess.PIPE, text=True
    )
    print(f"\n## {name}, in {time.perf_counter() - start:.0f} s\n{done.stdout}", flush=True)
    return done.returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ with the public data")
    parser.add_argument("--only", nargs="+", choices=TIMED + UNTIMED, default=TIMED + UNTIMED)
    arguments = parser.parse_args()
    statuses = [output(name, arguments.data, os.cpu_count()) for name in TIMED if name in arguments.only]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        statuses += pool.map(lambda name: output(name, arguments.data, 1), filter(arguments.only.count, UNTIMED))
    sys.exit(any(statuses))
