"""Cross-validation: the loss on each fold of the fits to the other folds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, Ints
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.solving import solve
from lpsdsl.fitting.goodness import exact_is_cheap
from lpsdsl.fitting.imputation import usable
from lpsdsl.fitting.methods.minimising import Minimising, minimising
from lpsdsl.fitting.resampling import FOLDS, entry_rows, with_counts
from lpsdsl.fitting.selection.candidates import Candidates
from lpsdsl.fitting.selection.inflation import Inflation
from lpsdsl.fitting.selection.path import LassoPath
from lpsdsl.fitting.selection.standardised import GUARD_WIDTH
from lpsdsl.parallel.folds import long_folds
from lpsdsl.parallel.long_patterns import LongPatterns
from lpsdsl.parallel.tasks import Mapper

# The θ at each setting of a penalty, from the rows to fit.
Fits = Callable[[Sample], Iterable[Floats]]


def scoring_method(sample: Sample, method: Minimising) -> Minimising:
    """A localized risk would mean little on a small fold, so a likelihood scores every method."""
    if method.likelihood:
        return method
    return minimising("mle" if not method.conditional and exact_is_cheap(sample) else "pl", method.options)


def lasso_fits(
    method: Minimising, candidates: Candidates, inflation: Inflation, penalties: Floats, start: Floats, sample: Sample
) -> Iterator[Floats]:
    """The refits are validated, and not the shrunken weights, since a refit is what will be reported."""
    # The strongest penalty stands for the empty model, which on a fold's rows may take a stronger one.
    penalties = np.where(penalties == penalties.max(), 1e3 * penalties, penalties)
    for point in LassoPath(sample, method, candidates, inflation).follow(penalties, start):
        yield candidates.to_theta @ point.refit.eta


def ridge_fits(
    method: Minimising, candidates: Candidates, widths: Floats, start: Floats, sample: Sample
) -> Iterator[Floats]:
    objective, declared = method.objective(sample), Penalty.of(sample)
    # Each θ may stray as far as the path's guard on η lets it: beside a covariate such as a year, that is far.
    guard = 1 / (GUARD_WIDTH**2 * candidates.to_theta.power(2).sum(axis=1) * sample.resolution)
    others = np.where(declared.covers, declared.precision, guard)
    theta, limits = start, (1e-3 / sample.n, method.options.max_iter)
    for width in widths.tolist():
        precision = np.where(candidates.flags, 1 / (width**2 * sample.n), others)
        theta = solve(objective, Penalty(declared.centre, precision, declared.rate), theta, *limits).theta
        yield theta


def _losses(fits: Fits, method: Minimising, training: Sample, testing: Sample) -> tuple[float, list[float]]:
    """The number of rows held out, and their mean loss under each fit.

    Each side is imputed from itself alone, or the held-out rows would take on the noise of the others.
    """
    score = method.objective(usable(testing, method))
    return testing.n, [score.at(theta).value for theta in fits(usable(training, method))]


def _fold_losses(fits: Fits, sample: Sample, method: Minimising, held_out: Ints) -> tuple[float, list[float]]:
    training = with_counts(sample, np.maximum(entry_rows(sample.patterns) - held_out, 0.0))
    return _losses(fits, method, training, with_counts(sample, held_out))


def validate(
    fits: Fits, sample: Sample, method: Minimising, folds: Ints | None, mapper: Mapper
) -> tuple[Floats, Floats]:
    """The mean held-out loss per row by `method`'s risk, and its standard error across the folds.

    Without `folds` the data is long, and each shard deals out its own rows.
    """
    if folds is None:
        assert isinstance(sample.patterns, LongPatterns)
        sides = long_folds(sample.patterns, FOLDS, method.options.seed)
        results: Iterable[tuple[float, list[float]]] = (
            _losses(fits, method, *(Sample(sample.kernels, side) for side in both)) for both in sides
        )
    else:
        results = mapper(partial(_fold_losses, fits, sample, method), list(folds))
    by_fold = progress.track("Cross-validating", results, FOLDS)
    rows, losses = map(np.array, zip(*by_fold, strict=True))
    return np.average(losses, axis=0, weights=rows), losses.std(axis=0, ddof=1) / np.sqrt(FOLDS)
