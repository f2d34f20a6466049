"""What the text of one cell can mean: a number, low or high, or nothing."""

from __future__ import annotations

import datetime
import re
import string
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

import numpy as np

from lpsdsl.errors import printable

# Every source hands over its cells as text; None is a null of a frame or an array.
Cell = str | None
Key = str | Decimal

# What a spreadsheet writes for a formula that failed, in English, German, French and Spanish.
_ERROR_CELLS = """#n/a #null! #div/0! #value! #ref! #name? #num! #spill! #calc! #nv #wert! #bezug! #zahl!
    #nul! #valeur! #nom? #nombre! #n/d #¡nulo! #¡div/0! #¡valor! #¡ref! #¿nombre? #¡num!"""
STATA_CODES = frozenset(f".{letter}" for letter in string.ascii_lowercase)
MISSING_KEYS = frozenset({"", "na", "nan", ".", "?", "n/a", "<na>", "null", *_ERROR_CELLS.split(), *STATA_CODES})
TWO_STATE_SPELLINGS = (("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"))

_NUMBER = re.compile(r"[+-]?([0-9]{1,400}([.,][0-9]{0,400})?|[.,][0-9]{1,400})(e[+-]?[0-9]{1,3})?")
EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_MOMENT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[ tT]([0-9]{2}:[0-9]{2})(:[0-9]{2})?(?:(\.[0-9]*[1-9])0*|\.0+)?")
# The least number of IBM's format, which readers of SAS transport files give for 0.
_SAS_ZERO = 16.0**-65
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'", "‘": "'", "“": '"', "”": '"'})


class Exact(str):
    """The text of a number that its source stores as a number, so that its point cannot separate thousands."""

    __slots__ = ()


class Labelled(str):
    """A value label. `code` is the value that it stands for, and `labels` has all of its column's, by code."""

    code: str
    labels: Mapping[str, str]


class Marked(str):
    """Stands for the `text` that `missing` or `--na COLUMN=VALUE` names, even where it is a declared level."""

    text: str


def marked(text: str) -> Marked:
    cell = Marked("<NA>")
    cell.text = text
    return cell


def code_of(cell: str) -> str:
    return cell.code if isinstance(cell, Labelled) else cell


def labels_of(cells: Iterable[Cell]) -> Mapping[str, str]:
    """All value labels of the column that these cells come from, by code."""
    return next((cell.labels for cell in cells if isinstance(cell, Labelled)), {})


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
    return _as_meant(Decimal(folded.replace(",", "."))) if _NUMBER.fullmatch(folded) else short_moment(folded)


def _as_meant(number: Decimal) -> Decimal:
    """Without the noise of its storage: 0.30000000000000004, single precision's 0.10000000149, and SAS's zero."""
    _, digits, exponent = number.as_tuple()
    if abs(float(number) / _SAS_ZERO - 1) < 0.01:
        return Decimal(0)
    if len(digits) < 9 or not isinstance(exponent, int) or exponent >= 0 or not 1e-30 < abs(number) < 1e9:
        return number
    short = f"{float(number):.6g}"
    if abs(Decimal(float(np.float32(short))) - number) <= max(Decimal(10) ** exponent, abs(number) / 10**15):
        return Decimal(short)
    return Decimal(f"{float(number):.15g}")


def short_moment(text: str) -> str:
    """An ISO date and time without the zeros that each program adds in its own way."""
    if not (moment := _MOMENT.fullmatch(text)):
        return text
    return f"{moment[1]} {moment[2]}{moment[3] or ':00'}{moment[4] or ''}".removesuffix(" 00:00:00")


TWO_STATES = {key(text): state for pair in TWO_STATE_SPELLINGS for state, text in enumerate(pair)}


def is_number(text: str) -> bool:
    return isinstance(key(text), Decimal)


def is_among(cell: Cell, keys: Collection[Key]) -> bool:
    """Whether the cell is one of these values, by its text, by the code behind its label, or as `label (code)`."""
    if isinstance(cell, Labelled) and (key(cell.code) in keys or key(f"{cell} ({cell.code})") in keys):
        return True
    return key(cell or "") in keys


def plain(cell: str) -> str:
    """1.0 and +1 as 1, and midnight as its date; any other cell as it is."""
    number = key(cell)
    if isinstance(number, Decimal) and abs(number) < 10**15 and number == int(number):
        padded = cell.isdigit() or ("," in cell and EITHER_WAY.fullmatch(cell)) or "e" in cell.lower()[:2]
        return cell if padded else str(int(number))
    if isinstance(number, Decimal) and len(cell) > 9 and number != Decimal(fold(cell).replace(",", ".")):
        return str(number)
    return min(cell, short_moment(cell), key=len)


def cell_of(value: object) -> Cell:
    """A Python or numpy value as the text that a file would hold."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return None if value != value else Exact(str(value + 0).removesuffix(".0"))
    if isinstance(value, Decimal):
        return None if value.is_nan() else Exact(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return cell_of(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, datetime.datetime):
        return short_moment(value.isoformat(" "))
    if isinstance(value, datetime.timedelta):
        return datetime.timedelta.__str__(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def shown(text: Cell, most: int = 60) -> str:
    """A name or value for a message: in backticks, short, and harmless to a terminal."""
    text = tidy(text or "")
    text = text if len(text) <= most else text[: most - 1] + "…"
    return f"`{printable(text)}`"
