"""A text table, streamed in blocks of lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from lpsdsl.data.blocks import Block, encode_cells
from lpsdsl.data.cells import MISSING_KEYS, Cell, key, tidy
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.text.layout import Hints, find_layout, ragged
from lpsdsl.data.sources.text.lines import MAX_LINE_BYTES, count_of, whole_lines
from lpsdsl.data.sources.text.records import (
    NO_SEPARATOR,
    WHITESPACE,
    Records,
    filled_width,
    single_spaced,
    split_records,
)
from lpsdsl.data.sources.text.repeats import KnownLines
from lpsdsl.data.sources.text.shortcuts import regular_lines, single_characters
from lpsdsl.data.table import Places, Remarks, Table
from lpsdsl.errors import DataError

BLOCK_BYTES = 1 << 22
SAMPLE_LINES = 200

_SAMPLE_BYTES = 1 << 16
_SIGNS = {"+": "1", "-": "-1"}


class TextTable(Table):
    unit = "line"

    def __init__(self, content: Content, encoding: str | None, hints: Hints) -> None:
        remarks = Remarks()
        self.content = content
        self.encoding = encoding
        self.layout = find_layout(content.name, self._sample(remarks), hints, remarks)
        super().__init__(content.name, self.layout.header, remarks)

    def _sample(self, remarks: Remarks) -> bytes:
        """The first lines. Blank lines and comments do not use up the allowance."""
        lines: list[bytes] = []
        rows = size = 0
        for _, text in whole_lines(self.content, self.encoding, _SAMPLE_BYTES, remarks):
            for line in text.splitlines(keepends=True):
                lines.append(line)
                size += len(line)
                rows += not line.isspace() and not line.startswith(b"#")
                if rows >= SAMPLE_LINES or (rows >= 30 and size > 4 * _SAMPLE_BYTES) or size > 3 * MAX_LINE_BYTES:
                    return b"".join(lines)
        return b"".join(lines)

    def top(self, columns: Sequence[int]) -> list[list[Cell]]:
        rows = [row for row in self.layout.sample if len(row) >= len(self.header.names)]
        return [[row[j] for row in rows] for j in columns]

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        line, held, records = self.layout.first_line, b"", None
        known = KnownLines(len(columns), lambda text: self._row_for_each_line(text, columns))
        for numbers, text in whole_lines(self.content, self.encoding, BLOCK_BYTES, self.remarks, True):
            if numbers.start < self.layout.first_line:
                text = _without_lines(text, self.layout.first_line - numbers.start)
            if not (text := held + text):
                continue
            lines, held, records = numbers.stop - line, b"", None
            # Lines of single characters are split faster than they can be looked up.
            block = None if len(text) <= lines * 2 * len(self.header.names) else known.block(text)
            if block is not None or (block := self._quickly(text, columns, lines)) is not None:
                yield self._with_signs(block), range(line, line + lines)
                line += lines
                continue
            records = split_records(text, self.layout.separator, line)
            block, places = self._checked(records, columns)
            yield self._with_signs(block), places
            if records.open_quote:
                # A quoted cell may go on in the next block.
                held = _without_lines(text, records.stop - line)
            elif records.fault:
                break
            line = records.stop
        if records is not None and records.fault:
            raise DataError(f"{self.name}, line {records.stop}: {records.fault}")

    def _row_for_each_line(self, text: bytes, columns: Sequence[int]) -> Block | None:
        lines = count_of(text, "\n")
        if (block := self._quickly(text, columns, lines)) is not None:
            return block
        try:
            block, _ = self._checked(split_records(text, self.layout.separator, 1), columns)
        except DataError:
            return None
        return block if len(block) == lines else None

    def _with_signs(self, block: Block) -> Block:
        """Rows such as +--+ are spins."""
        return block.renamed(_SIGNS) if self.layout.separator == NO_SEPARATOR else block

    def _quickly(self, text: bytes, columns: Sequence[int], lines: int) -> Block | None:
        separator, width = self.layout.separator, len(self.header.names)
        if not separator.isascii():
            return None
        if separator == WHITESPACE:
            if b"#" in text:
                return None
            text = single_spaced(text)
        elif separator and text[: text.find(b"\n")].count(mark := separator.encode()) == width:
            text = text.replace(mark + b"\n", b"\n")
        block = single_characters(text, separator, width, columns)
        if block is None:
            block = regular_lines(text, separator, width, columns, lines, self.amounts)
        return None if block is None or self._may_hold_other_lines(block, columns) else block

    def _may_hold_other_lines(self, block: Block, columns: Sequence[int]) -> bool:
        """Whether some line may be an empty row or a copy of the header."""
        if not columns:
            return True
        repeat = self.layout.repeat
        for cells in [[""] * len(columns), *([[repeat[j] for j in columns]] if repeat else [])]:
            suspects = None
            for j, (cell, legend) in enumerate(zip(cells, block.legends, strict=True)):
                codes = [code for code, other in legend.items() if tidy(other or "") == cell]
                if not codes:
                    break
                holds_cell = np.isin(block.codes[:, j], codes)
                suspects = holds_cell if suspects is None else suspects & holds_cell
            else:
                if suspects is not None and suspects.any():
                    return True
        return False

    def _checked(self, records: Records, columns: Sequence[int]) -> tuple[Block, list[int]]:
        width, repeat = len(self.header.names), self.layout.repeat
        ordinary_starts: set[str] = set()
        rows, places = [], []
        for line, fields in zip(records.lines, records.fields, strict=True):
            if len(fields) != width or fields[0] not in ordinary_starts:
                if not self._is_row(line, fields):
                    continue
                if (start := tidy(fields[0])) and start[0] != "#" and not (repeat and start == repeat[0]):
                    ordinary_starts.add(fields[0])
            rows.append(fields)
            places.append(line)
        encoded = [encode_cells([fields[j] for fields in rows]) for j in columns]
        return Block.of_columns(encoded, len(rows)), places

    def _is_row(self, line: int, fields: list[str]) -> bool:
        width, separator, filled = len(self.header.names), self.layout.separator, filled_width(fields)
        if not filled and not (self.layout.ticks_only and len(fields) >= width):
            if len(fields) >= width or width == 1:
                self.remarks.note(f"{self.name}: skipped rows in which every cell is empty")
            return False
        fits = filled <= width <= len(fields)
        if (
            fields[0].startswith("#")
            and key(fields[0]) not in MISSING_KEYS
            and (not fits or (fields[0] == "#" and separator in (WHITESPACE, NO_SEPARATOR)))
        ):
            self.remarks.note(f"{self.name}: skipped comment lines that start with #")
            return False
        if not fits:
            raise ragged(self.name, line, fields, width, separator)
        repeat = self.layout.repeat
        if repeat and tidy(fields[0]) == repeat[0] and tuple(map(tidy, fields[:width])) == repeat:
            self.remarks.note(f"{self.name}: skipped lines that repeat the header")
            return False
        return True


def _without_lines(text: bytes, count: int) -> bytes:
    parts = text.split(b"\n", count)
    return parts[count] if len(parts) > count else b""
