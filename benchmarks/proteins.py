"""Potts models of alignments: speed beside plmc, and agreement of the contacts.

Both programs are timed as whole commands, from the alignment to a saved fit, on all the cores that there are.
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import print_table, run_as_script
from scipy.sparse import csr_array
from scipy.special import logsumexp

from lpsdsl import load_fit

ALPHABET, FOCUS = "-ACDEFGHIKLMNPQRSTVWY", "DYR_ECOLI"
FIELD_PENALTY, COUPLING_PENALTY, NEAR = 0.01, 16.0, 0.0005
PLMC_STEPS, LONG_STEPS = 110, 40
READING = ("--focus", FOCUS, "--reweight", "0.8")


@dataclass
class Cost:
    wall: float
    processor: float
    megabytes: float
    output: str

    def cells(self):
        return [f"{self.wall:.1f}", f"{self.processor:.1f}", f"{self.megabytes:,.0f}"]


# A child's peak memory starts from its parent's, so a small process of its own launches and measures each command.
MEASURE = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]); "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == 'darwin' else 1e6 / 1024)); "
    "sys.exit(status)"
)


def command(*words):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURE, *map(str, words)], capture_output=True, text=True)
    if done.returncode and "[not-converged]" not in done.stderr:
        raise RuntimeError(done.stderr)
    return Cost(time.perf_counter() - start, *map(float, done.stdout.split()[-2:]), done.stdout + done.stderr)


def lpsdsl(*words):
    return command(sys.executable, "-m", "lpsdsl", *words)


def read_states(text):
    """The focus's columns of the sequences that have no other letters. The focus is the first."""
    letters = np.array([list("".join(record.split("\n")[1:])) for record in text.split(">")[1:]])
    letters = letters[:, np.char.isupper(letters[0])]
    return np.searchsorted(list(ALPHABET), letters[np.isin(letters, list(ALPHABET)).all(axis=1)])


def objective(states, fields, couplings):
    """The weighted negative log-pseudo-likelihood and its penalties, in double precision. It uses nothing of lpsdsl."""
    (count, sites), q = states.shape, len(ALPHABET)
    fields, couplings = fields.astype(float), couplings.astype(float)
    weights = 1 / np.array([((states == row).sum(axis=1) >= 0.8 * sites).sum() for row in states])
    matrix, (first, second) = np.zeros((sites, q, sites, q)), np.triu_indices(sites, 1)
    matrix[first, :, second] = couplings.reshape(-1, q, q)
    matrix[second, :, first] = couplings.reshape(-1, q, q).swapaxes(1, 2)
    one_hot = csr_array((np.ones(states.size), (states + q * np.arange(sites)).ravel(), sites * np.arange(count + 1)))
    one_hot.resize(count, sites * q)
    logs = (one_hot @ matrix.reshape(sites * q, -1) + fields).reshape(count, sites, q)
    losses = logsumexp(logs, axis=2) - np.take_along_axis(logs, states[:, :, None], 2)[:, :, 0]
    return weights @ losses.sum(axis=1) + FIELD_PENALTY * fields @ fields + COUPLING_PENALTY * couplings @ couplings


def saved_objective(states, path):
    return objective(states, *np.split(load_fit(path).theta, [states.shape[1] * len(ALPHABET)]))


def run_plmc(alignment, states, folder):
    """Its cost, and the time and objective after each step."""
    options = ["-le", COUPLING_PENALTY, "-lh", FIELD_PENALTY, "-m", PLMC_STEPS, "-n", os.cpu_count(), "-f", FOCUS]
    cost = command("plmc", "-o", folder / "plmc.params", *options, alignment)
    # Its file ends with the fields, the pairs' frequencies and the couplings.
    fields, pairs = states.shape[1] * len(ALPHABET), len(np.triu_indices(states.shape[1], 1)[0]) * len(ALPHABET) ** 2
    numbers = np.frombuffer((folder / "plmc.params").read_bytes()[-4 * (fields + 2 * pairs) :], np.float32)
    final = objective(states, numbers[:fields], numbers[-pairs:])
    times, values = np.array(re.findall(r"^\d+\s+([\d.]+)\s+\S+\s+([\d.]+)", cost.output, re.MULTILINE), float).T
    # Its log sums in single precision, and is off by a nearly constant amount. Only its last weights are saved.
    return cost, times + cost.wall - times[-1], values + final - values[-1]


