"""Each row's unit and occasion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.data.blocks import Block, Legend, Pile, lookup_table, recode
from lpsdsl.data.cells import plain, shown, tidy
from lpsdsl.data.numbers import refuse_missing
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import locating, place_of, selected
from lpsdsl.data.time.clock import DAY, read_times
from lpsdsl.errors import DataError
from lpsdsl.patterns import Series
from lpsdsl.schema import MAX_LAG
from lpsdsl.symbolic.names import quoted, spelled

# A difference counts as a whole number of steps if it is this near to one. Clocks round, and beeps come late.
_SLACK = 0.1
_MOST_IRREGULAR = 0.2
_LATEST = 1 << 32
_SPANS = {"week": 7 * DAY, "day": DAY, "hour": 3_600, "minute": 60, "second": 1}


def _key_cells(requests: Sequence[Request]) -> tuple[Block, Ints, Flags]:
    """For all rows of all tables: the cells of the units and then the time, the table, and whether `where` keeps it."""
    pile, sizes, kept = Pile(len(requests[0].keys)), np.zeros(len(requests), int), []
    for number, request in enumerate(requests):
        # A table without any column to read could not tell its rows from its blank lines.
        columns = [*request.keys, request.columns[0]]
        for block, _, _ in selected(replace(request, where=()), columns):
            pile.add(block.columns(slice(-1)), None)
            sizes[number] += len(block)
        if request.where:
            kept += [chosen for _, _, chosen in selected(request, columns[-1:])]
    table = np.repeat(np.arange(len(requests)), sizes)
    return pile.total()[0], table, np.concatenate(kept) if kept else np.ones(len(table), bool)


def read_series(requests: Sequence[Request], step: float | None, spaced: bool) -> tuple[Series, str]:
    """The selected rows' occasions, and words for their order.

    `step` is that of an earlier reading. Unless the model is `spaced` by lags, only the order of the times matters.
    """
    request, (keys, table, kept) = requests[0], _key_cells(requests)
    chosen = keys.take(kept) if request.where and request.keys else keys
    for key, legend in enumerate(chosen.legends[: len(request.units)]):
        with locating((each, each.keys[key]) for each in requests):
            refuse_missing(legend, request.missing, "every row needs its unit", "fill it in")
    unit_cells = keys.columns(slice(len(request.units)))
    units = recode(unit_cells.codes, list(map(_numbering, unit_cells.legends)))
    if request.clock is None:
        # Without a clock, nothing says that one file goes on where another ends.
        unit = distinct_rows(np.column_stack([table, units]))[1]
        order, lengths, time = np.argsort(unit, kind="stable"), np.bincount(unit), np.empty(len(unit), np.int64)
        time[order] = np.arange(len(unit)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return Series(np.unique(unit[kept], return_inverse=True)[1], time[kept]), "in the file's order"
    unit = distinct_rows(units[kept])[1] if request.units else np.zeros(kept.sum(), np.intp)
    name = request.table.header.names[request.clock]
    with locating((each, each.keys[-1]) for each in requests):
        numbers, scale = read_times(chosen.legends[-1], request.missing, request.table.header.separator, name)
    times = lookup_table(chosen.legends[-1], numbers)[chosen.codes[:, -1]]
    series = _in_steps(requests, unit, times, scale == "second", step, spaced)
    return series, f"by {shown(name)}" + f", in steps of {_spelled(series.step, scale)}" * spaced


def _numbering(legend: Legend) -> dict[int, int]:
    """Identifiers keep their letter case; only 1 and 1.0 are one."""
    names = {code: plain(tidy(cell or "")) for code, cell in legend.items()}
    ordered = sorted(set(names.values()), key=lambda name: (len(name), name))
    numbers = {name: number for number, name in enumerate(ordered)}
    return {code: numbers[name] for code, name in names.items()}


def _in_steps(
    requests: Sequence[Request], unit: Ints, times: Floats, dated: bool, step: float | None, spaced: bool
) -> Series:
    *units, clock = (requests[0].table.header.names[column] for column in requests[0].keys)
    order = np.lexsort((times, unit))
    within, times = np.diff(unit[order]) == 0, times[order]
    if (repeated := within & (np.diff(times) == 0)).any():
        first, second = (place_of(requests, row) for row in order[repeated.argmax() + np.arange(2)])
        mend = "add the column that tells them apart after `by`" if units else "name the units"
        raise DataError(
            f"{first} and {second} are the same occasion: they agree in "
            f"{', '.join(map(shown, [*units, clock]))}\n"
            f"  delete one of them, or {mend}, as in: time day by person"
        )
    # A diary that is filled in once a day goes by its dates, at whatever hour that was.
    if dated and np.diff(times // DAY)[within].all():
        times = times // DAY * DAY
    differences = np.diff(times)
    step = step or _commonest(times, differences[within])
    steps = np.rint(differences / step)
    irregular = within & ((np.abs(differences / step - steps) > _SLACK) | (steps == 0))
    if spaced and irregular.sum() > _MOST_IRREGULAR * within.sum():
        statement = f"time by {', '.join(map(spelled, units))}" if units else "time"
        raise DataError(
            f"{place_of(requests, order[irregular.argmax() + 1])}: the times in {shown(clock)} are not evenly spaced, "
            "so a lag has no one length\n"
            f"  name a column that numbers the occasions, or take the rows in the file's order with `{statement}`; "
            f"a [*] group then needs `except {quoted(clock)}`"
        )
    # An uneven gap becomes one that no lag can cross. A unit's first time keeps its place among the others'.
    elapsed = np.cumsum(np.append(0, np.where(irregular, MAX_LAG + 1, np.minimum(steps, MAX_LAG + 1)) * within))
    start = np.flatnonzero(np.append(True, ~within))[unit[order]]
    time = np.empty(len(unit), np.int64)
    time[order] = np.minimum(np.rint((times[start] - times.min()) / step), _LATEST) + elapsed - elapsed[start]
    return Series(unit, time, step)


def _commonest(times: Floats, differences: Floats) -> float:
    """1 for consecutive whole numbers, and otherwise the mean of the differences near the commonest."""
    distinct = np.unique(times)
    if not len(differences) or (distinct[0] % 1 == 0 and (np.diff(distinct) == 1).all()):
        return 1.0
    ordered = np.sort(differences)
    ends = np.searchsorted(ordered, ordered * (1 + _SLACK), side="right")
    start = int((ends - np.arange(len(ordered))).argmax())
    return float(f"{ordered[start : ends[start]].mean():.9g}")


def _spelled(step: float, scale: str) -> str:
    if scale == "second":
        scale = next((name for name, span in _SPANS.items() if step % span == 0), scale)
        step /= _SPANS[scale]
    return f"{step:g} {scale}{'s' * (step != 1)}" if scale else f"{step:g}"
