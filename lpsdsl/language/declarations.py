"""`const`, `visible`, `hidden` and `given` statements → names and Declarations."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product

from lpsdsl.errors import Mistake, printable, some_of
from lpsdsl.language import syntax
from lpsdsl.language.domains import read_domain, read_missing
from lpsdsl.language.mistakes import MistakeLog, for_all, nearest, rejection, shortened
from lpsdsl.language.numbers import ONCE, evaluate, whole
from lpsdsl.language.program import Constant, Group, Namespace, names_its_columns
from lpsdsl.schema import Declaration, Variable
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.limits import check_at_most
from lpsdsl.symbolic.names import spelled


def read_declarations(
    statements: Sequence[syntax.Statement], overrides: Mapping[str, float], names: Namespace, log: MistakeLog
) -> tuple[Declaration, ...]:
    """Enter every constant and variable in `names`."""
    for statement in statements:
        for name in _introduced(statement):
            names.declared.setdefault(name.text, name)
    reader = _Reader(names)
    for statement in statements:
        if log.is_full or not isinstance(statement, syntax.Const | syntax.Variables):
            continue
        with log.attempt(statement):
            for_all(_introduced(statement), reader.check_new)
            if isinstance(statement, syntax.Variables):
                reader.declare(statement)
            else:
                value = float(evaluate(statement.value, names))
                name = statement.name
                names.meanings[name.text] = Constant(overrides.get(name.text, value), statement.end)
        names.lost.update(name.text for name in _introduced(statement) if name.text not in names.meanings)

    constants = [statement.name.text for statement in statements if isinstance(statement, syntax.Const)]
    for key in overrides:
        if key not in constants and key not in names.lost:
            listed = f"its constants are {some_of(constants)}" if constants else "it declares none"
            cause = f"{names.source.file} has no constant `{shortened(printable(key))}` to set"
            log.include(Mistake(cause, mend=nearest(key, constants) or listed))
    return tuple(reader.declarations)


def repeated_labels(variables: Sequence[Variable]) -> list[Mistake]:
    """One mistake for each pair of groups that share a label."""
    seen: dict[str, int] = {}
    mistakes: dict[tuple[str, str], Mistake] = {}
    for position, variable in enumerate(variables):
        first = seen.setdefault(variable.label, position)
        if first != position and (groups := (variables[first].group, variable.group)) not in mistakes:
            label = shortened(spelled(variable.label))
            cause = f"`{groups[0]}` and `{groups[1]}` both give a variable the label `{label}`"
            mend = "labels name the weights, so they must differ: rename one, or leave the column out"
            mistakes[groups] = Mistake(cause, variable.span, mend)
    return list(mistakes.values())


def _introduced(statement: syntax.Statement) -> list[syntax.Name]:
    if isinstance(statement, syntax.Variables):
        return [declarator.name for declarator in statement.declarators]
    return [statement.name] if isinstance(statement, syntax.Const) else []


class _Reader:
    def __init__(self, names: Namespace) -> None:
        self._names = names
        self.declarations: list[Declaration] = []
        self._variables = 0
        self._states = 0
        self._takes_the_rest: str | None = None

    def check_new(self, name: syntax.Name) -> None:
        first = self._names.declared[name.text]
        if first is not name:
            line = self._names.source.span(first).line
            raise rejection(f"`{name.text}` is already declared, on line {line}", name)

    def declare(self, statement: syntax.Variables) -> None:
        domain = read_domain(statement, self._names)
        groups = for_all(statement.declarators, lambda declarator: self._group(declarator, statement))
        count = sum(math.prod(map(len, group.axes)) for group in groups if not group.is_open)
        check_at_most(limits.MAX_VARIABLES, self._variables + count, "variables")
        check_at_most(limits.MAX_STATES, self._states + count * domain.size, "levels over all variables")
        self._check_columns(statement)

        span = self._names.source.span(statement)
        sources, excluded = (tuple(x.text for x in xs) for xs in (statement.sources, statement.excluded))
        missing, declarations = read_missing(statement, domain), []
        pairs = zip(groups, statement.declarators, strict=True)
        for open_group, run in groupby(pairs, lambda pair: pair[0].name if pair[0].is_open else None):
            declared = Declaration(statement.role, domain, span, (), open_group, sources, excluded, *missing)
            members = () if open_group else tuple(v for g, d in run for v in self._members(g, d, declared))
            declarations.append(replace(declared, members=members))
        if count and names_its_columns(declarations[0]) and len(sources) != count:
            place = syntax.Node(statement.sources[0].start, statement.sources[-1].end)
            cause = f"`from` must name one column for each variable: {count:,}, not {len(sources):,}"
            raise rejection(cause, place)

        self.declarations += declarations
        self._variables += count
        self._states += count * domain.size
        self._names.meanings.update({group.name: group for group in groups})

    def _group(self, declarator: syntax.Declarator, statement: syntax.Variables) -> Group:
        check_at_most(limits.MAX_RANK, len(declarator.axes), "axes")
        axes = tuple(for_all(declarator.axes, self._axis))
        return Group(declarator.name.text, axes, declarator.is_open, statement.end)

    def _axis(self, node: syntax.Node) -> range:
        if isinstance(node, syntax.Range):
            low, high = (int(whole(end, self._names, ONCE, "an index")) for end in (node.low, node.high))
        else:
            low, high = 1, int(whole(node, self._names, ONCE, "a size"))
        if high < low:
            raise rejection(f"an array needs at least one variable, but {low}..{high} is empty", node)
        return range(low, high + 1)

    def _check_columns(self, statement: syntax.Variables) -> None:
        patterns = statement.sources + statement.excluded
        if statement.role == "hidden" and patterns:
            raise rejection("a hidden variable reads no column", patterns[0], "leave out `from` and `except`")
        if statement.excluded and not statement.sources and not any(d.is_open for d in statement.declarators):
            mend = "it leaves columns out of a [*] group or of a `from` list"
            raise rejection("`except` cannot remove a variable that is declared", statement.excluded[0], mend)
        for declarator in statement.declarators:
            name = declarator.name.text
            if not declarator.is_open:
                continue
            if statement.role == "hidden":
                mend = f"give it a size, as in {name}[4]"
                raise rejection("a hidden array has no columns to take its size from", declarator, mend)
            if patterns and len(statement.declarators) > 1:
                cause = f"with `from` or `except`, `{name}[*]` needs a statement of its own"
                raise rejection(cause, declarator)
            if not statement.sources:
                if self._takes_the_rest:
                    cause = f"`{self._takes_the_rest}[*]` already takes all the remaining columns"
                    apart = "declare it in a statement of its own, and " * (len(statement.declarators) > 1)
                    raise rejection(cause, declarator, f'{apart}say which columns are meant: from "{name}*"')
                self._takes_the_rest = name

    def _members(self, group: Group, declarator: syntax.Declarator, declared: Declaration) -> list[Variable]:
        span = self._names.source.span(declarator)
        stem = f"{group.name}_" if group.axes and group.name[-1].isdigit() else group.name
        return [declared.member(stem + "_".join(map(str, index)), group.name, span) for index in product(*group.axes)]
