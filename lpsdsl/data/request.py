"""The reading options, with each column that they name found in a table."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data.blocks import Column
from lpsdsl.data.cells import MISSING_KEYS, TWO_STATES, Key, cell_of, is_number, key, shown
from lpsdsl.data.columns import Binding, Names, by_name, by_position
from lpsdsl.data.replicates import variance_scale
from lpsdsl.data.sources.memory import encode_column, is_column
from lpsdsl.data.table import Table
from lpsdsl.errors import DataError, printable, some_of
from lpsdsl.read_options import ReadOptions, split_assignment
from lpsdsl.schema import Role, Time, Variable

# The options that name one column, each with what the column is for.
COLUMN_OPTIONS = {
    "counts": "the counts",
    "weights": "the weights",
    "strata": "the strata",
    "cluster": "the clusters",
    "fpc": "the population sizes",
}
CONDITION = re.compile(r"(?s)\s*(.+?)\s*(!=|<=|>=|<|>|=)\s*(.*?)\s*")
_DATE = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True)
class Boxes:
    """Tick boxes, with the values that leave one unticked. A row that ticks none and passes a test did not answer."""

    columns: tuple[int, ...]
    unticked: frozenset[Key]
    tests: tuple[tuple[int, frozenset[Key]], ...]


@dataclass(frozen=True)
class Condition:
    """Of `--where`. With `=` the values are alternatives; any other operator has one."""

    column: int
    operator: str
    values: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Request:
    """What to read from one table. An int is a position in its header; an array has a value for each row.

    `missing` holds for all columns, and `missing_in` for single ones. `groups` has a survey's "strata", "cluster"
    and "fpc"; with `replicates`, the cluster is made from those columns. Without `compact`, rows keep their order
    and have no design. Rows `in_time` keep their order too; `clock` and `units` are the columns that place them.
    """

    table: Table
    columns: tuple[int, ...]
    missing: frozenset[Key]
    missing_in: Mapping[int, frozenset[Key]] = field(default_factory=dict)
    counts: int | Floats | None = None
    weights: int | Floats | None = None
    groups: Mapping[str, int | Column | None] = field(default_factory=dict)
    where: tuple[Condition, ...] = ()
    unbounded: frozenset[int] = frozenset()  # places in `columns` that may hold any number of values
    grouped: frozenset[int] = frozenset()  # the columns that a `[*]` group took
    compact: bool = True
    # Over so many rows are long data, of which the caller gets only a few. With 0 it gets all.
    most_rows: int = 0
    boxes: tuple[Boxes, ...] = ()
    replicates: tuple[int, ...] = ()
    replicate_method: str | None = None
    in_time: bool = False
    clock: int | None = None
    units: tuple[int, ...] = ()

    @property
    def keys(self) -> tuple[int, ...]:
        return self.units if self.clock is None else (*self.units, self.clock)

    @property
    def has_design(self) -> bool:
        return self.compact and (self.weights is not None or bool(self.groups))

    @property
    def may_shard(self) -> bool:
        return self.compact and not self.in_time and self.most_rows > 0 and len(self.columns) > 0

    @property
    def tested(self) -> list[int]:
        """The columns that `where` and `missing if` look at."""
        of_boxes = (column for boxes in self.boxes for column in (*boxes.columns, *dict(boxes.tests)))
        return list(dict.fromkeys([*(condition.column for condition in self.where), *of_boxes]))

    @property
    def reserved(self) -> set[int]:
        """The columns that the options claim, which no `[*]` group takes."""
        claims = [self.counts, self.weights, *self.groups.values(), *self.keys, *(test.column for test in self.where)]
        return {column for column in [*claims, *self.replicates] if isinstance(column, int)}

    def find(self, variables: Sequence[Variable], absent: Collection[Role] = ()) -> list[Binding]:
        """The columns of completed variables. A named table may lack those of the roles in `absent`."""
        if self.table.header.named:
            return by_name(Names(self.table), variables, absent)
        return by_position(self.table, variables, self.reserved)

    def require_named_columns(self, situation: str) -> None:
        for option, value in {"counts": self.counts, "weights": self.weights, **self.groups}.items():
            if not (value is None or isinstance(value, int)):
                raise DataError(f"with {situation}, `{option}` must name a column")


def names_of(requests: Sequence[Request]) -> str:
    return some_of((request.table.name for request in requests), 3)


def with_columns(requests: Sequence[Request], bindings: Sequence[Binding], strict: bool = True) -> list[Request]:
    """The requests for these variables, which are bound to the first table's columns.

    Unless `strict`, a column that `missing if` tests may be absent.
    """
    first, variables = requests[0], [variable for variable, column in bindings if column is not None]
    in_each = [bindings if r is first or continues(r.table, first.table) else r.find(variables) for r in requests]
    return [_with_variables(request, each, strict) for request, each in zip(requests, in_each, strict=True)]


def _with_variables(request: Request, bindings: Sequence[Binding], strict: bool) -> Request:
    read = [(variable, column) for variable, column in bindings if column is not None]
    missing_in, blocks, names = dict(request.missing_in), defaultdict(list), None
    for variable, column in read:
        if variable.missing:
            missing_in[column] = missing_in.get(column, frozenset()) | set(map(key, variable.missing))
        if variable.missing_if:
            blocks[variable.missing_if, variable.domain.levels[:1] or variable.spelling[:1]].append(column)
    boxes = []
    for (tests, low), columns in blocks.items():
        names = names or Names(request.table)
        # An empty value stands for any missing cell.
        located = tuple(
            (names.one(name, purpose=" for `missing if`"), frozenset([key(value)]) if value else request.missing)
            for name, value in tests
            if strict or names.named(name)
        )
        usual = {value for value, state in TWO_STATES.items() if state == 0}
        boxes.append(Boxes(tuple(columns), request.missing.union(map(key, low), usual), located))
    unbounded = frozenset(j for j, (variable, _) in enumerate(read) if variable.domain.kind == "real")
    request = replace(request, columns=tuple(column for _, column in read), unbounded=unbounded)
    return replace(request, missing_in=missing_in, boxes=tuple(boxes))


def base_requests(tables: Sequence[Table], options: ReadOptions, time: Time | None = None) -> list[Request]:
    """A request for each table, for no columns yet."""
    first = _in_time(_base_request(tables[0], options), time)
    if len(tables) > 1:
        first.require_named_columns("several files")
    return [first] + [
        replace(first, table=table) if continues(table, tables[0]) else _in_time(_base_request(table, options), time)
        for table in tables[1:]
    ]


def _in_time(request: Request, time: Time | None) -> Request:
    if (time := time or request.table.time) is None:
        return request
    if request.counts is not None:
        raise DataError("each row is one occasion of one unit, so it has no --counts; to weigh units, use --weights")
    names = Names(request.table)
    clock = None if time.column is None else names.one(time.column, time.span, " to take the times from")
    # No series goes on from one trial to the next, whatever the model says.
    columns = dict.fromkeys([*time.units, *(request.table.time.units if request.table.time else ())])
    units = tuple(names.one(name, time.span, " to take the units from") for name in columns)
    return replace(request, in_time=True, clock=clock, units=units)


def continues(table: Table, first: Table) -> bool:
    """Whether a further file has no header and the columns of the first, as after `split`."""
    return not table.header.named and len(table.header.names) == len(first.header.names)


def same_columns(table: Table, first: Table, columns: Sequence[int]) -> tuple[int, ...]:
    """Where a further file has these columns of the first."""
    names = Names(table)
    return tuple(columns if continues(table, first) else (names.one(first.header.names[j]) for j in columns))


def _base_request(table: Table, options: ReadOptions) -> Request:
    names = Names(table)

    def column_or_values(
        option: str, checked: Callable[[str, object], Floats | Column]
    ) -> int | Floats | Column | None:
        if isinstance(given := getattr(options, option), str):
            return names.one(given, purpose=f" to take {COLUMN_OPTIONS[option]} from")
        return None if given is None else checked(option, given)

    counts, weights = column_or_values("counts", _amounts), column_or_values("weights", _amounts)
    if isinstance(counts, int) and isinstance(weights, int) and counts == weights:
        raise DataError("--counts and --weights name the same column; a column holds one or the other")
    groups = {
        role: column
        for role in ("strata", "cluster", "fpc")
        if (column := column_or_values(role, _identifiers)) is not None
    }
    missing, missing_in = _missing(names, options)
    request = Request(table, (), missing, missing_in, counts, weights, groups, tuple(_where(names, options)))  # type: ignore[arg-type]
    if options.replicate_weights is None and options.replicate_method is None:
        return request
    return _with_replicates(request, names, options.replicate_weights, options.replicate_method)


def _with_replicates(request: Request, names: Names, pattern: object, method: str | None) -> Request:
    if not isinstance(pattern, str) or request.weights is None:
        raise DataError('replicates take both --weights COLUMN and --replicate-weights with a pattern, such as "rw*"')
    if request.groups:
        flags = " and ".join(f"--{option}" for option in request.groups)
        raise DataError(f"replicate weights already hold the design; leave out {flags}")
    columns = tuple(j for j in names.matching(pattern) if j not in request.reserved)
    if len(columns) < 2:
        raise names.absent([pattern], None, " for two or more replicate weights")
    variance_scale(method, len(columns))
    return replace(request, groups={"cluster": None}, replicates=columns, replicate_method=method)


def _where(names: Names, options: ReadOptions) -> Iterator[Condition]:
    """Values of one column are alternatives, and each comparison stands alone."""
    wanted = defaultdict(list)
    for text in where_texts(options):
        # A column's own name may hold `=`, or end in `>`.
        parts = CONDITION.fullmatch(text)
        if pair := split_assignment(text, names.named) or (parts and parts[2] == "=" and (parts[1], parts[3])):
            wanted[names.one(pair[0], purpose=" to select rows by")].append(pair[1])
        elif parts:
            name, operator, value = parts.groups()
            if operator != "!=" and not (is_number(value) or _DATE.match(value)):
                raise DataError(f"--where {shown(text)}: {operator} takes a number, or a date such as 2020-01-31")
            yield Condition(names.one(name, purpose=" to select rows by"), operator, (value,))
        else:
            raise DataError(f"--where takes NAME=VALUE, or a comparison such as age>=18, not {shown(text)}")
    yield from (Condition(column, "=", tuple(values)) for column, values in wanted.items())


def where_texts(options: ReadOptions) -> list[str]:
    """The conditions as a command would give them."""
    listed = ((name, texts_of(values)) for name, values in (options.where or {}).items())
    return [text for name, values in listed for text in [f"{name}={value}" for value in values] or [str(name)]]


def _missing(names: Names, options: ReadOptions) -> tuple[frozenset[Key], dict[int, frozenset[Key]]]:
    everywhere, by_column = set[Key](MISSING_KEYS), defaultdict(set)
    if isinstance(options.na, Mapping):
        for name in options.na:
            if not names.matching(str(name)):
                raise names.absent([str(name)], None, " to mark missing values in")
    for text in na_texts(options):
        if pair := split_assignment(text, names.matching):
            for column in names.matching(pair[0]):
                by_column[column].add(key(pair[1]))
        else:
            everywhere.add(key(text))
            if "=" in text and is_number(text.rpartition("=")[2]):
                slip = names.absent([text.rpartition("=")[0].strip()], None, f" for --na {shown(text)} to act on")
                names.table.remarks.warn("unknown-column", str(slip).replace("\n  ", "; "))
    return frozenset(everywhere), {column: frozenset(keys) for column, keys in by_column.items()}


def na_texts(options: ReadOptions) -> list[str]:
    """The values of `na` as a command would give them."""
    if isinstance(options.na, Mapping):
        return [f"{name}={text}" for name, values in options.na.items() for text in texts_of(values)]
    return [] if options.na is None else list(texts_of(options.na))


def typed(word: str) -> str:
    """As it is typed in a command. Plain double quotes mean the same in sh, cmd and PowerShell."""
    if re.fullmatch(r"[\w./:=+-]+", word):
        return word
    if not re.search(r'["$`\\!%]', word):
        return printable(f'"{word}"')
    return printable(subprocess.list2cmdline([word]) if os.name == "nt" else shlex.quote(word))


def texts_of(given: object) -> tuple[str, ...]:
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(cell_of(value) or "" for value in values)


def _amounts(option: str, given: object) -> Floats:
    try:
        amounts = np.asarray(given, float)
    except (TypeError, ValueError):
        amounts = np.zeros(())
    if amounts.ndim != 1:
        raise DataError(f"`{option}` must be a column's name, or one number for each row")
    if not (good := np.isfinite(amounts) & (amounts >= 0)).all():
        row = int(good.argmin())
        raise DataError(f"`{option}` has {amounts[row]:g} for row {row + 1}; expected a number that is 0 or more")
    return amounts


def _identifiers(option: str, given: object) -> Column:
    if not is_column(given):
        raise DataError(f"`{option}` must be a column's name, or one value for each row")
    return encode_column(given)
