"""Every occasion of every unit, in order, as a hidden Markov model needs them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Flags, Ints
from lpsdsl.data.cells import shown
from lpsdsl.data.table import Remarks
from lpsdsl.errors import DataError, counted
from lpsdsl.patterns import MISSING, Design, Patterns, Rows, Series
from lpsdsl.schema import MAX_LAG, Variable, with_role
from lpsdsl.symbolic.structure import hidden_lag

_MOST_CELLS = 1 << 30


@dataclass(frozen=True, eq=False)
class Timeline:
    """`source` is the row of the data at each occasion or, where none is `present`, the last before it.

    A series `starts` with a unit, and after a gap that is too long or uneven to be counted in steps.
    """

    rows: Rows
    source: Ints
    present: Flags
    starts: Flags
    time: Ints

    @classmethod
    def of(cls, variables: Sequence[Variable], rows: Rows, series: Series, remarks: Remarks) -> Timeline:
        """Given values are filled in where the unit has any. Lags stay as they are."""
        order = series.order
        gaps = np.diff(series.time[order])
        ends = np.append((np.diff(series.unit[order]) != 0) | (gaps > MAX_LAG), True)
        spans = np.where(ends, 1, np.append(gaps, 1))
        if spans.sum() * len(variables) > _MOST_CELLS:
            raise DataError(
                f"with their gaps the series have {spans.sum():,} occasions; are the times in the right unit?"
            )
        source = np.repeat(order, spans)
        since = np.arange(len(source)) - np.repeat(np.cumsum(spans) - spans, spans)
        starts = np.repeat(np.append(True, ends[:-1]), spans) & (since == 0)
        states, time = np.where(since[:, None] > 0, MISSING, rows.states[source]), series.time[source] + since
        for v in with_role(variables, "given"):
            if not variables[v].lag and (gaps := states[:, v] == MISSING).any():
                states[:, v], how = _filled(states[:, v], time, starts)
                count = counted(int((gaps & (states[:, v] != MISSING)).sum()), "occasion")
                remarks.note(f"{shown(variables[v].label)} is taken from {how} at {count} without it")
        return cls(Rows(states, rows.reals), source, since == 0, starts, time)

    def take(self, kept: Flags) -> Timeline:
        """What is kept of each series must be in one piece."""
        starts = np.diff(np.cumsum(self.starts)[kept], prepend=0) > 0
        return Timeline(self.rows.take(kept), self.source[kept], self.present[kept], starts, self.time[kept])

    def from_first(self, marked: Flags) -> Flags:
        """The occasions of each series from its first marked one on."""
        return _latest(marked) >= _latest(self.starts)

    def until_last(self, marked: Flags) -> Flags:
        return (_latest(marked[::-1]) >= _latest(np.roll(self.starts, -1)[::-1]))[::-1]

    def for_markov(self, variables: Sequence[Variable]) -> Timeline:
        """Without the occasions before a series has all its given values, and with `start` at its first.

        A later row that lacks a lagged cell only serves as an earlier occasion: its answers are blanked.
        """
        lag = hidden_lag(variables)
        given = np.setdiff1d(with_role(variables, "given"), [lag])
        timeline = self.take(self.from_first((self.rows.states[:, given] != MISSING).all(axis=1)))
        states = timeline.rows.states
        states[np.ix_((states[:, given] == MISSING).any(axis=1), with_role(variables, "visible"))] = MISSING
        for v in given:
            states[:, v] = states[_latest(states[:, v] != MISSING), v]
        states[:, lag] = timeline.starts * variables[with_role(variables, "hidden")[0]].domain.size
        return timeline


def _latest(marked: Flags) -> Ints:
    """The last marked place up to each, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))


def _filled(values: Ints, time: Ints, starts: Flags) -> tuple[Ints, str]:
    """A value that follows the time, as a wave's does, comes from other units. Any other, from the unit itself."""
    known = values != MISSING
    times, place = np.unique(time, return_inverse=True)
    by_time = np.full(len(times), MISSING, values.dtype)
    by_time[place[known]] = values[known]
    if (by_time[place] == values)[known].all() and (by_time != MISSING).all():
        return by_time[place], "other units at the same time"
    series, before, after = np.cumsum(starts), _latest(known), len(known) - 1 - _latest(known[::-1])[::-1]
    nearest = np.where((before >= 0) & (series[before] == series), before, after.clip(max=len(known) - 1))
    return np.where(series[nearest] == series, values[nearest], MISSING), "the unit's nearest earlier row"


def markov_patterns(
    variables: Sequence[Variable], rows: Rows, series: Series, design: Design, remarks: Remarks
) -> Patterns:
    """One pattern for each occasion. The `design` numbers the rows, and not their patterns."""
    entry = np.full(len(rows), -1)
    entry[design.pattern] = np.arange(len(design.pattern))
    weights = np.append(design.weight, 0.0)[entry]
    if not np.allclose(weights, weights[np.unique(series.unit, return_index=True)[1]][series.unit], 1e-9, 0):
        raise DataError("a hidden Markov model weighs whole units, so each needs one weight at all its occasions")
    visible = with_role(variables, "visible")
    timeline = Timeline.of(variables, rows, series, remarks).for_markov(variables)
    answers = (timeline.rows.states[:, visible] != MISSING).any(axis=1) & (weights[timeline.source] > 0)
    if not answers.any():
        raise DataError("no row has an answer and all the given values that the model needs")
    if lost := int(((rows.states[:, visible] != MISSING).any(axis=1) & (weights > 0)).sum() - answers.sum()):
        if sum(bool(variable.lag) for variable in variables) > 1:
            remarks.note(f"without a lagged cell, and so used as earlier occasions only: {counted(lost, 'row')}")
        else:
            remarks.warn(
                "rows-dropped", f"Left out, since their units never have some given value: {counted(lost, 'row')}."
            )
    timeline = timeline.take(needed := timeline.until_last(answers))
    if blank := int((needed & ~answers).sum()):
        remarks.note(f"the hidden state passes through {counted(blank, 'occasion')} without any answer")
    design = replace(design.entries(entry[timeline.source]), pattern=np.arange(len(timeline.source)))
    patterns = Patterns.surveyed(timeline.rows, design)
    # The weights of the answered occasions sum to their number.
    factor = answers.sum() / (patterns.counts @ answers[needed])
    design = replace(design, weight=patterns.counts * factor, square=(patterns.counts * factor) ** 2)
    return Patterns(timeline.rows, design.weight, design)
