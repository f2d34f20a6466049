"""The stages of a reading: open the tables, find the columns, count the rows, map the values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lpsdsl.budget import budget
from lpsdsl.data.advice import remark_on_counts, remark_on_taken, remark_on_unread
from lpsdsl.data.alignments.fasta import Alignment
from lpsdsl.data.alignments.table import AlignmentTable, Vet
from lpsdsl.data.cells import Cell, fold
from lpsdsl.data.column_names import IDENTIFIER
from lpsdsl.data.columns import Binding, Names, by_name, by_position, remark_on_absent, resolve
from lpsdsl.data.counting import CountedRows
from lpsdsl.data.design import surveyed
from lpsdsl.data.opening import open_tables
from lpsdsl.data.origin import Origin
from lpsdsl.data.packing import merge_rows
from lpsdsl.data.parts import count_tables
from lpsdsl.data.request import Request, base_requests, continues, same_columns, with_codebook
from lpsdsl.data.row_filter import nothing_selected, selected
from lpsdsl.data.sharding import sharded
from lpsdsl.data.states import StateReader
from lpsdsl.data.streaming import KeptColumns, RowStream
from lpsdsl.data.table import Remarks, Table
from lpsdsl.data.time.lags import patterns_in_time, seem_in_time, with_lags
from lpsdsl.data.time.occasions import read_series
from lpsdsl.errors import DataError, LpsdslWarning, counted, some_of
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Patterns, Rows, Series
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import Declaration, Role, Time, Variable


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
    expected += time.columns if time else ()
    reader = _Reader(open_tables(source, options, frozenset(expected)), options, vet, time, lagging)
    first = reader.requests[0]
    bound = resolve(first.table, declarations, first.reserved, reader.remarks)
    families = [place for place, bindings in enumerate(bound) for _ in bindings]
    bindings = [(replace(variable, time=time) if time else variable, j) for each in bound for variable, j in each]
    groups = (each for each, declaration in zip(bound, declarations, strict=True) if declaration.open_group)
    reader.requests[0] = replace(first, grouped=frozenset(j for each in groups for _, j in each if j is not None))
    return reader.dataset(bindings, families, mapper)


def reread_data(
    source: object,
    variables: Sequence[Variable],
    options: ReadOptions | None = None,
    *,
    absent: Collection[Role] = (),
    mapper: Mapper = map,
) -> Dataset:
    """Other data for a completed model. A named table may lack the columns of the roles in `absent`."""
    reader, variables = _reader_for(source, variables, options or ReadOptions())
    return reader.dataset(reader.find(variables, absent), _families(variables), mapper)


def read_in_order(
    source: object,
    variables: Sequence[Variable],
    options: ReadOptions | None = None,
    *,
    absent: Collection[Role] = (),
    may_stream: bool = False,
) -> Dataset:
    """Like `reread_data`, but every selected row in its order, counted once. If it `may_stream`, see `Dataset`."""
    reader, variables = _reader_for(source, variables, options or ReadOptions())
    if may_stream:
        reader.requests = [replace(request, enough=budget().long_patterns) for request in reader.requests]
    bindings, remarks = reader.find(variables, absent), reader.remarks
    completed, rows, tally = reader.rows(bindings, _families(variables), map, compact=False)
    remark_on_absent(reader.requests[0].table, bindings, remarks)
    origin, series = reader.origin(bindings, completed), None
    if any(variable.lag for variable in reader.lagging(completed)):
        completed, rows, series = reader.in_time(completed, rows)
    shares_input = isinstance(source, np.ndarray) and np.may_share_memory(rows.states, source)
    rows = Rows(np.array(rows.states, order="C", copy=shares_input or None), rows.reals)
    table, patterns = reader.requests[0].table, Patterns(rows, np.ones(len(rows)))
    alignment = table.alignment if isinstance(table, AlignmentTable) else None
    count, notes, warnings = tally.rows_selected, tuple(remarks.notes), tuple(remarks.warnings)
    stream = RowStream(reader.states, rows, count) if reader.states and len(rows) < count else None
    return Dataset(completed, patterns, notes, warnings, origin, alignment, series, stream)


def kept_columns(
    source: object, variables: Sequence[Variable], options: ReadOptions, asked: Sequence[str]
) -> KeptColumns:
    """The cells of the `asked` columns and of identifiers, for the rows of `read_in_order`."""
    requests = _reader_for(source, variables, options)[0].requests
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
    bindings = list(zip(variables, columns, strict=True))
    return _Reader(tables, options, time=variables[0].time).dataset(bindings, _families(variables), map)


def _reader_for(source: object, variables: Sequence[Variable], options: ReadOptions) -> tuple[_Reader, list[Variable]]:
    """For a completed model; and its variables but the lagged ones, which have no columns."""
    time = next((variable.time for variable in variables if variable.time), None)
    tables = open_tables(source, options, frozenset([*_columns_of(variables), *(time.columns if time else ())]))
    return _Reader(tables, options, None, time, lambda _: variables), [v for v in variables if not v.lag]


def _columns_of(variables: Sequence[Variable]) -> list[str]:
    return [variable.column for variable in variables if variable.column and variable.role != "hidden"]


def _families(variables: Sequence[Variable]) -> list[str]:
    return [variable.group for variable in variables]


class _Reader:
    def __init__(
        self,
        tables: Sequence[Table],
        options: ReadOptions,
        vet: Vet | None = None,
        time: Time | None = None,
        lagging: Lagging = tuple,
    ) -> None:
        self.remarks, self._vet, self.lagging = Remarks(), vet, lagging
        self._is_first_reading = True
        self.states: StateReader | None = None
        # Set where the rows are many: `rows` then gives only a few, and this makes the patterns of all.
        self._sharded: Callable[[], Patterns] | None = None
        self.requests = base_requests(tables, options, time)
        if time and isinstance(tables[0], AlignmentTable):
            raise DataError(f"{tables[0].name} is an alignment, whose sequences are not in time")
        for table in tables:
            self.remarks.extend(table.remarks)

    def find(self, variables: Sequence[Variable], absent: Collection[Role]) -> list[Binding]:
        self._is_first_reading = False
        return _find(self.requests[0], variables, absent)

    def dataset(self, bindings: Sequence[Binding], families: Sequence[object], mapper: Mapper) -> Dataset:
        variables, rows, tally = self.rows(bindings, families, mapper, compact=True)
        read, first = [variable for variable, column in bindings if column is not None], self.requests[0]
        if not first.in_time and seem_in_time(read, tally, first, self.remarks):
            self.requests = [replace(request, in_time=True) for request in self.requests]
            variables, rows, tally = self.rows(bindings, families, mapper, compact=True)
        origin = self.origin(bindings, variables)
        if self.requests[0].in_time:
            variables, rows, series = self.in_time(variables, rows)
            patterns = patterns_in_time(variables, rows, series, tally, self.requests, self.remarks)
        elif self._sharded:
            patterns = self._sharded()
        elif self.requests[0].has_design:
            patterns = surveyed(rows, tally, self.requests, self.remarks)
        else:
            states, merged = merge_rows(rows.states, tally.counts)
            patterns = Patterns(Rows(states, rows.reals), merged)
            patterns = patterns if merged.all() else patterns.take(merged > 0)
        if not len(patterns):
            raise DataError(f"every count in {self._names()} is 0")
        remark_on_counts(self.requests[0], patterns, self.remarks)
        if self._is_first_reading and not isinstance(first.table, AlignmentTable):
            remark_on_taken(self.requests[0], variables, patterns, self.remarks)
        return Dataset(variables, patterns, tuple(self.remarks.notes), tuple(self.remarks.warnings), origin=origin)

    def in_time(self, read: Sequence[Variable], rows: Rows) -> tuple[tuple[Variable, ...], Rows, Series]:
        variables = self.lagging(read)
        lags = [variable.lag for variable in variables if variable.lag]
        series, order = read_series(self.requests, lags[0].step if lags else None, bool(lags))
        self.remarks.note(f"{counted(int(series.unit.max()) + 1, 'unit')} in time, {order}")
        return *with_lags(read, rows, variables, series), series

    def origin(self, bindings: Sequence[Binding], completed: Sequence[Variable]) -> Origin:
        return Origin(self.requests, [(v, column) for v, (_, column) in zip(completed, bindings, strict=True)])

    def rows(
        self, bindings: Sequence[Binding], families: Sequence[object], mapper: Mapper, compact: bool
    ) -> tuple[tuple[Variable, ...], Rows, CountedRows]:
        if isinstance(table := self.requests[0].table, AlignmentTable):
            return table.rows(bindings, self.remarks, not compact, self._vet)
        variables = [variable for variable, _ in bindings]
        read = [i for i, (_, column) in enumerate(bindings) if column is not None]
        unbounded = frozenset(j for j, i in enumerate(read) if variables[i].domain.kind == "real")
        first, *others = self.requests
        per_table = [bindings, *(_stacked(request, first, [bindings[i] for i in read]) for request in others)]
        requests = [
            replace(
                with_codebook(request, each, self._is_first_reading),
                columns=tuple(column for _, column in each if column is not None),
                unbounded=unbounded,
                compact=compact,
            )
            for request, each in zip(self.requests, per_table, strict=True)
        ]
        self.requests, counted_rows = requests, count_tables(requests, mapper)
        tally = counted_rows.tally
        self.remarks.extend(tally.remarks)
        if not tally.rows_read:
            raise DataError(f"{self._names()} has no rows")
        if not tally.rows_selected:
            raise nothing_selected(requests)
        reader = self.states = StateReader(variables, read, tally, requests, self.remarks)
        completed, rows = reader.rows(families)
        if counted_rows.parts is not None:
            self._sharded = partial(sharded, counted_rows.parts, counted_rows.outlines, reader, rows, self.remarks)
        remark_on_unread(requests, self.remarks)
        return completed, rows, tally

    def _names(self) -> str:
        return some_of((request.table.name for request in self.requests), 3)


def _find(request: Request, variables: Sequence[Variable], absent: Collection[Role]) -> list[Binding]:
    if request.table.header.named:
        return by_name(Names(request.table), variables, absent)
    return by_position(request.table, variables, request.reserved)


def _stacked(request: Request, first: Request, bindings: Sequence[Binding]) -> Sequence[Binding]:
    """The columns of a further file."""
    if continues(request.table, first.table):
        return bindings
    return _find(request, [variable for variable, _ in bindings], ())
