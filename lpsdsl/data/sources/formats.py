"""Parquet, numpy's .npy, sparse matrices and Dask frames: sources that are read in batches."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import chunks
from lpsdsl.data.blocks import Block, encode_matrix
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.memory import encode_series, header_of, order_of, table_in_memory
from lpsdsl.data.table import Header, LevelOrder, Places, Table, faults_as
from lpsdsl.errors import DataError

BATCH_CELLS = 1 << 23


class ParquetTable(Table):
    def __init__(self, content: Content) -> None:
        self.content = content.unpacked()
        with faults_as(content.name, "Parquet"):
            self.schema = self._scan().collect_schema()
        super().__init__(content.name, header_of(self.schema.names()))

    def _scan(self) -> Any:
        import polars as pl

        stored = self.content.stored
        return pl.scan_parquet(stored if isinstance(stored, Path) else io.BytesIO(stored), glob=False)

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        import polars as pl

        wanted = sorted(set(columns))
        with faults_as(self.name, "Parquet"):
            rows = self._scan().select(pl.len()).collect().item()
        for part in batches(self.name, rows, len(wanted)):
            with faults_as(self.name, "Parquet"):
                batch = self._scan().slice(part.start, part.stop - part.start).select(pl.nth(wanted)).collect()
                encoded = dict(zip(wanted, map(encode_series, batch.get_columns()), strict=True))
            places = range(part.start + 1, part.stop + 1)
            yield Block.of_columns([encoded[j] for j in columns], len(places)), places

    def level_order(self, column: int) -> LevelOrder | None:
        dtype = self.schema.dtypes()[column]
        if not str(dtype).startswith("Categorical"):
            return order_of(dtype)
        # polars forgets the order of categories that pandas saved. Whoever saved them so has pyarrow, which keeps it.
        with faults_as(self.name, "Parquet"), self.content.raw() as file, suppress(ImportError):
            from pyarrow.parquet import ParquetFile

            cells = ParquetFile(file).read_row_group(0, [self.schema.names()[column]]).column(0).chunk(0)
            if cells.type.ordered:
                return LevelOrder(tuple(map(str, cells.dictionary.to_pylist())), ranked=True)
        return None


class SparseTable(Table):
    """A scipy matrix, made dense a few rows at a time."""

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2:
            raise DataError(f"the sparse array has the shape {matrix.shape}, but data has two dimensions")
        super().__init__("the sparse matrix", Header.unnamed(matrix.shape[1]))
        self.matrix = matrix.tocsr()

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        for part in batches(self.name, *self.matrix.shape):
            yield encode_matrix(self.matrix[part].toarray(), columns), range(part.start + 1, part.stop + 1)


class PartitionedTable(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__("the Dask frame", header_of(list(frame.columns)))
        self.frame = frame

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        done = 0
        for partition in self.frame.partitions:
            with faults_as(self.name, "a table"):
                frame = partition.compute()
            for block, _ in table_in_memory(frame, self.name).blocks(columns):
                yield block, range(done + 1, done + len(block) + 1)
                done += len(block)

    def level_order(self, column: int) -> LevelOrder | None:
        return order_of(self.frame.dtypes.iloc[column])


def mapped(content: Content) -> Any:
    """The array of an unpacked .npy file."""
    stored = content.stored
    with faults_as(content.name, "a numpy array"):
        return np.load(stored, mmap_mode="r") if isinstance(stored, Path) else np.load(io.BytesIO(stored))


class NpyTable(Table):
    """`content` is unpacked."""

    def __init__(self, content: Content) -> None:
        self.content = content
        super().__init__(content.name, table_in_memory(mapped(content), content.name).header)

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        for part in batches(self.name, len(mapped(self.content)), len(self.header.names)):
            # Mapping the file afresh lets go of the pages already read.
            for block, _ in table_in_memory(mapped(self.content)[part], self.name).blocks(columns):
                yield block, range(part.start + 1, part.stop + 1)


def batches(name: str, rows: int, width: int) -> Iterator[slice]:
    parts = list(chunks(rows, width, BATCH_CELLS))
    if len(parts) < 2:
        yield from parts
        return
    with progress.task(f"Reading {name}", rows) as advance:
        for part in parts:
            yield part
            advance(part.stop - part.start)
