"""What follows the colon of a declaration → Domain."""

from __future__ import annotations

from lpsdsl.language import syntax
from lpsdsl.language.mistakes import nearest, rejection, shortened
from lpsdsl.language.numbers import ONCE, whole
from lpsdsl.language.program import Namespace
from lpsdsl.schema import MAX_LEVELS, Domain
from lpsdsl.symbolic.limits import MAX_INTEGER
from lpsdsl.symbolic.names import spelled

_KINDS = ("spin", "binary", "categorical", "real")
_ALL_DOMAINS = "a domain is spin, binary, 1..5, {red, green}, categorical, categorical(K) or real"


def read_domain(statement: syntax.Variables, names: Namespace) -> Domain:
    node, spelling = statement.domain, statement.spelling
    domain = _unspelled(node, names)
    if spelling is not None:
        if domain.kind not in ("spin", "binary"):
            mend = "for levels, write the braces alone: {red, green, blue}"
            raise rejection("only `spin` and `binary` are followed by braces", spelling, mend)
        if len(spelling.items) != 2:
            mend = "give the low and the high value, or leave out the word for a variable with more levels"
            raise rejection(f"`{domain.kind}` has two values, not {len(spelling.items)}", spelling, mend)
        domain = Domain(domain.kind, _levels(spelling))
    if domain.kind == "real" and statement.role != "given":
        mend = "declare it `given`, or cut it into levels"
        raise rejection(f"a {statement.role} variable cannot be `real`", node, mend)
    if statement.role == "hidden" and domain.size == 0:
        mend = "say how many there are: categorical(3)"
        raise rejection("a hidden variable has no column to take its levels from", node, mend)
    return domain


def _unspelled(node: syntax.Node, names: Namespace) -> Domain:
    match node:
        case syntax.Name(text="spin" | "binary" | "categorical" | "real" as kind):
            return Domain(kind)
        case syntax.Braces():
            _check_size(len(node.items), node)
            return Domain("categorical", _levels(node))
        case syntax.Range():
            low, high = (int(whole(end, names, ONCE, "the end of a range")) for end in (node.low, node.high))
            _check_size(high - low + 1, node)
            if max(-low, high) > MAX_INTEGER:
                raise rejection(f"the values of an integer variable must lie within ±{MAX_INTEGER:,}", node)
            return Domain("integer", tuple(map(str, range(low, high + 1))))
        case syntax.Call(name=syntax.Name(text="categorical"), arguments=(size,), clauses=()):
            count = int(whole(size, names, ONCE, "the number of levels"))
            _check_size(count, size)
            return Domain("categorical", tuple(map(str, range(1, count + 1))))
    word = node.name.text if isinstance(node, syntax.Call) else syntax.literal(node) or ""
    near = None if word in _KINDS else nearest(word, _KINDS)
    raise rejection(f"unknown domain `{names.source.quote(node)}`", node, near or _ALL_DOMAINS)


def _check_size(count: int, node: syntax.Node) -> None:
    if count < 2:
        raise rejection(f"a variable needs at least two values, but this gives it {max(count, 0)}", node)
    if count > MAX_LEVELS:
        raise rejection(f"this is {count:,} values, and the limit is {MAX_LEVELS:,}", node)


def _levels(braces: syntax.Braces) -> tuple[str, ...]:
    levels: dict[str, None] = {}
    for item in braces.items:
        level = syntax.literal(item)
        if level is None:
            raise rejection("a level is a name, a number or quoted text", item, 'put it in "quotes"')
        if level in levels:
            raise rejection(f"the level `{shortened(spelled(level))}` is listed twice", item)
        levels[level] = None
    return tuple(levels)
