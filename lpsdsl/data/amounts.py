"""Whether a column of numbers holds counts, sampling weights or a measurement.

Names mislead: `weight` may be any of the three. So the top of the table is heard too. A table of counts lists each
combination of its other columns once, whereas observations repeat one another.
"""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from lpsdsl.arrays import Floats
from lpsdsl.data import column_names as named
from lpsdsl.data.cells import MISSING_KEYS, Cell, Key, code_of, fold, is_among, key
from lpsdsl.data.numbers import BadCell, looks_numeric, read_numbers
from lpsdsl.data.table import Remarks, Table, counts_up

MOST_LEVELS = 20
_COLUMNS_JUDGED = 64
# With this many equal pairs of rows expected, observations would all differ in one table out of 150.
_TELLING_PAIRS = 5
# People's weights in kilograms or pounds vary less than this share of their mean; sampling weights mostly vary more.
_SPREAD_OF_BODIES = 0.3
_HEAVIEST_BODY = 700


@dataclass(frozen=True)
class ColumnVerdict:
    kind: Literal["counts", "weights", "measurement"]
    sure: bool


def has_telling_name(table: Table, column: int) -> bool:
    name = fold(table.header.names[column])
    patterns = named.COUNTS, named.PERHAPS_COUNTS, named.WEIGHTS, named.SAMPLING_WEIGHTS
    return any(pattern.fullmatch(name) for pattern in patterns) or is_labelled_as(table, column, "weights")


def is_labelled_as(table: Table, column: int, role: str) -> bool:
    """Whether the file's own description of a column says that it holds the "weights", "cluster" or "strata"."""
    if role == "weights" and table.header.weight is not None:
        return column == table.header.weight
    label = fold(table.header.questions.get(column, ""))
    return "?" not in label and bool(named.LABELS[role].search(label))


def judge_by_name(table: Table, columns: Sequence[int]) -> dict[int, ColumnVerdict]:
    """The verdicts on those of the columns whose names suggest counts or weights. Most tables have none."""
    suspects = [j for j in columns if has_telling_name(table, j)][:_COLUMNS_JUDGED]
    shape = Shape(table, suspects)
    return {j: verdict for j in suspects if (verdict := shape.judge(j))}


