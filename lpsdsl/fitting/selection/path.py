"""A lasso path over the candidates on one sample, and the refit of each support on it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.solving import DEFAULT_MAX_ITER
from lpsdsl.fitting.methods.minimising import Minimising, minimising
from lpsdsl.fitting.selection.candidates import Candidates
from lpsdsl.fitting.selection.inflation import Inflation
from lpsdsl.fitting.selection.standardised import Standardised
from lpsdsl.solvers.working_set import NEGLIGIBLE, GroupSolver

RATIO = 0.8
_MOST_POINTS = 60
# In units of log-likelihood: a criterion is compared in steps of log n, so finer solutions would be wasted.
_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Refit:
    """The fit without the lasso on the groups `kept`, and its risk; only roughly, unless it is `settled`."""

    kept: Flags
    eta: Floats
    risk: float
    settled: bool


@dataclass(frozen=True, eq=False)
class PathPoint:
    """One point of a path: its λ, the lasso's η, and the refit of its support."""

    penalty: float
    eta: Floats
    refit: Refit


class LassoPath:
    """`refit_problem` is that of the refits: the method's own, or pseudo-likelihood for other losses on conditionals.

    A group whose variance is more inflated enters later.
    """

    def __init__(self, sample: Sample, method: Minimising, candidates: Candidates, inflation: Inflation) -> None:
        self.sample, self.candidates, self.inflation = sample, candidates, inflation
        self.problem = self.refit_problem = Standardised(sample, method, candidates)
        options = method.options
        if method.conditional and not method.likelihood:
            self.refit_problem = Standardised(sample, minimising("pl", options), candidates)
        groups, tol = candidates.groups, _TOLERANCE / sample.resolution
        self._lasso = GroupSolver(self.problem, groups, tol, options.max_iter or DEFAULT_MAX_ITER)
        self._refitter = GroupSolver(self.refit_problem, groups, tol, options.max_iter or DEFAULT_MAX_ITER)
        self._rates = np.append(np.sqrt(groups.sizes[:-1] * inflation.by_group / inflation.typical), 0.0)

    @property
    def converged(self) -> bool:
        return self._lasso.converged and self._refitter.converged

    def refit(self, kept: Flags, start: Floats, roughly: bool = False) -> Refit:
        """`roughly` allows an error of about a hundredth of what the refit gains on its start."""
        solution = self._refitter.refit(start, kept, roughly)
        settled = solution.decrement < NEGLIGIBLE * self._refitter.tol
        return Refit(kept, solution.theta, solution.value - self.refit_problem.penalty_value(solution.theta), settled)

    def settled(self, refit: Refit) -> Refit:
        return refit if refit.settled else self.refit(refit.kept, refit.eta)

    def grid(self, start: Floats) -> tuple[Floats, Floats]:
        """The λs in the order in which to follow them, and the η to follow them from.

        A hidden unit without edges is a stationary point that no λ would leave, so with hidden
        variables the path runs from the full fit, `start`, towards the empty one.
        """
        faint = 0.05 / math.sqrt(self.sample.resolution)
        if not self.sample.kernels.linear:
            return 4 * faint / RATIO ** np.arange(_MOST_POINTS), start
        empty = self.problem.at(self._lasso.refit(start, self._rates == 0).theta)
        largest = float((self.candidates.groups.norms(empty.gradient)[:-1] / self._rates[:-1]).max())
        penalties = max(largest * 1.0001, faint) * RATIO ** np.arange(_MOST_POINTS)
        return penalties[: max(2, int((penalties >= faint).sum()))], empty.theta

    def follow(self, penalties: Floats, start: Floats) -> Iterator[PathPoint]:
        """The points, one by one, each started from the last."""
        eta = start
        last: Refit | None = None
        for penalty in penalties.tolist():
            eta = self._lasso.lasso(eta, penalty * self._rates).theta
            kept = self.candidates.support(eta)
            if last is not None and np.array_equal(kept, last.kept):
                last = self.settled(last)
            else:
                last = self.refit(kept, eta if last is None else last.eta, roughly=True)
            yield PathPoint(penalty, eta, last)
