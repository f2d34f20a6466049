"""Each class's mean of a column outside the model, corrected for misclassification.

Bolck, Croon and Hagenaars (2004), in Vermunt's (2010) form. With a row's posterior p, and the indicator a of its
likeliest class, the means μ solve Σ a (y - pᵀμ) = 0. That takes y to be independent of the items within a class.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.fitting.hidden.order import hidden_posteriors
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.uncertainty.probabilities import covariance_root
from lpsdsl.inference.design import design_covariance
from lpsdsl.inference.tails import chi_squared_tail, f_tail
from lpsdsl.patterns import Patterns, Rows
from lpsdsl.schema import Variable

# In standard errors of θ.
_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Outcome:
    """`estimate` and `se` are (levels, classes); a number has the one level None. `p` tests that the classes agree.

    `rows` have the outcome, and `df` is a design's.
    """

    variable: str
    levels: tuple[str | None, ...]
    estimate: Floats
    se: Floats
    p: float | None
    rows: float
    df: int | None


def outcome(kernels: Kernels, record: FitRecord, patterns: Patterns, variable: Variable, classes: Ints) -> Outcome:
    """The outcome is the last column of `patterns`, and is missing in none. `classes` lists the states in their order.

    The covariance is the sandwich of the equations, plus what the errors of θ do to the posteriors. The two are
    uncorrelated, since θ depends on the items alone.
    """
    states, counts, design, last = patterns.rows.states, patterns.counts, patterns.design, len(kernels.variables)
    first, of_pattern = distinct_rows(states[:, :-1])
    items = Rows(states[first, :-1], {v: values for v, values in patterns.rows.reals.items() if v < last})
    is_number = last in patterns.rows.reals
    y = patterns.rows.reals[last][states[:, -1]][None] if is_number else np.eye(variable.domain.size)[:, states[:, -1]]

    def posteriors(theta: Floats) -> Floats:
        return hidden_posteriors(kernels, theta, items)[0][classes][:, of_pattern]

    chances = posteriors(record.theta)
    assigned = (chances.argmax(axis=0) == np.arange(len(classes))[:, None]) * 1.0
    table = (assigned * counts) @ chances.T
    if np.linalg.cond(table) > 1e8:
        raise FitError(
            f"some class is the likeliest for no row that has {variable.label}, so it has no mean of its own"
        )
    weights = np.linalg.solve(table, assigned)
    means = (y * counts) @ weights.T
    influence = ((y - means @ chances)[:, None] * weights).reshape(means.size, -1)
    if design:
        covariance = design_covariance(design, [(slice(None), influence)], means.size)
    else:
        covariance = (influence * counts) @ influence.T
    for direction in covariance_root(record):
        moved = (posteriors(record.theta + _STEP * direction) - chances) / _STEP
        change = ((means @ moved * counts) @ weights.T).ravel()
        covariance += np.outer(change, change)
    df = design.df if design else None
    se = np.sqrt(np.abs(covariance.diagonal())).reshape(means.shape) * (np.nan if df == 0 else 1)
    levels = (None,) if is_number else variable.state_names
    return Outcome(variable.label, levels, means, se, _wald(means, covariance, df), float(patterns.repeats.sum()), df)


def _wald(means: Floats, covariance: Floats, df: int | None) -> float | None:
    """That all classes have the same means. Under a design it is Korn and Graubard's (1990) F."""
    levels, classes = means.shape
    # Shares sum to 1, so the last says nothing more.
    contrasts = np.kron(np.eye(levels)[: max(levels - 1, 1)], np.diff(np.eye(classes), axis=0))
    gaps, spread = contrasts @ means.ravel(), contrasts @ covariance @ contrasts.T
    if not 0 < (count := len(gaps)) <= (count if df is None else df) or np.linalg.matrix_rank(spread) < count:
        return None
    statistic = float(gaps @ np.linalg.solve(spread, gaps))
    if df is None:
        return chi_squared_tail(statistic, count)
    return f_tail(statistic * (df - count + 1) / (df * count), count, df - count + 1)
