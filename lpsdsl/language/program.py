"""A parsed model that has not yet met its data."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from lpsdsl.errors import Mistake, ModelError
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import Rejection, Source, nearest, rejection
from lpsdsl.schema import Declaration, Time, Variable


@dataclass(frozen=True)
class Constant:
    value: float
    declared_at: int


@dataclass(frozen=True)
class Group:
    """A declared name of variables. A scalar has no axes; those of a `[*]` group come with the data."""

    name: str
    axes: tuple[range, ...]
    is_open: bool
    declared_at: int
    # For `lag(name, steps)`.
    steps: int = 0

    @property
    def is_array(self) -> bool:
        return self.is_open or bool(self.axes)


@dataclass
class Namespace:
    """The constants and variables of a model.

    `lost` names belong to statements that were refused. `open_sizes` are those of the `[*]` groups, once known.
    `indices` are those of the loops around a name.
    """

    source: Source
    meanings: dict[str, Constant | Group] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)
    declared: dict[str, syntax.Name] = field(default_factory=dict)
    open_sizes: Mapping[str, int] = field(default_factory=dict)

    def visible_at(self, name: syntax.Name) -> Constant | Group | None:
        meaning = self.meanings.get(name.text)
        return meaning if meaning and meaning.declared_at <= name.start else None

    def lookup(self, name: syntax.Name, indices: Collection[str]) -> Constant | Group:
        if meaning := self.visible_at(name):
            return meaning
        if name.text in self.lost:
            raise Rejection
        if name.text in self.declared:
            line = self.source.span(self.declared[name.text]).line
            raise rejection(f"`{name.text}` is used before it is declared", name, f"see line {line}")
        raise rejection(f"unknown name `{self.source.quote(name)}`", name, self._mend(name.text, indices))

    def constant(self, name: syntax.Name, indices: Collection[str]) -> float:
        meaning = self.lookup(name, indices)
        if isinstance(meaning, Group):
            raise rejection(f"`{name.text}` is a variable, but a number is needed here", name)
        return meaning.value

    def size(self, call: syntax.Call, indices: Collection[str]) -> int:
        name = call.arguments[0] if len(call.arguments) == 1 and not call.clauses else None
        group = self.lookup(name, indices) if isinstance(name, syntax.Name) and name.text not in indices else None
        if not isinstance(group, Group) or not group.is_array:
            raise rejection("`size` takes the name of an array", name or call, "for example: size(x)")
        if not group.is_open:
            return math.prod(map(len, group.axes))
        if group.name not in self.open_sizes:
            cause = f"the size of `{group.name}[*]` comes from the data, which is read after constants and declarations"
            raise rejection(cause, call, "use it in `term`, `require`, `prior` and `fix` only")
        return self.open_sizes[group.name]

    def _mend(self, word: str, indices: Collection[str]) -> str | None:
        groups = [meaning for meaning in self.meanings.values() if isinstance(meaning, Group)]
        for group in groups:
            if group.axes and word.startswith(group.name):
                tail = word.removeprefix(group.name).removeprefix("_")
                if re.fullmatch(r"[0-9]{1,9}(_[0-9]{1,9})*", tail):
                    return f"did you mean `{group.name}[{tail.replace('_', ', ')}]`?"
        if near := nearest(word, [*indices, *self.declared]):
            return near
        if len(word) > 1 and (group_name := next((g.name for g in groups if g.is_open), None)):
            return f'a column of `{group_name}[*]` is written {group_name}["{word[:60]}"]'
        return None


@dataclass(frozen=True, eq=False)
class Program:
    """A model whose syntax and declarations are sound. `constants` are the overrides it was parsed with."""

    text: str
    file: str
    constants: Mapping[str, float]
    declarations: tuple[Declaration, ...]
    statements: tuple[syntax.Term | syntax.Require | syntax.PriorOn | syntax.Fix, ...] = field(repr=False)
    names: Namespace = field(repr=False)

    @property
    def source(self) -> Source:
        return self.names.source

    @property
    def time(self) -> Time | None:
        return next((declaration.time for declaration in self.declarations), None)

    @property
    def needs_data(self) -> bool:
        return any(map(needs_data, self.declarations))


def needs_data(declaration: Declaration) -> bool:
    return declaration.open_group is not None or awaits_levels(declaration)


def awaits_levels(declaration: Declaration) -> bool:
    return declaration.domain.kind == "categorical" and not declaration.domain.levels


def declared_variables(program: Program) -> tuple[Variable, ...]:
    """The variables of a model that needs no data. A column that only a header can tell is None."""
    waiting = [_give_data(declaration) for declaration in program.declarations if needs_data(declaration)]
    if waiting:
        raise ModelError(*waiting)
    return tuple(variable for declaration in program.declarations for variable in _with_columns(declaration))


def names_its_columns(declaration: Declaration) -> bool:
    """Whether `from` lists the columns outright."""
    return bool(declaration.sources) and not declaration.excluded and "*" not in "".join(declaration.sources)


def _with_columns(declaration: Declaration) -> tuple[Variable, ...]:
    if names_its_columns(declaration):
        pairs = zip(declaration.members, declaration.sources, strict=True)
        return tuple(replace(member, column=column) for member, column in pairs)
    if declaration.sources:
        return tuple(replace(member, column=None) for member in declaration.members)
    return declaration.members


def _give_data(declaration: Declaration) -> Mistake:
    if group := declaration.open_group:
        cause, other = f"`{group}[*]` takes its variables from the data", f"a size, as in {group}[10]"
    else:
        word, example = ("categorical", "{red, green}") if declaration.domain.has_reference else ("potts", "potts(4)")
        cause, other = f"`{word}` takes its levels from the data", f"the levels, as in {example}"
    return Mistake(f"{cause}, and there is none", declaration.span, f"give the data, or state {other}")
