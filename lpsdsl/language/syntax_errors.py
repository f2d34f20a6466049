"""Says what is wrong with a statement that does not parse."""

from __future__ import annotations

from lark import Token

from lpsdsl.language.mistakes import Fault, Source, nearest
from lpsdsl.language.syntax import Node
from lpsdsl.language.tree_builder import stretch
from lpsdsl.symbolic.names import RESERVED

BRACKETS = {"(": ")", "[": "]", "{": "}"}

EXAMPLES = {
    "const": "const N = 10",
    "time": "time day by person",
    "visible": "visible x[10] : spin",
    "hidden": "hidden h[4] : spin",
    "given": "given age : real",
    "term": "term J = pairs(x)",
    "require": "require sum(x) >= 2",
    "prior": "prior J ~ normal(0, 1)",
    "fix": "fix J[x1, x2] = 0",
}
KEYWORDS = tuple(EXAMPLES)
WORDS = frozenset(["NAME", *(keyword.upper() for keyword in KEYWORDS)])
ROLES = ("visible", "hidden", "given")
_PUNCTUATION = {
    "COLON": "`:`",
    "EQUAL": "`=`",
    "TILDE": "`~`",
    "IN": "`in`",
    "COMMA": "`,`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "RBRACE": "`}`",
    "$END": "the end of the line",
}
_STRAY_MENDS = {
    "'‘’“”`": 'text goes in straight double quotes: "like this"',
    ".": 'a decimal point has digits after it (0.5), a range is 1..5, and other text needs "quotes"',
    ";": "put each statement on a line of its own",
    "&|!": "in `if` and `require`, write `and`, `or` and `not`; in a statistic, multiply comparisons",
    "−–—": "write `-` for minus",
    "×·": "write `*` to multiply",
    "≤≥≠": "write `<=`, `>=` or `!=`",
    "\\": "to go on to the next line, end this one with a comma or an operator",
}


def explain(tokens: list[Token], at: int, expected: set[str], source: Source) -> Fault:
    """`tokens[at]` does not fit, or the statement ends early; `expected` are the terminals that would."""
    unclosed = _unclosed(tokens[:at])
    if at == len(tokens):
        if unclosed:
            return Fault(f"this `{unclosed}` is never closed", _node(unclosed), f"add `{BRACKETS[unclosed]}`")
        end = _node(tokens[-1]).end
        cause = f"the statement ends too soon: expected {_described(expected)}"
        return Fault(cause, Node(end, end + 1), _example(tokens))
    token, node = tokens[at], _node(tokens[at])
    if token.type == "STRAY":
        return _stray(token)
    written = source.quote(node)
    if at == 0:
        return Fault(f"a statement cannot begin with `{written}`", node, _opening_mend(tokens))
    if token.value in BRACKETS.values() and not unclosed:
        return Fault(f"this `{written}` closes nothing", node)
    word = at - (tokens[at - 1].value == "not")
    if tokens[word].value in RESERVED and "NAME" in expected and _stands_as_name(tokens, word):
        mend = f'choose another name; as a level or a column, write "{tokens[word]}" in quotes'
        return Fault(f"`{tokens[word]}` is a reserved word", _node(tokens[word]), mend)
    cause = f"expected {_described(expected)}, but found `{written}`"
    return Fault(cause, node, _mend(tokens, at, expected, unclosed) or _example(tokens))


def _node(token: Token) -> Node:
    return Node(*stretch(token))


def _unclosed(tokens: list[Token]) -> Token | None:
    opened = []
    for token in tokens:
        if token.value in BRACKETS:
            opened.append(token)
        elif token.value in BRACKETS.values():
            opened.pop()
    return opened[-1] if opened else None


def _stands_as_name(tokens: list[Token], at: int) -> bool:
    after = tokens[at + 1].value if at + 1 < len(tokens) else ""
    return after in (",", ":", "=", "}", "[", "]", ")", "*", "")


