"""`--select ebic`: the support with the lowest extended BIC, on a lasso path or a few steps off it."""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.options import FitOptions, gamma_of
from lpsdsl.fitting.record import Selection
from lpsdsl.fitting.selection.ebic import Ebic
from lpsdsl.fitting.selection.path import RATIO
from lpsdsl.fitting.selection.rules.base import Selected, lowest
from lpsdsl.fitting.selection.rules.lasso import LassoSelector, falling
from lpsdsl.parallel.tasks import Mapper


class ByEbic(LassoSelector):
    # The λ one point before the first fit's choice, times √n.
    _lead_in = math.inf

    @classmethod
    def grounds(cls, selection: Selection, options: FitOptions) -> str:
        return f"an EBIC (γ = {selection.gamma:g}) of {selection.final_criterion:.2f}"

    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        chosen = self._chosen(sample, math.inf)
        if sample.kernels.linear:
            self._lead_in = chosen.selection.penalties[chosen.selection.chosen] * math.sqrt(sample.resolution) / RATIO
        return chosen

    def choose_again(self, sample: Sample, folds: Ints | None) -> Selected:
        return self._chosen(sample, self._lead_in / math.sqrt(sample.resolution))

    def _chosen(self, sample: Sample, first_penalty: float) -> Selected:
        """The path above `first_penalty` is skipped, if the criterion is still clearly falling there."""
        path, gamma = self.path(sample), gamma_of(self.method.options)
        ebic, (whole, start) = Ebic(path, gamma), path.grid(self.start)
        penalties = whole[max(0, np.count_nonzero(whole > first_penalty) - 1) :]
        points = ebic.until_past_minimum(path.follow(penalties, start))[falling(sample)]
        criterion = np.array([ebic(point.refit) for point in points])
        if len(penalties) < len(whole) and criterion[0] < criterion.min() + ebic.margin:
            return self._chosen(sample, math.inf)
        best = ebic.polished(points[lowest(criterion)].refit)
        figures = {"gamma": gamma, "final_criterion": ebic(best)}
        return self.selected(path, points, criterion, best, path.refit_problem.method, **figures)


RULE = ByEbic
