"""Runs every benchmark, or those named. A peer or a data file that is missing is skipped with a note."""

import argparse
import importlib
from pathlib import Path

BENCHMARKS = ("speed", "scale", "reading", "selection", "accuracy", "wide", "recovery", "quality", "surveys", "paper")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ with the public data")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n## {name}", flush=True)
        importlib.import_module(name).run(arguments.data)
