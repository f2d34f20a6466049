"""One sheet of a workbook. It is read as CSV would be, since it may have titles and gaps too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.data.blocks import Block
from lpsdsl.data.cells import EITHER_WAY, Cell, Exact, fold, shown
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
            text = _as_csv(texts, _load(book, name, "float").to_polars())
            self.exact = _exact(book, name, texts)
        # Every message then tells which sheet was read.
        title = f"{content.name} (sheet {shown(name)})" if len(book.sheet_names) > 1 else content.name
        super().__init__(Content(title, text.encode()), "utf-8", replace(hints, separator=","))
        self.header = replace(self.header, separator=None)
        if len(book.sheet_names) > 1:
            self.remarks.note(
                f"{content.name}: read the sheet {shown(name)}, one of {len(book.sheet_names)} (see --sheet)"
            )

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        for block, places in super().blocks(columns):
            yield block.renamed(self.exact) if self.exact else block, places


def _load(book: Any, sheet: str, kind: str) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)


def _chosen(book: Any, asked: str | int | None, file: str) -> tuple[str, Any]:
    """The sheet that was asked for, or else the first visible one that holds anything, with its cells as text."""
    names: list[str] = book.sheet_names
    listed = f"its sheets are {some_of(map(shown, names), 12)}"
    if asked is not None:
        matches = [name for name in names if fold(name) == fold(str(asked))]
        names = matches or [name for number, name in enumerate(names, 1) if str(number) == str(asked)]
        if not names:
            raise DataError(f"{file} has no sheet {shown(str(asked))}\n  {listed}")
    for name in names:
        sheet = _load(book, name, "string")
        if (asked is not None or sheet.visible == "visible") and len(texts := sheet.to_polars()):
            return name, texts
    if len(book.sheet_names) == 1:
        raise DataError(f"{file} is empty")
    empty = "every visible sheet" if asked is None else f"the sheet {shown(names[0])}"
    raise DataError(f"{file}: {empty} is empty\n  {listed}; name one with --sheet")


def _as_csv(texts: Any, numbers: Any) -> str:
    """As text, fastexcel rounds a number to nine decimals; such cells are taken from `numbers`."""
    import polars as pl

    columns = []
    for text, number in zip(texts.get_columns(), numbers.get_columns(), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        cells = number.cast(pl.String).zip_with(rounded, text).alias(text.name)
        columns.append(cells.str.replace_all("\r\n|[\r\n]", " "))
    return pl.DataFrame(columns).write_csv(include_header=False)


def _exact(book: Any, sheet: str, texts: Any) -> dict[Cell, Exact]:
    """The cells such as 3.175 that are stored as numbers, and nowhere as text that could mean 3,175."""
    unclear = [column.str.contains(f"^{EITHER_WAY.pattern}$") for column in texts.get_columns()]
    if not any(flags.any() for flags in unclear):
        return {}
    # Only cells that are stored as numbers have a truth value.
    truths = _load(book, sheet, "boolean").to_polars().get_columns()
    numbers, typed = set[str](), set[str]()
    for column, flags, truth in zip(texts.get_columns(), unclear, truths, strict=True):
        numbers.update(column.filter(flags & truth.is_not_null()))
        typed.update(column.filter(flags & truth.is_null()))
    return {cell: Exact(cell) for cell in numbers - typed}
