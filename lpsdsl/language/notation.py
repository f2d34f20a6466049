"""Typesets a `term` statement as indexed sums, and the condition of a `require`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from lpsdsl.language import generators, syntax
from lpsdsl.language.numbers import evaluate
from lpsdsl.language.program import Constant, Group, Namespace
from lpsdsl.symbolic.names import is_number, quoted, spelled
from lpsdsl.symbolic.typesetting import UNIT_INDEX, Plain, Summand

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_LONGEST_WRITTEN_PRODUCT = 4


@dataclass(frozen=True, eq=False)
class TermNotation:
    term: syntax.Term
    names: Namespace
    hidden_groups: frozenset[str]

    def summands(self, style: Plain) -> list[Summand]:
        writer = _Writer(self.names, style, {})
        term = self.term
        if term.clauses:
            return [self._summand(writer, term.items[0], term.indices, term.clauses)]
        summands = []
        for place, item in enumerate(term.items, 1):
            if isinstance(item, syntax.Call) and generators.is_generator(item):
                if loop := writer.as_loop(item):
                    summands.append(self._summand(writer, *loop))
                    continue
                ranges, subset, product = writer.over_subsets(item)
                weight = style.subscript(style.name(term.name.text), [subset])
                summands.append(Summand(ranges, weight, product, self._holds_hidden(item)))
                continue
            keys = syntax.factors(item)
            if not all(writer.is_variable(key) for key in keys) or len(set(map(writer.text, keys))) < len(keys):
                keys = [syntax.Number(0, 0, str(place))]
            summands.append(self._summand(writer, item, keys if len(term.items) > 1 else (), ()))
        return summands

    def _holds_hidden(self, *nodes: syntax.Node) -> bool:
        parts = [part for node in nodes for part in syntax.walk(node)]
        lagged = [part.subject for part in parts if isinstance(part, syntax.Lagged)]
        words = {part.text for part in parts if isinstance(part, syntax.Name) and part not in lagged}
        return bool(self.hidden_groups) and ("edges" in words or not words.isdisjoint(self.hidden_groups))

    def _summand(
        self, writer: _Writer, body: syntax.Node, keys: Sequence[syntax.Node], clauses: Sequence[syntax.Node]
    ) -> Summand:
        weight, ranges = writer.weight(self.term.name, keys), tuple(map(writer.text, clauses))
        hidden = self._holds_hidden(body, *clauses)
        field = self._field(writer, body, keys, clauses) if hidden else None
        return Summand(ranges, weight, writer.text(body, _PRODUCT), hidden, field)

    def _field(
        self, writer: _Writer, body: syntax.Node, keys: Sequence[syntax.Node], clauses: Sequence[syntax.Node]
    ) -> tuple[str, str] | None:
        """`Summand.field`, or None where the body is not one hidden unit times observed factors."""
        factors = syntax.factors(body)
        unit = next((factor for factor in factors if self._holds_hidden(factor)), None)
        factors, clauses = [factor for factor in factors if factor is not unit], list(clauses)
        match unit:
            case syntax.Name(text=group) if group in self.hidden_groups:
                pass
            case syntax.Subscript(name=syntax.Name(text=group), indices=(syntax.Name(text=index),)):
                binding = [clause for clause in clauses if index in syntax.words_in(clause)]
                match binding:
                    case [syntax.Binder(names=(_,), source=syntax.Name(text=source))] if source == group:
                        clauses.remove(binding[0])
                    case _:
                        return None
                if UNIT_INDEX in self.names.meanings:
                    return None
                swapped = {UNIT_INDEX: index} if any(_binds(x, UNIT_INDEX) for x in [body, *clauses]) else {}
                writer = replace(writer, renamed={**swapped, index: UNIT_INDEX})
            case _:
                return None
        if self._holds_hidden(*factors, *clauses):
            return None
        product = [writer.weight(self.term.name, keys), *(writer.text(x, _PRODUCT) for x in factors)]
        style = writer.style
        return group, style.over("sum", [writer.text(clause) for clause in clauses], style.times.join(product))


@dataclass(frozen=True, eq=False)
class RequireNotation:
    statement: syntax.Require
    names: Namespace

    def condition(self, style: Plain) -> str:
        writer = _Writer(self.names, style, {})
        ranges = ", ".join(map(writer.text, self.statement.clauses))
        return writer.condition(self.statement.condition) + (style.words("  for ") + ranges if ranges else "")


def _binds(node: syntax.Node, index: str) -> bool:
    binders = (part for part in syntax.walk(node) if isinstance(part, syntax.Binder))
    return any(name.text == index for binder in binders for name in binder.names)


@dataclass(frozen=True)
class _Writer:
    names: Namespace
    style: Plain
    renamed: Mapping[str, str]

    def is_variable(self, node: syntax.Node) -> bool:
        if isinstance(node, syntax.Lagged):
            return not isinstance(node.subject, syntax.Braces)
        return isinstance(node, syntax.Subscript) or isinstance(self._meaning(node), Group)

    def _meaning(self, node: syntax.Node) -> Constant | Group | None:
        node = node.subject if isinstance(node, syntax.Lagged) else node
        return self.names.visible_at(node) if isinstance(node, syntax.Name) else None

    def _is_array(self, node: syntax.Node) -> bool:
        meaning = self._meaning(node)
        return isinstance(meaning, Group) and meaning.is_array

    def weight(self, family: syntax.Name, keys: Sequence[syntax.Node]) -> str:
        return self.style.subscript(self.style.name(family.text), [self.text(key) for key in keys])

    def _letters(self, wanted: str) -> list[syntax.Name]:
        free = (letter + "_" * extra for extra in range(4) for letter in wanted)
        return [syntax.Name(0, 0, letter) for letter in free if letter not in self.names.meanings]

    def _order(self, call: syntax.Call) -> tuple[int, Sequence[syntax.Node]]:
        """How many variables each product has (0 for any number), and the arguments that list them."""
        if call.name.text == "order":
            return int(evaluate(call.arguments[0], self.names)), call.arguments[1:]
        return {"each": 1, "all": 0}.get(call.name.text, 2), call.arguments

    def as_loop(self, call: syntax.Call) -> tuple[syntax.Node, list[syntax.Node], list[syntax.Node]] | None:
        """A generator of short products as a loop: the product, the weight's indices, and the clauses."""
        kind, (size, arguments) = call.name.text, self._order(call)
        positions, variables = self._letters("ijlmnpqr"), self._letters("uvwyzdet")
        if not 0 < size <= min(_LONGEST_WRITTEN_PRODUCT, len(positions), len(variables)):
            return None
        whole = arguments[0] if len(arguments) == 1 else syntax.Braces(0, 0, tuple(arguments))
        sides = list(arguments) if kind == "cross" else [whole] * size
        keys: list[syntax.Node] = []
        factors: list[syntax.Node] = []
        clauses: list[syntax.Node] = []
        for side in sides:
            if isinstance(side, syntax.Name) and self._is_array(side):
                keys.append(index := positions.pop(0))
                factors.append(syntax.Subscript(0, 0, side, (index,)))
            elif isinstance(side, syntax.Lagged) and isinstance(side.subject, syntax.Name) and self._is_array(side):
                keys.append(index := positions.pop(0))
                factors.append(replace(side, subject=syntax.Subscript(0, 0, side.subject, (index,))))
                side = side.subject
            elif self.is_variable(side):
                keys.append(side)
                factors.append(side)
                continue
            else:
                keys.append(index := variables.pop(0))
                factors.append(index)
            clauses.append(syntax.Binder(0, 0, (index,), (), side))
        indices = tuple(key for key in keys if isinstance(key, syntax.Name))
        if kind in ("grid", "torus", "edges") or (kind == "cross" and _overlap(*sides)):
            if len(clauses) < 2:
                return None
            clauses = [syntax.Binder(0, 0, indices, (",",), call)]
        elif kind != "cross" and size > 1:
            clauses = [syntax.Binder(0, 0, indices, ("<",) * (size - 1), whole)]
        return syntax.Product(0, 0, ("*",) * size, tuple(factors)), keys, clauses

    def over_subsets(self, call: syntax.Call) -> tuple[tuple[str, ...], str, str]:
        """Any generator as a sum over sets: its ranges, the set's name, and the product over it."""
        style = self.style
        subset, member = (style.name(next((x.text for x in self._letters(s)), s[0])) for s in ("STABC", "vuwz"))
        product = style.over("prod", [member + style.sign("in") + subset], member)
        return (subset + style.sign("in") + self.text(call),), subset, product

    def text(self, node: syntax.Node, context: int = _SUM) -> str:
        """The node, in parentheses if it binds more loosely than its context."""
        text, binding = self._text(node)
        return self.style.parenthesised(text) if binding < context else text

    def _text(self, node: syntax.Node) -> tuple[str, int]:
        style = self.style
        match node:
            case syntax.Number():
                return self._number(float(node.text))
            case syntax.Text():
                # Without its quotes, "1" would pass for a value or a position.
                return style.words(quoted(node.text) if is_number(node.text) else spelled(node.text)), _ATOM
            case syntax.Name():
                if isinstance(meaning := self._meaning(node), Constant):
                    return self._number(meaning.value)
                return style.name(self.renamed.get(node.text, node.text)), _ATOM
            case syntax.Subscript():
                return style.subscript(self.text(node.name), [self.text(i) for i in node.indices]), _ATOM
            case syntax.Lagged():
                return style.function("lag", ", ".join(map(self.text, filter(None, [node.subject, node.steps])))), _ATOM
            case syntax.Braces():
                return style.braces([self.text(item) for item in node.items]), _ATOM
            case syntax.Sum():
                signs = [node.operators[0].strip("+"), *map(style.sign, node.operators[1:])]
                return "".join(s + self.text(x, _PRODUCT) for s, x in zip(signs, node.operands, strict=True)), _SUM
            case syntax.Product():
                return self._product(node), _SUM if node.operators[-1] == "%" else _PRODUCT
            case syntax.Power():
                return style.power(self.text(node.base, _ATOM), self.text(node.exponent, _ATOM)), _POWER
            case syntax.Comparison() | syntax.Logic():
                return style.indicator(self.condition(node)), _ATOM
            case syntax.Filter():
                return self.condition(node.condition), _ATOM
            case syntax.Range():
                return style.braces([self.text(node.low), style.dots, self.text(node.high)]), _ATOM
            case syntax.Binder():
                signs = ["", *(", " if s == "," else style.sign(s) for s in node.separators)]
                indices = "".join(s + self.text(name) for s, name in zip(signs, node.names, strict=True))
                indices = style.parenthesised(indices) if "," in node.separators else indices
                return indices + style.sign("in") + self.text(node.source), _ATOM
            case syntax.Call(name=syntax.Name(text="sum")):
                return self._sum(node), _SUM
        assert isinstance(node, syntax.Call)
        return style.function(node.name.text, ", ".join(map(self.text, node.arguments))), _ATOM

    def _product(self, node: syntax.Product) -> str:
        style, text = self.style, self.text(node.operands[0], _POWER)
        for (before, operator), operand in zip(pairwise(node.operators), node.operands[1:], strict=True):
            # Unbracketed, a / 2·b would be read as a / (2·b).
            text = text if before == "*" else style.parenthesised(text)
            text += (style.times if operator == "*" else style.sign(operator)) + self.text(operand, _POWER)
        return text

    def _number(self, value: float) -> tuple[str, int]:
        text = self.style.number(value)
        return text, _ATOM if text.replace(".", "").isdigit() else _SUM

    def condition(self, node: syntax.Node) -> str:
        style = self.style
        if isinstance(node, syntax.Comparison):
            return self.text(node.left) + style.sign(node.operator) + self.text(node.right)
        assert isinstance(node, syntax.Logic)
        parts = [style.parenthesised(self.condition(x)) for x in node.operands]
        sign = style.sign(node.operator)
        return sign.lstrip() + parts[0] if node.operator == "not" else sign.join(parts)

    def _sum(self, call: syntax.Call) -> str:
        body, clauses = call.arguments[0], list[syntax.Node](call.clauses)
        if not clauses:
            generator = body if isinstance(body, syntax.Call) else replace(call, name=syntax.Name(0, 0, "each"))
            if not (loop := self.as_loop(generator)):
                ranges, _, product = self.over_subsets(generator)
                return self.style.over("sum", ranges, product)
            body, _, clauses = loop
        return self.style.over("sum", [self.text(clause) for clause in clauses], self.text(body, _PRODUCT))


def _overlap(left: syntax.Node, right: syntax.Node) -> bool:
    if isinstance(left, syntax.Lagged) != isinstance(right, syntax.Lagged):
        return False
    return not syntax.words_in(left).isdisjoint(syntax.words_in(right))
