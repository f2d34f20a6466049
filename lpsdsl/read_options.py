"""What the user can say about how data is read. Imports nothing heavy, since `--help` lists these."""

# ruff: noqa: RUF009 (`_option` returns a dataclass field)
from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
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

    `sep`, `encoding` and `header` are worked out from the file where they are None. `counts`, `weights`, `cluster` and
    `strata` are a column's name or one value per row. `where` keeps the rows that have one of the listed values in each
    listed column; a key without values is a whole condition, such as `age>=18`.
    """

    counts: str | ArrayLike | None = _option(str, "COLUMN", "The column that says how often each row occurs.")
    weights: str | ArrayLike | None = _option(str, "COLUMN", "A survey's sampling weights; n stays the rows.")
    cluster: str | ArrayLike | None = _option(str, "COLUMN", "Rows drawn together: a sampling unit, a person, a day.")
    strata: str | ArrayLike | None = _option(str, "COLUMN", "A survey's strata, within which clusters were drawn.")
    fpc: str | None = _option(str, "COLUMN", "The number of clusters, or rows, in the stratum's population.")
    replicate_weights: str | None = _option(str, '"rw*"', "A survey's own replicates, in place of strata and clusters.")
    replicate_method: str | None = _option(str, "NAME", "How they were made: jk1, brr, fay=RHO, sdr or bootstrap.")
    where: Mapping[str, str | Sequence[str]] = _option(
        dict, "COLUMN=VALUE", "Keep only such rows; also age>=18, or != < <= >. May be repeated."
    )
    na: Sequence[str] | Mapping[str, Any] = _option(
        tuple, "[COLUMN=]TEXT", "One more spelling of a missing cell, in all columns or in one; may be repeated."
    )
    split: Sequence[str] = _option(tuple, "COLUMN", "Make a 0/1 column of each option that this column's cells list.")
    bin: float | None = _option(float, "WIDTH", "The data is spike times: cut them into bins of this width.")
    array: str | None = _option(str, "NAME", "The array of a .mat, HDF5 or .npz file that has several.")
    axes: str | Sequence[str] | None = _option(str, "AXES", "What an array's axes are, as in trials,columns,rows.")
    sheet: str | int | None = _option(str, "NAME", "The sheet of a spreadsheet, by name or number from 1.")
    sep: str | None = _option(str, "TEXT", "The field separator, if it is not guessed rightly.")
    encoding: str | None = _option(str, "NAME", "The text encoding, if it is not guessed rightly.")
    header: bool | None = _option(bool, None, "Whether the first row names the columns.")
    focus: str | None = _option(str, "ID", "Alignments: keep the columns of this sequence's residues.")
    reweight: float | None = _option(float, "SHARE", "Alignments: sequences this alike, such as 0.8, count as one.")
    ignore_gaps: bool | None = _option(bool, None, "Alignments: a gap is neither predicted nor a predictor.")

    @property
    def given(self) -> list[str]:
        """The names of the options that are set."""
        values = vars(self).items()
        return [name for name, v in values if (bool(v) if isinstance(v, tuple | list | dict) else v is not None)]

    @property
    def any_given(self) -> bool:
        return bool(self.given)


def split_assignment(text: str, is_name: Callable[[str], object]) -> tuple[str, str] | None:
    """NAME=VALUE, split after the longest known name, since a name may itself hold `=`."""
    for at in reversed(range(1, len(text))):
        if text[at] == "=" and is_name(name := text[:at].strip()):
            return name, text[at + 1 :].strip()
    return None
