"""What the data shows, against what the model expects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.design import design_variance
from lpsdsl.inference.evidence import can_list_table, completed, given_only, is_exact, psi_is_cheap
from lpsdsl.inference.expectation import Conditioned, Weighted
from lpsdsl.inference.likelihood import exact_parts
from lpsdsl.inference.strata import Strata, add_segment_sums, segment_softmax
from lpsdsl.inference.triplets import Triplets, require_triplets, triplets
from lpsdsl.patterns import Patterns, Rows

MAX_CELLS = 1 << 10
_MOST_DESIGN_ENTRIES = 1 << 24
_FEWEST_DRAWS, _MOST_DRAWS, _MOST_DRAWN_ENTRIES = 20_000, 100_000, 1 << 28


@dataclass(frozen=True, eq=False)
class Activity:
    """Entry k is the share of the rows in which k visible variables are in their second state."""

    observed: Floats
    fitted: Floats
    fitted_se: Floats


@dataclass(frozen=True, eq=False)
class Cells:
    """Counts of the rows in every possible cell of the table, for each stratum of the given variables."""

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

    In every table's `observed`, hidden variables and missing cells are averaged over their posterior. The `complete`
    rows alone would be a biased sample, unless cells are missing completely at random.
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

    `by_stratum` holds the means in each stratum, unless those are very many.
    """

    mean: Floats
    error: Floats
    variance: Floats
    activity: Floats
    activity_error: Floats
    by_stratum: Floats | None
    warnings: tuple[LpsdslWarning, ...] = ()


