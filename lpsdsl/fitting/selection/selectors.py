"""--select: chooses the weights to keep, or the width of their prior, and so a model to fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.methods.minimising import Minimising
from lpsdsl.fitting.record import Selection
from lpsdsl.fitting.selection.candidates import Candidates, orders, restricted
from lpsdsl.fitting.selection.cross_validation import lasso_fits, ridge_fits, scoring_method, validate
from lpsdsl.fitting.selection.ebic import DEFAULT_GAMMA, Ebic
from lpsdsl.fitting.selection.path import LassoPath
from lpsdsl.fitting.starts import independent_start
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.symbolic.structure import Prior

MOST_PATH_WEIGHTS = 200_000
# Powers of 2 that bound a prior's width times its statistic's size.
_NARROWEST, _WIDEST = -7, 4


@dataclass(frozen=True, eq=False)
class Selected:
    """`kernels` is the chosen model. Its θ is the entries `kept` of the whole model's, and lies near `start`."""

    kernels: Kernels
    kept: Flags
    start: Floats
    selection: Selection
    converged: bool = True


def selector(sample: Sample, method: Minimising, start: Floats | None, mapper: Mapper) -> Selector:
    """What all selections on this sample and its resamples share."""
    return (RidgeSelector if method.options.ridge else LassoSelector)(sample, method, start, mapper)


def _origin(sample: Sample, method: Minimising, start: Floats | None, mapper: Mapper) -> Floats:
    """Where a path begins. With hidden variables that is the whole model's fit, the best of its restarts."""
    if sample.kernels.linear:
        return independent_start(sample) if start is None else start
    return method.fit(sample, Penalty.of(sample).softened(sample), start, mapper).solution.theta


def _kept_if_small(weights: list[Floats]) -> Floats | None:
    return np.array(weights, np.float32) if len(weights) * len(weights[0]) <= MOST_PATH_WEIGHTS else None


def _lowest(criterion: Floats) -> int:
    """The first of the best points; a tie must not be left to rounding."""
    return int(np.argmax(criterion <= criterion.min() + 1e-9 * abs(criterion.min())))


class LassoSelector:
    def __init__(self, sample: Sample, method: Minimising, start: Floats | None, mapper: Mapper) -> None:
        if sample.n < 2:
            raise FitError(
                f"--select {method.options.select} needs at least 2 rows, and there are {sample.n:g}. "
                "If the counts are proportions, multiply them by the number of observations"
            )
        self.method, self.candidates = method, Candidates(sample, method.options.penalize)
        self._start = self.candidates.to_eta(_origin(sample, method, start, mapper))

    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        options, candidates, groups = self.method.options, self.candidates, self.candidates.groups
        path = LassoPath(sample, self.method, candidates)
        gamma = DEFAULT_GAMMA if options.ebic_gamma is None else options.ebic_gamma
        # Cross-validation keeps fewer weights than AIC would, so its path can end where AIC has turned.
        ebic = Ebic(path, gamma) if folds is None else Ebic(path, 0.0, per_weight=2.0)
        penalties, start = path.grid(self._start)
        stops = ebic.until_turned(path.follow(penalties, start))
        penalties, falling = penalties[: len(stops)], slice(None, None, 1 if sample.kernels.linear else -1)
        stops, errors = stops[falling], None
        if folds is None:
            method, criterion = path.judge.method, np.array([ebic(stop.refit) for stop in stops])
        else:
            method, fits = scoring_method(sample, self.method), partial(lasso_fits, self.method, candidates, penalties)
            criterion, errors = (a[falling] for a in validate(partial(fits, start), sample, method, folds, mapper))
        chosen = _lowest(criterion)
        best = ebic.polished(stops[chosen].refit) if folds is None else stops[chosen].refit
        selection = Selection(
            rule="ebic" if folds is None else "cv",
            kind="lasso",
            loss=method.likelihood or f"`{method.name}` risk",
            gamma=gamma if folds is None else None,
            folds=None if folds is None else len(folds),
            penalties=penalties[falling],
            sizes=np.array([groups.sizes[:-1] @ stop.refit.kept[:-1] for stop in stops]),
            criterion=criterion,
            criterion_se=errors,
            chosen=chosen,
            final_criterion=ebic(best) if folds is None else float(criterion[chosen]),
            candidates=candidates.flags,
            groups=groups.count,
            groups_kept=int(best.kept[:-1].sum()),
            weights=_kept_if_small([candidates.to_theta @ stop.eta for stop in stops]),
        )
        kept = best.kept[groups.of]
        theta = candidates.to_theta @ best.eta
        return Selected(restricted(sample.kernels, kept), kept, theta[kept], selection, path.converged)


class RidgeSelector:
    """A prior belongs to a whole term, so the chosen one can be written into the model as it is."""

    def __init__(self, sample: Sample, method: Minimising, start: Floats | None, mapper: Mapper) -> None:
        kernels = sample.kernels
        self.method, self._names = method, method.options.penalize or _terms_to_shrink(kernels)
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
        self._start = _origin(sample, method, start, mapper)

    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        assert folds is not None
        # Hidden units that a narrow prior has switched off would not come back, so there it narrows as it goes.
        rising = slice(None, None, 1 if sample.kernels.linear else -1)
        fits = partial(ridge_fits, self.method, self._candidates, self._widths[rising], self._start)
        method = scoring_method(sample, self.method)
        criterion, errors = (array[rising] for array in validate(fits, sample, method, folds, mapper))
        chosen, weights, count = _lowest(criterion), list(fits(sample))[rising], int(self._candidates.flags.sum())
        selection = Selection(
            rule="cv",
            kind="ridge",
            loss=str(method.likelihood),
            gamma=None,
            folds=len(folds),
            penalties=self._widths,
            sizes=np.full(len(criterion), count),
            criterion=criterion,
            criterion_se=errors,
            chosen=chosen,
            final_criterion=float(criterion[chosen]),
            candidates=self._candidates.flags,
            groups=count,
            groups_kept=count,
            weights=_kept_if_small(weights),
        )
        structure, width = sample.kernels.structure, float(self._widths[chosen])
        families = tuple(
            replace(f, prior=Prior("normal", f.prior.centre if f.prior else 0.0, width)) if f.name in self._names else f
            for f in structure.families
        )
        kept = np.ones(sample.kernels.size, bool)
        return Selected(Kernels(replace(structure, families=families)), kept, weights[chosen], selection)


Selector = LassoSelector | RidgeSelector


def _terms_to_shrink(kernels: Kernels) -> tuple[str, ...]:
    """The terms with a free weight on two or more visible or hidden variables."""
    interactions = kernels.structure.free[orders(kernels) >= 2]
    names = tuple(kernels.structure.families_of(interactions))
    if not names:
        raise FitError("--ridge finds no term with two visible or hidden variables; name terms with --penalize")
    return names
