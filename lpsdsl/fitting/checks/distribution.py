"""Judges a fit by rows drawn from it: a local risk can get each weight nearly right, and the mass wrong."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.tiles import is_vast
from lpsdsl.errors import LpsdslWarning
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.checks.reliability import likelihood_method
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.goodness import exact_is_cheap
from lpsdsl.inference import modes
from lpsdsl.inference.evidence import given_only
from lpsdsl.inference.modes.fresh import Shares
from lpsdsl.inference.modes.population import joined
from lpsdsl.inference.sampling import Sampler
from lpsdsl.inference.strata import Strata
from lpsdsl.schema import Patterns

MISPLACED, UNCHECKED = "misplaced-mass", "distribution-unchecked"
# Enough for a Monte Carlo error of 0.004 in a share. Small data is judged more loosely, and needs fewer.
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_PER_ROW = 2_000, 16_000, 20
# Updates of one variable, of about 10 ns each.
_MOST_UPDATES = 3e9
_BATCHES = 32
# A figure passes if it is within this many of the data's standard errors, or within the tolerance for its kind.
_STANDARD_ERRORS = 1.3
_SHARE_TOLERANCE, _RARE_SHARE_TOLERANCE, _SPREAD_TOLERANCE = 0.015, 0.3, 0.05
# A rule can fix the total, whose variance is then 0 but for rounding.
_ROUNDING = 1e-12
# Where tied weights serve many variables, even the maximum of the likelihood misses some margins by chance.
_STANDARD_ERRORS_IF_TIED = 4.0


def distribution_doubt(fitted: Estimate) -> LpsdslWarning | None:
    """None only if the check ran, and the fit has the data's margins and the spread of its total."""
    sample, name = fitted.sample, fitted.method.name
    if any(variable.ignores_gaps for variable in sample.kernels.variables):
        return _unchecked(sample, name, "its rows have no gaps, and so cannot be compared with the data's")
    draws = int(np.clip(_DRAWS_PER_ROW * sample.effective_rows, _FEWEST_DRAWS, _MOST_DRAWS))
    exact = exact_is_cheap(sample)
    if not (exact or sample.kernels.space.can_draw):
        return _unchecked(sample, name, "its rules are too tangled for rows to be drawn from it")
    if is_vast(sample.kernels) or (not exact and modes.cost(sample.kernels, sample.patterns, draws) > _MOST_UPDATES):
        return _unchecked(sample, name, "drawing enough rows from a model this large would take too long")
    rng = np.random.default_rng([fitted.method.options.seed, 2])
    fresh = (_exact_rows if exact else modes.fresh_rows)(
        sample.kernels, fitted.solution.theta, sample.patterns, rng, draws
    )
    if miss := _worst_miss(sample, fresh):
        message = (
            f"This `{name}` fit is wrong about whole rows: {miss}. Its samples, queries and likelihood will be "
            f"wrong too.{_advice(sample)}"
        )
        return LpsdslWarning(MISPLACED, message)
    return None if fresh.mixed else _unchecked(sample, name, "the chains that draw rows from it did not mix")


def _exact_rows(
    kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator, draws: int
) -> modes.Fresh:
    """Independent draws, each a chain of its own."""
    strata = Strata(kernels, patterns.rows)
    shares = Shares.of(strata.sums(patterns.counts) / patterns.total, draws)
    sampler, count = Sampler(kernels, theta, given_only(kernels, strata.rows), rng), len(shares.group)
    rows = joined(list(sampler.draw(count, shares.group)))
    return modes.Fresh(rows, shares.weights, np.arange(count), strata.first[shares.group], not sampler.warnings)


def _unchecked(sample: Sample, name: str, cause: str) -> LpsdslWarning:
    message = (
        f"The distribution of this `{name}` fit is unchecked: {cause}. Its weights describe each variable given the "
        f"others, but its samples, queries and likelihood may be wrong.{_advice(sample)}"
    )
    return LpsdslWarning(UNCHECKED, message)


def _advice(sample: Sample) -> str:
    better = likelihood_method(sample)
    return f" For those, use `--method {better}`." if better else ""


def _worst_miss(sample: Sample, fresh: modes.Fresh) -> str | None:
    kernels, states = sample.kernels, sample.patterns.rows.states
    sizes = kernels.sizes[kernels.visible]
    reach = _STANDARD_ERRORS if kernels.size >= (sizes - 1).sum() else _STANDARD_ERRORS_IF_TIED
    reach /= np.sqrt(sample.effective_rows)
    batch, one = fresh.chain % _BATCHES, np.zeros(len(states), np.intp)

    seen = _state_sums(kernels, states, sample.shares, one)[0]
    drawn, noise = _mean_of_batches(_state_sums(kernels, fresh.rows.states, fresh.weights, batch), fresh, batch)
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

    totals, drawn_totals = (_totals(kernels, own, seen) for own in (states, fresh.rows.states))
    squares = (totals - sample.shares @ totals) ** 2
    variance, drawn_squares = sample.shares @ squares, (drawn_totals - fresh.weights @ drawn_totals) ** 2
    by_batch = np.bincount(batch, fresh.weights * drawn_squares).astype(float)[:, None]
    (drawn_variance,), (noise,) = _mean_of_batches(by_batch, fresh, batch)
    # Not every model has the weights to match the spread, so chance is given more room here.
    allowed = 2 * reach * np.sqrt(sample.shares @ (squares - variance) ** 2)
    allowed = max(allowed, 2 * _SPREAD_TOLERANCE * variance, _ROUNDING) + 3 * noise
    if sample.effective_rows >= 10 and abs(drawn_variance - variance) > allowed:
        spreads = f"{np.sqrt(drawn_variance):.3g} in its rows, and {np.sqrt(variance):.3g} in the data"
        return f"the total of the variables has a standard deviation of {spreads}"
    return None


def _state_sums(kernels: Kernels, states: Ints, weights: Floats, batch: Ints) -> Floats:
    """The weight of the rows in each state of each visible variable, as (batches, states)."""
    count, sizes = int(batch.max()) + 1, kernels.sizes[kernels.visible].tolist()
    tables = (
        np.bincount(batch * size + states[:, variable], weights, count * size).reshape(count, size)
        for variable, size in zip(kernels.visible.tolist(), sizes, strict=True)
    )
    return np.hstack(list(tables))


def _mean_of_batches(sums: Floats, fresh: modes.Fresh, batch: Ints) -> tuple[Floats, Floats]:
    """Means and their Monte Carlo errors, from weighted sums over batches of whole chains."""
    mean = sums.sum(axis=0)
    return mean, np.sqrt(((sums - np.bincount(batch, fresh.weights)[:, None] * mean) ** 2).sum(axis=0))


def _totals(kernels: Kernels, states: Ints, shares: Floats) -> Floats:
    """The sum of each row's states. A categorical variable has no order, so it counts 1 off its commonest level."""
    total, tables = np.zeros(len(states)), np.split(shares, np.cumsum(kernels.sizes[kernels.visible]))
    for variable, table in zip(kernels.visible.tolist(), tables, strict=False):
        unordered = kernels.variables[variable].domain.kind == "categorical"
        total += states[:, variable] != table.argmax() if unordered else states[:, variable]
    return total
