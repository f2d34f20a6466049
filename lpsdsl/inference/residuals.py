"""What the data shows, against what the model expects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Marginal
from lpsdsl.errors import DataError, LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.design import design_variance
from lpsdsl.inference.likelihood import exact_parts
from lpsdsl.inference.listing import can_list, possible_rows, psi_is_cheap, unfixed, whole_table
from lpsdsl.inference.sampling import Sampler
from lpsdsl.inference.strata import Strata, add_segment_sums
from lpsdsl.inference.triplets import Triplets, require_triplets, triplets
from lpsdsl.schema import Patterns, Rows

MAX_CELLS = 1 << 10
_MOST_DESIGN_ENTRIES = 1 << 24
_FEWEST_DRAWS, _MOST_DRAWS, _MOST_DRAWN_ENTRIES = 20_000, 100_000, 1 << 28


@dataclass(frozen=True, eq=False)
class Activity:
    """Entry k is the share of the complete rows in which k visible variables are in their second state."""

    observed: Floats
    fitted: Floats
    fitted_se: Floats


@dataclass(frozen=True, eq=False)
class Cells:
    """Counts of the complete rows in every possible cell of the table, for each stratum of the given variables."""

    rows: Rows
    observed: Floats
    fitted: Floats

    @property
    def residual(self) -> Floats:
        """Pearson's residuals."""
        return (self.observed - self.fitted) / np.sqrt(np.maximum(self.fitted, 1e-300))

    @property
    def pearson(self) -> float:
        """Pearson's X²."""
        return float(self.residual @ self.residual)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The mean of each weight's statistic per row, in the order of `Structure.weight_names`, fixed ones too.

    In `observed`, hidden variables and missing cells are averaged over their posterior.
    `standardized` is observed - fitted over the standard deviation that the model gives a mean of
    n rows, widened by any sampling error and by a survey's design.
    `exact` says that `observed` and `fitted` have none.
    `activity` is None unless every visible variable has two states, and `cells` unless the table is small.
    """

    n: float
    complete: float
    observed: Floats
    fitted: Floats
    fitted_se: Floats
    standardized: Floats
    activity: Activity | None
    cells: Cells | None
    exact: bool
    warnings: tuple[LpsdslWarning, ...] = ()
    triplets: Triplets | None = None
    surveyed: bool = False


@dataclass(frozen=True, eq=False)
class _Expected:
    """Under the model: the statistics' means, errors (as variances) and variances, and the activity's.

    `by_stratum` holds the means in each stratum, unless those are very many. `chances` are the possible cells'.
    """

    mean: Floats
    error: Floats
    variance: Floats
    activity: Floats
    activity_error: Floats
    by_stratum: Floats | None
    chances: Floats | None = None
    warnings: tuple[LpsdslWarning, ...] = ()


def residuals(
    kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator, with_triplets: bool = False
) -> Residuals:
    """Every row of `patterns` must hold the given variables."""
    if with_triplets:
        require_triplets(kernels)
    kernels, theta = unfixed(kernels, theta)
    n, strata = patterns.total, Strata(kernels, patterns.rows)
    is_complete = ~kernels.incomplete(patterns.rows)
    complete, evidence = patterns.counts * is_complete, known.given_only(kernels, strata.rows)
    shares, complete_counts = strata.sums(patterns.counts) / n, strata.sums(complete)
    complete_shares = complete_counts / (complete.sum() or 1.0)
    if with_triplets and not complete.any():
        raise DataError("--order 3 needs rows without missing cells, and there is none")

    if can_list(kernels, strata.count):
        expected = _by_listing(kernels, theta, evidence, shares, complete_shares)
    else:
        expected = _by_drawing(kernels, theta, evidence, shares, complete_shares, n, rng)
    observed, observed_error, warnings = _observed(kernels, theta, patterns, rng)
    error = expected.error + observed_error
    spread = np.sqrt(expected.variance * _design_effects(kernels, theta, patterns, strata, expected) / n + error)

    activity = cells = third = None
    if complete.any() and (kernels.sizes[kernels.visible] == 2).all():
        active = _active(kernels, patterns.rows)[is_complete]
        seen = np.bincount(active, complete[is_complete], len(kernels.visible) + 1) / complete.sum()
        activity = Activity(seen, expected.activity, np.sqrt(expected.activity_error))
    if complete.any() and expected.chances is not None and not evidence.reals:
        cells = _cells(kernels, patterns.take(is_complete), strata.of_row[is_complete], evidence, expected.chances)
    if with_triplets:
        whole = patterns.take(is_complete)
        third = triplets(kernels, theta, whole, whole.effective_total, (evidence, complete_shares), rng)
        warnings += third.warnings
    return Residuals(
        n=n,
        complete=float(complete.sum()),
        observed=observed,
        fitted=expected.mean,
        fitted_se=np.sqrt(expected.error),
        standardized=(observed - expected.mean) / np.where(spread > 0, spread, np.nan),
        activity=activity,
        cells=cells,
        triplets=third,
        surveyed=patterns.design is not None,
        exact=not (error.any() or (third and third.fitted_se.any())),
        warnings=tuple(dict.fromkeys(expected.warnings + warnings)),
    )


def _cells(kernels: Kernels, complete: Patterns, stratum_of_row: Ints, evidence: Rows, chances: Floats) -> Cells | None:
    """`chances` are those of the possible cells."""
    if len(chances) > MAX_CELLS:
        return None
    rows, stratum, places = whole_table(kernels, evidence)
    shape = (len(evidence), *kernels.sizes[kernels.visible])
    own = np.ravel_multi_index((stratum_of_row, *complete.rows.states[:, kernels.visible].T), shape)
    counts = sums_by(np.searchsorted(places, own), complete.counts, len(places))
    return Cells(rows, counts, chances * sums_by(stratum_of_row, complete.counts, len(evidence))[stratum])


def _design_effects(kernels: Kernels, theta: Floats, patterns: Patterns, strata: Strata, expected: _Expected) -> Floats:
    """How many times a survey's design multiplies the variance of each statistic's mean.

    Where the rows cannot tell, it is Kish's figure, which knows only the weights.
    """
    effects = np.full(kernels.size, patterns.total / patterns.effective_total)
    if patterns.design is None or expected.by_stratum is None or not kernels.has_psi:
        return effects
    sources, pending = exact_parts(kernels, patterns.rows)
    if pending.any() or kernels.size * len(patterns) > _MOST_DESIGN_ENTRIES:
        return effects
    parts = [(own, s.at(theta).whole_jacobian() - expected.by_stratum[:, strata.of_row[own]]) for own, s in sources]
    # The gap that is to be judged must not count as spread.
    gap = sum(values @ patterns.counts[own] for own, values in parts) / patterns.total
    parts = [(own, values - np.reshape(gap, (-1, 1))) for own, values in parts]
    squares = np.sum([values**2 @ patterns.counts[own] for own, values in parts], axis=0)
    varies = squares > 1e-9 * expected.variance * patterns.total
    return np.divide(design_variance(patterns.design, parts, kernels.size), squares, out=effects, where=varies)


def _active(kernels: Kernels, rows: Rows) -> Ints:
    return (rows.states[:, kernels.visible] > 0).sum(axis=1)


def _statistics(marginal: Marginal, theta: Floats, rows: Rows) -> Floats:
    return marginal.on(rows).at(theta).whole_jacobian()


def _by_listing(kernels: Kernels, theta: Floats, evidence: Rows, shares: Floats, complete_shares: Floats) -> _Expected:
    log_z = kernels.partition.on(evidence).at(theta).values
    chances, activity = [], np.zeros(len(kernels.visible) + 1)
    means, squares = np.zeros((kernels.size, len(evidence))), np.zeros(kernels.size)
    for rows, stratum, _ in possible_rows(kernels, evidence):
        weights = kernels.psi.on(rows).at(theta)
        chances.append(own := np.exp(weights.values - log_z[stratum]))
        activity += np.bincount(_active(kernels, rows), own * complete_shares[stratum], len(activity))
        for piece, jacobian in weights.jacobian():
            add_segment_sums(jacobian, own[piece], stratum[piece], means)
            squares += jacobian**2 @ (own * shares[stratum])[piece]
    # The difference cannot resolve less than this.
    variance = np.maximum(squares - means**2 @ shares, 1e-13 * squares)
    return _Expected(
        means @ shares, np.zeros(kernels.size), variance, activity, 0 * activity, means, np.concatenate(chances)
    )


def _by_drawing(
    kernels: Kernels,
    theta: Floats,
    evidence: Rows,
    shares: Floats,
    complete_shares: Floats,
    n: float,
    rng: np.random.Generator,
) -> _Expected:
    """Variances and the activity come from draws; so do the means, unless they can be summed exactly."""
    size, levels = kernels.size, np.arange(len(kernels.visible) + 1)[:, None]
    draws = max(2_000, int(min(max(4 * n, _FEWEST_DRAWS), _MOST_DRAWS, _MOST_DRAWN_ENTRIES / size)))
    marginal = kernels.psi if psi_is_cheap(kernels, draws) else kernels.joint

    def functions(rows: Rows) -> Floats:
        return np.vstack([_statistics(marginal, theta, rows), _active(kernels, rows) == levels])

    sampler = Sampler(kernels, theta, evidence, rng)
    mean, error, variance = np.zeros((3, size + len(levels)))
    by_stratum = np.empty((size, len(evidence))) if size * len(evidence) <= _MOST_DESIGN_ENTRIES else None
    for part, found in sampler.averages(functions, len(mean), draws, fewest_chains=2):
        if by_stratum is not None:
            by_stratum[:, part] = found.mean[:size]
        for own, weights in ((slice(size), shares[part]), (slice(size, None), complete_shares[part])):
            mean[own] += found.mean[own] @ weights
            error[own] += found.error[own] @ weights**2
            variance[own] += found.variance[own] @ weights
    # What never varied in the draws may still do so about once in as many.
    reach = np.append(kernels.ranges(evidence), np.ones(len(levels)))
    variance, error = np.maximum(variance, reach**2 / draws), np.maximum(error, (reach / draws) ** 2)
    if sampler.mixing is None:
        mean[:size], error[:size] = kernels.partition.on(evidence).at(theta).pull(shares), 0.0
    return _Expected(
        mean[:size], error[:size], variance[:size], mean[size:], error[size:], by_stratum, None, sampler.warnings
    )


def _observed(
    kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator
) -> tuple[Floats, Floats, tuple[LpsdslWarning, ...]]:
    shares = patterns.counts / patterns.total
    mean, error = np.zeros((2, kernels.size))
    parts, pending = exact_parts(kernels, patterns.rows) if kernels.has_psi else ([], np.ones(len(patterns), bool))
    for which, source in parts:
        mean += source.at(theta).pull(shares[which])
    if not pending.any():
        return mean, error, ()
    sampler, shares = Sampler(kernels, theta, patterns.rows.take(pending), rng), shares[pending]
    for part, found in sampler.averages(
        lambda rows: _statistics(kernels.joint, theta, rows), kernels.size, _FEWEST_DRAWS, fewest_chains=2
    ):
        mean += found.mean @ shares[part]
        error += found.error @ shares[part] ** 2
    return mean, error, sampler.warnings
