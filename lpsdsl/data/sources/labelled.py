"""SPSS, Stata and SAS files, read by pyreadstat. A cell is its value's label, if it has one, and knows its code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from lpsdsl.data.blocks import Block, Column
from lpsdsl.data.cells import Labelled, cell_of, fold, plain
from lpsdsl.data.sources import formats
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.memory import encode_series
from lpsdsl.data.table import LevelOrder, Places, Table, faults_as, named_header, needs_extra

# How each kind of file starts, and the function that reads it.
FORMATS = {
    "an SPSS file": (rb"\$FL[23]", "read_sav"),
    "a Stata file": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\x00\x01]", "read_dta"),
    "an SPSS portable file": (rb"(?s).{0,120}SPSS PORT FILE", "read_por"),
    "a SAS file": (rb"\x00{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "a SAS transport file": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
}


class LabelledTable(Table):
    """Values that the file declares missing arrive as nulls."""

    has_labels = True

    def __init__(self, content: Content, kind: str, encoding: str | None) -> None:
        self.content, self.kind, self.encoding = content.unpacked(), kind, encoding
        _, about = self._read(metadataonly=True)
        self.labels: list[str] = about.column_names
        self.cells = [_cells(about.variable_value_labels.get(label, {})) for label in self.labels]
        self.ranked = [about.variable_measure.get(label) == "ordinal" for label in self.labels]
        questions = {j: text for j, text in enumerate(about.column_labels) if text}
        header = replace(named_header(self.labels), questions=questions, weight=self._weight(about))
        super().__init__(content.name, header)

    def _weight(self, about: Any) -> int | None:
        """pyreadstat does not pass on SPSS's weight. The file's header has its place in a row, in 8 bytes from 1."""
        if FORMATS[self.kind][1] != "read_sav":
            return None
        start = self.content.start(80)
        place = int.from_bytes(start[76:80], "little" if start[64] else "big")
        widths = (-(-about.variable_storage_width[label] // 8) for label in self.labels)
        starts = list(accumulate(widths, initial=1))[:-1]
        return starts.index(place) if place in starts else None

    def _read(self, **options: Any) -> tuple[Any, Any]:
        with needs_extra(f"{self.content.name} is {self.kind}", "labelled", "pyreadstat"):
            import pyreadstat
        read = getattr(pyreadstat, FORMATS[self.kind][1])
        with faults_as(self.content.name, self.kind), self.content.raw() as file:
            return read(file, output_format="polars", **options, **{"encoding": self.encoding} if self.encoding else {})

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        wanted = sorted(set(columns)) or [0]
        done, size = 0, max(1, formats.BATCH_CELLS // len(wanted))
        # An SPSS file need not state its number of rows, so batches are read until one is short.
        while done % size == 0:
            batch, _ = self._read(usecols=[self.labels[j] for j in wanted], row_offset=done, row_limit=size)
            if not len(batch):
                return
            with faults_as(self.name, self.kind):
                encoded = {j: self._labelled(encode_series(batch[self.labels[j]]), j) for j in wanted}
            yield Block.of_columns([encoded[j] for j in columns], len(batch)), range(done + 1, done + len(batch) + 1)
            done += len(batch)

    def _labelled(self, column: Column, place: int) -> Column:
        codes, legend = column
        return codes, {code: self.cells[place].get(plain(cell or ""), cell) for code, cell in legend.items()}

    def level_order(self, column: int) -> LevelOrder | None:
        return LevelOrder(tuple(self.cells[column].values()), self.ranked[column]) if self.cells[column] else None


def _cells(labels: Mapping[object, str]) -> dict[str, Labelled]:
    """The cell for each code. Codes that share a label stay apart."""
    uses = Counter(map(fold, labels.values()))
    cells = {}
    for value, label in labels.items():
        if (code := plain(cell_of(value) or "")) and label.strip():
            cells[code] = Labelled(label if uses[fold(label)] == 1 else f"{label} ({code})")
            cells[code].code = code
    by_code = {code: str(cell) for code, cell in cells.items()}
    for cell in cells.values():
        cell.labels = by_code
    return cells
