"""What the rules that choose a point on a lasso path share."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.ordinal import OrdinalRisk
from lpsdsl.estimators.pairwise.risk import IsingRisk
from lpsdsl.fitting.estimation import Method
from lpsdsl.fitting.imputation import usable
from lpsdsl.fitting.methods.minimising import Minimising, minimising
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import Selection
from lpsdsl.fitting.refitting import Refitted
from lpsdsl.fitting.selection.candidates import Candidates
from lpsdsl.fitting.selection.inflation import Inflation
from lpsdsl.fitting.selection.path import LassoPath, PathPoint, Refit
from lpsdsl.fitting.selection.rules.base import Selected, Selector, kept_if_small, lowest, origin
from lpsdsl.fitting.selection.standardised import Standardised
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.working_set import GroupSolver

_LAST_STEPS, _SETTLED = 8, 3e-3


def require_some_rows(sample: Sample, options: FitOptions) -> None:
    if sample.n < 2:
        raise FitError(
            f"--select {options.select} needs at least 2 rows, and there are {sample.n:g}. "
            "If the counts are proportions, multiply them by the number of observations"
        )


def falling(sample: Sample) -> slice:
    """From the order in which a path is followed to that of falling penalties."""
    return slice(None, None, 1 if sample.kernels.linear else -1)


class LassoSelector(Selector):
    def __init__(self, sample: Sample, options: FitOptions, start: Floats | None, mapper: Mapper) -> None:
        require_some_rows(sample, options)
        self.method: Minimising = minimising(self.method_for(options), options)
        filled = usable(sample, self.method)
        self.candidates = Candidates(filled, options.penalize)
        theta = origin(filled, self.method, start, mapper)
        self.start = self.candidates.to_eta(theta)
        self.inflation = Inflation.of(sample, filled, theta, self.candidates)

    def path(self, sample: Sample) -> LassoPath:
        return LassoPath(usable(sample, self.method), self.method, self.candidates, self.inflation)

    def refit_chosen(self, chosen: Selected, sample: Sample, method: Method) -> Refitted | None:
        """A plain Ising or ordinal network with finite weights needs no model of its own to be compiled."""
        problem, theta = Standardised(sample, self.method, self.candidates, guarded=False), np.zeros(len(chosen.kept))
        theta[chosen.kept] = chosen.start
        if isinstance(problem.risk, IsingRisk | OrdinalRisk) and not problem.has_prior:
            groups = self.candidates.groups
            solver = GroupSolver(problem, groups, _SETTLED**2 / 100, _LAST_STEPS)
            solution = solver.refit(self.candidates.to_eta(theta), groups.sums(chosen.kept.astype(float)) > 0)
            # Where a weight is infinite, the steps do not die down.
            if solution.converged and np.abs(solution.step).max() < _SETTLED:
                return Refitted(self.candidates.to_theta @ solution.theta, np.zeros((2, len(theta)), bool))
        return super().refit_chosen(chosen, sample, method)

    def selected(
        self,
        path: LassoPath,
        points: list[PathPoint],
        criterion: Floats,
        best: Refit,
        scoring: Minimising,
        **figures: Any,
    ) -> Selected:
        """`figures` are the fields of the Selection that depend on the rule."""
        candidates, groups = self.candidates, self.candidates.groups
        selection = Selection(
            rule=str(self.method.options.select),
            kind="lasso",
            loss=scoring.likelihood or f"`{scoring.name}` risk",
            penalties=np.array([point.penalty for point in points]),
            criterion=criterion,
            chosen=lowest(criterion),
            sizes=np.array([groups.sizes[:-1] @ point.refit.kept[:-1] for point in points]),
            candidates=candidates.flags,
            groups=groups.count,
            groups_kept=int(best.kept[:-1].sum()),
            weights=kept_if_small([candidates.to_theta @ point.eta for point in points]),
            **figures,
        )
        kept, theta = best.kept[groups.of], candidates.to_theta @ best.eta
        return Selected(
            path.sample.kernels.structure, kept, theta[kept], selection, path.sample.patterns, path.converged
        )
