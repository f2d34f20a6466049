"""What every source of data offers: a header, and its rows in blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lpsdsl.arrays import Ints
from lpsdsl.data.blocks import Block
from lpsdsl.errors import DataError, LpsdslWarning

MAX_COLUMNS = 100_000

Places = Sequence[int] | Ints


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
    """A table without names (`named` is false) has its columns' numbers, from 1, in `names`."""

    names: tuple[str, ...]
    named: bool = True
    row_numbers: frozenset[int] = frozenset()
    separator: str | None = None

    @classmethod
    def unnamed(cls, width: int) -> Header:
        return cls(tuple(map(str, range(1, width + 1))), named=False)


class Table(ABC):
    """A source of rows that can be read more than once."""

    unit = "row"

    def __init__(self, name: str, header: Header, remarks: Remarks | None = None) -> None:
        check_width(name, len(header.names))
        self.name = name
        self.header = header
        self.remarks = remarks or Remarks()

    @abstractmethod
    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        """These columns of every row, in order, with each row's line or row number from 1."""


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(
            f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}\n"
            "  each variable is a column and each observation a row: is the table transposed?"
        )
