"""Words for why some weights have no estimate."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.errors import LpsdslWarning, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.patterns import Patterns
from lpsdsl.symbolic.structure import Structure

_MOST_SCOPES = 3_000
_MOST_CELLS = 1 << 16
_MOST_NAMED = 8


def harmless_prior(structure: Structure, theta: Floats, flagged: Flags, infinite: Flags) -> str:
    """A statement for the families of the `flagged` weights, too wide to move their finite ones.

    The thresholds of scores run to -30 and beyond, and pulling them towards 0 would drag the edges along.
    """
    names, sizes = structure.families_of(structure.free[flagged]), np.abs(theta)
    covered = np.zeros(len(structure.fixed), bool)
    for family in structure.families:
        covered[family.start : family.stop] = family.name in names
    finite = covered[structure.free] & ~infinite
    least = max(2.0, 3 * sizes[finite if finite.any() else ~infinite].max(initial=0.0))
    widths = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    return f"`prior {', '.join(names)} ~ normal(0, {widths[widths >= least][0]:g})`"


def _names(sample: Sample, flagged: Flags) -> str:
    """The flagged weights, those of highest order first since the others only follow them."""
    structure = sample.kernels.structure
    orders = sample.kernels.statistics.degrees(np.arange(len(structure.variables)))
    ranked = structure.free[np.flatnonzero(flagged)[np.argsort(-orders[flagged], kind="stable")]]
    names = ", ".join(structure.weight_name(weight) for weight in ranked[:_MOST_NAMED])
    more = len(ranked) - _MOST_NAMED
    return names + (f" and {more:,} more" if more > 0 else "")


def _cell_counts(patterns: Patterns, scope: tuple[int, ...], sizes: Ints) -> Ints:
    states = patterns.rows.states[:, scope]
    return np.bincount(np.ravel_multi_index(states[states.min(axis=1) >= 0].T, sizes), minlength=sizes.prod())


def _empty_margins(sample: Sample, flagged: Flags) -> Iterator[str]:
    """The smallest margins that have an empty cell, among the flagged weights' variables."""
    kernels = sample.kernels
    scopes = kernels.statistics.scopes(flagged)
    countable = {
        v for v, variable in enumerate(kernels.variables) if variable.role != "hidden" and variable.domain.size
    } - {kernels.structure.hidden_lag}
    singles = [(v,) for v in sorted(countable.intersection(np.unique(scopes).tolist()))]
    distinct = scopes[:_MOST_SCOPES].tolist()
    wider = {tuple(v for v in scope if v in countable) for scope in distinct}
    explained: list[set[int]] = []
    for scope in singles + sorted((s for s in wider if len(s) > 1), key=lambda s: (len(s), s)):
        sizes, variables = kernels.sizes[list(scope)], [kernels.variables[v] for v in scope]
        if any(known <= set(scope) for known in explained) or sizes.prod(dtype=float) > _MOST_CELLS:
            continue
        counts = _cell_counts(sample.patterns.pilot, scope, sizes)
        if sample.is_long and not counts.all():
            counts = sample.patterns.summed(_cell_counts, scope, sizes)
        constant = len(scope) == 1 and np.count_nonzero(counts) == 1
        if constant:
            yield f"{variables[0].label} is constant (always {variables[0].state_names[counts.argmax()]})"
        elif kernels.statistics.tabulated(np.array(scope)).all() and not counts.all():
            cell = zip(variables, np.unravel_index(counts.argmin(), sizes), strict=True)
            yield "no row has " + " and ".join(f"{v.label} = {v.state_names[state]}" for v, state in cell)
        else:
            continue
        explained.append(set(scope))


def infinite_warning(fitted: Estimate, infinite: Flags) -> LpsdslWarning:
    sample, method, names = fitted.sample, fitted.method, _names(fitted.sample, infinite)
    prior = harmless_prior(sample.kernels.structure, fitted.solution.theta, infinite, infinite)
    causes = list(_empty_margins(sample, infinite))
    if causes:
        cause = "; ".join(causes[:5]) + (f"; and {len(causes) - 5:,} more empty margins" if len(causes) > 5 else "")
    elif sample.kernels.linear and method.localized:
        cause = f"separation, or a cell that only a few lone patterns fill, which tell `{method.name}` too little"
    elif sample.kernels.linear:
        cause = "some variables predict another perfectly (separation), or a combination of cells is empty"
    else:
        cause = "the best fit is on the boundary, where a hidden state rules out some values"
        cause += "; those probabilities are 0 or 1, and the other probabilities and their errors hold"
    return LpsdslWarning(
        "no-finite-estimate",
        f"No finite estimate exists for {names}. Cause: {cause}. The values shown are where the solver stopped. "
        f"A prior gives finite ones: {method.prior_advice(prior)}.",
    )


def aliased_warning(fitted: Estimate, aliased: Flags, infinite: Flags) -> LpsdslWarning:
    sample, method, names = fitted.sample, fitted.method, _names(fitted.sample, aliased)
    prior = harmless_prior(sample.kernels.structure, fitted.solution.theta, aliased, infinite)
    kernels, states = sample.kernels, sample.strata.rows.states
    involved = np.intersect1d(kernels.statistics.scopes(aliased), kernels.given)
    if constant := [kernels.variables[v].label for v in involved if np.ptp(states[:, v]) == 0]:
        cause = f"the given variable {some_of(constant)} is constant"
    elif not kernels.linear:
        cause = "other values of them give the same distribution of the visible variables"
    elif sample.has_gaps:
        cause = "their statistics are linearly dependent, or missing cells hide how their variables vary together"
    elif method.localized:
        cause = f"their statistics are linearly dependent on the patterns that `{method.name}` sees"
    else:
        cause = "their statistics are linearly dependent"
    return LpsdslWarning(
        "not-identified",
        f"The data cannot tell apart {names}: {cause}. The values shown are one choice among many. "
        f"Remove or `fix` some, or add {method.prior_advice(prior)}.",
    )
