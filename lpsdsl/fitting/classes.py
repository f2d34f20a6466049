"""A model with one hidden variable, read as latent classes: their shares, profiles and covariate effects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.scores import total_variances
from lpsdsl.fitting.derived import ClassTable, Estimates, Probabilities, Separation
from lpsdsl.fitting.hidden.order import hidden_posteriors
from lpsdsl.fitting.hidden.transitions import Occupancy, origins
from lpsdsl.fitting.missing import rows_answered
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.uncertainty.probabilities import with_errors
from lpsdsl.inference.completions import Source
from lpsdsl.inference.design import Parts
from lpsdsl.inference.evidence import blank, by_open_cells, given_only
from lpsdsl.inference.markov import answered
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.latent.blocks import blocks_of
from lpsdsl.latent.mixture import Mixture
from lpsdsl.patterns import Patterns, Rows

# Where covariates act on the items, profiles are averaged over about this many pairs of a stratum and a figure.
_MOST_PROFILE_ROWS = 400_000


def is_class_model(kernels: Kernels) -> bool:
    return len(kernels.hidden) == 1


class _Events:
    """The chance of some events, each a few held cells, averaged over the values of the given variables."""

    def __init__(self, kernels: Kernels, strata: Patterns, variables: Ints, states: Ints) -> None:
        """Event e holds `variables[e]` at `states[e]`. The first must hold nothing, which a variable of -1 says."""
        self._kernels, self._strata, self._variables, self._states = kernels, strata, variables, states

    def _sums(self) -> Iterator[tuple[slice, Sequence[tuple[Ints, Source]]]]:
        """By chunk of strata: the log weights of its rows, which run through the events of each stratum in turn."""
        kernels, count = self._kernels, len(self._variables)
        for part in chunks(len(self._strata), count * len(kernels.variables), 1 << 21):
            rows = given_only(kernels, self._strata.rows.take(part)).repeated(count)
            event, place = np.nonzero(self._variables >= 0)
            by_stratum = rows.states.reshape(-1, count, len(kernels.variables))
            by_stratum[:, event, self._variables[event, place]] = self._states[event, place]
            if mixture := Mixture.of(kernels, rows):
                yield part, [(np.arange(len(rows)), mixture)]
            else:
                yield part, [(group, sums.on(rows.take(group))) for group, sums in by_open_cells(kernels, rows)]

    def _chances(self, sources: Sequence[tuple[Ints, Source]], theta: Floats) -> Floats:
        logs = np.empty(sum(len(group) for group, _ in sources))
        for group, source in sources:
            logs[group] = source.at(theta).values
        by_stratum = logs.reshape(-1, len(self._variables))
        return np.exp(by_stratum - by_stratum[:, :1])

    def at(self, thetas: Floats) -> Floats:
        """(θs, events but the first)."""
        total, shares = np.zeros((len(thetas), len(self._variables))), self._strata.counts / self._strata.total
        for part, sources in self._sums():
            total += [shares[part] @ self._chances(sources, theta) for theta in thetas]
        return total[:, 1:]

    def in_detail(self, theta: Floats) -> tuple[Floats, Floats]:
        """The chances as (strata, events but the first), and the gradient of their mean as (θ, those events)."""
        count, shares = len(self._variables), self._strata.counts / self._strata.total
        chances, gradient = [], np.zeros((len(theta), count))
        for part, sources in self._sums():
            chances.append(self._chances(sources, theta))
            weighted = chances[-1] * shares[part, None]
            for group, source in sources:
                for piece, slopes in source.at(theta).jacobian():
                    stratum, event = np.divmod(group[piece], count)
                    add_segment_sums(slopes, weighted[stratum, event], event, gradient)
                    gradient -= slopes[:, event == 0] @ weighted[stratum[event == 0]]
        return np.concatenate(chances)[:, 1:], gradient[:, 1:]


def _has_direct_effects(kernels: Kernels) -> bool:
    """Whether given variables act on the items, and not only through the class."""
    links, structure = kernels.columns.scopes, kernels.structure
    direct = (np.isin(links, kernels.given).any(axis=1) & np.isin(links, kernels.visible).any(axis=1)).any()
    return bool(direct or (len(kernels.given) and (structure.tables or structure.rules)))


def _thinned(kernels: Kernels, strata: Patterns, events: int) -> Patterns:
    """The strata that the profiles are averaged over."""
    if not _has_direct_effects(kernels):
        return strata.take(np.array([strata.counts.argmax()]))
    if len(strata) <= (most := max(_MOST_PROFILE_ROWS // events, 100)):
        return strata
    evenly = np.searchsorted(np.cumsum(strata.counts), (np.arange(most) + 0.5) / most * strata.total)
    return Patterns.of(strata.rows.take(evenly))


def _affordable(kernels: Kernels, strata: int, thinned: int) -> bool:
    summation = kernels.partition.summation
    terms = summation.cost * (strata + thinned * len(kernels.visible))
    return blocks_of(kernels) is not None or (summation.affordable and terms <= budget().most_terms_in_all / 2)


def class_table(kernels: Kernels, record: FitRecord, patterns: Patterns | None = None) -> ClassTable | None:
    """The fit's own table; or else a new one, over `patterns` if they are given.

    None for another kind of model, where the sums are out of reach, and where covariates leave it open without rows.
    """
    if patterns is None and record.classes:
        return record.classes
    if not is_class_model(kernels) or (patterns is None and len(kernels.given)):
        return None
    sample = Sample(kernels, patterns or Patterns(blank(kernels), np.ones(1)))
    hidden, count = int(kernels.hidden[0]), int(kernels.sizes[kernels.hidden[0]])
    levels = [(v, state) for v in kernels.visible.tolist() for state in range(kernels.sizes[v])]
    strata = Patterns(sample.strata.rows, sample.n * sample.stratum_shares)
    if sample.is_markov:
        rows = sample.occasions.at(record.theta).with_lags_drawn_out(sample.patterns.counts)
        strata = Patterns.of(given_only(kernels, rows.rows), rows.counts)
    thinned = _thinned(kernels, strata, count * len(levels))
    if not _affordable(kernels, len(strata), len(thinned)):
        return None
    alone = [((-1, -1), (0, 0)), *(((hidden, -1), (c, 0)) for c in range(count))]
    pairs = [((hidden, v), (c, state)) for c in range(count) for v, state in levels]
    classes = _Events(kernels, strata, *np.array(alone).swapaxes(0, 1))
    shares = _occupancy(record, sample) if sample.is_markov else _shares(record, sample, classes)
    profiles = _profiles(record, kernels, _Events(kernels, thinned, *np.array(alone + pairs).swapaxes(0, 1)), thinned)
    states = np.argsort(-shares.estimate.round(9), kind="stable")
    effects = np.flatnonzero(kernels.statistics.degrees(kernels.given))
    items = kernels.statistics.degrees(kernels.visible)
    effects = effects[np.argsort(items[effects], kind="stable")]
    direct, on_class = _has_direct_effects(kernels), effects[items[effects] == 0]
    transitions = _transitions(record, sample, np.array(alone).swapaxes(0, 1), states) if sample.is_markov else None
    # The table of transitions says what their weights would, though the effects on the class must allow for them.
    covariates = kernels.statistics.degrees(kernels.given[kernels.given != kernels.structure.hidden_lag]) > 0
    shown = covariates[on_class]
    over_all = _effects_on_class(kernels, record, thinned, on_class) if direct else None
    effects = effects[covariates[effects] | (items[effects] > 0)]
    return ClassTable(
        tuple(states.tolist()),
        Probabilities(*(figure[states] for figure in vars(shares).values())),
        Probabilities(*(figure.reshape(count, -1)[states] for figure in vars(profiles).values())),
        separation(kernels, record.theta, patterns, states) if patterns else None,
        tuple(kernels.structure.free[effects].tolist()),
        direct,
        over_all and Estimates(over_all.estimate[shown], over_all.se[shown]),
        transitions,
    )


def _occupancy(record: FitRecord, sample: Sample) -> Probabilities:
    occupancy = Occupancy(sample)
    shares = occupancy.at(record.theta[None])[0].clip(0, 1)
    return with_errors(record, shares, occupancy.gradient(record.theta), occupancy.at)


def _transitions(record: FitRecord, sample: Sample, classes: Ints, states: Ints) -> Probabilities:
    """Each is the mean over the given values of all first occasions, or of all later ones."""
    figures = []
    for strata in origins(sample):
        events = _Events(sample.kernels, strata, *classes)
        chances, gradient = events.in_detail(record.theta)
        mean = (strata.counts @ chances / strata.total).clip(0, 1)
        figures.append(list(vars(with_errors(record, mean, gradient, events.at)).values()))
    return Probabilities(*np.array(figures)[np.append(0, states + 1)][..., states].swapaxes(0, 1))


def _effects_on_class(kernels: Kernels, record: FitRecord, strata: Patterns, weights: Ints) -> Estimates:
    """The regression of log P(class | given) on the statistics of `weights`, with an intercept for each class.

    Both sides are centred over the classes, and a stratum counts by its rows. Without direct effects this gives the
    weights themselves, and for a categorical covariate the log odds ratios of `query`.
    """
    if len(weights) == 0:
        return Estimates(np.zeros(0), np.zeros(0))
    hidden, count = kernels.hidden[0], int(kernels.sizes[kernels.hidden[0]])
    rows = given_only(kernels, strata.rows).repeated(count)
    rows.states[:, hidden] = np.tile(np.arange(count), len(strata))
    source = Mixture.of(kernels, rows) or kernels.summing(kernels.visible).on(rows)
    logs = source.at(record.theta)
    figures = np.vstack([logs.whole_jacobian(), logs.values]).reshape(-1, len(strata), count)
    figures -= figures.mean(axis=2, keepdims=True)
    figures -= (strata.counts / strata.total) @ figures[:, None]
    figures = (figures * np.sqrt(strata.counts / strata.total)[:, None]).reshape(len(figures), -1)
    sizes = np.maximum(np.linalg.norm(figures[weights], axis=1), 1e-300)
    scaled = figures @ np.linalg.pinv(figures[weights] / sizes[:, None])
    # As the log odds of an even chance, whose slope is 1/4, each effect gets the errors that probabilities do.
    errors = with_errors(record, np.full(len(weights), 0.5), scaled[:-1] / 4)
    return Estimates(scaled[-1] / sizes, 4 * errors.se / sizes)


def _shares(record: FitRecord, sample: Sample, events: _Events) -> Probabilities:
    by_stratum, gradient = events.in_detail(record.theta)
    shares = sample.stratum_shares @ by_stratum
    # The covariates are a sample too.
    sampling: Floats = sample.stratum_shares @ (by_stratum - shares) ** 2 / sample.n
    if sample.patterns.design and len(by_stratum) > 1:
        deviations = partial(_by_pattern, sample.strata.rows, by_stratum - shares)
        sampling = total_variances(sample, deviations, len(shares)) / sample.n
    return with_errors(record, shares.clip(0, 1), gradient, events.at, more_variance=sampling)


def _by_pattern(strata: Rows, by_stratum: Floats, block: Sample) -> Parts:
    return [(slice(None), by_stratum[block.stratum_among(strata)].T)]


def _profiles(record: FitRecord, kernels: Kernels, events: _Events, strata: Patterns) -> Probabilities:
    count = int(kernels.sizes[kernels.hidden[0]])
    by_stratum, slopes = events.in_detail(record.theta)
    chances = strata.counts @ by_stratum / strata.total
    owner = np.repeat(np.arange(count), (len(chances) - count) // count)

    def within(joint: Floats) -> Floats:
        return (joint[..., count:] / np.maximum(joint[..., owner], 1e-300)).clip(0, 1)

    profiles = within(chances)
    gradient = (slopes[:, count:] - profiles * slopes[:, owner]) / np.maximum(chances[owner], 1e-300)
    return with_errors(record, profiles, gradient, lambda thetas: within(events.at(thetas)))


def separation(kernels: Kernels, theta: Floats, patterns: Patterns, states: Ints) -> Separation:
    """For the classes in the order of `states`."""
    sums = Sample(kernels, patterns).summed(_assignments, theta, states)
    uncertainty, joint = (total / rows_answered(kernels, patterns) for total in sums)
    assigned = joint.sum(axis=1)
    entropy = max(0.0, 1 - uncertainty / float(np.log(len(states)))) if len(states) > 1 else None
    return Separation(entropy, assigned, joint / np.where(assigned > 0, assigned, np.nan)[:, None])


def _assignments(block: Sample, theta: Floats, states: Ints) -> tuple[float, Floats]:
    """Sums over the rows: of the posterior's entropy, and of the posterior by the class assigned."""
    kernels, rows = block.kernels, block.patterns.rows
    chances = hidden_posteriors(kernels, theta, rows)[0][states]
    counts = block.patterns.counts * answered(kernels, rows)
    entropy = -float(counts @ (chances * np.log(np.maximum(chances, 1e-300))).sum(axis=0))
    return entropy, ((chances.argmax(axis=0) == np.arange(len(states))[:, None]) * counts) @ chances.T
