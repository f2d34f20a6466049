"""One sheet of a workbook. It is read as CSV would be, since it may have titles and gaps too."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.data.blocks import Block
from lpsdsl.data.cells import EITHER_WAY, Cell, Exact, fold, short_moment, shown
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.text.layout import Hints
from lpsdsl.data.sources.text.table import TextTable
from lpsdsl.data.table import Places, faults_as, needs_extra
from lpsdsl.errors import DataError, some_of


class SheetTable(TextTable):
    unit = "row"

    def __init__(self, content: Content, sheet: str | int | None, hints: Hints) -> None:
        with needs_extra(f"{content.name} is a spreadsheet", "excel", "fastexcel"):
            import fastexcel
        with faults_as(content.name, "a spreadsheet"), content.unpacked().raw() as file:
            book = fastexcel.read_excel(file.read())
            name, texts = _chosen(book, sheet, content.name)
            # Only cells that are stored as numbers have a truth value.
            numbers, truths = (_load(book, name, kind).to_polars().rows() for kind in ("float", "boolean"))
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            map(_cell, *row) for row in zip(texts, numbers, truths, strict=True)
        )
        super().__init__(Content(content.name, text.getvalue().encode()), "utf-8", replace(hints, separator=","))
        self.header = replace(self.header, separator=None)
        cells = (pair for row in zip(texts, truths, strict=True) for pair in zip(*row, strict=True))
        self.typed_as_text = {cell for cell, truth in cells if truth is None}
        if len(book.sheet_names) > 1:
            self.remarks.note(f"{self.name}: read the sheet {shown(name)}, one of {len(book.sheet_names)}")

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        for block, places in super().blocks(columns):
            legends = [{code: self._typed(cell) for code, cell in legend.items()} for legend in block.legends]
            yield Block(block.codes, legends), places

    def _typed(self, cell: Cell) -> Cell:
        return Exact(cell) if cell and cell not in self.typed_as_text and EITHER_WAY.fullmatch(cell) else cell


def _load(book: Any, sheet: str, kind: str) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)


def _chosen(book: Any, asked: str | int | None, file: str) -> tuple[str, list[tuple[str | None, ...]]]:
    """The sheet that was asked for, or else the first visible one that holds anything, with its cells as text."""
    names: list[str] = book.sheet_names
    listed = f"its sheets are {some_of(map(shown, names), 12)}"
    if asked is not None:
        found = [name for name in names if fold(name) == fold(str(asked))]
        names = found or [name for number, name in enumerate(names, 1) if str(number) == str(asked)]
        if not names:
            raise DataError(f"{file} has no sheet {shown(str(asked))}\n  {listed}")
    for name in names:
        sheet = _load(book, name, "string")
        if (asked is not None or sheet.visible == "visible") and (texts := sheet.to_polars().rows()):
            return name, texts
    if len(book.sheet_names) == 1:
        raise DataError(f"{file} is empty")
    empty = "every visible sheet" if asked is None else f"the sheet {shown(names[0])}"
    raise DataError(f"{file}: {empty} is empty\n  {listed}; name one with --sheet")


def _cell(text: str | None, number: float | None, truth: bool | None) -> str:
    # As text, fastexcel rounds a number to nine decimals.
    if truth is not None and number is not None and number % 1:
        return repr(number)
    return short_moment(" ".join((text or "").splitlines()))
