"""Tables that are already in memory: arrays, dicts of columns and frames."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lpsdsl.data.blocks import Block, Column, encode_array, encode_matrix, encode_values
from lpsdsl.data.cells import Cell, cell_of, shown
from lpsdsl.data.table import TOP_ROWS, Header, LevelOrder, Places, Table, faults_as, named_header
from lpsdsl.errors import DataError

_FEW_VALUES = 8


def library_of(value: object) -> str:
    """The package behind an object, told without importing any."""
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "dask", "scipy", "pyarrow")), "")


def header_of(labels: Sequence[object]) -> Header:
    if list(labels) == list(range(len(labels))):
        return Header.unnamed(len(labels))
    return named_header([cell_of(label) or "" for label in labels])


class ArrayTable(Table):
    """A matrix, whose columns go by position."""

    def __init__(self, name: str, matrix: NDArray[Any]) -> None:
        if matrix.ndim != 2:
            raise DataError(
                f"{name} has the shape {matrix.shape}, but data has two dimensions: "
                "one row per observation and one column per variable"
            )
        super().__init__(name, Header.unnamed(matrix.shape[1]))
        self.matrix = matrix

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        yield encode_matrix(self.matrix, columns), range(1, len(self.matrix) + 1)


class ColumnTable(Table):
    """Named columns: the series of a frame, arrays or lists."""

    def __init__(self, name: str, labels: Sequence[object], columns: Sequence[Any]) -> None:
        super().__init__(name, header_of(labels))
        self.columns = columns
        for label, column in zip(self.header.names, columns, strict=True):
            if not is_column(column):
                raise DataError(f"{name}: column {shown(label)} must be a list or a one-dimensional array")
            if len(column) != len(columns[0]):
                raise DataError(
                    f"{name}: column {shown(label)} has {len(column):,} values, "
                    f"but {shown(self.header.names[0])} has {len(columns[0]):,}"
                )

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        rows = len(self.columns[0]) if self.columns else 0
        yield Block.of_columns([self._encoded(j) for j in columns], rows), range(1, rows + 1)

    def top(self, columns: Sequence[int]) -> list[list[Cell]]:
        encoded = (self._encoded(j, TOP_ROWS) for j in columns)
        return [[legend[code] for code in codes.tolist()] for codes, legend in encoded]

    def _encoded(self, column: int, rows: int | None = None) -> Column:
        with faults_as(f"{self.name}: column {shown(self.header.names[column])}", "values"):
            values = self.columns[column]
            if rows is not None:
                values = values.head(rows) if hasattr(values, "head") else list(islice(values, rows))
            return encode_column(values)

    def level_order(self, column: int) -> LevelOrder | None:
        return order_of(getattr(self.columns[column], "dtype", None))


def order_of(dtype: Any) -> LevelOrder | None:
    """The categories of a pandas categorical or a polars Enum."""
    library = library_of(dtype)
    if (library, type(dtype).__name__) not in (("pandas", "CategoricalDtype"), ("polars", "Enum")):
        return None
    levels = tuple(cell_of(level) or "" for level in dtype.categories)
    ranked = library == "pandas" and bool(dtype.ordered)
    # Categories that were merely sorted say nothing.
    return LevelOrder(levels, ranked) if ranked or library == "polars" or list(levels) != sorted(levels) else None


def is_column(value: object) -> bool:
    flat = hasattr(value, "__len__") and getattr(value, "ndim", 1) == 1
    return flat and not isinstance(value, str | bytes | Mapping | set)


def encode_column(column: Any) -> Column:
    library = library_of(column)
    if library == "polars":
        return encode_series(column)
    if library == "pandas":
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufO":
            return encode_array(column.to_numpy())
        codes, values = column.factorize(use_na_sentinel=False)
        return codes, dict(enumerate(map(cell_of, values)))
    if isinstance(column, np.ndarray):
        return encode_array(unmasked(column))
    return encode_values(column)


def encode_series(series: Any) -> Column:
    import polars as pl

    if hasattr(series.dtype, "ext_name"):
        return _encode_extension(series)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        return encode_values(series.to_list())
    if series.dtype.is_temporal() or series.dtype.is_decimal():
        # Each library prints a date in its own way, so the distinct values go through Python's types.
        codes = series.rank("dense").fill_null(0).to_numpy()
        used, first = np.unique(codes, return_index=True)
        distinct = series.gather(first)
        if series.dtype in (pl.Date, pl.Datetime) and not distinct.dt.year().is_between(1, 9999).all():
            # Python's dates end with the year 9999.
            distinct = distinct.cast(pl.String)
        return codes, dict(zip(used.tolist(), map(cell_of, distinct.to_list()), strict=True))
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
        return encode_array(series.to_numpy())
    texts = series if series.dtype == pl.String else series.cast(pl.String)
    if (column := _encode_few(texts)) is not None:
        return column
    values = texts.drop_nulls().unique()
    codes = texts.cast(pl.Enum(values)).to_physical()
    legend = dict(enumerate(values.to_list()))
    if texts.null_count():
        codes = codes.cast(pl.UInt32).fill_null(len(legend))
        legend[len(legend)] = None
    return codes.to_numpy(), legend


def _encode_extension(series: Any) -> Column:
    """A type that polars does not know is read as it is stored; pandas' periods are counted from 1970."""
    codes, legend = encode_series(series.ext.storage())
    period = series.dtype.ext_name() == "pandas.period" and re.search('"(Y|M|D)(-DEC)?"', series.dtype.ext_metadata())
    if period:
        unit: Any = period[1]
        legend = {code: cell and str(np.datetime64(int(cell), unit)) for code, cell in legend.items()}
    return codes, legend


