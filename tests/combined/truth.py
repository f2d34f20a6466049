"""What a study's rows imply, by summing over every state. Nothing here imports lpsdsl."""

from collections import defaultdict
from functools import reduce

import numpy as np
from scipy.special import logsumexp, softmax


class Truth:
    """The rows that a fit should use: those with an answer and every given value or, if `complete`, with every cell.

    `weights` sum to n. `agrees` marks, for each row, the cells that it could be.
    """

    def __init__(self, study, complete=False):
        self.study, self.case = study, study.case
        answered = all if complete else any
        kept = [
            (row, count)
            for row, count in study.rows
            if row.inside and None not in row.g and answered(value is not None for value in row.x)
        ]
        self.rows, self.counts = [row for row, _ in kept], np.array([count for _, count in kept], float)
        self.n = self.counts.sum()
        self.weights = self.counts * [row.weight for row in self.rows]
        self.weights *= self.n / self.weights.sum()
        self.stratum = np.array([self.case.strata.index(row.g) for row in self.rows])
        self.agrees = cells_agreeing(self.case, [row.x for row in self.rows])

    def table(self):
        """The complete rows' weights, as (strata, cells)."""
        table = np.zeros(self.case.allowed.shape)
        np.add.at(table, self.stratum, self.agrees * self.weights[:, None])
        return table

    def log_likelihoods(self, theta):
        return logsumexp(np.where(self.agrees, self.case.log_p(theta)[self.stratum], -np.inf), axis=1)

    def log_likelihood(self, theta):
        return self.weights @ self.log_likelihoods(theta)

    def posteriors(self, theta):
        """(rows, cells, hidden states)."""
        return softmax(np.where(self.agrees[:, :, None], self.case.log_q(theta)[self.stratum], -np.inf), axis=(1, 2))

    def means(self, theta):
        """Each row's mean of ϕ given its answers, and given only its stratum."""
        phi, posteriors = self.case.phi, self.posteriors(theta)
        observed = np.empty((len(self.rows), self.case.size))
        for stratum in np.unique(self.stratum):
            rows = self.stratum == stratum
            observed[rows] = np.tensordot(posteriors[rows], phi[stratum], 2)
        joint = softmax(self.case.log_q(theta), axis=(1, 2))
        return observed, np.einsum("gxh,gxhm->gm", joint, phi)[self.stratum]

    def information(self, theta):
        """Minus the Hessian of the log-likelihood (Louis 1982)."""
        (observed, fitted), mass = self.means(theta), np.zeros(self.case.base.shape)
        joint = softmax(self.case.log_q(theta), axis=(1, 2))
        np.add.at(mass, self.stratum, self.weights[:, None, None] * (joint[self.stratum] - self.posteriors(theta)))
        phi = self.case.phi.reshape(-1, self.case.size)
        second = (phi.T * mass.ravel()) @ phi
        return second - (fitted.T * self.weights) @ fitted + (observed.T * self.weights) @ observed

    def covariance(self, theta):
        """The inverse information, or under a design the sandwich of its clusters' totals (Binder 1983)."""
        inverse = np.linalg.inv(self.information(theta) + np.diag(self.study.model.precision))
        if not self.study.surveyed:
            return inverse
        scores = np.subtract(*self.means(theta)) * (self.weights / self.counts)[:, None]
        score_of, clustered = dict(zip(self.rows, scores, strict=True)), {"clusters", "time"} & self.study.features
        totals = defaultdict(lambda: defaultdict(lambda: np.zeros(self.case.size)))
        drawn = (row for row, count in self.study.rows for _ in range(count))
        for number, row in enumerate(drawn):
            totals[row.stratum][row.cluster if clustered else number] += score_of.get(row, 0.0)
        clusters = [np.array(list(stratum.values())) for stratum in totals.values()]
        spread = sum(len(rows) * (1 - len(rows) / self.study.population) * np.cov(rows.T) for rows in clusters)
        return inverse @ (spread + np.diag(self.study.model.precision)) @ inverse


class MarkovTruth:
    """For a hidden lag, the last given variable: one series for each person, a day at a time."""

    def __init__(self, study):
        self.study, self.case, self.series = study, study.case, []
        for person in sorted({row.person for row, _ in study.rows}):
            days = {row.day: row for row, _ in study.rows if row.person == person and row.inside}
            usable = [day for day, row in days.items() if None not in row.g[:-1]]
            steps = []
            for day in range(min(usable, default=0), max(days) + 1) if usable else ():
                row = days[day] if day in usable else None
                # A day that is absent, or lacks its lagged cell, has no answers and the given values of the last.
                g = row.g[:-1] if row else steps[-1][1]
                steps.append((row.x if row else (None,) * len(self.case.visible), g, days.get(day)))
            self.series.append((days[min(days)].weight, steps))
        answered = [(w, sum(any(v is not None for v in x) for x, _, _ in steps)) for w, steps in self.series]
        self.n = sum(count for _, count in answered)
        self._scale = self.n / sum(weight * count for weight, count in answered)

    def _matrices(self, theta):
        """For each series, (days, state before, state)."""
        joint = softmax(self.case.log_q(theta), axis=(1, 2))
        for _, steps in self.series:
            agrees = cells_agreeing(self.case, [x for x, _, _ in steps])
            strata = [
                [self.case.strata.index((*g, j if t else "start")) for j in (1, 2)] for t, (_, g, _) in enumerate(steps)
            ]
            yield np.einsum("tx,tjxk->tjk", agrees, joint[strata]) if steps else np.zeros((0, 2, 2))

    def log_likelihood(self, theta):
        logs = [np.log(reduce(np.matmul, matrices, np.eye(2)[0]).sum()) for matrices in self._matrices(theta)]
        return self._scale * np.dot([weight for weight, _ in self.series], logs)

    def posteriors(self, theta):
        """The chance of the second state, for each row of the file that has one."""
        chances = {}
        for (_, steps), matrices in zip(self.series, self._matrices(theta), strict=True):
            for t, (_, _, row) in enumerate(steps):
                both = reduce(np.matmul, matrices[: t + 1], np.eye(2)[0]) * reduce(
                    np.matmul, matrices[t + 1 :], np.eye(2)
                ).sum(axis=1)
                chances[row] = both[1] / both.sum()
        return chances


def cells_agreeing(case, rows):
    """(rows, cells), for rows of visible values with None for a missing one."""
    agrees = np.ones((len(rows), len(case.cells)), bool)
    for place, values in enumerate(case.visible.values()):
        state = np.array([-1 if row[place] is None else values.index(row[place]) for row in rows])[:, None]
        agrees &= (state < 0) | (state == [values.index(cell[place]) for cell in case.cells])
    return agrees
