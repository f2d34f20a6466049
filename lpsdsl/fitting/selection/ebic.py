"""Choosing a support by the extended BIC: along the lasso path, and then by single additions and removals."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Flags
from lpsdsl.fitting.selection.path import LassoPath, PathPoint, Refit
from lpsdsl.solvers.newton import MOST_DENSE
from lpsdsl.solvers.stepwise import stepwise

_PATIENCE = 2
_MOST_ROUNDS = 8
# Of variance that clusters or imputation add, or of rows with cells that are summed out.
_NOTABLE_SHARE = 0.1


class Ebic:
    """-2ℓ + log n for each kept weight + max(0, 6γ · log(G / j) - 2) for the j-th kept group of G.

    The last term makes a further edge dearer in a sparse network than in a dense one, as a bound on the false
    discovery rate would. It has the shape of mBIC2's; its constants were tuned on the recovery of simulated networks.

    Where a group's variance is δ times what the risk implies, its gain in -2ℓ counts 1/δ. So -2ℓ is divided by the
    median δ, and each group's price multiplied by its own δ over that median. The tuning covered only complete and
    independent rows, so elsewhere no group pays less than in Chen and Chen's (2008) criterion: 2γ · log G.
    """

    def __init__(self, path: LassoPath, gamma: float, per_weight: float | None = None) -> None:
        self._path, self._candidates = path, path.candidates
        groups, n = path.candidates.groups, path.sample.patterns.effective_total
        typical = path.inflation.typical
        self._relative, self.scale = np.append(path.inflation.by_group / typical, 1.0), 2 * n / typical
        log_rows = math.log(max(n / path.inflation.design_effect, min(n, math.e**2)))
        self.costs = groups.sizes * self._relative * (per_weight or log_rows)
        if path.refit_problem.method.conditional:
            # Pseudo-likelihood counts a product once for each of its variables. Halving it is right for pairs.
            self.scale, self.costs = self.scale / 2, self.costs * path.candidates.mean_orders / 2
        self.costs[-1] = 0.0
        # A difference in the criterion that counts as clear.
        self.margin = 2 * self.costs[:-1].min()
        untuned = max(typical - 1, path.sample.incomplete_rows / path.sample.n) > _NOTABLE_SHARE
        least = 2 * gamma * math.log(groups.count) * untuned
        self._surcharges = np.maximum(6 * gamma * np.log(groups.count / np.arange(1, groups.count + 2)) - 2, least)

    def __call__(self, refit: Refit) -> float:
        relative = np.sort(self._relative[:-1][refit.kept[:-1]])
        return self.scale * refit.risk + float(self.costs @ refit.kept + self._surcharges[: len(relative)] @ relative)

    def until_past_minimum(self, points: Iterable[PathPoint]) -> list[PathPoint]:
        """The points of a path, until the criterion has clearly passed its minimum or no support is left to come."""
        seen: list[PathPoint] = []
        best, since, falling = math.inf, 0, self._path.sample.kernels.linear
        for point in progress.track("Selecting", points):
            seen.append(point)
            value = self(point.refit)
            best, since = (value, 0) if value <= best else (best, since + 1)
            if falling and since >= _PATIENCE and value > best + self.margin:
                break
            if (point.refit.kept[:-1] == falling).all():
                break
        return seen

    def polished(self, start: Refit) -> Refit:
        """Wald and score tests propose changes, and a refit must confirm that the criterion fell.

        Wald's test can drop a strong edge that is nearly separated, so a group that comes back stays.
        """
        best = current = self._path.settled(start)
        dropped = np.zeros(len(start.kept), bool)
        for _ in range(_MOST_ROUNDS):
            kept = self._proposal(current, dropped & current.kept)
            if np.array_equal(kept, current.kept):
                break
            dropped |= current.kept & ~kept
            current = self._path.refit(kept, current.eta)
            best = min(best, current, key=self)
        return best

    def _proposal(self, refit: Refit, staying: Flags) -> Flags:
        groups, refit_problem = self._candidates.groups, self._path.refit_problem
        room = MOST_DENSE - int(groups.sizes @ refit.kept)
        if room < 0:
            return refit.kept
        point = refit_problem.at(refit.eta)
        outside = np.flatnonzero(~refit.kept)
        outside = outside[
            np.argsort(-(groups.norms(point.gradient) ** 2)[outside] / self.costs[outside], kind="stable")
        ]
        wanted = refit.kept.copy()
        wanted[outside[np.cumsum(groups.sizes[outside]) <= min(room, max(300, MOST_DENSE - room))]] = True
        held, hessian = refit_problem.hessian(point, wanted[groups.of])
        try:
            return stepwise(
                hessian,
                point.gradient[held],
                refit.eta[held],
                groups.within(np.flatnonzero(held)),
                refit.kept,
                (self.costs + self._relative * self._surcharges[refit.kept[:-1].sum()]) / self.scale,
                lambda kept: self._candidates.movable(kept) & ~staying,
            )
        except np.linalg.LinAlgError:
            return refit.kept