def _encode_few(texts: Any) -> Column | None:
    """Comparing with each of a few values is several times faster than hashing every cell."""
    cells = list(dict.fromkeys(texts.head(32).to_list()))
    if len(cells) > _FEW_VALUES:
        return None
    # Codes start from 1, so that 0 marks the cells that nothing has matched yet.
    codes = np.zeros(len(texts), np.int8)
    legend: dict[int, Cell] = {}
    while cells and len(legend) < _FEW_VALUES:
        code, cell = len(legend) + 1, cells.pop()
        legend[code] = cell
        matches = texts.is_null() if cell is None else texts.eq_missing(cell)
        codes += matches.to_numpy().view(np.int8) * np.int8(code)
        if not cells and not codes.all():
            cells.append(texts[int(codes.argmin())])
    return None if cells else (codes, legend)


def unmasked(array: NDArray[Any]) -> NDArray[Any]:
    """A plain array, with None in the masked cells."""
    if not isinstance(array, np.ma.MaskedArray) or not np.ma.is_masked(array):
        return np.asarray(array)
    plain = np.asarray(array).astype(object)
    plain[np.ma.getmaskarray(array)] = None
    return plain


def table_in_memory(source: Any, name: str | None = None) -> Table:
    library = library_of(source)
    if library in ("pandas", "polars") and hasattr(source, "to_frame"):
        source = source.to_frame()
    if library == "pandas" and hasattr(source, "columns"):
        return ColumnTable(name or "the frame", list(source.columns), [series for _, series in source.items()])
    if library == "polars" and hasattr(source, "lazy"):
        with faults_as(name or "the frame", "a table"):
            frame = source.lazy().collect()
        return ColumnTable(name or "the frame", frame.columns, frame.get_columns())
    if library == "pyarrow" and hasattr(source, "column_names"):
        with faults_as(name or "the table", "a table"):
            return ColumnTable(name or "the table", source.column_names, [c.to_pylist() for c in source.columns])
    if isinstance(source, Mapping):
        return ColumnTable(name or "the data", list(source), list(source.values()))
    if isinstance(source, list | tuple):
        return _table_of_rows(source)
    if not hasattr(source, "__array__"):
        raise DataError(
            f"cannot read data from {shown(type(source).__name__)}: "
            "give a path, a list of paths, a frame, a dict of columns or a two-dimensional array"
        )
    array = np.asanyarray(source)
    if fields := array.dtype.names:
        return ColumnTable(name or "the array", fields, [array[field] for field in fields])
    return ArrayTable(name or "the array", unmasked(array))


def _table_of_rows(rows: Sequence[Any]) -> Table:
    if not rows:
        raise DataError("the data has no rows")
    if all(isinstance(row, Mapping) for row in rows):
        labels = list(dict.fromkeys(label for row in rows for label in row))
        return ColumnTable("the data", labels, [[row.get(label) for row in rows] for label in labels])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple) and getattr(row, "ndim", 0) != 1:
            raise DataError(f"the data, row {number}: a row is a list of values, as in [[0, 1], [1, 1]]")
        if len(row) != len(rows[0]):
            raise DataError(f"the data, row {number}: {len(row)} values, but the first row has {len(rows[0])}")
    try:
        matrix = np.array(rows)
    except ValueError:
        raise DataError("the data has a list in a cell, where a single value is expected") from None
    return ArrayTable("the data", matrix if matrix.dtype.kind in "biuf" else np.array(rows, object))
