"""The syntax tree. Every node knows its stretch of the text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeGuard

from lpsdsl.schema import Role


@dataclass(frozen=True)
class Node:
    start: int
    end: int


@dataclass(frozen=True)
class Number(Node):
    text: str


@dataclass(frozen=True)
class Text(Node):
    text: str


@dataclass(frozen=True)
class Name(Node):
    text: str


@dataclass(frozen=True)
class Subscript(Node):
    name: Name
    indices: tuple[Node, ...]


@dataclass(frozen=True)
class Call(Node):
    name: Name
    arguments: tuple[Node, ...]
    clauses: tuple[Binder | Filter, ...]


@dataclass(frozen=True)
class Lagged(Node):
    """`lag(subject)` or `lag(subject, steps)`."""

    subject: Node
    steps: Node | None


@dataclass(frozen=True)
class Braces(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Sum(Node):
    """operators[i], `+` or `-`, stands before operands[i]. A lone sign is a sum of one."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Product(Node):
    """operators[i], one of `* / %`, stands before operands[i]; the first is `*`."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Power(Node):
    base: Node
    exponent: Node


@dataclass(frozen=True)
class Comparison(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True)
class Logic(Node):
    """`and` or `or` between the operands, or `not` before one."""

    operator: str
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Range(Node):
    low: Node
    high: Node


@dataclass(frozen=True)
class Binder(Node):
    """`i in …`, `u, v in …` or `i < j in …`; `separators` stand between the names."""

    names: tuple[Name, ...]
    separators: tuple[str, ...]
    source: Node


@dataclass(frozen=True)
class Filter(Node):
    condition: Node


@dataclass(frozen=True)
class Const(Node):
    name: Name
    value: Node


@dataclass(frozen=True)
class TimeOn(Node):
    """The words after `time`. A comma is a bare Node."""

    words: tuple[Node, ...]


@dataclass(frozen=True)
class Declarator(Node):
    """A scalar has no axes, and neither has a `[*]` group."""

    name: Name
    axes: tuple[Node, ...]
    is_open: bool


@dataclass(frozen=True)
class Variables(Node):
    role: Role
    declarators: tuple[Declarator, ...]
    domain: Node
    spelling: Braces | None
    sources: tuple[Text, ...]
    excluded: tuple[Text, ...]
    missing: tuple[Node, ...]
    # Each test of `missing if`: a column, the operator and a value.
    missing_if: tuple[tuple[Node, str, Node], ...]


@dataclass(frozen=True)
class Term(Node):
    name: Name
    indices: tuple[Name, ...]
    items: tuple[Node, ...]
    clauses: tuple[Binder | Filter, ...]


@dataclass(frozen=True)
class Require(Node):
    condition: Node
    clauses: tuple[Binder | Filter, ...]


@dataclass(frozen=True)
class PriorOn(Node):
    families: tuple[Name, ...]
    distribution: Call


@dataclass(frozen=True)
class Key(Node):
    """One word of a weight's name: `x1`, `3` or `hair=red`."""

    word: Node
    level: Node | None


@dataclass(frozen=True)
class FixTarget(Node):
    family: Name
    keys: tuple[Key, ...] = ()


@dataclass(frozen=True)
class Fix(Node):
    targets: tuple[FixTarget, ...]
    value: Node


Statement = Const | TimeOn | Variables | Term | Require | PriorOn | Fix


def is_call(node: Node, function: str) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.name.text == function


def walk(node: Node, skipping: str = "") -> Iterator[Node]:
    """The node and all below it, in the order of the text, but for the calls of the function `skipping`."""
    pending: list[object] = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, Node) and not is_call(item, skipping):
            yield item
            pending.extend(reversed(vars(item).values()))
        elif isinstance(item, tuple):
            pending.extend(reversed(item))


def names_in(*nodes: Node) -> list[Name]:
    """In the order of the text."""
    return [part for node in nodes for part in walk(node) if isinstance(part, Name)]


def words_in(*nodes: Node) -> set[str]:
    return {name.text for name in names_in(*nodes)}


def literal(node: Node) -> str | None:
    """The text of a name, a quotation or a number, with its minus sign."""
    match node:
        case Name(text=text) | Text(text=text) | Number(text=text):
            return text
        case Sum(operators=(sign,), operands=(Number(text=text),)):
            return f"-{text}" if sign == "-" else text
    return None


def factors(node: Node) -> list[Node]:
    """What the node multiplies with `*` alone; for anything else, the node itself."""
    if isinstance(node, Product) and set(node.operators) == {"*"}:
        return [factor for operand in node.operands for factor in factors(operand)]
    return [node]
