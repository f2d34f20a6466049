"""Source positions, errors and warnings."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """A place in a model's text. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    length: int
    line_text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, with carets under the place."""
        text = self.line_text.replace("\t", " ")
        start = self.column - 1
        if start > 100:
            text, start = "…" + text[start - 60 :], 61
        if len(text) > 160:
            text = text[:159] + "…"
        carets = "^" * max(1, min(self.length, len(text) - start))
        return f"    {text}\n    {' ' * start}{carets}"


@dataclass(frozen=True)
class Mistake:
    """One thing wrong with a model: the cause, the place and the likely mend."""

    cause: str
    span: Span | None = None
    mend: str | None = None

    def __str__(self) -> str:
        lines = [f"{self.span}: {self.cause}", self.span.excerpt()] if self.span else [self.cause]
        return "\n".join([*lines, f"  {self.mend}"] if self.mend else lines)


class LpsdslError(Exception):
    """Something is wrong with the model, the data or the options."""

    @property
    def cause(self) -> str:
        """What is wrong, without any place or advice that the error keeps apart from it."""
        return str(self)


class ModelError(LpsdslError):
    """The model has mistakes; `mistakes` lists them."""

    def __init__(self, *mistakes: Mistake | str) -> None:
        self.mistakes = tuple(Mistake(m) if isinstance(m, str) else m for m in mistakes)
        super().__init__(*self.mistakes)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.mistakes))

    @property
    def cause(self) -> str:
        return self.mistakes[0].cause


class DataError(LpsdslError):
    """The data, or a saved fit, cannot be read as asked."""


class FitError(LpsdslError):
    """The options do not suit the method, or the method does not suit the model."""


class Refusal(FitError):
    """Refusal(method, cause, mend): a method cannot serve this model or data. The cause follows the method's name."""

    def __str__(self) -> str:
        return "`{}` {}. {}".format(*self.args)

    @property
    def cause(self) -> str:
        return self.args[1]


class LpsdslWarning(UserWarning):
    """A reason to doubt a result. `code` is stable; `message` is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LpsdslWarning) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)


def printable(text: str, keep: str = "") -> str:
    """Users' text with what cannot be seen spelled out (`\\x1b`), so that it can neither hide nor steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    """A question that offers the nearest candidate, if one is near."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"did you mean `{by_folded[nearest[0]]}`?" if nearest else None


def some_of(names: Iterable[str], most: int = 8) -> str:
    """Names joined for a message, with the tail of a long list counted instead."""
    listed = list(names)
    if len(listed) <= most:
        return ", ".join(listed)
    return f"{', '.join(listed[:most])} and {len(listed) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
