"""Which kind of table a source is. Files are told apart by their content, not by their names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from lpsdsl.data.alignments.formats import alignment_format
from lpsdsl.data.alignments.table import AlignmentTable, check_alignments
from lpsdsl.data.cells import MISSING_KEYS, fold, key, tidy
from lpsdsl.data.request import COLUMN_OPTIONS, CONDITION, na_texts, where_texts
from lpsdsl.data.sources.arrays import AxesTable, array_format, chosen_array, transposed
from lpsdsl.data.sources.content import Content, content_of
from lpsdsl.data.sources.formats import NpyTable, ParquetTable, PartitionedTable, SparseTable, mapped
from lpsdsl.data.sources.labelled import FORMATS, LabelledTable
from lpsdsl.data.sources.memory import library_of, table_in_memory
from lpsdsl.data.sources.splitting import split_tables
from lpsdsl.data.sources.spreadsheets import SheetTable
from lpsdsl.data.sources.text.layout import Hints
from lpsdsl.data.sources.text.table import TextTable
from lpsdsl.data.table import Table, counts_up
from lpsdsl.data.time.spikes import binned_lists, binned_tables
from lpsdsl.errors import DataError
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import Time

_UNREADABLE = {
    "an R data file": rb"RDX[23]\n|X\n\x00",
    "an Arrow file": rb"ARROW1\x00",
    "compressed with zstd": rb"\x28\xb5\x2f\xfd",
    "a PDF document": rb"%PDF-",
    "a web page or XML": rb"(?i)\s*<(!doctype|html|\?xml)",
    "JSON": rb'\s*(\[\s*[\[{]|\{\s*")',
    "a pointer to a file in Git LFS": rb"version https://git-lfs",
}


def open_tables(
    source: Any, options: ReadOptions, expected: Iterable[str] = (), time: Time | None = None
) -> list[Table]:
    """`expected` names the columns that the model asks for, which helps to find a header."""
    expected = frozenset([*expected, *(time.columns if time else ())])
    tables = _tables(source, options, expected if options.bin is None else ())
    if options.array is not None and not any(", array " in table.name for table in tables):
        raise DataError(f"--array is for .mat, HDF5 and .npz files, and {tables[0].name} is not one")
    if options.axes is not None and not any(isinstance(table, AxesTable) for table in tables):
        raise DataError(f"--axes is for arrays that are not spike times, and {tables[0].name} is not one")
    if options.sheet is not None and not any(isinstance(table, SheetTable) for table in tables):
        raise DataError(f"--sheet is for spreadsheets, and {tables[0].name} is not one")
    if options.bin is not None and not all(table.time for table in tables):
        tables = binned_tables(tables, options.bin, expected)
    check_alignments(tables, options)
    if time and isinstance(tables[0], AlignmentTable):
        raise DataError(f"{tables[0].name} is an alignment, whose sequences are not in time")
    return split_tables(tables, options.split, expected, MISSING_KEYS | set(map(key, na_texts(options))))


def short_table(source: Any) -> list[tuple[int, list[str]]]:
    """The line and the cells of each row of a list such as edges, any header included, and row numbers left out."""
    (table,) = open_tables(source, ReadOptions(header=False))
    rows = [
        (int(place), [tidy(cell or "") for cell in cells])
        for block, places in table.blocks(range(len(table.header.names)))
        for place, *cells in zip(places, *block.cells(), strict=True)
    ]
    if table.header.named:
        rows.insert(0, (0, list(table.header.names)))
    numbered = len(rows) > 1 and not rows[0][1][0] and counts_up([cells[0] for _, cells in rows[1:]])
    return [(line, cells[numbered:]) for line, cells in rows]


def _tables(source: Any, options: ReadOptions, expected: Iterable[str]) -> list[Table]:
    listed = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(item, str | os.PathLike) or hasattr(item, "readline") for item in listed):
        columns = [getattr(options, option) for option in COLUMN_OPTIONS]
        named = [
            *expected,
            *options.split,
            *(parts[1] for parts in map(CONDITION.fullmatch, where_texts(options)) if parts),
            *(name for name in columns if isinstance(name, str)),
        ]
        names = frozenset(fold(name) for name in map(str, named) if "*" not in name and not name.isdigit())
        hints = Hints(options.sep, options.header, MISSING_KEYS | set(map(key, na_texts(options))), names)
        return [_file_table(content_of(item), options, hints, expected) for item in listed]
    if options.bin is not None and isinstance(source, list | tuple):
        return [binned_lists("the list", source, options.bin)]
    if isinstance(source, np.ndarray) and (options.axes is not None or source.ndim == 3):
        return [AxesTable("the array", source, options.axes)]
    if library_of(source) == "dask" and hasattr(source, "columns"):
        return [PartitionedTable(source)]
    if library_of(source) == "scipy" and hasattr(source, "tocsr"):
        return [SparseTable(source)]
    return [table_in_memory(source)]


def _file_table(content: Content, options: ReadOptions, hints: Hints, expected: Iterable[str]) -> Table:
    if form := array_format(content):
        name, array = chosen_array(content, form, options.array)
        if array.dtype == object and options.bin is not None:
            return binned_lists(name, array.ravel(), options.bin)
        if array.dtype == object:
            raise DataError(f"{name} holds arrays; if they are the spike times of units, add --bin WIDTH")
        if options.axes is None and (message := transposed(name, array.shape)):
            raise DataError(message)
        return table_in_memory(array, name) if array.dtype.names else AxesTable(name, array, options.axes)
    start = content.start(512)
    # PAR1 may also be the name of a first column, but then text follows.
    if re.match(rb"PAR1.{0,3}[\x00-\x08\x0e-\x1f]", start, re.DOTALL):
        return ParquetTable(content)
    if start.startswith(b"\x93NUMPY"):
        array = mapped(content := content.unpacked())
        if options.axes is not None or array.ndim == 3:
            return AxesTable(content.name, array, options.axes)
        table = NpyTable(content)
        if message := transposed(content.name, array.shape):
            table.remarks.warn("transposed", f"{message}.")
        return table
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return SheetTable(content, options.sheet, hints)
    for kind, (magic, _) in FORMATS.items():
        if re.match(magic, start):
            return LabelledTable(content, kind, options.encoding)
    for kind, magic in _UNREADABLE.items():
        if re.match(magic, start):
            raise DataError(f"{content.name} is {kind}; save the table as CSV, Parquet, .npy or .xlsx")
    is_table = hints.separator is not None or hints.header is not None
    if (form := alignment_format(content, options.encoding, hints.expected)) and not (is_table and form == "lines"):
        return AlignmentTable(content, form, options, expected)
    return TextTable(content, options.encoding, hints)
