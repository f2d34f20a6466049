"""Runs every benchmark of this folder, or those named. A peer or a data file that is missing is skipped with a note."""

import argparse
import importlib
import re
import time
from pathlib import Path

# A benchmark is a script that has a function `run`, which takes the data folder.
SCRIPTS = sorted(Path(__file__).parent.glob("*.py"))
BENCHMARKS = [path.stem for path in SCRIPTS if re.search(r"^def run\(", path.read_text("utf-8"), re.MULTILINE)]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder that holds clean/ with the public data")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n## {name}", flush=True)
        start = time.perf_counter()
        importlib.import_module(name).run(arguments.data)
        print(f"\n({name} took {time.perf_counter() - start:.0f} s)", flush=True)
