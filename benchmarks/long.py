"""Long data: time and peak memory of whole commands, on one core, on two, and on a local Dask cluster.

python benchmarks/long.py [--scale S] [--only ROW ...] [--folder F]. It needs no data, but 3 GB of disk.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from harness import pairwise, print_table, seconds
from processor import LAUNCHER
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model
from lpsdsl.budget import limited

CLASSES = "visible x[*] : categorical\nhidden c : categorical(4)\nterm b = each(x, c)\nterm W = cross(x, c)"


def chain_rows(count, width, rng):
    """Each column copies the one before it, or is drawn afresh."""
    columns = rng.integers(2, size=(width, count), dtype=np.int8)
    for previous, column in itertools.pairwise(columns):
        np.copyto(column, previous, where=rng.random(count, np.float32) < 0.3)
    return columns.T


def written(folder, count, width, files=1):
    paths = [folder / f"{count}x{width}-{i + 1}of{files}.csv" for i in range(files)]
    for number, path in enumerate(paths):
        if not path.exists():
            with path.open("wb") as file:
                file.write((",".join(f"x{j + 1}" for j in range(width)) + "\n").encode())
                for start in range(0, count // files, 100_000):
                    rows = chain_rows(
                        min(100_000, count // files - start), width, np.random.default_rng([number, start])
                    )
                    text = np.full((len(rows), 2 * width), ord(","), np.uint8)
                    text[:, ::2], text[:, -1] = rows + ord("0"), ord("\n")
                    file.write(text.tobytes())
    return paths


def process(*arguments, threads=1):
    """Wall seconds, processor seconds and peak megabytes of Python with these arguments."""
    environment = os.environ | dict.fromkeys(
        ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), str(threads)
    )
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    wall, done = seconds(lambda: subprocess.run(command, env=environment, check=True, capture_output=True, text=True))
    return wall, *json.loads(done.stdout.partition("\n")[0])


def fit(folder, source, *arguments, threads=1):
    (folder / "model.bm").write_text(source)
    return process("-m", "lpsdsl", "fit", folder / "model.bm", *arguments, threads=threads)


def row(work, figures, beside=None):
    wall, processor, megabytes = figures
    ratio = f"{wall / beside[0]:.2f} × the time, {megabytes / beside[2]:.2f} × the memory" if beside else ""
    return [work, f"{wall:.1f} s", f"{processor:.1f} s", f"{megabytes:,.0f} MB", ratio]


def cores(folder, scale):
    count = int(1e6 * scale)
    for name, more in (("with errors", []), ("without errors", ["--no-se"])):
        one, two = (
            fit(folder, pairwise(), *written(folder, count, 100), "--method", "pl", *more, threads=t) for t in (1, 2)
        )
        yield row(f"`pl`, {count:,} × 100, {name}, one core", one)
        yield row("the same on two", two, one)


def rows(folder, scale):
    count = int(1e6 * scale)
    few, many = (
        fit(folder, pairwise(), *written(folder, n, 100), "--method", "pl", "--no-se", threads=2)
        for n in (count, 10 * count)
    )
    yield row(f"`pl`, {count:,} × 100, without errors, two cores", few)
    yield row("ten times the rows", many, few)


def lps(folder, scale):
    [path] = written(folder, count := int(1e7 * scale), 24)
    reading = process("-c", f"import lpsdsl; lpsdsl.compile_model({pairwise()!r}, {str(path)!r})", threads=2)
    yield row(f"reading {count:,} × 24, two cores", reading)
    yield row("that and `lps`", fit(folder, pairwise(), path, "--method", "lps", threads=2), reading)


def clusters(folder, scale):
    count, path = int(2e5 * max(scale, 0.5)), folder / "clustered.csv"
    table = np.column_stack([chain_rows(2 * count, 30, np.random.default_rng(0)), np.arange(2 * count) % count])
    np.savetxt(path, table, "%d", ",", header=",".join([*(f"x{j + 1}" for j in range(30)), "person"]), comments="")
    source = pairwise().replace("spin", 'spin except "person"')
    plain = fit(folder, source, path, "--method", "pl")
    yield row(f"`pl`, {2 * count:,} × 30, with errors", plain)
    yield row(
        f"the same in {count:,} clusters", fit(folder, pairwise(), path, "--method", "pl", "--cluster", "person"), plain
    )


def classes(folder, scale):
    rng, before = np.random.default_rng(0), None
    profiles = rng.dirichlet([1.5] * 3, (4, 20)).cumsum(axis=2)
    for count in (int(n * max(scale, 0.5)) for n in (16_000, 64_000, 256_000)):
        table = (rng.random((count, 20, 1)) > profiles[rng.integers(4, size=count)]).sum(axis=2)
        np.savetxt(
            folder / "classes.csv", table, "%d", ",", header=",".join(f"x{j + 1}" for j in range(20)), comments=""
        )
        figures = fit(folder, CLASSES, folder / "classes.csv")
        yield row(f"4 classes, {count:,} × 20", figures, before)
        before = figures


@contextmanager
def local_cluster(workers, folder):
    from distributed import LocalCluster

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", local_directory=str(folder), silence_logs=50, **quiet
    ) as cluster:
        yield cluster.scheduler_address


def dask(folder, scale):
    """Reading and fitting from this process, whose start is not timed."""
    count, times = int(1e6 * scale), []

    def fitted(files, address):
        return compile_model(pairwise(), files, scheduler=address).fit(method="pl", se=False)

    for workers in (1, 2):
        with local_cluster(workers, folder) as address, threadpool_limits(1):
            # A first, small fit has the workers import their modules.
            fitted(written(folder, 80_000, 40, 4), address)
            files = written(folder, count, 100, 8)
            times.append(seconds(partial(fitted, files, address))[0])
    yield [f"`pl`, {count:,} × 100 in 8 files, without errors, one Dask worker", f"{times[0]:.1f} s", "", "", ""]
    yield ["the same on two", f"{times[1]:.1f} s", "", "", f"{times[1] / times[0]:.2f} × the time"]


def errors(folder, scale):
    """Of fewer variables, since the full sandwich of 100 would take minutes."""
    model = compile_model(pairwise(), chain_rows(count := int(3e5 * max(scale, 0.5)), 50, np.random.default_rng(0)))
    subsampled = model.fit(method="pl")
    with limited(score_operations=np.inf):
        full = model.fit(method="pl")
    ratios = np.array([subsampled.bse[name] / error for name, error in full.bse.items()])
    yield [
        f"`pl`, {count:,} × 50: errors from a subsample",
        "",
        "",
        "",
        f"{ratios.min():.3f} to {ratios.max():.3f} × the full sandwich's",
    ]


STUDIES = {study.__name__: study for study in (cores, rows, lps, clusters, classes, dask, errors)}


def run(data_folder, scale=1.0, only=tuple(STUDIES), folder=None):
    with tempfile.TemporaryDirectory() as temporary:
        lines = (line for name in only for line in STUDIES[name](Path(folder or temporary), scale))
        print_table("Long data", ["work", "wall time", "processor time", "peak memory", "against the row above"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--folder", help="keep the generated files here")
    run(None, **vars(parser.parse_args()))
