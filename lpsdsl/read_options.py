"""What the user can say about how data is read. Imports nothing heavy, since `--help` lists these."""

# ruff: noqa: RUF009 (`_option` returns a dataclass field)
from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def _option(kind: type, metavar: str | None, text: str, default: Any = None) -> Any:
    """`kind` is how a command takes it: one str, int or float; a bool switch; a repeated tuple; a dict of pairs."""
    metadata = {"kind": kind, "metavar": metavar, "help": text}
    if kind in (tuple, dict):
        return field(default_factory=kind, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag of every command that reads data, and a keyword of its Python twin.

    `sep`, `encoding` and `header` are worked out from the file where they are None. `counts` is a column's name or
    one number per row. `where` keeps the rows that have one of the listed values in each listed column.
    """

    counts: str | ArrayLike | None = _option(str, "COLUMN", "The column that says how often each row occurs.")
    where: Mapping[str, str | Sequence[str]] = _option(dict, "COLUMN=VALUE", "Keep only such rows; may be repeated.")
    na: Sequence[str] = _option(tuple, "TEXT", "One more spelling of a missing cell.")
    sep: str | None = _option(str, "TEXT", "The field separator, if it is not guessed rightly.")
    encoding: str | None = _option(str, "NAME", "The text encoding, if it is not guessed rightly.")
    header: bool | None = _option(bool, None, "Whether the first row names the columns.")

    @property
    def any_given(self) -> bool:
        # An array of counts cannot be compared with None by `!=`.
        return self.counts is not None or self != ReadOptions()
