"""Which kind of table a source is. Files are told apart by their content, not by their names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from lpsdsl.data.cells import fold, missing_keys
from lpsdsl.data.options import ReadOptions
from lpsdsl.data.sources.content import Content, content_of
from lpsdsl.data.sources.formats import NpyTable, ParquetTable, spreadsheet_table
from lpsdsl.data.sources.memory import library_of, table_in_memory
from lpsdsl.data.sources.partitions import PartitionedTable
from lpsdsl.data.sources.text.layout import Hints
from lpsdsl.data.sources.text.table import TextTable
from lpsdsl.data.table import Table
from lpsdsl.errors import DataError

_UNREADABLE = {
    "an SPSS file": rb"\$FL[23]",
    "a Stata file": rb"<stata_dta>",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an HDF5 file": rb"\x89HDF",
    "an R data file": rb"RDX[23]\n|X\n\x00",
    "an Arrow file": rb"ARROW1\x00",
    "compressed with zstd": rb"\x28\xb5\x2f\xfd",
    "a PDF document": rb"%PDF-",
    "a web page or XML": rb"(?i)\s*<(!doctype|html|\?xml)",
    "JSON": rb'\s*(\[\s*[\[{]|\{\s*")',
    "a pointer to a file in Git LFS": rb"version https://git-lfs",
}


def open_tables(source: Any, options: ReadOptions, expected: Iterable[str] = ()) -> list[Table]:
    """`expected` names the columns that the model asks for, which helps to find a header."""
    listed = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(item, str | os.PathLike) or hasattr(item, "readline") for item in listed):
        named = [*expected, *(options.where or ()), *([options.counts] if isinstance(options.counts, str) else [])]
        names = frozenset(fold(name) for name in map(str, named) if "*" not in name and not name.isdigit())
        hints = Hints(options.sep, options.header, missing_keys(options.na or ()), names)
        return [_file_table(content_of(item), options.encoding, hints) for item in listed]
    if library_of(source) == "dask" and hasattr(source, "columns"):
        return [PartitionedTable(source)]
    return [table_in_memory(source)]


def _file_table(content: Content, encoding: str | None, hints: Hints) -> Table:
    start = content.start(64)
    # PAR1 may also be the name of a first column, but then text follows.
    if re.match(rb"PAR1.{0,3}[\x00-\x08\x0e-\x1f]", start, re.DOTALL):
        return ParquetTable(content)
    if start.startswith(b"\x93NUMPY"):
        return NpyTable(content)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return spreadsheet_table(content, hints)
    for kind, magic in _UNREADABLE.items():
        if re.match(magic, start):
            raise DataError(f"{content.name} is {kind}; save the table as CSV, Parquet, .npy or .xlsx")
    return TextTable(content, encoding, hints)
