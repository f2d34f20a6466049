"""`--select nodewise`: IsingFit's networks. The method of that name both selects and estimates."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.ising import Ising
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.estimation import Estimate, Method
from lpsdsl.fitting.imputation import usable
from lpsdsl.fitting.methods.nodewise import Nodewise
from lpsdsl.fitting.options import FitOptions, flag, gamma_of
from lpsdsl.fitting.record import Selection
from lpsdsl.fitting.refitting import Refitted, refitted
from lpsdsl.fitting.selection.candidates import Candidates, restricted
from lpsdsl.fitting.selection.inflation import Inflation
from lpsdsl.fitting.selection.rules.base import Selected, Selector
from lpsdsl.fitting.selection.rules.lasso import require_some_rows
from lpsdsl.fitting.starts import pl_start
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.problem import Solution


class ByNodewise(Selector):
    shrinks = True
    method: Nodewise

    def __init__(self, sample: Sample, options: FitOptions, start: Floats | None, mapper: Mapper) -> None:
        if start is not None:
            raise FitError("--select nodewise is an estimator of its own, and does not take --start")
        require_some_rows(sample, options)
        self.method = Nodewise(options)
        self.method.cost(sample)
        if sample.patterns.design:
            filled = usable(sample, self.method)
            start, candidates = np.zeros(sample.kernels.size), Candidates(filled, None)
            self.method.design_effect = Inflation.of(filled, filled, start, candidates).design_effect

    @classmethod
    def method_for(cls, options: FitOptions) -> str:
        refused = [flag(name) for name in ("restarts", "tol", "max_iter") if getattr(options, name) is not None]
        refused += ["--method"] * (options.method != "auto")
        refused += ["--missing marginalize"] * (options.missing == "marginalize")
        if refused:
            raise FitError(
                f"--select nodewise is an estimator of its own, and does not take {refused[0]}; --select ebic does"
            )
        return Nodewise.name

    @classmethod
    def grounds(cls, selection: Selection, options: FitOptions) -> str:
        return f"each variable's own EBIC (γ = {selection.gamma:g}) and the {(options.rule or 'and').upper()} rule"

    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        solution, pairs = self.method.fit(sample, Penalty.of(sample)).solution, Ising.of(sample.kernels).is_pair
        kept, no_path = ~pairs | (solution.theta != 0), np.zeros(0)
        selection = Selection(
            rule="nodewise",
            kind="lasso",
            loss="likelihood of each variable given the others",
            gamma=gamma_of(self.method.options),
            penalties=no_path,
            sizes=no_path.astype(np.intp),
            criterion=no_path,
            chosen=0,
            final_criterion=solution.value,
            candidates=pairs,
            groups=int(pairs.sum()),
            groups_kept=int(kept[pairs].sum()),
            unshrunken=_unshrunken(sample, kept) if self.method.options.bootstrap else None,
        )
        return Selected(
            sample.kernels.structure, kept, solution.theta[kept], selection, sample.patterns, solution.converged
        )

    def shrunken_estimate(self, chosen: Selected, sample: Sample) -> Estimate:
        of_chosen = Sample(chosen.kernels, sample.patterns)
        solution = replace(Solution.exact(chosen.start), converged=chosen.converged)
        fitted = Estimate(self.method, of_chosen, solution, Penalty.of(of_chosen))
        return replace(fitted, warning=self.method.warning(fitted))

    def refit(self, sample: Sample, folds: Ints | None, method: Method) -> Refitted | None:
        return refitted(self.method, sample, None)


def _unshrunken(sample: Sample, kept: Flags) -> Floats:
    of_kept, theta = Sample(restricted(sample.kernels.structure, kept), sample.patterns), np.zeros(len(kept))
    theta[kept] = pl_start(of_kept, Penalty.of(of_kept))
    return theta


RULE = ByNodewise