def beside_plmc(alignment, model, folder):
    states = read_states(alignment.read_text())
    ours = lpsdsl("fit", model, alignment, *READING, "-o", folder / "fit.npz")
    lpsdsl("fit", model, alignment, *READING, "--tol", 1e-9, "--max-iter", LONG_STEPS, "-o", folder / "long.npz")
    value, best = (saved_objective(states, folder / name) for name in ("fit.npz", "long.npz"))
    rows = [["lpsdsl", re.search(r"(\d+) iterations", ours.output)[1], value, *ours.cells()]]
    if shutil.which("plmc"):
        theirs, times, values = run_plmc(alignment, states, folder)
        best = min(best, values[-1])
        rows.append(["plmc", len(times), values[-1], *theirs.cells()])
    else:
        print("Skipped: plmc is not on the PATH.")
    rows = [[name, steps, f"{own:,.1f}", f"{own / best - 1:.3%}", *rest] for name, steps, own, *rest in rows]
    header = ["program", "steps", "objective", "above the best", "seconds", "processor seconds", "peak MB"]
    print_table(f"DHFR on {os.cpu_count()} cores; the best objective is {best:,.1f}", header, rows)
    if len(rows) > 1:
        near = np.flatnonzero(values <= best * (1 + NEAR))
        step = near[0] if len(near) else len(times) - 1
        verdict = "is" if len(near) else "is still not"
        print(f"\nplmc {verdict} within {NEAR:.2%} after {step + 1} steps and {times[step]:.1f} s", end=", ")
        print(f"which is {times[step] / ours.wall:.1f} times lpsdsl's time.")
    return ours


def strongest(lines, sites):
    """The top 100 by their place in the file, since plmc's numbers also count the focus's gaps."""
    first, second = np.triu_indices(sites, 1)
    scores = np.array([float(line.split()[5]) for line in lines.splitlines()])
    return set(np.argsort(np.where(second - first >= 5, -scores, np.inf))[:100])


def contacts(alignment, model, folder, expected):
    lpsdsl("fit", model, alignment, *READING, "--ignore-gaps", "-o", folder / "no_gaps.npz")
    sites, rows = read_states(alignment.read_text()).shape[1], []
    for name, file in (("fit", "DHFR.couplings.gz"), ("no_gaps", "DHFR_gaps_ignored.couplings.gz")):
        ours, theirs = (
            load_fit(folder / f"{name}.npz").export("contacts"),
            gzip.decompress((expected / file).read_bytes()),
        )
        rows.append([file, len(strongest(ours, sites) & strongest(theirs.decode(), sites))])
    print_table("Contacts five or more sites apart", ["plmc's file", "shared of the top 100"], rows)


def mushrooms(table, folder, dhfr):
    lpsdsl("init", table, "-o", folder / "mushrooms.bm")
    cost = lpsdsl("fit", folder / "mushrooms.bm", table)
    solver = re.search(r"Solver +(.*)", cost.output)[1]
    header = ["solver", "seconds", "processor seconds", "peak MB", "share of DHFR's seconds"]
    print_table("The starter model of mushrooms", header, [[solver, *cost.cells(), f"{cost.wall / dhfr.wall:.2f}"]])


def run(data_folder):
    saved = Path(data_folder or "") / "as-saved"
    if data_folder is None or not (saved / "DHFR.a2m.gz").exists():
        return print("Skipped: DHFR.a2m.gz needs the data folder.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alignment, model = folder / "DHFR.a2m", folder / "dca.bm"
        alignment.write_bytes(gzip.decompress((saved / "DHFR.a2m.gz").read_bytes()))
        lpsdsl("init", alignment, "--focus", FOCUS, "-o", model)
        dhfr = beside_plmc(alignment, model, folder)
        contacts(alignment, model, folder, saved.parent / "expected")
        mushrooms(saved / "mushrooms.csv.gz", folder, dhfr)


if __name__ == "__main__":
    run_as_script(run)
