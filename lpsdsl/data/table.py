"""What every source of data offers: a header, and its rows in blocks."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from lpsdsl.arrays import Ints
from lpsdsl.data.blocks import Block
from lpsdsl.data.cells import Cell, fold, key, tidy
from lpsdsl.data.column_names import IDENTIFIER
from lpsdsl.errors import DataError, LpsdslWarning, printable
from lpsdsl.schema import Time

MAX_COLUMNS = 100_000
TOP_ROWS = 200

Places = Sequence[int] | Ints

# What R, pandas and polars call the column in which they save row numbers.
_ROW_NUMBER_NAME = re.compile(r"row[._ ]?names?|unnamed: 0(\.\d+)?|\.\.\.1|__index_level_\d+__")


@dataclass
class Remarks:
    """What the user should hear about a reading. Each remark is kept once."""

    notes: list[str] = field(default_factory=list)
    warnings: list[LpsdslWarning] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, code: str, message: str) -> None:
        if (warning := LpsdslWarning(code, message)) not in self.warnings:
            self.warnings.append(warning)

    def extend(self, other: Remarks) -> None:
        for text in other.notes:
            self.note(text)
        for warning in other.warnings:
            self.warn(warning.code, warning.message)


@dataclass(frozen=True)
class Header:
    """A table without names (`named` is false) has its columns' numbers, from 1, in `names`.

    `separator` is a text file's, which hints at how it writes numbers. Columns that share a name are numbered, as in
    `mood (2)`, and `repeated` has their places and that name. `questions` holds any longer labels, by place.
    """

    names: tuple[str, ...]
    named: bool = True
    row_numbers: frozenset[int] = frozenset()
    separator: str | None = None
    repeated: tuple[tuple[int, str], ...] = ()
    questions: Mapping[int, str] = field(default_factory=dict)
    # The column that the file itself weights its rows by.
    weight: int | None = None

    @classmethod
    def unnamed(cls, width: int) -> Header:
        return cls(tuple(map(str, range(1, width + 1))), named=False)


@dataclass(frozen=True)
class LevelOrder:
    """A column's levels in its source's own order. `ranked` if the source says that they run from low to high."""

    levels: tuple[str, ...]
    ranked: bool


class Table(ABC):
    """A source of rows that can be read more than once."""

    unit = "row"
    has_labels = False
    # Set where the source itself puts its rows in time, as a recording does.
    time: Time | None = None
    # The columns that are wanted only as numbers. A source may skip their spelling, and give each row its own code.
    amounts: frozenset[int] = frozenset()

    def __init__(self, name: str, header: Header, remarks: Remarks | None = None) -> None:
        check_width(name, len(header.names))
        self.name = name
        self.header = header
        self.remarks = remarks or Remarks()

    @abstractmethod
    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        """These columns of every row, in order, with each row's line or row number from 1."""

    def top(self, columns: Sequence[int]) -> list[list[Cell]]:
        """The first cells of each of these columns, for guesses about what they hold."""
        for block, _ in self.blocks(columns):
            return block.cells(TOP_ROWS)
        return [[] for _ in columns]

    def level_order(self, column: int) -> LevelOrder | None:
        return None

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def spare_columns(self) -> set[int]:
        """The columns that no `[*]` group takes: those that number the rows, and empty ones without a name."""
        spare = set(self.header.row_numbers)
        for j, name in enumerate(self.header.names if self.header.named else ()):
            if not name:
                if not any(cell and cell.strip() for cell in self.top([j])[0]):
                    spare.add(j)
            elif j <= len(spare) and (name == "X" or IDENTIFIER.fullmatch(fold(name))):
                cells = self.top([j])[0]
                if len(cells) >= (20 if name == "X" else 3) and counts_up(cells):
                    spare.add(j)
        return spare


def named_header(labels: Sequence[str]) -> Header:
    names, uses, seen = list(map(tidy, labels)), Counter(map(tidy, labels)), Counter[str]()
    numbering = [j for j, name in enumerate(names) if _ROW_NUMBER_NAME.fullmatch(fold(name)) or (j, name) == (0, "")]
    repeated = tuple((j, name) for j, name in enumerate(names) if name and uses[name] > 1)
    for j, name in repeated:
        seen[name] += 1
        names[j] = f"{name} ({seen[name]})"
    return Header(tuple(names), row_numbers=frozenset(numbering), repeated=repeated)


def counts_up(cells: Sequence[Cell]) -> bool:
    """Whether the cells are 0, 1, 2, … or 1, 2, 3, …"""
    keys = [key(cell or "") for cell in cells]
    return bool(keys) and any(keys == list(range(start, start + len(keys))) for start in (0, 1))


@contextmanager
def faults_as(name: str, kind: str) -> Iterator[None]:
    """Libraries report what they cannot read with exceptions of many classes, and Rust's panic is no Exception."""
    try:
        yield
    except (DataError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        reason = printable(str(error).partition("\n")[0][:200])
        raise DataError(f"{name} cannot be read as {kind}: {reason}") from None


@contextmanager
def needs_extra(situation: str, extra: str, package: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        mend = "or save the table as CSV"
        raise DataError(f"{situation}, which needs the `{extra}` extra: pip install {package}\n  {mend}") from None


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(
            f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}\n"
            "  each variable is a column and each observation a row: is the table transposed?\n"
            "  for a dense array, add --axes columns,rows"
        )
