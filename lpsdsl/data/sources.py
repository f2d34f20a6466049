"""Which kind of table a source is."""

from __future__ import annotations

import csv
import gzip
import io
import os
import sys
from pathlib import Path

from lpsdsl.data.memory import ColumnTable, table_in_memory
from lpsdsl.data.options import ReadOptions
from lpsdsl.data.table import Table
from lpsdsl.errors import DataError


def open_tables(source: object, options: ReadOptions, expected: frozenset[str] = frozenset()) -> list[Table]:
    listed = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(item, str | os.PathLike) for item in listed):
        return [_open_file(str(item)) for item in listed]
    return [table_in_memory(source)]


def _open_file(path: str) -> Table:
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        text = (gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content).decode("utf-8-sig")
        names, *rows = filter(None, csv.reader(io.StringIO(text, newline="")))
        columns = list(zip(*rows, strict=True))
    except (OSError, EOFError, ValueError, csv.Error) as error:
        raise DataError(f"cannot read {path}: {error}") from None
    if len(columns) != len(names):
        raise DataError(f"{path} has no rows that fit its header")
    return ColumnTable(path, names, columns)
