"""Standard errors for thousands of weights, beside one dense inverse; and the times that `check` forecasts."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import load, pairwise, print_table, run_as_script
from processor import best_processor_seconds, python_process
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model
from lpsdsl.api.core.compiled import compile_program
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.covariance import dense
from lpsdsl.fitting.forecast import forecast
from lpsdsl.fitting.options import FitOptions
from lpsdsl.language import parse
from lpsdsl.read_options import ReadOptions


def simulated_rows(columns, rows):
    """A third of the columns rise together in half of the rows."""
    rng = np.random.default_rng(0)
    chances = 0.25 + 0.2 * rng.integers(2, size=(rows, 1)) * (rng.random(columns) < 0.3)
    return (rng.random((rows, columns)) < chances).astype(np.int8)


def simulated(columns, rows):
    return compile_model(pairwise("binary"), simulated_rows(columns, rows))


def times():
    square = np.eye(4_095) + np.random.default_rng(0).random((4_095, 4_095)) / 4_095
    for rows in (2_000, 5_000, 20_000):
        fit = partial(simulated(90, rows).fit, method="pl")
        works = partial(fit, se=False), fit, partial(np.linalg.inv, square)
        without, whole, inverse = best_processor_seconds(*works, rounds=2)
        yield f"{rows:,}", f"{without:.1f} s", f"{whole:.1f} s", f"{inverse:.1f} s", f"{whole / inverse:.2f}"


def commands():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.bm").write_text(pairwise("binary"))
        np.savetxt(f"{folder}/rows.csv", simulated_rows(108, 2_000), "%d", ",")
        for flags in ("", "--method pl", "--method pl --no-se"):
            command = f"-m lpsdsl fit model.bm rows.csv --json {flags}"
            spent, peak, output = python_process(*command.split(), folder=folder)
            yield flags and f"`{flags}`", f"`{json.loads(output)['method']}`", f"{spent:.1f} s", f"{peak:,.0f} MB"


def precision():
    """The errors as they come, against those with single precision turned off."""
    for rows in (1_000, 5_000):
        model, found = simulated(60, rows), []
        for limit in (0.0, dense._MOST_INFLATION):
            dense._MOST_INFLATION = limit
            found.append(np.sqrt(np.diagonal(model.fit(method="pl").cov_params())))
        yield f"60 × {rows:,}", f"{np.abs(found[1] / found[0] - 1).max():.0e}"


def forecasts(folder):
    source = pairwise("binary", "prior b, J ~ normal(0, 2)")
    for name, method in (("plants.train", "pl"), ("baudio.train", "pl"), ("spikes50", "mcmle")):
        if (data := load(folder, f"{name}.csv.gz")) is None:
            continue
        model = compile_program(parse(source, "model.bm", {}), data, ReadOptions())
        runner = Runner(model.kernels, model.dataset.patterns, FitOptions(method=method))
        found, start = forecast(runner, [method]), time.perf_counter()
        runner.fit()
        yield name, f"`{method}`", f"{found.low:.1f} to {found.high:.1f} s", f"{time.perf_counter() - start:.1f} s"


def run(folder):
    simulated(45, 500).fit(method="pl")
    header = ["rows", "`--no-se`", "with errors", "one dense inverse", "ratio"]
    print_table("`pl` on 90 binary columns, 4,095 weights", header, times())
    print_table("`lpsdsl fit` on 108 binary columns × 2,000 rows", ["options", "method", "time", "peak"], commands())
    with threadpool_limits(1):
        print_table("Single against double precision", ["data", "largest relative change of an error"], precision())
        print_table("What `check` forecasts", ["data", "method", "forecast", "the fit took"], forecasts(folder))


if __name__ == "__main__":
    run_as_script(run)
