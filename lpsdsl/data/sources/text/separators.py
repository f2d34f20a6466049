"""Which separator a text table uses."""

from __future__ import annotations

import re
from collections import Counter

from lpsdsl.data.cells import fold, shown
from lpsdsl.data.sources.text.records import NO_SEPARATOR, WHITESPACE, Records, split_records
from lpsdsl.errors import DataError

# A character that text does not hold stands in for the separator of a one-column table.
ONE_COLUMN = "\x1f"

# In order of preference: a comma is the likeliest to occur inside cells too.
_USUAL = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "none": NO_SEPARATOR}
_NAMED |= dict.fromkeys(["space", "whitespace", "\\s+"], WHITESPACE)
_BITS = re.compile(r"[01?]{2,}|[-+]{2,}")


def asked_separator(asked: str) -> str:
    separator = _NAMED.get(asked.lower(), asked)
    if len(separator) > 1 or separator in ('"', "\n", "\r", "\0"):
        raise DataError(f"--sep takes one character, or tab, space or none, but not {shown(asked)}")
    return separator


def separator_name(separator: str) -> str:
    return {"\t": "tabs", WHITESPACE: "spaces"}.get(separator, shown(separator))


def guess_separator(sample: bytes, expected: frozenset[str] = frozenset()) -> str:
    """The separator that gives the most lines one number of fields."""
    lines = [line.strip() for line in sample.decode().split("\n")]
    lines = [line for line in lines if line and not line.startswith("#")] or lines
    if _rows_of_bits(lines, expected):
        return NO_SEPARATOR
    if _one_named_column(lines, expected):
        return ONE_COLUMN
    shares = {mark: _evenness(sample, mark) for mark in _USUAL if mark.encode() in sample}
    best = max(shares, key=shares.__getitem__, default=ONE_COLUMN)
    share = shares.get(best, 0)
    if not share:
        return WHITESPACE if _evenness(sample, WHITESPACE) and not _phrases(sample) else ONE_COLUMN
    # Spaces that only pad another separator are no rival to it.
    padded = best != "\t" and any(f"{best} " in line or f" {best}" in line for line in lines[-20:])
    if share == 1 or padded or _evenness(sample, WHITESPACE) <= share:
        return best
    # Whitespace splits more evenly, as when tabs line up columns or numbers hold decimal commas. The mark still
    # wins if the header has it, or if doubled tabs in a file without spaces enclose empty cells.
    in_header = any(best in cell for cell in _rows(sample, WHITESPACE)[0])
    return best if in_header or (b"\t\t" in sample and b" " not in sample) else WHITESPACE


def _one_named_column(lines: list[str], expected: frozenset[str]) -> bool:
    """A name that the model asks for, or a name above numbers such as 1,0."""
    if any(mark in lines[0] for mark in _USUAL):
        return False
    decimal_commas = len(lines) > 2 and all(re.fullmatch("-?[0-9]+,0+", line) for line in lines[1:])
    return decimal_commas or fold(lines[0].strip('"')) in expected


def _rows(sample: bytes, separator: str) -> list[list[str]]:
    return _table_rows(split_records(sample, separator, 1))


def _table_rows(records: Records) -> list[list[str]]:
    rows = [row for row in records.fields if "".join(row).strip()]
    return [row for row in rows if not row[0].startswith("#")] or rows


def _evenness(sample: bytes, separator: str) -> float:
    """The share of the lines that have the commonest number of fields above one."""
    records = split_records(sample, separator, 1)
    widths = [len(row) for row in _table_rows(records)]
    several = Counter(width for width in widths if width > 1)
    if not several:
        return 0
    # A mark that splits only a few lines is part of their text, unless it is in the header too and is no space.
    rare = 2 * several.total() < len(widths) and widths[-2:] != [max(2, widths[-1])] * 2
    if rare and (widths[0] == 1 or separator == WHITESPACE):
        return 0
    broken = records.fault is not None and not records.open_quote
    return max(several.values()) / len(widths) / (2 if broken else 1)


def _phrases(sample: bytes) -> bool:
    """Whether the spaces lie inside cells, as in a single column of answers like `strongly agree`."""
    first, *rows = _rows(sample, WHITESPACE)
    if len(first) > 1 or not rows or max(map(len, rows)) > 4:
        return False
    wordy = not any(cell.lstrip("+-")[:1].isdigit() for row in rows for cell in row[1:])
    uneven = len({len(row) for row in rows}) > 1
    return wordy and (uneven or rows.count(rows[0]) > 1)


def _rows_of_bits(lines: list[str], expected: frozenset[str]) -> bool:
    first = next((i for i, line in enumerate(lines) if _BITS.fullmatch(line)), len(lines))
    above, rows = lines[:first], lines[first:]
    if not rows or len(above) > len(rows) or any(fold(line) in expected or line.isdigit() for line in above):
        return False
    # Under a heading, 10 and 11 are more likely numbers.
    regular = sum(len(row) == len(rows[0]) and bool(_BITS.fullmatch(row)) for row in rows)
    return len(rows[0]) > (2 if above else 1) and regular >= 0.9 * len(rows)
