"""How well selection finds simulated networks, and how often bootstrap intervals cover the truth.

python benchmarks/recovery.py [DATA_FOLDER]. It samples with its own code. One network needs the data.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import load, pairwise, print_table, run_as_script
from selection import glmnet_networks, has_glmnet, our_network
from threadpoolctl import threadpool_limits

from lpsdsl import compile_model


@dataclass(frozen=True)
class Setting:
    """A 0/1 network. With no `tilt`, each variable is 1 in half of the rows; a negative one makes 1 rarer."""

    variables: int = 30
    rows: int = 1_000
    degree: float = 3
    weights: tuple[float, float] = (0.5, 1.5)
    negative: float = 0.0
    tilt: float | tuple[float, ...] = 0.0
    hubs: bool = False

    def __str__(self):
        text = f"{self.variables} variables, {self.degree:g} edge{'s' * (self.degree != 1)} each, {self.rows:,} rows"
        extras = {
            f"weights {self.weights[0]:g} to {self.weights[1]:g}": self.weights != Setting.weights,
            "mixed signs": self.negative,
            "rare 1s": self.tilt,
            "hubs": self.hubs,
        }
        return ", ".join([text, *(name for name, holds in extras.items() if holds)])

    def truth(self, rng):
        """The thresholds, and the symmetric matrix of edge weights."""
        first, second = np.triu_indices(self.variables, 1)
        chances = 1 / ((first + 1.0) * (second + 1.0)) ** (0.7 * self.hubs)
        edges = rng.choice(len(first), round(self.variables * self.degree / 2), False, chances / chances.sum())
        couplings = np.zeros((self.variables, self.variables))
        signs = np.where(rng.random(len(edges)) < self.negative, -1, 1)
        couplings[first[edges], second[edges]] = signs * rng.uniform(*self.weights, len(edges))
        couplings += couplings.T
        return self.thresholds(couplings), couplings

    def thresholds(self, couplings):
        return np.array(self.tilt) - couplings.sum(axis=1) / 2

    def sample(self, thresholds, couplings, rng):
        """Exactly where the states can be listed; otherwise each row ends a Gibbs chain of its own."""
        if self.variables <= 12:
            states = np.array(list(itertools.product((0, 1), repeat=self.variables)), np.int8)
            weights = np.exp(states @ thresholds + ((states @ couplings) * states).sum(axis=1) / 2)
            return states[rng.choice(len(states), self.rows, p=weights / weights.sum())]
        rows = (rng.random((self.variables, self.rows)) < 0.5).astype(float)
        for _, i in itertools.product(range(100), range(self.variables)):
            rows[i] = rng.random(self.rows) * (1 + np.exp(-thresholds[i] - couplings[i] @ rows)) < 1
        return rows.T.astype(np.int8)


RECOVERY = [
    (Setting(), 15),
    (Setting(negative=0.5), 10),
    (Setting(rows=250), 10),
    (Setting(rows=4_000), 5),
    (Setting(weights=(0.3, 0.8)), 10),
    (Setting(weights=(1, 2)), 10),
    (Setting(tilt=-0.5), 10),
    (Setting(hubs=True), 10),
    (Setting(degree=6), 10),
    (Setting(degree=1), 10),
    (Setting(10, 500), 30),
    (Setting(20, 350, 4), 20),
    (Setting(60, 500), 4),
]
# Five folds take several times as long, so `cv` runs on these alone.
CROSS_VALIDATED = [Setting(), Setting(10, 500), Setting(20, 350, 4)]
SMALL = Setting(8, 1_000, negative=0.3)
COVERAGE = [
    (SMALL, {"method": "pl"}, 30),
    (Setting(6, 2_000, negative=0.3), {"method": "lps"}, 30),
    (Setting(8, 250, negative=0.3), {"method": "pl"}, 30),
    (SMALL, {"method": "mle"}, 30),
    (SMALL, {"method": "halo"}, 20),
    (SMALL, {"select": "ebic"}, 20),
]
EIGHTEEN, STRENGTH_TRIALS = [Setting(18, 355, 4, tilt=-0.2), Setting(18, 1_000, 4, negative=0.3)], 15
REPLICATES = 79


def simulations(setting, trials, seed=0):
    for trial in range(trials):
        rng = np.random.default_rng([seed, trial])
        thresholds, couplings = setting.truth(rng)
        yield thresholds, couplings, setting.sample(thresholds, couplings, rng)


def upper(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def f1_scores(found, truths):
    return np.array([2 * (f & t).sum() / (f.sum() + t.sum()) for f, t in zip(found, truths, strict=True)])


def chosen(tables, rule):
    """`pl` keeps the same edges as the default, and spares its last fit."""
    return [our_network(table, select=rule, method="pl") for table in tables]


def recovery_row(setting, trials):
    """All methods see the same data sets, so the standard error of the lead is that of paired differences."""
    _, couplings, tables = zip(*simulations(setting, trials), strict=True)
    truths = [upper(matrix) != 0 for matrix in couplings]
    ours, theirs, lead, by_folds = f1_scores(chosen(tables, "ebic"), truths), "", "", ""
    if has_glmnet():
        baseline = f1_scores([run[0] for run in glmnet_networks(tables)], truths)
        gaps = ours - baseline
        theirs, lead = f"{baseline.mean():.3f}", f"{gaps.mean():+.3f} ± {gaps.std(ddof=1) / trials**0.5:.3f}"
    if setting in CROSS_VALIDATED:
        by_folds = f"{f1_scores(chosen(tables, 'cv'), truths).mean():.3f}"
    return [setting, trials, f"{ours.mean():.3f}", theirs, lead, by_folds]


def coverage_row(setting, options, trials):
    """A fit whose intervals are withheld, as those of an untrusted `lps` are, is left out."""
    hits = {"thresholds": [], "edges": [], "absent": [], "strengths": []}
    for trial, (thresholds, couplings, table) in enumerate(simulations(setting, trials)):
        fit = compile_model(pairwise("binary"), table).fit(bootstrap=REPLICATES, seed=trial, **options)
        low, high = np.array(list(fit.conf_int().values())).T
        if np.isnan(low).all():
            continue
        truth, strength, nodes = np.append(thresholds, upper(couplings)), np.abs(couplings).sum(axis=1), fit.strength()
        inside = ~((truth < low) | (truth > high))
        pairs = inside[len(thresholds) :]
        hits["thresholds"].append(inside[: len(thresholds)])
        hits["edges"].append(pairs[upper(couplings) != 0])
        hits["absent"].append(pairs[upper(couplings) == 0])
        bounds = nodes["ci_low"].fill_null(0.0).to_numpy(), nodes["ci_high"].fill_null(np.inf).to_numpy()
        hits["strengths"].append((bounds[0] <= strength) & (strength <= bounds[1]))
    fitted = " ".join(f"`--{name} {value}`" for name, value in options.items())
    return [setting, fitted, len(hits["edges"]), *(f"{np.concatenate(own).mean():.1%}" for own in hits.values())]


def strength_row(name, rule, studies):
    """`studies` gives each trial's true edges and its rows."""
    cases = []
    for trial, (couplings, table) in enumerate(studies):
        fit = compile_model(pairwise("binary"), table).fit(select=rule, bootstrap=REPLICATES, seed=trial)
        nodes = fit.strength()
        bounds = nodes["ci_low"].fill_null(0.0).to_numpy(), nodes["ci_high"].fill_null(np.inf).to_numpy()
        cases.append([np.abs(couplings).sum(axis=1), *bounds])
    truth, low, high = np.hstack(cases)
    shares = ((low <= truth) & (truth <= high)).mean(), (truth < low).mean(), (low > 0)[truth > 0].mean()
    sizes = f"{truth.mean():.1f}", f"{np.median(high - low):.1f}"
    return [name, f"`--select {rule}`", len(cases), *(f"{share:.1%}" for share in shares), *sizes]


