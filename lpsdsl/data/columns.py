"""Which column each variable reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from lpsdsl.data.cells import fold, shown
from lpsdsl.data.table import Remarks, Table
from lpsdsl.errors import DataError, Span, did_you_mean, some_of
from lpsdsl.schema import Declaration, Variable

# A variable and the position of its column; None for a hidden variable or an absent column.
Binding = tuple[Variable, int | None]

_MOST_COMPARED = 200


def declared_at(span: Span | None) -> str | None:
    return f"  declared at {span}\n{span.excerpt()}" if span else None


def _error(cause: str, span: Span | None, mend: str | None = None) -> DataError:
    return DataError("\n".join(filter(None, [cause, declared_at(span), mend and f"  {mend}"])))


def _fits(pattern: str, name: str) -> bool:
    """Only `*` is a wildcard."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


class Names:
    """Finds columns by name: as written if possible, and otherwise in any letter case and spacing."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = table.header.names
        self.exact: dict[str, list[int]] = defaultdict(list)
        self.folded: dict[str, list[int]] = defaultdict(list)
        for j, name in enumerate(self.names):
            self.exact[name].append(j)
            self.folded[fold(name)].append(j)
        for j, name in table.header.repeated:
            self.exact[name].append(j)

    def named(self, name: str) -> list[int]:
        return self.exact.get(name) or self.folded.get(fold(name), [])

    def matching(self, pattern: str) -> list[int]:
        if "*" not in pattern or pattern in self.exact:
            return self.named(pattern)
        fitting = [j for j, name in enumerate(self.names) if _fits(pattern, name)]
        return fitting or [j for j, name in enumerate(self.names) if _fits(fold(pattern), fold(name))]

    def one(self, name: str, span: Span | None = None, purpose: str = "") -> int:
        positions = self.named(name)
        if not positions:
            raise self.absent([name], span, purpose)
        if len(positions) > 1:
            places = " and ".join(str(j + 1) for j in positions[:4])
            cause = f"{self.table.name} has the column {shown(name)} more than once (columns {places})"
            raise _error(
                cause, span, f"name one of them as {shown(self.names[positions[0]])}, or give each a name of its own"
            )
        return positions[0]

    def absent(self, wanted: Sequence[str], span: Span | None, purpose: str = "") -> DataError:
        cause = f"{self.table.name} has no column {some_of(map(shown, wanted), 5)}{purpose}"
        if not self.table.header.named:
            return _error(cause, span, f"it has no header, so name a column by its number, 1 to {len(self.names)}")
        printable = [name for name in self.names if name.isprintable()]
        near = did_you_mean(wanted[0], printable) if len(wanted) == 1 else None
        listed = f"its columns are {some_of(map(shown, self.names), 12)}"
        return _error(cause, span, f"{listed}; {near}" if near else listed)


def resolve(
    table: Table, declarations: Sequence[Declaration], reserved: Collection[int], remarks: Remarks
) -> list[list[Binding]]:
    """Each declaration's variables with their columns. No `[*]` group takes a `reserved` column."""
    if not table.header.named:
        return _resolve_by_position(table, declarations, reserved)
    names = Names(table)
    wildcards = any(each.open_group or each.sources for each in declarations)
    spare = {*reserved, *(table.spare_columns() if wildcards else ())}
    bound: dict[int, list[Binding]] = {}
    taken: dict[int, Variable] = {}

    def vagueness(place: int) -> int:
        sources = declarations[place].sources
        takes_the_rest = declarations[place].open_group is not None and not sources
        return 2 if takes_the_rest else any("*" in pattern for pattern in sources)

    # A column that is asked for by name is not left to a wildcard, wherever that is declared.
    for place in sorted(range(len(declarations)), key=vagueness):
        bound[place] = _bind(declarations[place], names, spare | taken.keys(), remarks)
        for variable, column in bound[place]:
            if column is not None and taken.setdefault(column, variable) is not variable:
                cause = f"column {shown(variable.column)} is read by both {shown(taken[column].label)} and "
                raise _error(cause + shown(variable.label), variable.span)
    return _with_unique_labels([bound[place] for place in range(len(declarations))])


