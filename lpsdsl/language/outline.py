"""What an editor shows of a model that may be half typed: the kind of each word, the mistakes, and the names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from lark import Token

from lpsdsl.errors import Mistake, ModelError, counted
from lpsdsl.language import syntax
from lpsdsl.language.builder import report_without_data
from lpsdsl.language.domains import KINDS
from lpsdsl.language.generators import FUNCTIONS, GENERATORS
from lpsdsl.language.mistakes import Rejection, shortened
from lpsdsl.language.notation import TermNotation
from lpsdsl.language.parser import split_statements
from lpsdsl.language.priors_and_fixes import PRIORS
from lpsdsl.language.program import Constant, Program
from lpsdsl.language.reading import read_program
from lpsdsl.language.syntax_errors import BRACKETS, KEYWORDS, ROLES, WORDS
from lpsdsl.symbolic.limits import TooSlow, in_haste
from lpsdsl.symbolic.names import RESERVED
from lpsdsl.symbolic.typesetting import Plain

Kind = Literal["keyword", "domain", "function", "name", "number", "text", "sign", "stray"]
CALLED = (*GENERATORS, *FUNCTIONS)
_BY_TYPE: dict[str, Kind] = {"NUMBER": "number", "STRING": "text", "STRAY": "stray"}


def words(text: str) -> Iterator[tuple[int, Kind, str]]:
    """Each token with its offset. Most words of the language are free as names, so their place decides their kind."""
    for tokens in split_statements(text):
        depth = 0
        for at, token in enumerate(tokens):
            depth += (token.value in BRACKETS) - (token.value in BRACKETS.values())
            yield token.start_pos or 0, _kind(tokens, at, depth), token.value


def _kind(tokens: list[Token], at: int, depth: int) -> Kind:
    token, opening, before = tokens[at], tokens[0].value, tokens[at - 1].value
    if token.value in RESERVED or (at == 0 and opening in KEYWORDS):
        return "keyword"
    if token.type not in (*WORDS, "MISSING"):
        return _BY_TYPE.get(token.type, "sign")
    if (opening, token.value) == ("time", "by"):
        return "keyword"
    if opening in ROLES and before == ":" and token.value in KINDS:
        return "domain"
    if opening in ROLES and token.value == "missing" and at > 3 and depth == 0 and before not in (",", "if", "or"):
        return "keyword"
    is_called = at + 1 < len(tokens) and tokens[at + 1].value == "("
    return "function" if is_called and token.value in (PRIORS if before == "~" else CALLED) else "name"


@dataclass(frozen=True)
class Outline:
    """`skipped` tells of the statements that are too large to check in haste.

    `values` describes each constant and group of variables by name, and `terms` each family of weights.
    """

    mistakes: tuple[Mistake, ...] = ()
    skipped: tuple[Mistake, ...] = ()
    values: dict[str, str] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)


def outline(text: str, file: str) -> Outline:
    """The mistakes are those of `lpsdsl check` without data. Edge files lie relative to `file`."""
    counts: dict[str, str] = {}
    mistakes: tuple[Mistake, ...] = ()
    with in_haste():
        try:
            program, log = read_program(text, file)
        except ModelError as error:
            return Outline(error.mistakes)
        try:
            with suppress(TooSlow):
                for term in report_without_data(program, log):
                    count = "The data decides the number of weights" if term.is_guess else None
                    counts[term.names.family] = count or counted(len(term.names), "weight")
            log.raise_if_any()
        except ModelError as error:
            mistakes = error.mistakes
    causes = {
        node.start: f"too large to check as you type: it has at least {cause}" for node, cause in log.skipped.items()
    }
    skipped = (Mistake(causes[node.start], program.source.span(node), "run `lpsdsl check`") for node in log.skipped)
    terms: dict[str, str] = {}
    for statement in program.statements:
        if isinstance(statement, syntax.Term):
            name = statement.name.text
            remark = counts.get(name) or causes.get(statement.start, "").capitalize()
            terms.setdefault(name, f"{_formula(statement, program)}\n{remark}".strip() if remark else "")
    return Outline(mistakes, tuple(skipped), dict.fromkeys(sorted(program.names.lost), "") | _values(program), terms)


def _formula(term: syntax.Term, program: Program) -> str:
    style = Plain()
    try:
        summands = TermNotation(term, program.names, frozenset()).summands(style)
    except Rejection:
        return shortened(program.source.one_line(term))
    return " + ".join(style.over("sum", s.ranges, style.times.join([s.weight, s.statistic])) for s in summands)


def _values(program: Program) -> dict[str, str]:
    values: dict[str, str] = {}
    for declared in program.declarations:
        kind = f"{declared.role} {declared.domain.kind} variable"
        values |= {name: counted(count, kind) for name, count in Counter(v.group for v in declared.members).items()}
        if declared.open_group:
            values[declared.open_group] = f"{kind}s, from the data"
    meanings = program.names.meanings
    return values | {name: f"{name} = {m.value:g}" for name, m in meanings.items() if isinstance(m, Constant)}
