"""Standard errors for thousands of weights, beside one dense inverse; and the times that `check` forecasts."""

import time

import numpy as np
from harness import load, pairwise, print_table, run_as_script
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model
from lpsdsl.api.core.compiled import compile_program
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.forecast import forecast
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.uncertainty import dense
from lpsdsl.language import parse
from lpsdsl.read_options import ReadOptions


def processor_seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def simulated(columns, rows):
    """A third of the columns rise together in half of the rows."""
    rng = np.random.default_rng(0)
    chances = 0.25 + 0.2 * rng.integers(2, size=(rows, 1)) * (rng.random(columns) < 0.3)
    return compile_model(pairwise("binary"), (rng.random((rows, columns)) < chances).astype(np.int8))


def times():
    square = np.eye(4_095) + np.random.default_rng(0).random((4_095, 4_095)) / 4_095
    inverse, _ = processor_seconds(lambda: np.linalg.inv(square))
    for columns, rows in ((90, 2_000), (90, 20_000), (108, 2_000)):
        model = simulated(columns, rows)
        without, _ = processor_seconds(lambda model=model: model.fit(method="pl", se=False))
        whole, fit = processor_seconds(lambda model=model: model.fit(method="pl"))
        size = len(fit.params)
        ratio = f"{whole / inverse:.2f} ({inverse:.1f} s)" if size == len(square) else ""
        yield f"{columns} × {rows:,}", f"{size:,}", f"{without:.1f} s", f"{whole:.1f} s", ratio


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
    with threadpool_limits(1):
        header = ["binary columns × rows", "weights", "`--no-se`", "with errors", "in dense inverses"]
        print_table("`pl` with standard errors, one thread", header, times())
        print_table("Single against double precision", ["data", "largest relative change of an error"], precision())
    print_table("What `check` forecasts", ["data", "method", "forecast", "the fit took"], forecasts(folder))


if __name__ == "__main__":
    run_as_script(run)