def _bind(declaration: Declaration, names: Names, claimed: set[int], remarks: Remarks) -> list[Binding]:
    members, span = list(declaration.members), declaration.span
    if declaration.role == "hidden":
        return [(member, None) for member in members]
    if declaration.open_group is None and not declaration.sources:
        return by_name(names, members)
    columns = _chosen(declaration, names, claimed, remarks)
    if declaration.open_group is not None:
        if not columns:
            raise _error(f"{names.table.name} has no column left for `{declaration.open_group}[*]`", span)
        members = [declaration.member(names.names[j], declaration.open_group, span) for j in columns]
    elif len(columns) != len(members):
        listed_columns = some_of(shown(names.names[j]) for j in columns)
        cause = f"{len(members)} variables are declared, but `from` finds {len(columns)} in {names.table.name}"
        raise _error(f"{cause}: {listed_columns}" if listed_columns else cause, span)
    return [(replace(member, column=names.names[j]), j) for member, j in zip(members, columns, strict=True)]


def _chosen(declaration: Declaration, names: Names, claimed: set[int], remarks: Remarks) -> list[int]:
    chosen = [] if declaration.sources else [j for j in range(len(names.names)) if j not in claimed]
    for pattern in declaration.sources:
        if not (positions := names.matching(pattern)):
            raise names.absent([pattern], declaration.span)
        literal = "*" not in pattern or pattern in names.exact
        chosen += [j for j in positions if j not in claimed or (literal and names.names[j] != "")]
    excluded = set()
    for pattern in declaration.excluded:
        excluded.update(positions := names.matching(pattern))
        if not positions:
            text = f"`except` names {shown(pattern)}, which is no column of {names.table.name}"
            if near := did_you_mean(pattern, filter(str.isprintable, names.names)):
                remarks.warn("unknown-column", f"{text}; {near}")
            else:
                remarks.note(text)
    columns = [j for j in dict.fromkeys(chosen) if j not in excluded]
    for j in columns:
        if not names.names[j]:
            cause = f"column {j + 1} of {names.table.name} has values but no name"
            raise _error(cause, declaration.span, 'name it, or leave it out with `except ""`')
        names.one(names.names[j], declaration.span)
    return columns


def by_name(names: Names, variables: Sequence[Variable], optional: Collection[str] = ()) -> list[Binding]:
    """The columns of variables that know their columns' names. Those of an `optional` role may be absent."""
    wanted = {i: v.column_name for i, v in enumerate(variables) if v.role != "hidden"}
    lacking = [i for i, name in wanted.items() if not names.named(name)]
    required = [i for i in lacking if variables[i].role not in optional]
    if required or (lacking and len(lacking) == len(wanted)):
        lacking = required or lacking
        raise names.absent([wanted[i] for i in lacking], variables[lacking[0]].span)
    columns = {i: names.one(name, variables[i].span) for i, name in wanted.items() if names.named(name)}
    readers: dict[int, int] = {}
    for i, column in columns.items():
        if (other := readers.setdefault(column, i)) != i:
            raise names.absent([wanted[other if wanted[i] in names.exact else i]], variables[i].span)
    return [(variable, columns.get(i)) for i, variable in enumerate(variables)]


def remark_on_absent(table: Table, bindings: Sequence[Binding], remarks: Remarks) -> None:
    """A column may be left out on purpose, to have it predicted, or only be misspelt."""
    absent = [v.column_name for v, column in bindings if column is None and v.role != "hidden"]
    if not absent:
        return
    remarks.note(f"not in the data, and so predicted: {some_of(map(shown, absent))}")
    taken = {column for _, column in bindings}
    unread = [name for j, name in enumerate(table.header.names) if j not in taken and name.isprintable()]
    for name in unread[:_MOST_COMPARED]:
        if near := did_you_mean(name, absent[:_MOST_COMPARED]):
            remarks.warn("unknown-column", f"the model has no column {shown(name)}, so it is ignored; {near}")
            return


