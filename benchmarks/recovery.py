"""How well selection finds simulated networks. It samples with its own code, and needs no data."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from harness import print_table, run_as_script
from selection import glmnet_networks, has_glmnet, our_network
from threadpoolctl import threadpool_limits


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
    ours, theirs, lead = f1_scores(chosen(tables, "ebic"), truths), "", ""
    if has_glmnet():
        baseline = f1_scores([run[0] for run in glmnet_networks(tables)], truths)
        gaps = ours - baseline
        theirs, lead = f"{baseline.mean():.3f}", f"{gaps.mean():+.3f} ± {gaps.std(ddof=1) / trials**0.5:.3f}"
    return [setting, trials, f"{ours.mean():.3f}", theirs, lead]


def run(data_folder):
    has_glmnet()  # Its note must come before the table.
    with threadpool_limits(1):
        header = ["network", "trials", "`--select ebic`", "glmnet, nodewise", "lead ± standard error"]
        print_table("Mean F1 of the chosen edges", header, itertools.starmap(recovery_row, RECOVERY))


if __name__ == "__main__":
    run_as_script(run)
