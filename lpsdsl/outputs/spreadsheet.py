"""CSV in which a spreadsheet finds no formula."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def guarded(cell: Any) -> Any:
    """A cell with an apostrophe before text that could run as a formula; None for NaN."""
    if isinstance(cell, str):
        risky = cell.startswith(_FORMULA_OPENINGS) and not _PLAIN_NUMBER.fullmatch(cell)
        return "'" + cell if risky else cell
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a header and rows of text and numbers. None and NaN become empty cells."""
    plain = csv.writer(stream, lineterminator="\n")
    quoting = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)

    def write(row: Sequence[Any]) -> None:
        cells = [guarded(cell) for cell in row]
        # Some spreadsheets split at these too, and a formula could begin after one.
        splits = any(isinstance(cell, str) and re.search("[;\t\r]", cell) for cell in cells)
        (quoting if splits else plain).writerow(cells)

    write(header)
    for row in rows:
        write(row)
