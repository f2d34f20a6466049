"""Answers that follow a model through time: series drawn forward, forecasts, and the posteriors of a hidden chain."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference.evidence import given_only
from lpsdsl.inference.markov import Occasions, with_states
from lpsdsl.inference.queries import Posteriors, posteriors
from lpsdsl.inference.sampler import GibbsOptions, Sampler
from lpsdsl.patterns import MISSING, Rows, Series
from lpsdsl.progress import track

# Occasions that are drawn and dropped before a series, so that it forgets its random start.
_RUN_IN = 100


def lag_table(kernels: Kernels) -> tuple[Ints, Ints, Ints]:
    """The positions of the lags, those of their variables, and their steps."""
    place = {variable.label: v for v, variable in enumerate(kernels.variables)}
    lags = [(v, place[lag.of], lag.steps) for v, variable in enumerate(kernels.variables) if (lag := variable.lag)]
    positions, sources, steps = np.array(lags, np.intp).reshape(-1, 3).T
    return positions, sources, steps


def drawn_forward(
    kernels: Kernels,
    theta: Floats,
    evidence: Rows,
    starts: Flags,
    seeds: Rows,
    rng: np.random.Generator,
    options: GibbsOptions,
) -> tuple[Rows, Sampler]:
    """Each row of `evidence` is an occasion, whose open cells and lags are filled in; a series begins at `starts`.

    Until its lags reach back no further than its start, a series keeps the rows of `seeds` that are complete.
    """
    (lags, sources, steps), chain = lag_table(kernels), kernels.structure.hidden_lag
    states, first = evidence.widened(kernels.sizes), np.flatnonzero(starts)
    lengths, depth, free = np.diff(np.append(first, len(states))), int(steps.max()), states[0, lags] == MISSING
    # The last occasions of each series, as a ring.
    history = np.repeat(states[None, first], depth, axis=0)
    history[..., kernels.modelled] = rng.integers(
        kernels.sizes[kernels.modelled], size=(depth, len(first), len(kernels.modelled))
    )
    observed = np.isin(sources, kernels.visible)
    seeded, sampler = int(steps[observed].max(initial=0)), None
    times = range(-_RUN_IN * bool(seeded), int(lengths.max()))
    for t in track("sampling", times):
        live = np.flatnonzero(lengths > t)
        places = first[live] + max(t, 0)
        rows = Rows(states[places], evidence.reals)
        rows.states[:, lags[free]] = history[(t - steps[free]) % depth, live[:, None], sources[free]]
        if chain is not None and t <= 0 and states[0, chain] == MISSING:
            rows.states[:, chain] = kernels.sizes[chain] - 1
        sampler = sampler.on(rows) if sampler else Sampler(kernels, theta, rows, rng, options)
        drawn = sampler.states(np.arange(len(live)), 1, 1)[0]
        if 0 <= t < seeded:
            whole = np.flatnonzero(~kernels.incomplete(seeds.take(places)))
            drawn[np.ix_(whole, kernels.visible)] = seeds.states[np.ix_(places[whole], kernels.visible)]
        history[t % depth, live] = drawn
        if t >= 0:
            states[places] = drawn
    assert sampler
    return Rows(states, evidence.reals), sampler


def next_occasions(kernels: Kernels, rows: Rows, series: Series) -> Rows:
    """The evidence of the occasion after each row. Its covariates are the next row's or, without one, this row's."""
    (lags, sources, steps), following = lag_table(kernels), series.shifted(1)
    later = np.where(following[:, None] < 0, MISSING, rows.states[following])
    states = given_only(kernels, Rows(np.where(later == MISSING, rows.states, later))).states
    for count in np.unique(steps).tolist():
        earlier, chosen = series.shifted(1 - count), steps == count
        states[:, lags[chosen]] = np.where(earlier[:, None] < 0, MISSING, rows.states[:, sources[chosen]][earlier])
    return Rows(states, rows.reals)


def smoothed_posteriors(
    kernels: Kernels, theta: Floats, rows: Rows, wanted: Flags, rng: np.random.Generator
) -> Posteriors:
    """For the `wanted` occasions: the hidden state and the missing cells, given all of the unit's rows."""
    pairs, rows = Occasions(kernels, rows).at(theta).pairs[wanted], rows.take(wanted)
    first, kind = distinct_rows(rows.states)
    variables, count = rows.open_variables, pairs.shape[1]
    tables = {int(kernels.hidden[0]): pairs.sum(axis=1).T}
    if len(variables) <= 1:
        return Posteriors(variables, tables[int(kernels.hidden[0])], np.zeros(len(rows)))
    within = posteriors(kernels.all_visible, theta, with_states(kernels, rows.take(first)), rng)
    by_pair = within.chances.reshape(-1, count, count, len(first))
    chances = np.sum([by_pair[:, j, k, kind] * pairs[:, j, k] for j, k in np.ndindex(count, count)], axis=0)
    tables |= dict(
        zip(within.variables.tolist(), np.split(chances, np.cumsum(kernels.sizes[within.variables])[:-1]), strict=True)
    )
    normalised = [tables[v] / tables[v].sum(axis=0) for v in variables.tolist()]
    se = within.se.reshape(-1, len(first)).max(axis=0)[kind]
    return Posteriors(variables, np.concatenate(normalised), se, within.warnings)
