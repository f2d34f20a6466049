"""Reading and counting a long CSV, beside pandas.read_csv: python benchmarks/reading.py [DATA_FOLDER]"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_seconds

from lpsdsl.data import ReadOptions, read_data
from lpsdsl.language import parse

ROWS, COLUMNS = 5_000_000, 20
MODEL = "visible x[*] : spin\nterm b = each(x)\n"
DECLARATIONS = parse(MODEL).declarations

# A process of its own, so that its peak includes what polars allocates and nothing from earlier cases.
PEAK_MEMORY = f"""
import resource, sys
from lpsdsl.data import read_data
from lpsdsl.language import parse
read_data(sys.argv[1], parse({MODEL!r}).declarations)
try:
    print(next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1e3)
except OSError:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def write_table(path: Path, rows: int, spelling: tuple[str, str], patterns: int) -> None:
    """Rows drawn evenly from a fixed pool of distinct patterns."""
    rng = np.random.default_rng(0)
    half = COLUMNS // 2
    halves = [",".join(spelling[n >> bit & 1] for bit in range(half)) for n in range(1 << half)]
    pool = rng.choice(1 << COLUMNS, patterns, replace=False).tolist()
    lines = np.array([f"{halves[n >> half]},{halves[n % (1 << half)]}\n" for n in pool], object)
    with path.open("w", newline="") as file:
        file.write(",".join(f"x{j}" for j in range(1, COLUMNS + 1)) + "\n")
        for start in range(0, rows, 250_000):
            file.write("".join(lines[rng.integers(patterns, size=min(250_000, rows - start))]))


def compare(label: str, path: Path, options: ReadOptions | None = None) -> None:
    found = read_data(path, DECLARATIONS, options).patterns
    ours, theirs = best_seconds(lambda: read_data(path, DECLARATIONS, options), lambda: pd.read_csv(path), rounds=3)
    print(f"| {label} | {found.total:,.0f} | {len(found):,} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |")


def scaling(path: Path, rows: int) -> None:
    write_table(path, rows, ("0", "1"), 10_000)
    (seconds,) = best_seconds(lambda: read_data(path, DECLARATIONS), rounds=4)
    tracemalloc.start()
    read_data(path, DECLARATIONS)
    working = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    process = float(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, str(path)]))
    print(f"| {rows:,} | {seconds:.3f} | {working:.0f} | {process:.0f} |")


def survey(path: Path, rows: int) -> None:
    """Five answers, in 40 clusters, with weights that nearly all differ."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(rows, 5)), columns=list("abcde"))
    design = {
        "w": rng.uniform(100, 9000, rows).round(2),
        "s": rng.integers(10, size=rows),
        "c": rng.integers(4, size=rows),
    }
    frame.assign(**design).to_csv(path, index=False)
    compare("a survey with weights, strata and clusters", path, ReadOptions(weights="w", strata="s", cluster="c"))


def run(data_folder: Path | None) -> None:
    print(f"Reading and counting a CSV, against pandas {pd.__version__} only reading it\n")
    print("| file | rows | patterns | lpsdsl (s) | pandas (s) | ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for spelling, patterns in [
            (("0", "1"), 10_000),
            (("0", "1"), 1 << COLUMNS),
            (("-1", "1"), 10_000),
            (("no", "yes"), 10_000),
        ]:
            write_table(path, ROWS, spelling, patterns)
            compare(f"{COLUMNS} columns of {'/'.join(spelling)}", path)
        survey(path, ROWS // 10)
        for name in ["nltcs.train.csv.gz", "spikes50.csv.gz", "baudio.train.csv.gz"] if data_folder else []:
            compare(name, data_folder / "clean" / name)
        print("\nTen times the rows, with 10,000 patterns\n")
        print("| rows | time (s) | peak working memory (MB) | peak of the whole process (MB) |\n|---|---|---|---|")
        scaling(path, ROWS // 10)
        scaling(path, ROWS)


if __name__ == "__main__":
    run(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
