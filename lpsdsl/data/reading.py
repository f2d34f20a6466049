"""The stages of a reading: open the tables, find the columns, count the rows, map the values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.budget import budget
from lpsdsl.data.advice import remark_on_counts, remark_on_taken, remark_on_unread
from lpsdsl.data.alignments.formats import Alignment
from lpsdsl.data.alignments.table import AlignmentTable, Vet
from lpsdsl.data.cells import Cell, fold
from lpsdsl.data.column_names import IDENTIFIER
from lpsdsl.data.columns import Binding, Names, remark_on_absent, resolve
from lpsdsl.data.design import surveyed
from lpsdsl.data.opening import open_tables
from lpsdsl.data.packing import merge_rows
from lpsdsl.data.request import Request, base_requests, names_of, same_columns, with_columns
from lpsdsl.data.row_filter import nothing_selected, selected
from lpsdsl.data.sharding import LongParts, count_tables
from lpsdsl.data.states import StateReader
from lpsdsl.data.streaming import KeptColumns, Origin, RowStream
from lpsdsl.data.table import Remarks, Table
from lpsdsl.data.time.lags import patterns_in_time, seem_in_time, with_lags
from lpsdsl.data.time.occasions import read_series
from lpsdsl.errors import DataError, LpsdslWarning, counted
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Patterns, Rows, Series
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import Declaration, Role, Variable


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data as a model sees it.

    `variables` are the model's, completed with their columns, levels and spellings. `patterns.rows.states` has one
    column for each, hidden ones too. Incomplete rows are kept, with MISSING in their gaps.
    """

    variables: tuple[Variable, ...]
    patterns: Patterns
    notes: tuple[str, ...] = ()
    warnings: tuple[LpsdslWarning, ...] = ()
    origin: Origin | None = None
    # Of sequences that are read in their order.
    alignment: Alignment | None = None
    # Of rows in time that are read in their order.
    series: Series | None = None
    # Of a long table that is read in its order: all its rows, while `patterns` has only some.
    stream: RowStream | None = None

    @property
    def row_names(self) -> Sequence[str]:
        return self.alignment.names if self.alignment else ()


# From the variables that have columns, or are hidden, to all of a model's.
Lagging = Callable[[Sequence[Variable]], Sequence[Variable]]


def read_data(
    source: object,
    declarations: Sequence[Declaration],
    options: ReadOptions | None = None,
    *,
    mapper: Mapper = map,
    vet: Vet | None = None,
    lagging: Lagging = tuple,
) -> Dataset:
    """Complete the declarations from the data, and count its patterns. `mapper` counts several files.

    `vet` sees an alignment's variables before the slow reweighting, and may refuse them.
    """
    options = options or ReadOptions()
    expected = [pattern for each in declarations for pattern in each.sources]
    expected += _columns_of([member for each in declarations if not each.sources for member in each.members])
    time = next((each.time for each in declarations if each.time), None)
    requests = base_requests(open_tables(source, options, expected, time), options, time)
    first, remarks = requests[0], _remarks_of(requests)
    bound = resolve(first.table, declarations, first.reserved, remarks)
    families = [place for place, bindings in enumerate(bound) for _ in bindings]
    bindings = [(replace(variable, time=time) if time else variable, j) for each in bound for variable, j in each]
    groups = (each for each, declaration in zip(bound, declarations, strict=True) if declaration.open_group)
    requests[0] = replace(first, grouped=frozenset(j for each in groups for _, j in each if j is not None))
    return _Reading(with_columns(requests, bindings), bindings, families, remarks, lagging).counted(mapper, vet)


def reread_data(
    source: object,
    variables: Sequence[Variable],
    options: ReadOptions | None = None,
    *,
    absent: Collection[Role] = (),
    mapper: Mapper = map,
) -> Dataset:
    """Other data for a completed model. A named table may lack the columns of the roles in `absent`."""
    return _reading_for(source, variables, options, absent).counted(mapper, is_first=False)