def like_adhd(table):
    """Draws of as many rows, exactly, from a dense network: the likelihood's maximum there under a normal prior."""
    fit = compile_model(pairwise("binary", "prior J ~ normal(0, 0.5)"), table).fit(method="mle")
    size = table.shape[1]
    couplings, states = np.zeros((size, size)), np.arange(1 << size)[:, None] >> np.arange(size) & 1
    couplings[np.triu_indices(size, 1)] = fit.theta[size:]
    weights = np.exp(states @ fit.theta[:size] + ((states @ couplings) * states).sum(axis=1))
    drawn = np.random.default_rng(1).choice(len(states), (STRENGTH_TRIALS, len(table)), p=weights / weights.sum())
    return [(couplings + couplings.T, states[rows]) for rows in drawn]


def strength_studies(data_folder):
    for setting in EIGHTEEN:
        yield setting, [study[1:] for study in simulations(setting, STRENGTH_TRIALS, 1)]
    if (adhd := load(data_folder, "adhd.csv")) is not None:
        yield "18 variables, every edge, 355 rows: fitted to adhd", like_adhd(adhd[:, 1:])


def run(data_folder: Path | None) -> None:
    has_glmnet()  # Its note must come before the table.
    with threadpool_limits(1):
        header = ["network", "trials", "`--select ebic`", "glmnet, nodewise", "lead ± standard error", "`--select cv`"]
        print_table("Mean F1 of the chosen edges", header, itertools.starmap(recovery_row, RECOVERY))
        header = ["network", "fit", "trials", "thresholds", "edges", "absent edges", "strengths"]
        title = f"Coverage of 95% intervals from {REPLICATES} replicates"
        print_table(title, header, itertools.starmap(coverage_row, COVERAGE))
        header = ["network", "fit", "trials", "covered", "truth below", "bound above 0", "mean truth", "median width"]
        cases = itertools.product(strength_studies(data_folder), ("nodewise", "ebic"))
        rows = [strength_row(name, rule, studies) for (name, studies), rule in cases]
        print_table("Intervals of strengths after selection", header, rows)


if __name__ == "__main__":
    run_as_script(run)