def _stray(token: Token) -> Fault:
    char = token.value[0]
    if char == '"':
        return Fault("this quotation is never closed", _node(token), 'add `"` before the end of the line')
    shown = f"`{char}`" if char.isprintable() else f"the character U+{ord(char):04X}"
    mend = next((mend for chars, mend in _STRAY_MENDS.items() if char in chars), None)
    return Fault(f"{shown} has no meaning here", _node(token), mend or 'text with such signs needs "quotes"')


def _described(expected: set[str]) -> str:
    if "NUMBER" in expected:
        return "a name, a number or a bracket"
    if "NAME" in expected:
        return "a name"
    if "STRING" in expected:
        return 'a column name in "quotes"'
    choices = ["an operator"] if "PLUS" in expected else []
    choices += [text for terminal, text in _PUNCTUATION.items() if terminal in expected]
    *others, last = choices or ["`(`"]
    return f"{', '.join(others)} or {last}" if others else last


def _example(tokens: list[Token]) -> str:
    return f"for example: {EXAMPLES[tokens[0].value]}"


def _opening_mend(tokens: list[Token]) -> str:
    first = tokens[0].value
    if [token.value for token in tokens[:2]] in (["/", "/"], ["/", "*"]) or first == "%":
        return "a comment starts with `#`"
    if first in ("+", "-", "*", "/", ",", "=", "and", "or"):
        return f"to carry a statement on, put `{first}` at the end of the line before"
    return nearest(first, KEYWORDS) or f"begin with one of: {', '.join(KEYWORDS)}"


def _mend(tokens: list[Token], at: int, expected: set[str], unclosed: Token | None) -> str | None:
    keyword, before, token = tokens[0].value, tokens[at - 1], tokens[at]
    touching = before.end_pos == token.start_pos
    declares = keyword in ROLES
    if touching and before.value == token.value == "*":
        return "write `^` for a power"
    if touching and before.value == token.value == "/":
        return "a comment starts with `#`"
    if token.value == "=" and keyword == "prior" and unclosed:
        return "give the two numbers without names: normal(0, 1)"
    if token.value == "=" and "COMPARE" in expected and not declares:
        return "write `==` to compare"
    if token.type == "COMPARE" and keyword == "term" and "PLUS" in expected:
        if any(earlier.value == "if" for earlier in tokens[:at]):
            return "comparisons do not chain: join them with `and`, as in if 1 < i and i < j"
        return "comparisons do not chain: put each in parentheses, as in (a == 1) * (b == 1)"
    if token.type == "COMPARE" and keyword == "require" and "PLUS" in expected:
        return "comparisons do not chain: join them with `and`, as in 2 <= sum(x) and sum(x) <= 5"
    if token.value == "," and keyword == "require" and "$END" in expected:
        return "join conditions with `and`"
    if token.value == "^" and "PLUS" in expected:
        return "powers do not chain: add parentheses"
    if token.value in (":", "..") and keyword == "term" and unclosed == "[":
        return "an array has no slices: loop over a range, as in x[i] for i in 1..3"
    if token.value == ".." and unclosed == "{":
        return "a range takes no braces: 1..5"
    if token.value == ":" and keyword == "term":
        return "write a range as 1..N, and a product as a * b"
    if token.value in BRACKETS.values() and unclosed and BRACKETS[unclosed] != token.value:
        return f"the `{unclosed}` before it needs `{BRACKETS[unclosed]}`"
    if token.value in KEYWORDS and "$END" in expected:
        return "put each statement on a line of its own"
    if token.value == "[" and keyword == "prior":
        return "a prior covers whole families; give these weights a `term` of their own"
    if token.value == "[" and before.value == ")" and any(earlier.value == "lag" for earlier in tokens[:at]):
        return "put the index inside: lag(x[i])"
    if token.value == "[" and before.value == "]":
        return "write all indices in one pair of brackets: s[i, j]"
    lists_levels = (declares and unclosed == "{") or (keyword == "fix" and unclosed)
    if lists_levels and {before.type, token.type} <= WORDS | {"NUMBER"}:
        return 'separate the items with commas, and put any that is not a plain name or number in "quotes"'
    if keyword == "term" and "PLUS" in expected and (token.type in WORDS or token.value == "("):
        return "put `*` between factors, and `,` between the items of a list"
    return None
