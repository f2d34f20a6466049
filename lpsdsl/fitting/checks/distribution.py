"""Judges a fit by rows drawn from it: a local risk can get each weight nearly right, and the mass wrong."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.tiles import is_protein_sized
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.checks.reliability import likelihood_method
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.goodness import exact_is_cheap
from lpsdsl.inference.evidence import given_only
from lpsdsl.inference.expectation import Conditioned, Expectation, Weighted
from lpsdsl.patterns import Rows
from lpsdsl.sampling.allocation import members
from lpsdsl.sampling.layout import sweep_seconds

MISPLACED, UNCHECKED = "misplaced-mass", "distribution-unchecked"
# Enough for a Monte Carlo error of 0.004 in a share. Small data is judged more loosely, and needs fewer.
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_PER_ROW = 2_000, 16_000, 20
# About the sweeps of both sets of chains until they have settled.
_SETTLING_SWEEPS = 60
# A figure passes if it is within this many of the data's standard errors, or within the tolerance for its kind.
_STANDARD_ERRORS = 1.3
_SHARE_TOLERANCE, _RARE_SHARE_TOLERANCE, _SPREAD_TOLERANCE = 0.015, 0.3, 0.05
# A rule can fix the total, whose variance is then 0 but for rounding.
_ROUNDING = 1e-12
# Where tied weights serve many variables, even the maximum of the likelihood misses some margins by chance.
_STANDARD_ERRORS_IF_TIED = 4.0


def distribution_warning(fitted: Estimate) -> LpsdslWarning | None:
    """None only if the check ran, and the fit has the data's margins and the spread of its total."""
    sample, name = fitted.sample, fitted.method.name
    if sample.kernels.ignores_gaps:
        return _unchecked(fitted, "its rows have no gaps, and so cannot be compared with the data's")
    draws = int(np.clip(_DRAWS_PER_ROW * sample.effective_rows, _FEWEST_DRAWS, _MOST_DRAWS))
    exact = exact_is_cheap(sample)
    if not (exact or sample.kernels.space.can_draw):
        return _unchecked(fitted, "its rules are too tangled for rows to be drawn from it")
    kernels, strata = sample.kernels, sample.strata
    sweeps = _SETTLING_SWEEPS * draws / 8
    if is_protein_sized(kernels) or (
        not exact and sweeps * sweep_seconds(kernels, kernels.modelled) > budget().seconds
    ):
        return _unchecked(fitted, "drawing enough rows from a model this large would take too long")
    rng = np.random.default_rng([fitted.method.options.seed, 2])
    patterns, evidence = sample.patterns, given_only(kernels, strata.rows)
    shares = patterns.rows.state_weights(sample.shares, kernels.visible, kernels.sizes)

    def starts(which: Ints) -> Rows:
        return patterns.rows.take(members(strata.of_row, patterns.counts, which, rng))

    def question(draws: Weighted) -> Floats:
        """Each state's share, and last the variance of the total."""
        totals = _totals(kernels, draws.rows.states, shares)
        variance = draws.weights @ (totals - draws.weights @ totals) ** 2 / (1 if draws.listed else 1 - 1 / len(totals))
        return np.append(draws.rows.state_weights(draws.weights, kernels.visible, kernels.sizes), variance)

    # A table is listed only if it has no more rows than would be drawn.
    conditioned = Conditioned(kernels, fitted.solution.theta, evidence, rng, starts=starts)
    expected = conditioned.expect(question, draws, strata.sums(sample.shares), budget().listed_entries / draws)
    if miss := _worst_miss(sample, shares, expected):
        message = (
            f"This `{name}` fit is wrong about whole rows: {miss}. Its samples, queries and likelihood will be "
            f"wrong too.{_advice(fitted)}"
        )
        return LpsdslWarning(MISPLACED, message)
    return _unchecked(fitted, "the chains that draw rows from it did not mix") if expected.warnings else None


def _unchecked(fitted: Estimate, cause: str) -> LpsdslWarning:
    message = (
        f"The distribution of this `{fitted.method.name}` fit is unchecked: {cause}. Its weights describe each "
        f"variable given the others, but its samples, queries and likelihood may be wrong.{_advice(fitted)}"
    )
    return LpsdslWarning(UNCHECKED, message)


def _advice(fitted: Estimate) -> str:
    better = likelihood_method(fitted.sample)
    return f" For those, use {fitted.method.options.advised(better)}." if better else ""


def _worst_miss(sample: Sample, seen: Floats, expected: Expectation) -> str | None:
    kernels, states = sample.kernels, sample.patterns.rows.states
    sizes = kernels.sizes[kernels.visible]
    reach = _STANDARD_ERRORS if kernels.size >= (sizes - 1).sum() else _STANDARD_ERRORS_IF_TIED
    reach /= np.sqrt(sample.effective_rows)
    drawn, noise = expected.mean[:-1], expected.se[:-1]
    rarer = np.minimum(seen, 1 - seen)
    # A state that was never seen may still be as common as one row in n.
    allowed = reach * np.sqrt(np.maximum(seen * (1 - seen), 4 / sample.effective_rows))
    allowed = np.maximum(allowed, np.clip(_RARE_SHARE_TOLERANCE * rarer, 0.002, _SHARE_TOLERANCE)) + 2.5 * noise
    if (failed := np.abs(drawn - seen) > allowed).any():
        # Of a variable's two states, name the second.
        worst = int(np.argmax(failed * (np.abs(drawn - seen) + 1e-9 * np.arange(len(seen)) / len(seen))))
        place = int(np.searchsorted(np.cumsum(sizes), worst, "right"))
        variable, state = kernels.variables[kernels.visible[place]], worst - int(sizes[:place].sum())
        shares = f"{drawn[worst]:.1%} of its rows, and in {seen[worst]:.1%} of the data's"
        return f"{variable.label} = {variable.state_names[state]} in {shares}"

    totals = _totals(kernels, states, seen)
    squares = (totals - sample.shares @ totals) ** 2
    variance, drawn_variance, noise = sample.shares @ squares, expected.mean[-1], expected.se[-1]
    # Not every model has the weights to match the spread, so chance is given more room here.
    allowed = 2 * reach * np.sqrt(sample.shares @ (squares - variance) ** 2)
    allowed = max(allowed, 2 * _SPREAD_TOLERANCE * variance, _ROUNDING) + 3 * noise
    if sample.effective_rows >= 10 and abs(drawn_variance - variance) > allowed:
        spreads = f"{np.sqrt(drawn_variance):.3g} in its rows, and {np.sqrt(variance):.3g} in the data"
        return f"the total of the variables has a standard deviation of {spreads}"
    return None


def _totals(kernels: Kernels, states: Ints, shares: Floats) -> Floats:
    """The sum of each row's states. A categorical variable has no order, so it counts 1 off its commonest level."""
    unordered = np.array([kernels.variables[v].domain.kind == "categorical" for v in kernels.visible.tolist()])
    total = states[:, kernels.visible[~unordered]].sum(axis=1, dtype=float)
    if unordered.any():
        commonest = np.array(
            [table.argmax() for table in np.split(shares, np.cumsum(kernels.sizes[kernels.visible])[:-1])]
        )
        total += (states[:, kernels.visible[unordered]] != commonest[unordered]).sum(axis=1)
    return total
