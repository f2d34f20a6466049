"""Spike times, cut into bins: a 0/1 column for each unit, and a row for each bin from time 0."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.data.blocks import Pile, lookup_table
from lpsdsl.data.cells import MISSING_KEYS, fold, is_number, key, plain, shown, tidy
from lpsdsl.data.column_names import TOTAL
from lpsdsl.data.numbers import BadCell, read_numbers, refuse_missing
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import locating
from lpsdsl.data.sources.formats import SparseTable
from lpsdsl.data.table import Header, Remarks, Table, check_width
from lpsdsl.errors import DataError, counted, some_of
from lpsdsl.schema import Time

_MOST_CELLS = 1 << 32
_UNIT = re.compile(r".*(unit|cell|neuron|cluster|channel).*|id")
_TIME = re.compile(r".*time.*|t|m?s|sec(ond)?s?|(spike|sample)s?")


def binned_lists(name: str, trains: Iterable[Any], width: Any) -> Table:
    """From one array of times for each unit."""
    try:
        times = [np.asarray(train, float).ravel() for train in trains]
    except (TypeError, ValueError):
        raise DataError(
            f"with --bin, {name} must be a table of units and times, or one array of times for each unit"
        ) from None
    for number, train in enumerate(times, 1):
        if len(bad := train[~((train >= 0) & (train < math.inf))]):
            raise DataError(f"{name}, unit {number}: {bad[0]:g} is not a time of 0 or more")
    units = np.repeat(np.arange(len(times)), list(map(len, times)))
    return _binned(name, Header.unnamed(len(times)), units, np.concatenate([np.zeros(0), *times]), width, Remarks())


def binned_tables(tables: Sequence[Table], width: Any, expected: Collection[str]) -> list[Table]:
    """From a unit and a time in each row. A unit of another table, or one that the model has `expected`, may be silent.

    Numbered units are called unit1, unit2, …, and come in the order of their numbers.
    """
    spikes = list(map(_spikes, tables))
    texts = {text for _, legend, _ in spikes for text in legend.values()}
    ordered = sorted(texts, key=lambda text: (0, key(text)) if is_number(text) else (len(text), text))
    names = [f"unit{text}" if is_number(text) else text for text in ordered]
    if set(names) & set(expected):
        names += sorted(name for name in set(expected) - set(names) if "*" not in name)
    binned, header, place = [], Header(tuple(names)), {text: j for j, text in enumerate(ordered)}
    for table, (codes, legend, times) in zip(tables, spikes, strict=True):
        units = lookup_table(legend, [place[text] for text in legend.values()], np.int32)[codes]
        binned.append(_binned(table.name, header, units, times, width, Remarks(warnings=table.remarks.warnings)))
    return binned


def _spikes(table: Table) -> tuple[Ints, dict[int, str], Floats]:
    """The code of each spike's unit, the unit of each code, and each spike's time."""
    columns, pile = _unit_and_time(table), Pile(2)
    table.amounts = frozenset(columns[1:])
    for block, _ in table.blocks(columns):
        pile.add(block, None)
    table.amounts = frozenset()
    block, request = pile.total()[0], Request(table, (), MISSING_KEYS)
    units, legend = block.legends
    with locating([(request, columns[0])]):
        refuse_missing(units, MISSING_KEYS, "every spike needs its unit")
        if totals := [cell for cell in units.values() if TOTAL.fullmatch(fold(cell or ""))]:
            raise BadCell(totals, "names a sum, and no unit", "delete that row")
    with locating([(request, columns[1])]):
        refuse_missing(legend, MISSING_KEYS, "every spike needs its time")
        numbers = read_numbers(legend, MISSING_KEYS, table.header.separator, "time", table.remarks)
        if bad := [legend[code] for code in compress(legend, ~(numbers >= 0))]:
            raise BadCell(bad, "is not a time of 0 or more", "the bins start at 0, so shift the times")
    times = lookup_table(legend, numbers)[block.codes[:, 1]]
    return block.codes[:, 0], {code: plain(tidy(cell or "")) for code, cell in units.items()}, times


def _unit_and_time(table: Table) -> list[int]:
    """By their names; or else the times are the column with more different values."""
    header = table.header
    columns = [j for j in range(len(header.names)) if j not in header.row_numbers]
    times = [j for j in columns if header.named and _TIME.fullmatch(fold(header.names[j]))]
    units = [j for j in columns if header.named and _UNIT.fullmatch(fold(header.names[j])) and j not in times]
    if trials := [header.names[j] for j in columns if re.search("trial|session|repeat", fold(header.names[j]))]:
        cause = f"--bin takes one clock, but {table.name} has the column {shown(trials[0])}"
        raise DataError(f"{cause}; save a file for each of its values, without that column")
    if len(units) == len(times) == 1:
        return units + times
    if len(columns) != 2:
        listed = f": {some_of(map(shown, header.names))}" * header.named
        raise DataError(
            f"--bin takes a unit and a time on each line, but {table.name} has "
            f"{counted(len(columns), 'column')}{listed}\n"
            "  keep those two, or name them `unit` and `time`"
        )
    distinct = [len(set(cells)) for cells in table.top(columns)]
    return columns if distinct[0] <= distinct[1] else columns[::-1]


def _binned(name: str, header: Header, units: Ints, times: Floats, width: Any, remarks: Remarks) -> Table:
    from scipy.sparse import csr_array

    if not isinstance(width, Real) or not 0 < float(width) < math.inf:
        raise DataError(f"--bin takes a width above 0, in the unit of the times, not {width!r}")
    if not len(times):
        raise DataError(f"{name} has no spikes")
    check_width(name, len(header.names))
    # 0.3 / 0.1 is 2.9999999999999996, though that spike opens the fourth bin.
    bins, end = np.floor(times / float(width) * (1 + 1e-12)), f"{times.max():g}"
    if not 1 <= bins.max() < _MOST_CELLS / len(header.names):
        raise DataError(
            f"--bin {width:g} would cut {name} into {bins.max() + 1:,.0f} bin{'s' * bool(bins.max())}, "
            f"since its last spike is at {end}\n  give the width in the unit of the times, which start at 0"
        )
    counts = csr_array((np.ones(len(bins)), (bins.astype(np.int64), units)), (int(bins.max()) + 1, len(header.names)))
    table = SparseTable((counts > 0).astype(np.int8))
    table.name, table.header, table.remarks, table.time = name, header, remarks, Time()
    remarks.note(
        f"{counted(len(bins), 'spike')} up to the time {end}, in bins of {width:g}; "
        f"{1 - counts.nnz / len(bins):.1%} fall in a bin where their unit has already fired"
    )
    return table
