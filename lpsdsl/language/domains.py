"""What follows the colon of a declaration → Domain."""

from __future__ import annotations

from dataclasses import replace

from lpsdsl.language import syntax
from lpsdsl.language.mistakes import nearest, rejection, shortened
from lpsdsl.language.numbers import ONCE, whole
from lpsdsl.language.program import Namespace
from lpsdsl.schema import MAX_LEVELS, Domain
from lpsdsl.symbolic.limits import MAX_INTEGER
from lpsdsl.symbolic.names import spelled

_ALPHABETS = {"protein": "-ACDEFGHIKLMNPQRSTVWY", "rna": "-ACGU"}
KINDS = ("spin", "binary", "categorical", "real", "potts", *_ALPHABETS)
_ALL_DOMAINS = "a domain is spin, binary, 1..5, {red, green}, categorical, categorical(K), potts, protein, rna or real"


def level_names(domain: Domain) -> tuple[str, ...]:
    """The names that the model gave to the states; a mere range has none."""
    return domain.words if domain.kind == "integer" else domain.levels


def read_domain(statement: syntax.Variables, names: Namespace) -> Domain:
    node = statement.domain
    domain = _unspelled(node, names, least=1 if statement.role == "hidden" else 2)
    if statement.spelling is not None:
        domain = _spelled(domain, statement.spelling)
    if domain.kind == "real" and statement.role != "given":
        mend = "declare it `given`, or cut it into levels"
        raise rejection(f"a {statement.role} variable cannot be `real`", node, mend)
    if statement.role == "hidden" and domain.size == 0:
        mend = f"say how many there are: {syntax.literal(node)}(3)"
        raise rejection("a hidden variable has no column to take its levels from", node, mend)
    return domain


def read_missing(statement: syntax.Variables, domain: Domain) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    """The values after `missing`, and the columns and values after `missing if`."""
    nodes = [*statement.missing, *(node for column, _, value in statement.missing_if for node in (column, value))]
    for node in nodes:
        if statement.role == "hidden":
            raise rejection("a hidden variable reads no column", node, "leave out `missing`")
        if syntax.literal(node) is None:
            raise rejection("`missing` takes names, numbers and quoted text", node, 'put it in "quotes"')
    for node in statement.missing:
        if syntax.literal(node) in (*domain.levels, *domain.words):
            raise rejection("this is a value of the domain too", node, "leave it out of the domain, or of `missing`")
    for column, operator, _ in statement.missing_if:
        if operator != "==":
            raise rejection(
                "`missing if` tests a column with ==", column, 'as in: missing if finished == 0 or mood == ""'
            )
        if not domain.is_two_state:
            mend = "for other variables, list the values that are no answers: missing 8, 9"
            raise rejection("`missing if` is for tick boxes, which are `binary` or `spin`", column, mend)
    texts, count = [syntax.literal(node) or "" for node in nodes], len(statement.missing)
    return tuple(texts[:count]), tuple(zip(texts[count::2], texts[count + 1 :: 2], strict=True))


def _spelled(domain: Domain, braces: syntax.Braces) -> Domain:
    count = len(braces.items)
    if domain.kind == "integer":
        if count != domain.size:
            cause = f"{domain.levels[0]}..{domain.levels[-1]} has {domain.size} values, not {count}"
            raise rejection(cause, braces, "give the data's word for each value, from the lowest to the highest")
        return replace(domain, words=_levels(braces))
    if domain.is_two_state:
        if count != 2:
            mend = "give the low and the high value, or leave out the word for a variable with more levels"
            raise rejection(f"`{domain.kind}` has two values, not {count}", braces, mend)
    elif domain.has_reference or domain.levels:
        mend = "for levels, write the braces alone: {red, green, blue}"
        raise rejection("only `spin`, `binary`, `potts` and a range are followed by braces", braces, mend)
    _check_size(count, braces)
    return replace(domain, levels=_levels(braces))


def _unspelled(node: syntax.Node, names: Namespace, least: int) -> Domain:
    """`least` is how few levels `categorical(K)` may have."""
    match node:
        case syntax.Name(text="spin" | "binary" | "categorical" | "real" as kind):
            return Domain(kind)
        case syntax.Name(text="potts" | "protein" | "rna" as word):
            return Domain("categorical", tuple(_ALPHABETS.get(word, "")), has_reference=False)
        case syntax.Braces():
            _check_size(len(node.items), node)
            return Domain("categorical", _levels(node))
        case syntax.Range():
            low, high = (int(whole(end, names, ONCE, "the end of a range")) for end in (node.low, node.high))
            _check_size(high - low + 1, node)
            if max(-low, high) > MAX_INTEGER:
                raise rejection(f"the values of an integer variable must lie within ±{MAX_INTEGER:,}", node)
            return Domain("integer", tuple(map(str, range(low, high + 1))))
        case syntax.Call(name=syntax.Name(text="categorical" | "potts" as word), arguments=(size,), clauses=()):
            count, has_reference = int(whole(size, names, ONCE, "the number of levels")), word == "categorical"
            if not (has_reference and count == least):
                _check_size(count, size)
            return Domain("categorical", tuple(map(str, range(1, count + 1))), has_reference=has_reference)
    written = node.name.text if isinstance(node, syntax.Call) else syntax.literal(node) or ""
    near = None if written in KINDS else nearest(written, KINDS)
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
