"""Processor times on one thread, beside the peers'. Ours run from an array to the result."""

import compileall
import importlib.util
import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import load, pairwise, print_table, run_as_script
from processor import best_processor_seconds, processor_seconds, python_process

import lpsdsl
from lpsdsl import compile_model

EXAMPLES = Path(__file__).parent.parent / "examples"
WITH_PRIOR = pairwise("binary", "prior J ~ normal(0, 1)")
RBM = "visible x[*] : binary\nhidden h[8] : binary\nterm b = each(x)\nterm c = each(h)\nterm W = cross(x, h)"

# Iterative scaling runs until its log-likelihood is ours to within 0.001; the loop finds the loosest eps that does it.
LOGLIN = """
rows <- read.csv(commandArgs(TRUE)[1], header = FALSE)
target <- as.numeric(commandArgs(TRUE)[2])
for (eps in c(1, 0.3, 0.1, 0.03, 0.01)) {
  time <- system.time({
    counts <- table(rows)
    fit <- loglin(counts, combn(ncol(rows), 2, simplify = FALSE), fit = TRUE, eps = eps, iter = 1e4, print = FALSE)
  })[["user.self"]]
  if (target - sum((counts * log(fit$fit / nrow(rows)))[counts > 0]) < 0.001) break
}
cat(time)
"""


def ours(source, rows, **options):
    return lambda: compile_model(source, rows).fit(**options)


def installed(module):
    if importlib.util.find_spec(module) is None:
        print(f"Skipped: {module} is not installed.")
        return False
    return True


def faster(work, peer, own_time, peer_time, target):
    return [work, peer, f"{own_time:.3f} s", f"{peer_time:.3f} s", f"{peer_time / own_time:.1f} × as fast", target]


def slower(work, peer, own_time, peer_time, target):
    return [work, peer, f"{own_time:.3f} s", f"{peer_time:.3f} s", f"{own_time / peer_time:.2f} × the time", target]


def nodewise_regressions(rows):
    from sklearn.linear_model import LogisticRegression

    features = rows.astype(float)
    for i in np.flatnonzero(np.ptp(rows, axis=0)):
        LogisticRegression(C=1.0, solver="newton-cholesky").fit(np.delete(features, i, axis=1), rows[:, i])


def poisson_glm(rows):
    import statsmodels.api as sm

    d = rows.shape[1]
    counts = np.bincount(rows @ (1 << np.arange(d)), minlength=1 << d)
    cells = (np.arange(1 << d)[:, None] >> np.arange(d) & 1).astype(float)
    products = [cells[:, i] * cells[:, j] for i, j in itertools.combinations(range(d), 2)]
    return sm.GLM(counts, np.column_stack([np.ones(1 << d), cells, *products]), sm.families.Poisson()).fit()


def against_exact_peers(nltcs):
    fit = ours(pairwise("binary"), nltcs, method="mle")
    (own,) = best_processor_seconds(fit, rounds=10)
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(f"{folder}/rows.csv", nltcs, "%d", ",")
            Path(folder, "peer.R").write_text(LOGLIN)
            command = ["Rscript", f"{folder}/peer.R", f"{folder}/rows.csv", repr(fit().llf)]
            peer = float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
        yield faster("`mle`, nltcs", "R's `loglin`", own, peer, "50")
    else:
        print("Skipped: R is not installed.")
    if installed("statsmodels"):
        poisson_glm(nltcs[:, :4])
        yield faster(
            "`mle`, nltcs", "statsmodels' Poisson GLM", own, processor_seconds(lambda: poisson_glm(nltcs))[0], "100"
        )


def against_regressions(nltcs, plants):
    peer = "scikit-learn, one regression per variable"
    pl, default, regressions = best_processor_seconds(
        ours(WITH_PRIOR, nltcs, method="pl", se=False),
        ours(WITH_PRIOR, nltcs),
        lambda: nodewise_regressions(nltcs),
        rounds=8,
    )
    yield faster("`pl`, nltcs", peer, pl, regressions, "10")
    yield faster("the default fit with standard errors, nltcs", "the same", default, regressions, "6")
    times = best_processor_seconds(
        ours(WITH_PRIOR, plants, method="pl", se=False), lambda: nodewise_regressions(plants), rounds=3
    )
    yield faster("`pl`, plants", "the same", *times, "12")


def against_rbm(nltcs, test):
    from sklearn.neural_network import BernoulliRBM

    machine = BernoulliRBM(8, learning_rate=0.01, batch_size=100, n_iter=200, random_state=0)
    peer, _ = processor_seconds(lambda: machine.fit(nltcs.astype(float)))
    own, fit = processor_seconds(ours(RBM, nltcs, method="halo", restarts=1))
    theirs = np.concatenate([machine.intercept_visible_, machine.intercept_hidden_, machine.components_.T.ravel()])
    work = f"RBM with 8 hidden units, `halo`, nltcs: test {fit.score(test):.3f}"
    yield slower(
        work, f"`BernoulliRBM`: test {fit.model.with_params(theirs).score(test):.3f}", own, peer, "1, at −6.03"
    )


def against_ourselves(nltcs, plants, spikes):
    varying = plants[:, np.ptp(plants, axis=0) > 0][:, :24]
    times = best_processor_seconds(
        ours(pairwise(), varying, method="lps"), ours(pairwise(), varying, method="mle"), rounds=2
    )
    yield faster("`lps`, 24 columns of plants", "our `mle`", *times, "")
    for name, rows in (("nltcs", nltcs), ("spikes15", spikes)):
        times = best_processor_seconds(
            ours(pairwise(), rows, method="halo"), ours(pairwise(), rows, method="pl"), rounds=8
        )
        yield slower(f"`halo`, {name}", "our `pl`", *times, "3")


def against_imports():
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(lpsdsl.__file__).parent, quiet=1)
    table = [str(EXAMPLES / f"substance_use.{ending}") for ending in ("bm", "csv")]
    fit = ("-m", "lpsdsl", "fit", *table, "--counts", "count")
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", *fit], check=True, capture_output=True, text=True
    ).stderr
    loaded = [line.rsplit("|", 1)[-1].strip() for line in trace.splitlines()[1:]]
    # Exactly the modules of other projects that the command loads. Some that it only tries are absent.
    modules = [name for name in loaded if not name.startswith("lpsdsl")]
    importing = f"for name in {modules}:\n try: __import__(name)\n except ImportError: pass"
    times = np.min([[python_process(*own)[0] for own in (fit, ("-c", importing))] for _ in range(6)], axis=0)
    yield slower("`lpsdsl fit` on a small table, as a process", "importing the modules that it loads", *times, "1.3")


def run(data_folder):
    nltcs, test, plants, spikes = (
        load(data_folder, name)
        for name in ("nltcs.train.csv.gz", "nltcs.test.csv", "plants.train.csv.gz", "spikes15.csv.gz")
    )
    rows = []
    if all(table is not None for table in (nltcs, test, plants, spikes)):
        rows += against_ourselves(nltcs, plants, spikes)
        rows += against_exact_peers(nltcs)
        if installed("sklearn"):
            rows += [*against_regressions(nltcs, plants), *against_rbm(nltcs, test)]
    rows += against_imports()
    print_table("Speed", ["work", "beside", "ours", "the peer", "ratio", "target"], rows)


if __name__ == "__main__":
    run_as_script(run)
