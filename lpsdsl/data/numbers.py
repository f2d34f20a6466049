"""Columns of counts and of real numbers, whose commas and points need the whole column to be told apart."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from decimal import Decimal

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data.blocks import Legend, NumberLegend
from lpsdsl.data.cells import EITHER_WAY, Cell, Exact, Key, Labelled, code_of, fold, is_among, key, shown
from lpsdsl.data.table import Remarks

_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}({re.escape(mark)}[0-9]{{3}})+({decimal}[0-9]+)?")
    for mark, decimal in {",": r"\.", ".": ",", " ": "[.,]", "'": "[.,]"}.items()
}
_ORDINARY_LINES = re.compile(r"(?:(?:-?[0-9]{1,20}(?:\.[0-9]+)?|nan)\n)*+")


class BadCell(Exception):
    """A cell that cannot be read. Whoever knows the table adds the place, and where its variable is `declared`."""

    declared: str | None = None

    def __init__(self, cells: Collection[Cell], problem: str, mend: str | None = None) -> None:
        super().__init__(cells, problem, mend)
        self.cells = frozenset(cells)
        self.problem = problem
        self.mend = mend


class WrongDomain(BadCell):
    """The whole column does not suit its domain, so one more mend is to leave it out."""


def refuse_missing(legend: Legend, missing: Collection[Key], reason: str, mend: str | None = None) -> None:
    if gaps := [cell for cell in legend.values() if is_among(cell, missing)]:
        raise BadCell(gaps, f"is missing, and {reason}", mend)


def read_numbers(
    legend: Legend, missing: Collection[Key], separator: str | None, name: str, remarks: Remarks
) -> Floats:
    """The numbers in the legend's order; NaN for a missing cell. Only a text file has a `separator`."""
    numbers = plain_numbers(legend, missing, separator)
    return _weighed_together(legend, missing, separator, name, remarks) if numbers is None else numbers


def plain_numbers(legend: Legend, missing: Collection[Key], separator: str | None) -> Floats | None:
    """All at once, or None if some cell needs a closer look."""
    if isinstance(legend, NumberLegend):
        numbers = legend.numbers.astype(float)
    else:
        texts = ["nan" if cell is None or cell in ("", "NA") else cell for cell in legend.values()]
        lines = "\n".join([*texts, ""])
        if lines.count("\n") != len(texts) or not _ORDINARY_LINES.fullmatch(lines) or Labelled in set(map(type, texts)):
            return None
        if "." in lines and not points_are_decimal(separator):
            return None
        numbers = np.array(texts, float)
    numbers[np.isin(numbers, [float(each) for each in missing if isinstance(each, Decimal)])] = np.nan
    return None if np.isinf(numbers).any() else numbers


def points_are_decimal(separator: str | None) -> bool:
    """Semicolons hint at a decimal comma, and text in a spreadsheet or a frame may come from anywhere."""
    return separator not in (";", None)


def _weighed_together(
    legend: Legend, missing: Collection[Key], separator: str | None, name: str, remarks: Remarks
) -> Floats:
    cells = {code: code_of(cell) for code, cell in legend.items() if cell and not is_among(cell, missing)}
    texts = {code: fold(cell) for code, cell in cells.items() if not isinstance(cell, Exact)}
    unclear = {code: text for code, text in texts.items() if EITHER_WAY.fullmatch(text)}
    clear = [text for code, text in texts.items() if code not in unclear]
    marks = {mark for mark in ",." if any(mark in text for text in unclear.values())}
    grouping = {mark: _groups_thousands(mark, clear, marks, separator) for mark in marks}
    numbers = dict.fromkeys(legend, math.nan) | {code: float(cells[code]) for code in cells.keys() - texts.keys()}
    for code, text in texts.items():
        if code not in unclear:
            numbers[code] = _number(text)
        elif grouping[mark := text[-4]] is None:
            whole = text.replace(mark, "")
            raise BadCell(
                [legend[code]],
                f"could be {whole} or {text.replace(',', '.')}0",
                "save the column without thousands separators, or with other than three decimals",
            )
        elif grouping[mark]:
            numbers[code] = float(text.replace(mark, ""))
            remarks.note(f"column {shown(name)}: `{mark}` separates thousands")
        else:
            numbers[code] = float(text.replace(",", "."))
    if bad := [legend[code] for code in cells if not math.isfinite(numbers[code])]:
        raise BadCell(bad, "is not a finite number")
    return np.array(list(numbers.values()))


def looks_numeric(cell: str) -> bool:
    return math.isfinite(_number(fold(code_of(cell))))


def _number(text: str) -> float:
    if isinstance(number := key(text), Decimal):
        return float(number)
    for mark, pattern in _GROUPED.items():
        if pattern.fullmatch(text):
            return float(text.replace(mark, "").replace(",", "."))
    return math.nan


def _groups_thousands(mark: str, clear: list[str], marks: set[str], separator: str | None) -> bool | None:
    """Whether the mark in 1,234 or 1.234 groups thousands, or None if nothing tells."""
    if mark == "." and points_are_decimal(separator) and "," not in marks and not any("," in text for text in clear):
        return False
    other = "." if mark == "," else ","
    if any(mark in text and _GROUPED[mark].fullmatch(text) for text in clear):
        return True
    if any(mark in text for text in clear):
        return False
    if any(other in text and not _GROUPED[other].fullmatch(text) for text in clear):
        return True
    small_whole_numbers = bool(clear) and all(re.fullmatch(r"[+-]?[0-9]{1,3}", text) for text in clear)
    return True if mark == "," and separator == "," and small_whole_numbers and len(marks) == 1 else None
