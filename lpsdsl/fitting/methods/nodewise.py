"""The method behind `--select nodewise`. It comes with that selection alone, so --method does not list it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning, Refusal, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.ising import Ising, ising_obstacle
from lpsdsl.estimators.pairwise.nodewise import FEWEST_IN_A_STATE, regressions, rows_by_state
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.estimation import Estimate, Flatness, Method, Uncertainty
from lpsdsl.fitting.options import gamma_of
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution


class Nodewise(Method):
    name, title = "nodewise", "a lasso logistic regression of each variable on the others"
    iterates = follows_empty_cells = False
    # Under clusters, the criterion counts so many times fewer rows.
    design_effect = 1.0

    def cost(self, sample: Sample) -> tuple[float, str]:
        if obstacle := ising_obstacle(sample.kernels):
            raise Refusal(self.name, f"needs a plain Ising network, and this model {obstacle}", "Use --select ebic")
        if Penalty.of(sample).covers.any():
            raise Refusal(self.name, "has a penalty of its own, and takes no prior", "Remove it, or use --select ebic")
        if not Ising.of(sample.kernels).is_pair.any():
            raise Refusal(self.name, "has no edges to choose from", "Add a term such as `pairs(…)`")
        return len(sample.patterns) * len(sample.kernels.variables), "one regression per variable"

    def fit(self, sample: Sample, penalty: Penalty, start: Floats | None = None, mapper: Mapper = map) -> Estimate:
        """The solution's value is the sum of the variables' criteria."""
        ising, options = Ising.of(sample.kernels), self.options
        allowed = ising.matrix(ising.is_pair)[:, :-1]
        rows = max(sample.patterns.effective_total / self.design_effect, 2.0)
        fits = regressions(sample, allowed, gamma_of(options), rows)
        # A constant variable's threshold is infinite, and is shown as if half a row had the other state.
        far = math.log(2 * sample.resolution)
        thresholds = np.nan_to_num(fits.intercepts, posinf=far, neginf=-far)
        solution = Solution.exact(ising.theta_of(thresholds, fits.edges(both=options.rule != "or")))
        return Estimate(self, sample, replace(solution, value=fits.criterion, converged=fits.converged), penalty)

    def warning(self, fitted: Estimate) -> LpsdslWarning | None:
        rarer = rows_by_state(fitted.sample).min(axis=0)
        if not len(rare := np.flatnonzero((rarer > 0) & (rarer < FEWEST_IN_A_STATE))):
            return None
        labels = some_of(fitted.sample.kernels.variables[v].label for v in rare)
        return LpsdslWarning("rare-state", f"A variable with a state in one row alone can have no edges: {labels}.")

    def shortfall(self, fitted: Estimate) -> str:
        return "Some of the regressions stopped short of a minimum. Use --select ebic."

    def prior_advice(self, prior: str) -> str:
        return f"{prior}, with --select ebic, since `{self.name}` takes none"

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        ising = Ising.of(fitted.sample.kernels)
        infinite = ~ising.is_pair & (rows_by_state(fitted.sample).min(axis=0)[ising.first] == 0)
        return Uncertainty.none(Flatness(infinite, np.zeros_like(infinite)), withheld)


METHOD = Nodewise