def residuals(
    kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator, with_triplets: bool = False
) -> Residuals:
    """Every row of `patterns` must hold the given variables."""
    if with_triplets:
        require_triplets(kernels)
    kernels, theta = kernels.unfixed(theta)
    n, strata = patterns.total, Strata(kernels, patterns.rows)
    evidence, shares = given_only(kernels, strata.rows), strata.sums(patterns.counts) / n
    expected = _expected(kernels, theta, evidence, shares, n, rng)
    observed, observed_error, warnings = _observed(kernels, theta, patterns, rng)
    error = expected.error + observed_error
    spread = np.sqrt(expected.variance * _design_effects(kernels, theta, patterns, strata, expected) / n + error)
    two_state = bool((kernels.sizes[kernels.visible] == 2).all())
    # Rules may leave few cells of a large table.
    small = kernels.cells * strata.count <= MAX_CELLS or kernels.space.restricted
    small = small and can_list_table(kernels, strata.count) and not evidence.reals
    activity = cells = third = None
    if two_state or small or with_triplets:
        filled, origin, noticed = _filled(kernels, theta, patterns, rng)
        warnings += noticed
    if two_state:
        seen = sums_by(_active(kernels, filled.rows), filled.counts, len(kernels.visible) + 1) / n
        activity = Activity(seen, expected.activity, np.sqrt(expected.activity_error))
    if small:
        cells = _cells(kernels, theta, filled, strata.of_row[origin], evidence)
    if with_triplets:
        third = triplets(kernels, theta, filled, patterns.effective_total, (evidence, shares), rng)
        warnings += third.warnings
    return Residuals(
        n=n,
        complete=float(np.sum(patterns.counts * ~kernels.incomplete(patterns.rows))),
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


def _filled(
    kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator
) -> tuple[Patterns, Ints, tuple[LpsdslWarning, ...]]:
    """Each incomplete row shared out among its completions, as by EM's E-step; and the pattern behind each row."""
    incomplete = kernels.incomplete(patterns.rows)
    whole, gapped = np.flatnonzero(~incomplete), np.flatnonzero(incomplete)
    if not len(gapped):
        return patterns, whole, ()
    conditioned = Conditioned(kernels, theta, patterns.rows.take(gapped), rng)
    ways, warnings = conditioned.completions(_FEWEST_DRAWS, patterns.counts[gapped], kernels.size)
    rows, counts = Rows.joined([patterns.rows.take(whole), ways.rows]), np.append(patterns.counts[whole], ways.weights)
    return Patterns(rows, counts), np.append(whole, gapped[ways.source]), warnings


def _cells(kernels: Kernels, theta: Floats, complete: Patterns, stratum_of_row: Ints, evidence: Rows) -> Cells | None:
    rows, stratum = completed(kernels, evidence)
    if len(rows) > MAX_CELLS:
        return None
    chances = segment_softmax(kernels.psi.on(rows).at(theta).values, stratum, len(evidence))[1]
    shape = (len(evidence), *kernels.sizes[kernels.visible])
    listed = np.ravel_multi_index((stratum, *rows.states[:, kernels.visible].T), shape)
    seen = np.ravel_multi_index((stratum_of_row, *complete.rows.states[:, kernels.visible].T), shape)
    counts = sums_by(np.searchsorted(listed, seen), complete.counts, len(rows))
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
    parts = [
        (places, s.at(theta).whole_jacobian() - expected.by_stratum[:, strata.of_row[places]]) for places, s in sources
    ]
    # The gap that is to be judged must not count as spread.
    gap = sum(values @ patterns.counts[places] for places, values in parts) / patterns.total
    parts = [(places, values - np.reshape(gap, (-1, 1))) for places, values in parts]
    squares = np.sum([values**2 @ patterns.counts[places] for places, values in parts], axis=0)
    varies = squares > 1e-9 * expected.variance * patterns.total
    return np.divide(design_variance(patterns.design, parts, kernels.size), squares, out=effects, where=varies)


def _active(kernels: Kernels, rows: Rows) -> Ints:
    return (rows.states[:, kernels.visible] > 0).sum(axis=1)


def _expected(
    kernels: Kernels, theta: Floats, evidence: Rows, shares: Floats, n: float, rng: np.random.Generator
) -> _Expected:
    size, levels = kernels.size, len(kernels.visible) + 1
    draws = max(2_000, int(min(max(4 * n, _FEWEST_DRAWS), _MOST_DRAWS, _MOST_DRAWN_ENTRIES / size)))
    marginal = kernels.psi if psi_is_cheap(kernels, draws) else kernels.joint

    def question(draws: Weighted) -> Floats:
        """In each stratum: the statistics' means, their mean squares, and the activity's shares."""
        sums = np.zeros((2 * size + levels, draws.sources))
        for part in chunks(len(draws.rows), len(kernels.variables)):
            rows, weights, source = draws.rows.take(part), draws.weights[part], draws.source[part]
            for piece, jacobian in (kernels.psi if draws.listed else marginal).on(rows).at(theta).jacobian():
                add_segment_sums(jacobian, weights[piece], source[piece], sums[:size])
                add_segment_sums(jacobian**2, weights[piece], source[piece], sums[size : 2 * size])
            np.add.at(sums[2 * size :], (_active(kernels, rows), source), weights)
        return sums

    (mean, error, variance), (activity, activity_error) = np.zeros((3, size)), np.zeros((2, levels))
    by_stratum = np.empty((size, len(evidence))) if size * len(evidence) <= _MOST_DESIGN_ENTRIES else None
    for part, expected in Conditioned(kernels, theta, evidence, rng).expect_each(
        question, draws, size, fewest_batches=2
    ):
        (means, squares, active), errors = np.split(expected.mean, [size, 2 * size]), expected.se**2
        if by_stratum is not None:
            by_stratum[:, part] = means
        mean += means @ shares[part]
        error += errors[:size] @ shares[part] ** 2
        # The difference cannot resolve less than this.
        variance += np.maximum(squares - means**2 + errors[:size], 1e-13 * squares) @ shares[part]
        activity += active @ shares[part]
        activity_error += errors[2 * size :] @ shares[part] ** 2
    if expected.draws:
        # What never varied in the draws may still do so about once in as many.
        reach, activity_error = kernels.ranges(evidence), np.maximum(activity_error, draws**-2.0)
        variance, error = np.maximum(variance, reach**2 / draws), np.maximum(error, (reach / draws) ** 2)
        if is_exact(kernels.partition, len(evidence)):
            mean[:], error[:] = kernels.partition.on(evidence).at(theta).pull(shares), 0.0
    return _Expected(mean, error, variance, activity, activity_error, by_stratum, expected.warnings)


def _observed(
    kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator
) -> tuple[Floats, Floats, tuple[LpsdslWarning, ...]]:
    """The statistics' means over the data, and the variances of their Monte Carlo errors."""
    shares, mean = patterns.counts / patterns.total, np.zeros(kernels.size)
    parts, pending = exact_parts(kernels, patterns.rows) if kernels.has_psi else ([], np.ones(len(patterns), bool))
    for which, source in parts:
        mean += source.at(theta).pull(shares[which])
    if not pending.any():
        return mean, np.zeros(kernels.size), ()

    def question(draws: Weighted) -> Floats:
        return (kernels.psi if draws.listed else kernels.joint).on(draws.rows).at(theta).pull(draws.weights)

    conditioned = Conditioned(kernels, theta, patterns.rows.take(pending), rng, kernels.modelled)
    expected = conditioned.expect(question, max(_FEWEST_DRAWS, 8 * int(pending.sum())), shares[pending], kernels.size)
    return mean + expected.mean, expected.se**2, expected.warnings
