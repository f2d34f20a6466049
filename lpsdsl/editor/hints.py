"""What to offer and to tell at a place in a model's text, given as an offset."""

from __future__ import annotations

import re

from lpsdsl.errors import Mistake
from lpsdsl.language.domains import KINDS
from lpsdsl.language.outline import CALLED, Outline, words
from lpsdsl.language.parser import split_statements
from lpsdsl.language.priors_and_fixes import PRIORS
from lpsdsl.language.syntax_errors import EXAMPLES, ROLES

# The word, its kind as the protocol names it, and a remark.
Completion = tuple[str, str, str]

_LOOP_WORDS = ("for", "in", "if", "and", "or", "not")


def _statement_up_to(text: str, offset: int) -> list[str] | None:
    """The tokens before the word that is being typed at `offset`; None in a comment or in quotes."""
    tokens = [token for statement in list(split_statements(text[:offset] + "_"))[-1:] for token in statement]
    if not tokens or tokens[-1].end_pos != offset + 1 or tokens[-1].type != "NAME":
        return None
    return [token.value for token in tokens[:-1]]


def completions(text: str, offset: int, outline: Outline) -> list[Completion]:
    values = [(name, "Variable", remark) for name, remark in outline.values.items()]
    functions = [(name, "Function", "") for name in CALLED]
    match _statement_up_to(text, offset):
        case []:
            return [(word, "Keyword", example) for word, example in EXAMPLES.items()]
        case ["prior", *_, "~"]:
            return [(name, "Function", f"{name}({', '.join(numbers)})") for name, numbers in PRIORS.items()]
        case ["prior" | "fix", *rest] if rest.count("[") == rest.count("]") and not {"~", "="} & set(rest):
            return [(name, "Field", remark.rpartition("\n")[2]) for name, remark in outline.terms.items()]
        case [role, *_, ":"] if role in ROLES:
            return [(name, "TypeParameter", "") for name in KINDS]
        case [role, *rest] if role in ROLES and ":" in rest:
            return [(word, "Keyword", "") for word in ("from", "except", "missing")]
        case ["time", *_]:
            return [("by", "Keyword", "")]
        case None | ["term" | "const" | "visible" | "hidden" | "given"]:
            return []
    return [*values, *functions, *((word, "Keyword", "") for word in _LOOP_WORDS)]


def description(text: str, offset: int, outline: Outline) -> str:
    """Of the name at `offset`. A term may share its name with a variable, so the place tells which is meant."""
    for start, kind, word in words(text):
        if kind == "name" and start <= offset <= start + len(word):
            opening, *rest = _statement_up_to(text, start) or [""]
            outside = rest.count("[") == rest.count("]") and not {"~", "="} & set(rest)
            return (outline.terms if opening in ("term", "prior", "fix") and outside else outline.values).get(word, "")
    return ""


def replacement(mistake: Mistake) -> str | None:
    """The text that mends a misspelt word, if the mistake proposes one."""
    span, proposed = mistake.span, re.fullmatch(r"did you mean `([^`]+)`\?", mistake.mend or "")
    if span and proposed and span.line_text[span.column - 1 :][: span.length].isidentifier():
        return proposed[1]
    return None
