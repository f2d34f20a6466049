"""A fixed order for hidden states and units, and the alignment of one fit's labels with another's."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.inference.markov import Occasions
from lpsdsl.inference.queries import posteriors
from lpsdsl.latent.mixture import Mixture
from lpsdsl.latent.relabelling import Relabelling, relabelled
from lpsdsl.patterns import Patterns, Rows

# Several hidden units are ordered and matched on this many of the patterns.
_MOST_PATTERNS = 2_000


def hidden_posteriors(kernels: Kernels, theta: Floats, rows: Rows) -> list[Floats]:
    """Each hidden variable's distribution in each row, as (states, rows)."""
    if kernels.structure.hidden_lag is not None:
        return [Occasions(kernels, rows).at(theta).classes]
    if mixture := Mixture.of(kernels, rows):
        return [mixture.at(theta).classes]
    chances = posteriors(kernels, theta, rows, np.random.default_rng(0))
    tables = np.split(chances.chances, np.cumsum(kernels.sizes[chances.variables])[:-1])
    return [table for v, table in zip(chances.variables, tables, strict=True) if v in kernels.hidden]


def _patterns_to_order_by(sample: Sample) -> Patterns:
    sample = sample.pilot
    if len(sample.kernels.hidden) == 1:
        return sample.patterns
    usable = np.flatnonzero(~sample.incomplete | sample.incomplete.all())
    return sample.patterns.take(usable[:: -(-len(usable) // _MOST_PATTERNS)])


def _arrays(kernels: Kernels) -> list[list[int]]:
    """The hidden variables of each array, as positions in `kernels.hidden`."""
    groups: dict[str, list[int]] = {}
    for place, v in enumerate(kernels.hidden):
        groups.setdefault(kernels.variables[v].group, []).append(place)
    return list(groups.values())


def in_order(sample: Sample, penalty: Penalty | None, theta: Floats) -> Floats:
    """θ with each hidden variable's largest state first, and the units of an array from most to least informative.

    A spin is turned so that it rises with the visible variables. Labels stay where the model gives them a meaning, or
    where a change would alter the `penalty`. Where nothing changes, θ itself is returned.
    """
    kernels = sample.kernels
    if kernels.linear or not kernels.has_psi or not np.isfinite(theta).all():
        return theta
    patterns, hidden = _patterns_to_order_by(sample), kernels.hidden.tolist()
    shares, tables = patterns.counts / patterns.total, hidden_posteriors(kernels, theta, patterns.rows)
    # Unequal factors break the ties of a symmetric table.
    height = patterns.rows.states[:, kernels.visible] @ np.linspace(1.1, 1.0, len(kernels.visible))
    height -= shares @ height
    orders: dict[int, Ints] = {
        v: np.argsort(
            table @ (shares * height if kernels.variables[v].domain.kind == "spin" else -shares), kind="stable"
        )
        for v, table in zip(hidden, tables, strict=True)
    }

    def attempt(now: Floats, relabelling: Relabelling) -> Floats | None:
        new = relabelled(kernels, now, relabelling)
        costs = new is not None and penalty and abs(penalty.value(new) - penalty.value(now)) > 1e-12
        return None if costs else new

    spread = np.array([((table - (table @ shares)[:, None]) ** 2).sum(axis=0) @ shares for table in tables])
    for peers in _arrays(kernels):
        units = [hidden[place] for place in peers]
        theta = _first_possible(attempt, theta, _state_orders(units, orders))
        ranked = np.array(units)[np.argsort(-spread[peers], kind="stable")].tolist()
        swap = {v: (old, np.arange(kernels.sizes[v])) for v, old in zip(units, ranked, strict=True)}
        theta = _first_possible(attempt, theta, iter([swap]))
    return theta


def _state_orders(units: list[int], orders: dict[int, Ints]) -> Iterator[Relabelling]:
    """Each unit in its own order; or else, as tied weights may demand, all in the first one's; or all reversed."""
    yield {v: (v, orders[v]) for v in units}
    first = orders[units[0]]
    if len(units) > 1:
        yield {v: (v, first) for v in units}
    if len(first) > 2 and np.argmax(first == len(first) - 1) < np.argmax(first == 0):
        yield {v: (v, np.arange(len(first))[::-1]) for v in units}


def _first_possible(
    attempt: Callable[[Floats, Relabelling], Floats | None], theta: Floats, choices: Iterator[Relabelling]
) -> Floats:
    return next((new for choice in choices if (new := attempt(theta, choice)) is not None), theta)


class Aligner:
    """Relabels other fits so that their hidden states hold the same rows as this one's."""

    def __init__(self, sample: Sample, theta: Floats) -> None:
        self._kernels, self._patterns = sample.kernels, _patterns_to_order_by(sample)
        self._reference = np.concatenate(hidden_posteriors(sample.kernels, theta, self._patterns.rows))

    def __call__(self, theta: Floats, flags: Flags) -> tuple[Floats, Flags]:
        """θ under this fit's labels; and for each row of `flags`, the new weights that depend on a flagged one."""
        relabelling = self._matching(theta)
        if (new := relabelled(self._kernels, theta, relabelling)) is None or new is theta:
            return theta, flags
        nudges = flags * np.random.default_rng(0).uniform(1, 2, flags.shape)
        moved = (relabelled(self._kernels, theta + nudge, relabelling) for nudge in nudges)
        return new, np.array(
            [flag if to is None else abs(to - new) > 1e-6 for flag, to in zip(flags, moved, strict=True)]
        )

    def _matching(self, theta: Floats) -> Relabelling:
        kernels = self._kernels
        theirs = np.concatenate(hidden_posteriors(kernels, theta, self._patterns.rows))
        agreement, sizes = (self._reference * self._patterns.counts) @ theirs.T, kernels.sizes[kernels.hidden]
        states = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
        relabelling: dict[int, tuple[int, Ints]] = {}
        for peers in _arrays(kernels):
            matches = [[_best_match(agreement[np.ix_(states[a], states[b])]) for b in peers] for a in peers]
            partners = _best_match(np.array([[total for _, total in row] for row in matches]))[0]
            for a, row, b in zip(peers, matches, partners, strict=True):
                relabelling[int(kernels.hidden[a])] = int(kernels.hidden[peers[b]]), row[b][0]
        return relabelling


def _best_match(agreement: Floats) -> tuple[Ints, float]:
    """The column for each row that makes the largest total, and that total."""
    columns = agreement.argmax(axis=1)
    if len(set(columns.tolist())) < len(columns):
        from scipy.optimize import linear_sum_assignment

        columns = linear_sum_assignment(agreement, maximize=True)[1]
    return columns, float(agreement[np.arange(len(columns)), columns].sum())
