"""`--split`: a cell that lists ticked options becomes a 0/1 column for each."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.data.blocks import Block, Column
from lpsdsl.data.cells import MISSING_KEYS, Cell, Key, fold, is_among, shown, tidy
from lpsdsl.data.columns import Names
from lpsdsl.data.table import LevelOrder, Places, Table, named_header
from lpsdsl.errors import DataError
from lpsdsl.schema import MAX_LEVELS


def separator_of(cells: Collection[str]) -> str:
    return next((mark for mark in ";|\n," if any(mark in cell for cell in cells)), " ")


def options_in(cell: str, separator: str) -> list[str]:
    return [option for part in cell.split(separator) if (option := tidy(part))]


def split_tables(
    tables: list[Table], asked: Iterable[str], expected: Collection[str], missing: Collection[Key]
) -> list[Table]:
    """A column is also split unasked if the model reads `COLUMN: option`, so that a saved fit needs no option."""
    stems = {name.rpartition(": ")[0] for name in expected if ": " in name}
    if not (asked or stems):
        return tables
    names = Names(tables[0])
    wanted = [*asked, *(stem for stem in sorted(stems) if names.named(stem) and not names.matching(f"{stem}: *"))]
    for name in dict.fromkeys(names.names[names.one(name, purpose=" to split")] for name in wanted):
        places = [Names(table).one(name, purpose=" to split") for table in tables]
        blocks = (block for table, j in zip(tables, places, strict=True) for block, _ in table.blocks([j]))
        cells = {cell for block in blocks for cell in block.legends[0].values() if cell and not is_among(cell, missing)}
        known = [n[len(name) + 2 :] for n in expected if fold(n).startswith(fold(f"{name}:")) and "*" not in n]
        separator = separator_of(cells)
        if separator == " " and any(" " in option for option in known):
            separator = ";"
        options = {fold(option): option for cell in sorted(cells) for option in options_in(cell, separator)}
        options |= {fold(option): option for option in known}
        if len(options) > MAX_LEVELS:
            raise DataError(f"column {shown(name)} lists more than {MAX_LEVELS:,} options; is it free text?")
        listed = [options[each] for each in sorted(options)]
        tables = [SplitTable(t, j, separator, listed, missing) for t, j in zip(tables, places, strict=True)]
    return tables


class SplitTable(Table):
    """The columns of the `options` stand in the place of `column`. An empty cell ticks none."""

    def __init__(self, table: Table, column: int, separator: str, options: list[str], missing: Collection[Key]) -> None:
        self._table, self._column, self._separator, self._options = table, column, separator, options
        self._missing, self.unit, self.has_labels = {*MISSING_KEYS, *missing} - {""}, table.unit, table.has_labels
        old = table.header
        self._sources = [*range(column), *[column] * len(options), *range(column + 1, len(old.names))]
        names = [
            *old.names[:column],
            *(f"{old.names[column]}: {option}" for option in options),
            *old.names[column + 1 :],
        ]
        questions = {j: old.questions[source] for j, source in enumerate(self._sources) if source in old.questions}
        weight = None if old.weight is None else self._sources.index(old.weight)
        header = replace(named_header(names), separator=old.separator, questions=questions, weight=weight)
        super().__init__(table.name, header, table.remarks)

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        sources = list(dict.fromkeys(self._sources[j] for j in columns))
        for block, places in self._table.blocks(sources):
            read = {source: block.column(j) for j, source in enumerate(sources)}
            yield Block.of_columns([self._as_column(j, read[self._sources[j]]) for j in columns], len(block)), places

    def _as_column(self, j: int, source: Column) -> Column:
        if self._sources[j] != self._column:
            return source
        (codes, legend), option = source, fold(self._options[j - self._column])
        boxes = np.zeros(max(legend, default=0) + 1, np.int8)
        for code, cell in legend.items():
            ticked = option in map(fold, options_in(cell or "", self._separator))
            boxes[code] = 2 if is_among(cell, self._missing) else ticked
        cells: tuple[Cell, ...] = "0", "1", None
        return boxes[codes], {box: cells[box] for box in set(boxes[list(legend)].tolist())}

    def level_order(self, column: int) -> LevelOrder | None:
        return None if self._sources[column] == self._column else self._table.level_order(self._sources[column])
