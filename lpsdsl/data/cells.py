"""What the text of one cell can mean: a number, low or high, or nothing."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

import numpy as np

# Every source hands over its cells as text; None is a null of a frame or an array.
Cell = str | None
Key = str | Decimal

MISSING_KEYS = frozenset({"", "na", "nan", ".", "?", "n/a", "#n/a", "<na>", "null"})
TWO_STATE_SPELLINGS = (("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"))

_NUMBER = re.compile(r"[+-]?([0-9]{1,400}([.,][0-9]{0,400})?|[.,][0-9]{1,400})(e[+-]?[0-9]{1,3})?")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'", "‘": "'", "“": '"', "”": '"'})


def unguarded(text: str) -> str:
    """The text without the apostrophe that stops a spreadsheet from running it, as in the CSV that we write."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@", "'\t", "'\r")) else text


def tidy(text: str) -> str:
    """The text without stray spaces or a spreadsheet's guard, and with accents in their composed form."""
    text = unguarded(text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def fold(text: str) -> str:
    """A form that two spellings share if they differ only in spaces, letter case or typography."""
    text = tidy(text)
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).translate(_SIGNS).casefold()


@lru_cache(maxsize=1 << 12)
def key(text: str) -> Key:
    """What a cell is compared by: its number if it is one, and otherwise its folded text."""
    folded = fold(text)
    return Decimal(folded.replace(",", ".")) if _NUMBER.fullmatch(folded) else folded


TWO_STATES = {key(text): state for pair in TWO_STATE_SPELLINGS for state, text in enumerate(pair)}


def is_number(text: str) -> bool:
    return isinstance(key(text), Decimal)


def missing_keys(extra: Iterable[object]) -> frozenset[Key]:
    """The keys of a missing cell, with those that the user adds."""
    listed = [extra] if isinstance(extra, str) else extra
    return MISSING_KEYS | {key(cell_of(text) or "") for text in listed}


def cell_of(value: object) -> Cell:
    """A Python or numpy value as the text that a file would hold."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return None if value != value else str(value + 0).removesuffix(".0")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def shown(text: Cell, most: int = 60) -> str:
    """A name or value for a message: in backticks, short, and harmless to a terminal."""
    text = tidy(text or "")
    text = text if len(text) <= most else text[: most - 1] + "…"
    return f"`{printable(text)}`"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
