"""`--method halo`: localization widened to neighbours, and to whatever far mass short chains find."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.far_patterns import TOLERATED_MASS, widen
from lpsdsl.estimators.halo import Halo
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.solving import solve
from lpsdsl.fitting.checks.coverage import Coverage, sparse_warning
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods.minimising import Minimising
from lpsdsl.fitting.restarts import StartSearch
from lpsdsl.fitting.starts import random_start
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution

_MOST_WIDENINGS = 15
_HASTY_TOL = 1e-3
_HARM = "Its weights may be far less accurate than they could be"


class HaloMethod(Minimising):
    name, title = "halo", "localization widened to neighbours"
    localized = True

    def objective(self, sample: Sample) -> Halo:
        self.require(sample)
        return Halo(Neighbourhood(sample))

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        halo, rng = self.objective(sample), np.random.default_rng(self.options.seed)
        first = self.first_start(halo, penalty, start)
        # Widening may change a large problem several times, so the first solves need not be exact.
        roughly = None if halo.dense else _HASTY_TOL
        outcome = StartSearch(halo, penalty, self.options, roughly).run(first, rng, mapper)
        solution, first = outcome.solution, random_start(sample, rng) if first is None else first
        if roughly:
            halo, solution, _ = self._widened(halo, penalty, solution, first, rng, roughly)
            solution = solve(halo, penalty, solution.theta, self.options.tol, self.options.max_iter)
        halo, solution, stray_mass = self._widened(halo, penalty, solution, first, rng, None)
        warning = None
        if stray_mass > TOLERATED_MASS:
            cause = "however often its risk is widened, the fit still puts mass far from the data"
            warning = sparse_warning(self, sample, cause, _HARM)
        return Estimate(self, sample, solution, penalty, halo, outcome.starts, warning, reached=outcome.reached)

    def _widened(
        self,
        halo: Halo,
        penalty: Penalty,
        solution: Solution,
        first: Floats,
        rng: np.random.Generator,
        roughly: float | None,
    ) -> tuple[Halo, Solution, float]:
        """The widened risk, its minimum, and the mass that the last chains still found outside it."""
        for rounds_left in range(_MOST_WIDENINGS, -1, -1):
            wider, stray_mass = widen(halo, solution.theta, rng)
            if wider is None or not rounds_left:
                break
            halo = wider
            # A fit that has put nearly all its mass on a few stray patterns is a worse start than the first one was.
            start = solution.theta if halo.at(solution.theta).value <= halo.at(first).value else first
            solution = solve(halo, penalty, start, self.options.tol, self.options.max_iter, roughly)
        return halo, solution, stray_mass

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        coverage = Coverage.of(fitted.sample)
        if fitted.warning is None and coverage.space_share < 0.25 and (cause := coverage.against_halo):
            return sparse_warning(self, fitted.sample, cause, _HARM)
        return fitted.warning


METHOD = HaloMethod
