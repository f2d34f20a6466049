"""Builds syntax nodes as the parser reduces the grammar's rules. It checks nothing."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from lark import Token, Transformer

from lpsdsl.language import syntax

Parts = list[Any]

_ESCAPE = re.compile(r'\\(["\\ntr]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|U00(?:0[1-9a-fA-F]|10)[0-9a-fA-F]{4})')
_SHORT_ESCAPES = {'"': '"', "\\": "\\", "n": "\n", "t": "\t", "r": "\r"}


def stretch(first: Any, last: Any) -> tuple[int, int]:
    """The offsets from the start of one token or node to the end of another."""
    start = first.start if isinstance(first, syntax.Node) else first.start_pos
    return start, last.end if isinstance(last, syntax.Node) else last.end_pos


def _nodes(parts: Parts) -> tuple[Any, ...]:
    return tuple(part for part in parts if not isinstance(part, Token))


def _symbols(parts: Parts) -> tuple[str, ...]:
    return tuple(str(part) for part in parts if isinstance(part, Token))


class TreeBuilder(Transformer[Token, Any]):
    def _listed(self, parts: Parts) -> tuple[Any, ...]:
        return _nodes(parts)

    declarators = axes = indices = names = targets = keys = clauses = expressions = _listed

    def name(self, parts: Parts) -> syntax.Name:
        return syntax.Name(*stretch(parts[0], parts[0]), str(parts[0]))

    def number(self, parts: Parts) -> syntax.Number:
        return syntax.Number(*stretch(parts[0], parts[0]), str(parts[0]))

    def text(self, parts: Parts) -> syntax.Text:
        text = _ESCAPE.sub(lambda m: _SHORT_ESCAPES.get(m[1]) or chr(int(m[1][1:], 16)), parts[0][1:-1])
        return syntax.Text(*stretch(parts[0], parts[0]), text)

    def parenthesised(self, parts: Parts) -> syntax.Node:
        return replace(parts[1], start=parts[0].start_pos, end=parts[2].end_pos)

    def subscript(self, parts: Parts) -> syntax.Subscript:
        return syntax.Subscript(*stretch(parts[0], parts[-1]), parts[0], parts[2])

    def call(self, parts: Parts) -> syntax.Call | syntax.Lagged:
        if parts[0].text == "lag" and len(arguments := list(parts[2] or ())) in (1, 2) and not parts[3]:
            return syntax.Lagged(*stretch(parts[0], parts[-1]), arguments[0], [*arguments, None][1])
        return syntax.Call(*stretch(parts[0], parts[-1]), parts[0], parts[2] or (), parts[3])

    def braces(self, parts: Parts) -> syntax.Braces:
        return syntax.Braces(*stretch(parts[0], parts[-1]), _nodes(parts))

    def signed(self, parts: Parts) -> syntax.Sum:
        return syntax.Sum(*stretch(*parts), _symbols(parts), _nodes(parts))

    def sum(self, parts: Parts) -> syntax.Sum:
        return syntax.Sum(*stretch(parts[0], parts[-1]), ("+", *_symbols(parts)), _nodes(parts))

    def product(self, parts: Parts) -> syntax.Product:
        return syntax.Product(*stretch(parts[0], parts[-1]), ("*", *_symbols(parts)), _nodes(parts))

    def power(self, parts: Parts) -> syntax.Power:
        return syntax.Power(*stretch(*parts), *parts)

    def comparison(self, parts: Parts) -> syntax.Comparison:
        return syntax.Comparison(*stretch(parts[0], parts[2]), str(parts[1]), parts[0], parts[2])

    def _logic(self, parts: Parts) -> syntax.Logic:
        return syntax.Logic(*stretch(parts[0], parts[-1]), _symbols(parts)[0], _nodes(parts))

    expression = conjunction = negation = _logic

    def range(self, parts: Parts) -> syntax.Range:
        return syntax.Range(*stretch(*parts), *parts)

    def binder(self, parts: Parts) -> syntax.Binder:
        names = _nodes(parts[:-2])
        separators = _symbols(parts[:-2]) or (",",) * (len(names) - 1)
        return syntax.Binder(*stretch(parts[0], parts[-1]), names, separators, parts[-1])

    def filter(self, parts: Parts) -> syntax.Filter:
        return syntax.Filter(*stretch(parts[0], parts[0]), parts[0])

    def const(self, parts: Parts) -> syntax.Const:
        return syntax.Const(*stretch(parts[0], parts[2]), parts[1], parts[2])

    def time(self, parts: Parts) -> syntax.TimeOn:
        words = tuple(syntax.Node(*stretch(part, part)) if isinstance(part, Token) else part for part in parts[1:])
        return syntax.TimeOn(*stretch(parts[0], parts[-1]), words)

    def declarator(self, parts: Parts) -> syntax.Declarator:
        name, axes = parts
        return syntax.Declarator(*stretch(name, name), name, axes or (), is_open=axes == ())

    def declaration(self, parts: Parts) -> syntax.Variables:
        role, declarators, domain, spelling, *clauses = parts
        lists = (
            _nodes([item for clause in clauses if clause.data == kind for item in clause.children])
            for kind in ("sources", "exclusions", "gaps", "unanswered")
        )
        return syntax.Variables(*stretch(role, spelling or domain), role.value, declarators, domain, spelling, *lists)

    def cell(self, parts: Parts) -> tuple[syntax.Node, str, syntax.Node]:
        return parts[0], parts[1].value, parts[2]

    def term(self, parts: Parts) -> syntax.Term:
        keyword, name, indices, items, clauses = parts
        return syntax.Term(*stretch(keyword, (clauses or items)[-1]), name, indices or (), items, clauses)

    def require(self, parts: Parts) -> syntax.Require:
        keyword, condition, clauses = parts
        return syntax.Require(*stretch(keyword, clauses[-1] if clauses else condition), condition, clauses)

    def prior(self, parts: Parts) -> syntax.PriorOn:
        return syntax.PriorOn(*stretch(parts[0], parts[2]), parts[1], parts[2])

    def key(self, parts: Parts) -> syntax.Key:
        return syntax.Key(*stretch(parts[0], parts[1] or parts[0]), *parts)

    def target(self, parts: Parts) -> syntax.FixTarget:
        return syntax.FixTarget(*stretch(parts[0], parts[-1] or parts[0]), parts[0], parts[2] or ())

    def fix(self, parts: Parts) -> syntax.Fix:
        return syntax.Fix(*stretch(parts[0], parts[2]), parts[1], parts[2])