def read_in_order(
    source: object,
    variables: Sequence[Variable],
    options: ReadOptions | None = None,
    *,
    absent: Collection[Role] = (),
    may_stream: bool = False,
) -> Dataset:
    """Like `reread_data`, but every selected row in its order, counted once. If it `may_stream`, see `Dataset`."""
    return _reading_for(source, variables, options, absent).in_order(source, may_stream)


def kept_columns(
    source: object, variables: Sequence[Variable], options: ReadOptions, asked: Sequence[str]
) -> KeptColumns:
    """The cells of the `asked` columns and of identifiers, for the rows of `read_in_order`."""
    requests = _requests_for(source, variables, options)
    table, names = requests[0].table, Names(requests[0].table)
    if isinstance(table, AlignmentTable) and not asked:
        return KeptColumns(["name"], iter([[list(table.alignment.names)]]))
    read = set(_columns_of(variables))
    unasked = [j for j, name in enumerate(names.names) if IDENTIFIER.fullmatch(fold(name)) and name not in read]
    columns = list(dict.fromkeys([*requests[0].keys, *unasked, *(names.one(n, purpose=" to keep") for n in asked)]))
    places = [same_columns(request.table, table, columns) for request in requests]

    def blocks() -> Iterator[list[list[Cell]]]:
        for request, wanted in zip(requests, places, strict=True):
            for block, _, _ in selected(replace(request, missing_in={}), wanted):
                yield [[cell or None for cell in cells] for cells in block.cells()]

    return KeptColumns([names.names[j] for j in columns], blocks())


def count_columns(
    tables: Sequence[Table], options: ReadOptions, variables: Sequence[Variable], columns: Sequence[int]
) -> Dataset:
    """The patterns of tables that are open already, in columns chosen by position in the first."""
    requests, bindings = base_requests(tables, options, variables[0].time), list(zip(variables, columns, strict=True))
    families = [variable.group for variable in variables]
    return _Reading(with_columns(requests, bindings), bindings, families, _remarks_of(requests), tuple).counted()


def _requests_for(source: object, variables: Sequence[Variable], options: ReadOptions) -> list[Request]:
    time = next((variable.time for variable in variables if variable.time), None)
    return base_requests(open_tables(source, options, _columns_of(variables), time), options, time)


def _reading_for(
    source: object, variables: Sequence[Variable], options: ReadOptions | None, absent: Collection[Role]
) -> _Reading:
    """For a completed model. Its lagged variables have no columns."""
    requests = _requests_for(source, variables, options or ReadOptions())
    bindings = requests[0].find([variable for variable in variables if not variable.lag], absent)
    requests, families = with_columns(requests, bindings, strict=False), [variable.group for variable, _ in bindings]
    return _Reading(requests, bindings, families, _remarks_of(requests), lambda _: variables)


def _columns_of(variables: Sequence[Variable]) -> list[str]:
    return [variable.column for variable in variables if variable.column and variable.role != "hidden"]


def _remarks_of(requests: Sequence[Request]) -> Remarks:
    remarks = Remarks()
    for request in requests:
        remarks.extend(request.table.remarks)
    return remarks


