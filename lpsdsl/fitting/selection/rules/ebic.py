"""`--select ebic`: the support with the lowest extended BIC, on a lasso path or a few steps off it."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.options import FitOptions, gamma_of
from lpsdsl.fitting.record import Selection
from lpsdsl.fitting.selection.ebic import Ebic
from lpsdsl.fitting.selection.rules.base import Selected, lowest
from lpsdsl.fitting.selection.rules.lasso import LassoSelector, falling
from lpsdsl.parallel.tasks import Mapper


class ByEbic(LassoSelector):
    @classmethod
    def grounds(cls, selection: Selection, options: FitOptions) -> str:
        return f"an EBIC (γ = {selection.gamma:g}) of {selection.final_criterion:.2f}"

    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        path, gamma = self.path(sample), gamma_of(self.method.options)
        ebic, (penalties, start) = Ebic(path, gamma), path.grid(self.start)
        stops = ebic.until_turned(path.follow(penalties, start))[falling(sample)]
        criterion = np.array([ebic(stop.refit) for stop in stops])
        best = ebic.polished(stops[lowest(criterion)].refit)
        return self.selected(
            path,
            stops,
            best,
            path.judge.method,
            gamma=gamma,
            folds=None,
            penalties=penalties[: len(stops)][falling(sample)],
            criterion=criterion,
            criterion_se=None,
            chosen=lowest(criterion),
            final_criterion=ebic(best),
        )


RULE = ByEbic
