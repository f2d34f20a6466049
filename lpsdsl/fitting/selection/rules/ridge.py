"""`--select cv --ridge`: every weight stays, under a normal prior whose width is cross-validated."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.imputation import usable
from lpsdsl.fitting.methods.minimising import Minimising, minimising
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import Selection
from lpsdsl.fitting.resampling import FOLDS
from lpsdsl.fitting.selection.candidates import Candidates
from lpsdsl.fitting.selection.cross_validation import ridge_fits, scoring_method, validate
from lpsdsl.fitting.selection.rules.base import Selected, Selector, kept_if_small, lowest, origin
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.symbolic.structure import Prior

# Powers of 2 that bound a prior's width times its statistic's size.
_NARROWEST, _WIDEST = -7, 4


class RidgeSelector(Selector):
    """A prior belongs to a whole term, so the chosen one can be written into the model as it is."""

    folded = True

    def __init__(self, sample: Sample, options: FitOptions, start: Floats | None, mapper: Mapper) -> None:
        kernels, method = sample.kernels, minimising(self.method_for(options), options)
        self.method: Minimising = method
        self._names = options.penalize or _terms_to_shrink(kernels)
        self._candidates = Candidates(sample, self._names)
        for family in kernels.structure.families:
            if family.name in self._names and family.prior and family.prior.kind != "normal":
                raise FitError(
                    f"--ridge gives `{family.name}` a normal prior, but the model gives it a Laplace one. "
                    "Remove that prior, or name other terms with --penalize"
                )
        sizes = np.log2(sample.scale[self._candidates.flags])
        powers = np.arange(_NARROWEST - sizes.max(), _WIDEST - sizes.min() + 0.25, 0.5)
        self._widths = np.array([float(f"{2**power:.2g}") for power in powers])
        self._start = origin(usable(sample, method), method, start, mapper)

    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        # Hidden units that a narrow prior has switched off would not come back, so there it narrows as it goes.
        rising = slice(None, None, 1 if sample.kernels.linear else -1)
        fits = partial(ridge_fits, self.method, self._candidates, self._widths[rising], self._start)
        method = scoring_method(sample, self.method)
        criterion, errors = (array[rising] for array in validate(fits, sample, method, folds, mapper))
        sample = usable(sample, self.method)
        chosen, weights, count = lowest(criterion), list(fits(sample))[rising], int(self._candidates.flags.sum())
        selection = Selection(
            rule="cv",
            kind="ridge",
            loss=str(method.likelihood),
            folds=FOLDS,
            penalties=self._widths,
            sizes=np.full(len(criterion), count),
            criterion=criterion,
            criterion_se=errors,
            chosen=chosen,
            final_criterion=float(criterion[chosen]),
            candidates=self._candidates.flags,
            groups=count,
            groups_kept=count,
            weights=kept_if_small(weights),
        )
        structure, width = sample.kernels.structure, float(self._widths[chosen])
        families = tuple(
            replace(f, prior=Prior("normal", f.prior.centre if f.prior else 0.0, width)) if f.name in self._names else f
            for f in structure.families
        )
        kept = np.ones(sample.kernels.size, bool)
        return Selected(replace(structure, families=families), kept, weights[chosen], selection, sample.patterns)


def _terms_to_shrink(kernels: Kernels) -> tuple[str, ...]:
    """The terms with a free weight on two or more visible or hidden variables."""
    interactions = kernels.structure.free[kernels.statistics.orders >= 2]
    names = tuple(kernels.structure.families_of(interactions))
    if not names:
        raise FitError("--ridge finds no term with two visible or hidden variables; name terms with --penalize")
    return names
