"""CSV in which a spreadsheet finds no formula."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# Some spreadsheets split at a semicolon or a tab too, and a formula could begin after one.
_NEEDS_QUOTES = re.compile('[",;|\t\r\n]')


def _field(cell: Any) -> str:
    if not isinstance(cell, str):
        return "" if cell is None or cell != cell else str(cell)
    # A lone minus, which is the gap of an alignment, is text to a spreadsheet too.
    if cell.startswith(_FORMULA_OPENINGS) and cell != "-" and not _PLAIN_NUMBER.fullmatch(cell):
        cell = "'" + cell
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a header and rows of text and numbers. None and NaN become empty cells.

    Text that could run as a formula gets a leading apostrophe, which the reader of data takes off again.
    """
    stream.write(",".join(map(_field, header)) + "\n")
    stream.writelines((",".join(map(_field, row)) or '""') + "\n" for row in rows)


def append_columns(stream: TextIO, columns: Iterable[Sequence[Any]]) -> None:
    """More rows after `write_csv`, given by column. This is many times faster where values repeat."""
    fields = [map({cell: _field(cell) for cell in set(column)}.__getitem__, column) for column in columns]
    stream.write("".join([(line or '""') + "\n" for line in map(",".join, zip(*fields, strict=True))]))
