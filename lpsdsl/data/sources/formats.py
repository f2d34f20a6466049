"""Files that are not text: Parquet, numpy's .npy and spreadsheets."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import chunks
from lpsdsl.data.blocks import Block
from lpsdsl.data.cells import printable, shown
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.memory import encode_series, header_of, table_in_memory
from lpsdsl.data.sources.text.layout import Hints
from lpsdsl.data.sources.text.table import TextTable
from lpsdsl.data.table import Places, Table
from lpsdsl.errors import DataError

BATCH_CELLS = 1 << 23


@contextmanager
def _faults_as(name: str, kind: str) -> Iterator[None]:
    """Libraries report a damaged file with exceptions of many classes."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        reason = printable(str(error).partition("\n")[0][:200])
        raise DataError(f"{name} cannot be read as {kind}: {reason}") from None


class ParquetTable(Table):
    def __init__(self, content: Content) -> None:
        self.content = content.unpacked()
        with _faults_as(content.name, "Parquet"):
            self.labels = self._scan().collect_schema().names()
        super().__init__(content.name, header_of(self.labels))

    def _scan(self) -> Any:
        import polars as pl

        stored = self.content.stored
        return pl.scan_parquet(stored if isinstance(stored, Path) else io.BytesIO(stored), glob=False)

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        import polars as pl

        wanted = sorted(set(columns))
        with _faults_as(self.name, "Parquet"):
            rows = self._scan().select(pl.len()).collect().item()
        for part in _batches(self.name, rows, len(wanted)):
            with _faults_as(self.name, "Parquet"):
                batch = self._scan().slice(part.start, part.stop - part.start).select(pl.nth(wanted)).collect()
            encoded = dict(zip(wanted, map(encode_series, batch.get_columns()), strict=True))
            places = range(part.start + 1, part.stop + 1)
            yield Block.of_columns([encoded[j] for j in columns], len(places)), places


class NpyTable(Table):
    def __init__(self, content: Content) -> None:
        self.content = content.unpacked()
        super().__init__(content.name, table_in_memory(self._array(), content.name).header)

    def _array(self) -> Any:
        stored = self.content.stored
        with _faults_as(self.content.name, "a numpy array"):
            return np.load(stored, mmap_mode="r") if isinstance(stored, Path) else np.load(io.BytesIO(stored))

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        for part in _batches(self.name, len(self._array()), len(self.header.names)):
            # Mapping the file afresh lets go of the pages already read.
            for block, _ in table_in_memory(self._array()[part], self.name).blocks(columns):
                yield block, range(part.start + 1, part.stop + 1)


def _batches(name: str, rows: int, width: int) -> Iterator[slice]:
    parts = list(chunks(rows, width, BATCH_CELLS))
    if len(parts) < 2:
        yield from parts
        return
    with progress.task(f"Reading {name}", rows) as advance:
        for part in parts:
            yield part
            advance(part.stop - part.start)


def spreadsheet_table(content: Content, hints: Hints) -> Table:
    """The first sheet that holds anything. It is read as CSV, as it may have titles and gaps too."""
    try:
        import fastexcel
    except ImportError:
        raise DataError(
            f"{content.name} is a spreadsheet, which needs the `excel` extra: pip install fastexcel\n"
            "  or save the sheet as CSV"
        ) from None
    with _faults_as(content.name, "a spreadsheet"), content.unpacked().raw() as file:
        book = fastexcel.read_excel(file.read())
        for sheet in book.sheet_names:
            if rows := _cells(book, sheet):
                break
        else:
            raise DataError(f"{content.name} is empty")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    table = TextTable(Content(content.name, text.getvalue().encode()), "utf-8", replace(hints, separator=","))
    table.unit = "row"
    if len(book.sheet_names) > 1:
        table.remarks.note(f"{content.name}: read the sheet {shown(sheet)}, one of {len(book.sheet_names)}")
    return table


def _cells(book: Any, sheet: str) -> list[list[str]]:
    texts, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars().rows()
        for kind in ("string", "float")
    )
    return [list(map(_cell, *pair)) for pair in zip(texts, numbers, strict=True)]


def _cell(text: str | None, number: float | None) -> str:
    # As text, fastexcel rounds a number to nine decimals.
    if number is not None and abs(number) < 1e15 and number != round(number) and text and text[-1].isdigit():
        return text if ":" in text or "-" in text[1:] else repr(number)
    return " ".join((text or "").splitlines())
