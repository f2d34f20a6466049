"""What the user can say about how data is read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class ReadOptions:
    """`sep`, `encoding` and `header` are worked out from the file where they are None.

    `counts` is a column's name or one number per row. `where` keeps the rows that have one
    of the listed values in each listed column. `na` adds spellings of a missing cell.
    """

    counts: str | ArrayLike | None = None
    where: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    na: Sequence[str] = ()
    sep: str | None = None
    encoding: str | None = None
    header: bool | None = None

    @property
    def any_given(self) -> bool:
        # An array of counts cannot be compared with None by `!=`.
        return self.counts is not None or self != ReadOptions()
