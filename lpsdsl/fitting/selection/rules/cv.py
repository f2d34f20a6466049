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
        stops = Ebic(path, 0.0, per_weight=2.0).until_turned(path.follow(penalties, start))[order]
        penalties, judge = penalties[: len(stops)], scoring_method(sample, self.method)
        fits = partial(lasso_fits, self.method, self.candidates, self.inflation, penalties, start)
        criterion, errors = (values[order] for values in validate(fits, sample, judge, folds, mapper))
        chosen = lowest(criterion)
        return self.selected(
            path,
            stops,
            stops[chosen].refit,
            judge,
            folds=FOLDS,
            penalties=penalties[order],
            criterion=criterion,
            criterion_se=errors,
            chosen=chosen,
            final_criterion=float(criterion[chosen]),
        )


RULE = ByCrossValidation
