"""What a command gives back. It is written as text here, as JSON by `document`, and as HTML by `markup`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from lpsdsl.errors import LpsdslWarning
from lpsdsl.outputs.text import Facts, Listing, wrapped


class Columns(dict[str, Any]):
    """A table of values: a list of records in JSON, and a frame in Python."""

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self, map(plain, row), strict=True)) for row in zip(*self.values(), strict=True)]


@dataclass(frozen=True, eq=False)
class Result:
    """`parts` are for people: facts, tables and notes. `values` are for programs, under their JSON keys.

    `titled` says whether text shows the tables' titles.
    """

    parts: Sequence[Facts | Listing | str] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[LpsdslWarning] = ()
    titled: bool = False

    def text(self) -> str:
        blocks = []
        for part in filter(None, self.parts):
            blocks += [wrapped(part.title)] if self.titled and isinstance(part, Listing) else []
            blocks.append("\n".join(map(wrapped, part.split("\n"))) if isinstance(part, str) else str(part))
        return "\n\n".join(blocks)

    def document(self) -> dict[str, Any]:
        values = {
            key: value.records() if isinstance(value, Columns) else plain(value) for key, value in self.values.items()
        }
        return values | {"warnings": warning_entries(self.warnings)}


def plain(value: Any) -> Any:
    """A value as JSON holds it: Python numbers, lists and dictionaries, and None rather than NaN."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    return {key: plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value


def warning_entries(warnings: Iterable[LpsdslWarning]) -> list[dict[str, str]]:
    return [{"code": warning.code, "message": warning.message} for warning in warnings]


def whole_if_possible(value: float) -> float:
    return int(value) if value % 1 == 0 else value
