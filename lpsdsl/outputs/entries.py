"""Reads the entries of a JSON document, and says exactly which one is not what it should be."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _is_whole(value: Any) -> bool:
    return type(value) is int and abs(value) < 1 << 62


def _is_text(value: Any) -> bool:
    # JSON can spell half of a surrogate pair, which no stream can write.
    return type(value) is str and (value.isascii() or not any("\ud800" <= char < "\udc80" for char in value))


_KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "text": ("text", _is_text),
    "flag": ("true or false", lambda value: type(value) is bool),
    "number": ("a finite number", _is_number),
    "amount": ("a number of at least 0", lambda value: _is_number(value) and value >= 0),
    "positive": ("a positive number", lambda value: _is_number(value) and value > 0),
    "share": ("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1),
    "whole": ("a whole number", _is_whole),
    "count": ("a whole number of at least 0", lambda value: _is_whole(value) and value >= 0),
    "draw": ('a number, "inf" or "-inf"', lambda value: _is_number(value) or value in ("inf", "-inf")),
}


def _test(kind: str) -> Callable[[Any], bool]:
    test = _KINDS[kind.rstrip("?")][1]
    return (lambda value: value is None or test(value)) if kind.endswith("?") else test


@dataclass(frozen=True)
class Entry:
    """A value and its place. Every method raises a ValueError that names the place. A kind with `?` allows null."""

    value: Any
    place: str = ""

    def fault(self, expected: str) -> ValueError:
        found = f"a list of {len(self.value):,}" if isinstance(self.value, list) else json.dumps(self.value)
        return ValueError(f"`{self.place}` should be {expected}, not {found[:40]}{'…' * (len(found) > 40)}")

    def __getitem__(self, key: str) -> Entry:
        place = f"{self.place}.{key}" if self.place else key
        if not isinstance(self.value, Mapping):
            raise self.fault("an object")
        if key not in self.value:
            raise ValueError(f"it lacks `{place}`")
        return Entry(self.value[key], place)

    def members(self) -> dict[str, Entry]:
        if not isinstance(self.value, Mapping):
            raise self.fault("an object")
        return {key: self[key] for key in self.value}

    def _list(self, length: int | None = None) -> Sequence[Any]:
        if not isinstance(self.value, list | tuple) or length not in (None, len(self.value)):
            raise self.fault("a list" if length is None else f"a list of {length:,}")
        return self.value

    def items(self, length: int | None = None) -> list[Entry]:
        return [Entry(item, f"{self.place}[{i}]") for i, item in enumerate(self._list(length))]

    def of(self, kind: str) -> Any:
        if not _test(kind)(self.value):
            raise self.fault(_KINDS[kind.rstrip("?")][0] + " or null" * kind.endswith("?"))
        return self.value

    def among(self, choices: Sequence[str]) -> Any:
        if self.value not in choices:
            raise self.fault("one of " + ", ".join(choices))
        return self.value

    def plain(self, kinds: Mapping[str, str]) -> dict[str, Any]:
        return {key: self[key].of(kind) for key, kind in kinds.items()}

    def column(self, key: str, kind: str) -> list[Any]:
        """One key of every object in a list."""
        test, rows = _test(kind), self._list()
        if all(isinstance(row, dict) and key in row and test(row[key]) for row in rows):
            return [row[key] for row in rows]
        return [item[key].of(kind) for item in self.items()]

    def numbers(self, length: int | None, kind: str) -> Floats:
        """A list of numbers, with NaN for null."""
        values = self._list(length)
        return np.array(values if all(map(_test(kind), values)) else [item.of(kind) for item in self.items()], float)

    def flags(self, size: int) -> Flags:
        """A list of positions, as a mask."""
        positions, flags = self.numbers(None, "count"), np.zeros(size, bool)
        if positions.max(initial=-1) >= size:
            raise self.fault(f"positions below {size:,}")
        flags[positions.astype(np.intp)] = True
        return flags

    def singles(self, rows: int, columns: int, kind: str) -> Floats:
        """A matrix in single precision."""
        matrix = np.array([row.numbers(columns, kind) for row in self.items(rows)]).reshape(rows, columns)
        if np.abs(matrix[np.isfinite(matrix)]).max(initial=0.0) > np.finfo(np.float32).max:
            raise self.fault("numbers that fit single precision")
        return matrix.astype(np.float32)
