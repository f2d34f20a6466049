"""Builds syntax nodes as the parser reduces the grammar's rules. It checks nothing."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lark import Token, Transformer

from lpsdsl.language import syntax

Parts = list[Any]

_ESCAPE = re.compile(r'\\(["\\ntr]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|U00(?:0[1-9a-fA-F]|10)[0-9a-fA-F]{4})')
_SHORT_ESCAPES = {'"': '"', "\\": "\\", "n": "\n", "t": "\t", "r": "\r"}


def stretch(*parts: Any) -> tuple[int, int]:
    """The offsets from the start of the first token or node to the end of the last, which may stand in a list."""
    first, last = parts[0], parts[-1]
    if last is None or isinstance(last, tuple):
        return stretch(*parts[:-1], *(last or ()))
    start = first.start if isinstance(first, syntax.Node) else first.start_pos
    return start, last.end if isinstance(last, syntax.Node) else last.end_pos


def _nodes(parts: Parts) -> tuple[Any, ...]:
    return tuple(part for part in parts if not isinstance(part, Token))


def _symbols(parts: Parts) -> tuple[str, ...]:
    return tuple(str(part) for part in parts if isinstance(part, Token))


def _node_of(kind: type[syntax.Node]) -> Callable[[Any, Parts], syntax.Node]:
    """For a rule whose parts, but for its tokens, are the fields of this kind of node."""
    return lambda _, parts: kind(*stretch(*parts), *_nodes(parts))


class TreeBuilder(Transformer[Token, Any]):
    const = _node_of(syntax.Const)
    term = _node_of(syntax.Term)
    require = _node_of(syntax.Require)
    prior = _node_of(syntax.PriorOn)
    fix = _node_of(syntax.Fix)
    target = _node_of(syntax.FixTarget)
    key = _node_of(syntax.Key)
    filter = _node_of(syntax.Filter)
    range = _node_of(syntax.Range)
    power = _node_of(syntax.Power)
    subscript = _node_of(syntax.Subscript)

    def _listed(self, parts: Parts) -> tuple[Any, ...]:
        return _nodes(parts)

    declarators = axes = indices = names = targets = keys = clauses = expressions = _listed

    def name(self, parts: Parts) -> syntax.Name:
        return syntax.Name(*stretch(*parts), str(parts[0]))

    def number(self, parts: Parts) -> syntax.Number:
        return syntax.Number(*stretch(*parts), str(parts[0]))

    def text(self, parts: Parts) -> syntax.Text:
        text = _ESCAPE.sub(lambda m: _SHORT_ESCAPES.get(m[1]) or chr(int(m[1][1:], 16)), parts[0][1:-1])
        return syntax.Text(*stretch(*parts), text)

    def parenthesised(self, parts: Parts) -> syntax.Node:
        return replace(parts[1], start=parts[0].start_pos, end=parts[2].end_pos)

    def call(self, parts: Parts) -> syntax.Call | syntax.Lagged:
        if parts[0].text == "lag" and len(arguments := list(parts[2] or ())) in (1, 2) and not parts[3]:
            return syntax.Lagged(*stretch(*parts), arguments[0], [*arguments, None][1])
        return syntax.Call(*stretch(*parts), parts[0], parts[2] or (), parts[3])

    def braces(self, parts: Parts) -> syntax.Braces:
        return syntax.Braces(*stretch(*parts), _nodes(parts))

    def signed(self, parts: Parts) -> syntax.Sum:
        return syntax.Sum(*stretch(*parts), _symbols(parts), _nodes(parts))

    def sum(self, parts: Parts) -> syntax.Sum:
        return syntax.Sum(*stretch(*parts), ("+", *_symbols(parts)), _nodes(parts))

    def product(self, parts: Parts) -> syntax.Product:
        return syntax.Product(*stretch(*parts), ("*", *_symbols(parts)), _nodes(parts))

    def comparison(self, parts: Parts) -> syntax.Comparison:
        return syntax.Comparison(*stretch(*parts), str(parts[1]), parts[0], parts[2])

    def _logic(self, parts: Parts) -> syntax.Logic:
        return syntax.Logic(*stretch(*parts), _symbols(parts)[0], _nodes(parts))

    expression = conjunction = negation = _logic

    def binder(self, parts: Parts) -> syntax.Binder:
        names = _nodes(parts[:-2])
        separators = _symbols(parts[:-2]) or (",",) * (len(names) - 1)
        return syntax.Binder(*stretch(*parts), names, separators, parts[-1])

    def time(self, parts: Parts) -> syntax.TimeOn:
        words = tuple(syntax.Node(*stretch(part)) if isinstance(part, Token) else part for part in parts[1:])
        return syntax.TimeOn(*stretch(*parts), words)

    def declarator(self, parts: Parts) -> syntax.Declarator:
        name, axes = parts
        return syntax.Declarator(*stretch(name), name, axes or (), is_open=axes == ())

    def declaration(self, parts: Parts) -> syntax.Variables:
        role, declarators, domain, spelling, *clauses = parts
        lists = (
            _nodes([item for clause in clauses if clause.data == kind for item in clause.children])
            for kind in ("sources", "exclusions", "gaps", "unanswered")
        )
        return syntax.Variables(*stretch(role, domain, spelling), role.value, declarators, domain, spelling, *lists)

    def cell(self, parts: Parts) -> tuple[syntax.Node, str, syntax.Node]:
        return parts[0], parts[1].value, parts[2]