def by_position(table: Table, variables: Sequence[Variable], reserved: Collection[int]) -> list[Binding]:
    """The columns of a table without names, in the order of declaration."""
    free = _free_columns(table, reserved)
    observed = [variable for variable in variables if variable.role != "hidden"]
    if len(observed) == len(free) + len(table.header.row_numbers):
        free = [j for j in range(len(table.header.names)) if j not in reserved]
    if len(free) != len(observed):
        raise DataError(
            f"{table.name} has {len(free):,} columns to read, but the model has {len(observed):,} variables "
            f"({some_of(shown(variable.label) for variable in observed)})\n"
            "  its columns have no names, so they must be the model's variables in the order of declaration"
        )
    columns = iter(free)
    return [(variable, None if variable.role == "hidden" else next(columns)) for variable in variables]


def _free_columns(table: Table, reserved: Collection[int]) -> list[int]:
    spare = {*reserved, *table.header.row_numbers}
    return [j for j in range(len(table.header.names)) if j not in spare]


def _resolve_by_position(
    table: Table, declarations: Sequence[Declaration], reserved: Collection[int]
) -> list[list[Binding]]:
    groups = [declaration for declaration in declarations if declaration.open_group is not None]
    if len(groups) > 1:
        cause = f"{table.name} has no column names, so its columns cannot be shared among several [*] groups"
        raise _error(cause, groups[1].span, "give the data a header, or give the arrays their sizes")
    fixed = sum(len(each.members) for each in declarations if each.role != "hidden")
    left = max(1, len(_free_columns(table, reserved)) - fixed)
    members = [each.members if each.open_group is None else _numbered(each, left) for each in declarations]
    bindings = iter(by_position(table, [variable for variables in members for variable in variables], reserved))
    bound = [[next(bindings) for _ in variables] for variables in members]
    for declaration, bound_here in zip(declarations, bound, strict=True):
        _refuse_choice_of_columns(table, declaration, bound_here)
    return _with_unique_labels(bound)


def _numbered(declaration: Declaration, count: int) -> list[Variable]:
    name = declaration.open_group or ""
    stem = f"{name}_" if name[-1].isdigit() else name
    return [declaration.member(f"{stem}{number}", name, declaration.span) for number in range(1, count + 1)]


def _refuse_choice_of_columns(table: Table, declaration: Declaration, bindings: list[Binding]) -> None:
    """Without names, `from` and `except` cannot act. That is harmless only if they ask for no other columns."""
    labels = [variable.label for variable, _ in bindings]
    numbers = [table.header.names[column] for _, column in bindings if column is not None]

    def meant_by(pattern: str) -> list[int]:
        fitting = (_fits(pattern, label) if "*" in pattern else pattern == label for label in labels)
        return [i for i, fits in enumerate(fitting) if fits or pattern == numbers[i]]

    for pattern in declaration.excluded:
        if (declaration.open_group is not None and meant_by(pattern)) or pattern in numbers:
            cause = f"the data has no column names, so `except` cannot leave out {shown(pattern)}"
            raise _error(cause, declaration.span, "give the data a header, or remove the column")
    picks_columns = declaration.open_group is not None or set(declaration.sources) & set(table.header.names)
    chosen = dict.fromkeys(i for pattern in declaration.sources for i in meant_by(pattern))
    if declaration.sources and picks_columns and list(chosen) != list(range(len(labels))):
        cause = f"the data has no column names, so `from` cannot pick {some_of(map(shown, declaration.sources))}"
        mend = (
            "give the data a header, or drop `from`: the columns then go to the variables in the order of declaration"
        )
        raise _error(cause, declaration.span, mend)


def _with_unique_labels(bound: list[list[Binding]]) -> list[list[Binding]]:
    seen: dict[str, Variable] = {}
    for bindings in bound:
        for variable, _ in bindings:
            if seen.setdefault(variable.label, variable) is not variable:
                cause = f"{shown(variable.label)} is both a column in a [*] group and another variable's label"
                raise _error(cause, variable.span, "rename the variable, or leave the column out with `except`")
    return bound
