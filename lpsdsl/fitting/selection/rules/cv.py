"""`--select cv`: the point of a lasso path whose refits predict held-out rows best."""

from __future__ import annotations

from functools import partial

from lpsdsl.arrays import Floats, Ints
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.resampling import FOLDS
from lpsdsl.fitting.selection.cross_validation import lasso_fits, scoring_method, validate
from lpsdsl.fitting.selection.ebic import Ebic
from lpsdsl.fitting.selection.rules.base import Selected, Selector, lowest
from lpsdsl.fitting.selection.rules.lasso import LassoSelector, falling
from lpsdsl.fitting.selection.rules.ridge import RidgeSelector
from lpsdsl.parallel.tasks import Mapper


class ByCrossValidation(LassoSelector):
    folded = True

    @classmethod
    def of(cls, sample: Sample, options: FitOptions, start: Floats | None, mapper: Mapper) -> Selector:
        return (RidgeSelector if options.ridge else cls)(sample, options, start, mapper)

    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        path, order = self.path(sample), falling(sample)
        penalties, start = path.grid(self.start)
        # Cross-validation keeps fewer weights than AIC would, so its path can end where AIC has turned.
        points = Ebic(path, 0.0, per_weight=2.0).until_past_minimum(path.follow(penalties, start))[order]
        penalties, scoring = penalties[: len(points)], scoring_method(sample, self.method)
        fits = partial(lasso_fits, self.method, self.candidates, self.inflation, penalties, start)
        criterion, errors = (values[order] for values in validate(fits, sample, scoring, folds, mapper))
        chosen = lowest(criterion)
        figures = {"folds": FOLDS, "criterion_se": errors, "final_criterion": float(criterion[chosen])}
        return self.selected(path, points, criterion, points[chosen].refit, scoring, **figures)


RULE = ByCrossValidation
