"""What a command gives back: written as text or JSON here, as HTML by `markup`, and as frames for Python."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.data import rows_to_frame, to_frame
from lpsdsl.errors import LpsdslWarning
from lpsdsl.outputs.text import Part, wrapped
from lpsdsl.patterns import Rows
from lpsdsl.schema import Variable


class Columns(dict[str, Any]):
    """A table of values: a list of records in JSON, and a frame in Python."""

    @classmethod
    def of(cls, keys: Sequence[str], rows: Iterable[Sequence[Any]]) -> Columns:
        listed = list(rows)
        return cls({key: [row[place] for row in listed] for place, key in enumerate(keys)})

    def add(self, name: str, values: Any) -> None:
        """A variable may be called `probability` too, and keeps its name."""
        while name in self:
            name += "_"
        self[name] = values

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self, row, strict=True)) for row in zip(*self.values(), strict=True)]

    def frame(self) -> Any:
        return to_frame(self)


class CellColumns(Columns):
    """Figures for cells: the states that `rows` have in the variables `which`.

    JSON names the states under `cell`. A frame has a column for each variable, spelt as the data was.
    """

    def __init__(self, variables: Sequence[Variable], which: Iterable[int], rows: Rows, /, **figures: Any) -> None:
        super().__init__(figures)
        self._variables, self._which, self._rows = variables, list(which), rows

    def cells(self) -> list[dict[str, str]]:
        named = [(self._variables[v].label, self._variables[v].state_names) for v in self._which]
        return [
            {label: levels[state] for (label, levels), state in zip(named, row, strict=True)}
            for row in self._rows.states[:, self._which].tolist()
        ]

    def records(self) -> list[dict[str, Any]]:
        return [{"cell": cell, **figures} for cell, figures in zip(self.cells(), super().records(), strict=True)]

    def frame(self) -> Any:
        states = rows_to_frame(self._rows, self._variables, self._which)
        labels, columns = [self._variables[v].label for v in self._which], Columns()
        for name, values in [*zip(labels, states, strict=True), *self.items()]:
            columns.add(name, values)
        return columns.frame()


class Result:
    """`parts` are for people: facts, tables and notes. `values` are for programs, under their JSON keys.

    Costly parts come from a generator, which runs only if they are shown.
    """

    def __init__(
        self,
        parts: Iterable[Part] = (),
        values: Mapping[str, Any] | None = None,
        warnings: Iterable[LpsdslWarning] = (),
    ) -> None:
        self._parts, self._values, self.warnings = parts, values or {}, list(warnings)

    @cached_property
    def parts(self) -> list[Part]:
        return list(filter(None, self._parts))

    @cached_property
    def values(self) -> dict[str, Any]:
        return dict(self._values)

    def text(self) -> str:
        blocks = ("\n".join(map(wrapped, part.split("\n"))) if isinstance(part, str) else part for part in self.parts)
        return "\n\n".join(map(str, blocks))

    def document(self) -> dict[str, Any]:
        return plain(self.values | {"warnings": self.warnings})

    def frame(self) -> Any:
        """Of a result that has one table."""
        (table,) = (value for value in self.values.values() if isinstance(value, Columns))
        return table.frame()


class Formulas(Result):
    """A model as `show` prints it. Nothing is estimated, so its JSON has no key for warnings."""

    def document(self) -> dict[str, Any]:
        return self.values


def plain(value: Any) -> Any:
    """A value as JSON holds it: Python numbers, lists and dictionaries, and None rather than NaN."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value.astype(object), np.array(None)).tolist()
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, Columns):
        return plain(value.records())
    if isinstance(value, LpsdslWarning):
        return {"code": value.code, "message": value.message}
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    return {key: plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value


def whole_if_possible(value: float) -> float:
    return int(value) if value % 1 == 0 else value


def dumps(document: Mapping[str, Any]) -> str:
    """JSON with one line per key, and per entry of a list of records, so that people can read it too."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def is_table(content: Any) -> bool:
        return isinstance(content, list) and bool(content) and isinstance(content[0], dict | list)

    def value(content: Any, indent: str) -> str:
        inner = indent + " "
        if is_table(content):
            return f"[\n{inner}" + f",\n{inner}".join(map(encode, content)) + f"\n{indent}]"
        if isinstance(content, Mapping) and (not indent or any(map(is_table, content.values()))):
            lines = (f"{inner}{encode(key)}: {value(item, inner)}" for key, item in content.items())
            return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
        return encode(content)

    return value(document, "")