class Shape:
    """The first rows of a table's outer columns, and of the `suspects`."""

    def __init__(self, table: Table, suspects: Sequence[int] = ()) -> None:
        self.table = table
        every = range(len(table.header.names))
        self.columns = sorted({*every[:_COLUMNS_JUDGED], *every[-4:], *suspects})

    @cached_property
    def cells(self) -> dict[int, list[Cell]]:
        return dict(zip(self.columns, self.table.top(self.columns), strict=True))

    @cached_property
    def numbers(self) -> dict[int, list[float]]:
        """The columns of numbers. A few other cells are passed over, so that the reading can report them."""
        return {j: parsed for j, cells in self.cells.items() if (parsed := self._numbers(cells))}

    def _numbers(self, cells: list[Cell]) -> list[float]:
        present = [cell or "" for cell in cells if not is_among(cell, MISSING_KEYS)]
        legend = {row: cell for row, cell in enumerate(present) if looks_numeric(cell)}
        if len(legend) < 0.8 * len(present):
            return []
        try:
            return read_numbers(legend, MISSING_KEYS, self.table.header.separator, "", Remarks()).tolist()
        except BadCell:
            # Whether 1.234 is whole is for the reading proper to ask; here it must only count as a number.
            return [float(re.sub("[^0-9]", "", code_of(cell))[:15] or 0) for cell in legend.values()]

    def name(self, column: int) -> str:
        return fold(self.table.header.names[column])

    def is_identifier(self, column: int) -> bool:
        cells = self.cells[column]
        if column in self.table.header.row_numbers or (len(cells) > 8 and counts_up(cells)):
            return True
        return len(set(cells)) == len(cells) and bool(named.IDENTIFIER.fullmatch(self.name(column)))

    def is_amount(self, column: int) -> bool:
        """Whether the column's numbers are too varied to be levels."""
        values = set(self.numbers.get(column, ()))
        if len(values) < 2 or self.is_identifier(column):
            return False
        is_run = all(value % 1 == 0 for value in values) and max(values) - min(values) < len(values)
        return len(values) > MOST_LEVELS or (not is_run and len(values) > max(3, len(self.cells[column]) / 2))

    def _factors(self, column: int) -> list[list[Key]]:
        """The other columns that could span a table of counts."""
        others = (j for j in self.columns if j != column and not (self.is_identifier(j) or self.is_amount(j)))
        factors = [[key(cell or "") for cell in self.cells[j]] for j in others]
        # Beside other columns, one whose cells all differ is a label of the row, and would hide repeats.
        return [cells for cells in factors if len(set(cells)) < len(cells)] or factors

    def rows_differ(self, column: int) -> bool:
        return len(set(zip(*self._factors(column), strict=True))) == len(self.cells[column])

    def is_table_for(self, column: int, pairs: float = _TELLING_PAIRS) -> bool:
        """Whether the other columns give each row a cell of its own, where chance would make so many `pairs` equal."""
        if not self.rows_differ(column):
            return False
        rows, margins = len(self.cells[column]), [Counter(cells) for cells in self._factors(column)]
        chance = math.prod(sum((count / rows) ** 2 for count in margin.values()) for margin in margins)
        return math.prod(map(len, margins)) == rows or math.comb(rows, 2) * chance >= pairs

    def judge(self, column: int) -> ColumnVerdict | None:
        """None for a column that is most likely a variable, or holds no numbers."""
        values, name = self.numbers.get(column), self.name(column)
        if not values or min(values) < 0 or self.is_identifier(column):
            return None
        whole, distinct = all(value % 1 == 0 for value in values), set(values)
        is_score = whole and max(values) - min(values) < len(distinct) <= 10
        if column == self.table.header.weight and whole and self.is_table_for(column, 0.5):
            return ColumnVerdict("counts", sure=True)
        if named.SAMPLING_WEIGHTS.fullmatch(name) or is_labelled_as(self.table, column, "weights"):
            return ColumnVerdict("weights", sure=True)
        if named.COUNTS.fullmatch(name) or named.PERHAPS_COUNTS.fullmatch(name):
            # With the name on its side, the shape need say less.
            if self.is_table_for(column, _TELLING_PAIRS if is_score else 0.5) and not distinct <= {0, 1}:
                return ColumnVerdict("counts", sure=True)
            if distinct <= {0, 1} or (is_score and not named.COUNTS.fullmatch(name)):
                return None
            likely = named.COUNTS.fullmatch(name) and self.rows_differ(column) and not (is_score and _is_even(values))
            return ColumnVerdict("counts" if likely else "measurement", sure=False)
        if named.WEIGHTS.fullmatch(name) and not is_score:
            return self._judge_weight(column, values, whole)
        is_last = column == self.columns[-1] and len(distinct) > 1 and max(values) > 5
        if (self.is_amount(column) or is_last) and not is_score and self.is_table_for(column):
            shares = named.SHARES.fullmatch(name) or is_percentage(sum(values))
            return ColumnVerdict("counts", sure=False) if (whole and len(self._factors(column)) > 1) or shares else None
        return None

    def _judge_weight(self, column: int, values: list[float], whole: bool) -> ColumnVerdict:
        names = list(map(fold, self.table.header.names))
        if named.BODY.fullmatch(self.name(column)):
            return ColumnVerdict("measurement", sure=True)
        if self.is_table_for(column):
            return ColumnVerdict("counts", sure=whole)
        mean = statistics.fmean(values)
        if not whole and 0.8 < mean < 1.25:
            return ColumnVerdict("weights", sure=True)
        unlike_bodies = statistics.pstdev(values) > _SPREAD_OF_BODIES * mean or max(values) > _HEAVIEST_BODY
        if any(map(named.BODY.fullmatch, names)) and max(values) <= _HEAVIEST_BODY:
            return ColumnVerdict("measurement", sure=True)
        if any(named.STRATA.fullmatch(name) or named.CLUSTERS.fullmatch(name) for name in names):
            return ColumnVerdict("weights", sure=unlike_bodies)
        return ColumnVerdict("weights" if unlike_bodies else "measurement", sure=False)


def _is_even(values: list[float]) -> bool:
    """In a sparse table most counts are 1, whereas answers spread over their scale."""
    return 2 * values.count(1) < len(values)


def is_percentage(total: float) -> bool:
    """Whether this is the sum of shares that were rounded."""
    return abs(total - 100) <= 0.5 or abs(total - 1) <= 0.005


def caveat_about_counts(table: Table, column: int, counts: Floats) -> str | None:
    """Why a column that --counts names may hold something else. `counts` are its sums over equal rows."""
    name, total = fold(table.header.names[column]), float(counts.sum())
    fractional = bool((abs(counts - counts.round()) > 1e-6).any())
    as_if = f"so the errors and p-values are those of {round(total, 2):,.12g} rows"
    if named.SHARES.fullmatch(name) or (fractional and is_percentage(total)):
        return (
            f"looks like percentages or shares, and not counts, {as_if}. "
            "Multiply it out to the numbers that were observed."
        )
    mend = "If it holds a survey's sampling weights, name it with --weights instead."
    if fractional:
        return f"holds fractions, which counts do not, {as_if}. {mend}"
    if named.COUNTS.fullmatch(name) or named.PERHAPS_COUNTS.fullmatch(name):
        return None
    shape = Shape(table, [column])
    if named.SAMPLING_WEIGHTS.fullmatch(name):
        suits_counts = False
    else:
        suits_counts = shape.is_table_for(column) if named.WEIGHTS.fullmatch(name) else shape.rows_differ(column)
    if suits_counts or max(shape.numbers.get(column, [0])) < 10:
        return None
    return f"looks like weights or a measurement, and not counts, {as_if}. {mend}"