@dataclass(frozen=True, eq=False)
class _Reading:
    """`bindings` are the first table's. Variables with one entry in `families` share a spelling."""

    requests: Sequence[Request]
    bindings: Sequence[Binding]
    families: Sequence[object]
    remarks: Remarks
    lagging: Lagging

    def counted(self, mapper: Mapper = map, vet: Vet | None = None, is_first: bool = True) -> Dataset:
        """Only at the model's first reading are its columns still in question."""
        first, remarks = self.requests[0], self.remarks
        if isinstance(first.table, AlignmentTable):
            variables, rows, weights = first.table.rows(self.bindings, remarks, False, vet)
            return self._dataset(variables, _patterns(rows, weights), rows)
        reader, long = self._with(most_rows=budget().long_patterns)._count(mapper)
        variables, frequencies, rows = tuple(reader.variables), reader.frequencies, reader.rows()
        if first.in_time:
            variables, rows, series = self._with_lags(variables, rows)
            patterns = patterns_in_time(variables, rows, series, frequencies, self.requests, remarks)
        elif seem_in_time([variables[i] for i in reader.read], frequencies, first, remarks):
            return self._with(in_time=True).counted(mapper, vet, is_first)
        elif long:
            patterns = long.patterns(reader)
        elif first.has_design:
            patterns = surveyed(rows, frequencies, self.requests, remarks)
        else:
            patterns = _patterns(rows, frequencies.counts)
        if not len(patterns):
            raise DataError(f"every count in {names_of(self.requests)} is 0")
        remark_on_counts(first, patterns, remarks)
        if is_first:
            remark_on_taken(first, variables, patterns, remarks)
        return self._dataset(variables, patterns, rows if first.in_time else reader)

    def in_order(self, source: object, may_stream: bool) -> Dataset:
        table, alignment, series, stream = self.requests[0].table, None, None, None
        reading = self._with(compact=False, most_rows=budget().long_patterns if may_stream else 0)
        if isinstance(table, AlignmentTable):
            (variables, rows, _), alignment = table.rows(self.bindings, self.remarks, True), table.alignment
        else:
            reader, _ = reading._count(map)
            variables, rows, count = tuple(reader.variables), reader.rows(), reader.frequencies.rows_selected
            stream = RowStream(reader, count) if len(rows) < count else None
        remark_on_absent(table, self.bindings, self.remarks)
        if any(variable.lag for variable in self.lagging(variables)):
            variables, rows, series = self._with_lags(variables, rows)
        shares_input = isinstance(source, np.ndarray) and np.may_share_memory(rows.states, source)
        rows = Rows(np.array(rows.states, order="C", copy=shares_input or None), rows.reals)
        dataset = reading._dataset(variables, Patterns(rows, np.ones(len(rows))), stream.reader if stream else rows)
        return replace(dataset, alignment=alignment, series=series, stream=stream)

    def _with(self, **changes: Any) -> _Reading:
        return replace(self, requests=[replace(request, **changes) for request in self.requests])

    def _count(self, mapper: Mapper) -> tuple[StateReader, LongParts | None]:
        frequencies, long = count_tables(self.requests, mapper)
        self.remarks.extend(frequencies.remarks)
        if not frequencies.rows_selected:
            blocks = (block for request in self.requests for block, _ in request.table.blocks(request.columns))
            if any(map(len, blocks)):
                raise nothing_selected(self.requests)
            raise DataError(f"{names_of(self.requests)} has no rows")
        reader = StateReader(self.bindings, self.families, frequencies, self.requests, self.remarks)
        remark_on_unread(self.requests, self.remarks)
        return reader, long

    def _with_lags(self, read: Sequence[Variable], rows: Rows) -> tuple[tuple[Variable, ...], Rows, Series]:
        variables = self.lagging(read)
        lags = [variable.lag for variable in variables if variable.lag]
        series, order = read_series(self.requests, lags[0].step if lags else None, bool(lags))
        self.remarks.note(f"{counted(int(series.unit.max()) + 1, 'unit')} in time, {order}")
        return *with_lags(read, rows, variables, series), series

    def _dataset(self, variables: tuple[Variable, ...], patterns: Patterns, states: Rows | StateReader) -> Dataset:
        notes, warnings = tuple(self.remarks.notes), tuple(self.remarks.warnings)
        return Dataset(variables, patterns, notes, warnings, Origin(self.requests, states))


def _patterns(rows: Rows, counts: Floats | None) -> Patterns:
    states, counts = merge_rows(rows.states, counts)
    patterns = Patterns(Rows(states, rows.reals), counts)
    return patterns if counts.all() else patterns.take(counts > 0)
