"""Text → statements. Each is parsed alone, so a slip in one hides nothing in the others."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path

from lark import Lark, Token, UnexpectedToken

from lpsdsl.language.mistakes import MistakeLog, Source
from lpsdsl.language.syntax import Node, Statement
from lpsdsl.language.syntax_errors import BRACKETS, KEYWORDS, WORDS, explain
from lpsdsl.language.tree_builder import TreeBuilder, stretch
from lpsdsl.symbolic.limits import MAX_NESTING
from lpsdsl.symbolic.names import RESERVED

# A statement goes on past a line that ends in one of the first, and into a line that starts with one of the second.
_LEADS_ON = RESERVED | {*",+-*/%^=<>~:", "==", "!=", "<=", ">=", ".."}
_CARRIES_ON = frozenset(["for", "if", "from", "except", "missing"])


@cache
def lark_parser(strict: bool = False) -> Lark:
    """If `strict`, a conflict in the grammar is an error."""
    # A wheel holds the grammar beside this file; a checkout has it at the top.
    here = Path(__file__).parent
    grammar = here / "bm.lark" if (here / "bm.lark").exists() else here.parents[1] / "grammar" / "bm.lark"
    text, starts = grammar.read_text(encoding="utf-8"), ["statement", "stray"]
    return Lark(text, parser="lalr", lexer="basic", start=starts, transformer=TreeBuilder(), strict=strict)


def parse_statements(source: Source, log: MistakeLog) -> tuple[list[Statement], set[str]]:
    """The statements that parse, and the names that the others may have meant to declare."""
    statements: list[Statement] = []
    lost: set[str] = set()
    for tokens in split_statements(source.text):
        statement = None if log.is_full else _parse(tokens, source, log)
        if statement is not None:
            statements.append(statement)
        else:
            lost.update(_declared_in(tokens))
    return statements, lost


def split_statements(text: str) -> Iterator[list[Token]]:
    tokens = list(lark_parser().parse_interactive(text, start="statement").lexer_thread.lex(None))
    start = depth = 0
    for at, token in enumerate(tokens):
        if at > start and token.line != tokens[at - 1].line:
            continues = depth > 0 or tokens[at - 1].value in _LEADS_ON or token.value in _CARRIES_ON
            # No expression has two names in a row, so these open a statement even after an unclosed bracket.
            following = [after for after in tokens[at + 1 : at + 2] if after.line == token.line]
            opens = token.value in KEYWORDS and any(after.type in WORDS for after in following)
            if opens or not continues:
                yield tokens[start:at]
                start, depth = at, 0
        depth += (token.value in BRACKETS) - (token.value in BRACKETS.values())
    if tokens:
        yield tokens[start:]


def _parse(tokens: list[Token], source: Source, log: MistakeLog) -> Statement | None:
    parser = lark_parser().parse_interactive(start="statement")
    at = depth = 0
    try:
        for token in tokens:
            depth += (token.value in BRACKETS) - (token.value in BRACKETS.values())
            if depth > MAX_NESTING:
                log.add(f"brackets are nested more than {MAX_NESTING} deep", Node(*stretch(token)))
                return None
            parser.feed_token(token)
            at += 1
        return parser.feed_token(Token("$END", ""))
    except UnexpectedToken:
        fault = explain(tokens, at, _expected_after(tokens[:at]), source)
        log.add(fault.cause, fault.node, fault.mend)
        return None


def _expected_after(tokens: list[Token]) -> set[str]:
    # A fresh parser, because the failed one may have reduced rules on the strength of the bad token.
    parser = lark_parser().parse_interactive(start="statement")
    for token in tokens:
        parser.feed_token(token)
    return set(parser.accepts())


def _declared_in(tokens: list[Token]) -> set[str]:
    if tokens[0].value in ("time", "require", "prior", "fix"):
        return set()
    head = tokens[1:2] if tokens[0].value in ("const", "term") else tokens
    names = {token.value for token in takewhile(lambda t: t.value not in (":", "="), head) if token.type in WORDS}
    # A second statement on the same line is lost with the first.
    following = pairwise(tokens)
    return names | {name.value for word, name in following if word.value in KEYWORDS and name.type in WORDS}
