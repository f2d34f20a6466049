"""A fit as a document of plain values, and such a document as JSON."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.record import Bootstrap, FitRecord, Selection
from lpsdsl.outputs.parameters import ParameterTable, strength_columns
from lpsdsl.outputs.saved import layout
from lpsdsl.symbolic.structure import Structure

MAX_SAVED_COVARIANCE = 500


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


def warning_entries(found: Iterable[LpsdslWarning]) -> list[dict[str, str]]:
    return [{"code": warning.code, "message": warning.message} for warning in found]


def to_document(blueprint: layout.Blueprint, structure: Structure, record: FitRecord) -> dict[str, Any]:
    document = {
        "format": layout.FORMAT,
        "version": layout.VERSION,
        **_entry(layout.RecordPart, record, record.goodness, warnings=warning_entries(record.warnings)),
        "model": _entry(layout.ModelEntry, blueprint, file=os.path.basename(blueprint.file)),
        "variables": [_entry(layout.VariableEntry, variable, variable.domain) for variable in blueprint.variables],
        "parameters": _records(ParameterTable.of(structure, record).columns()),
        "covariance": _triangle(record.covariance),
        "selection": record.selection and _selection_entry(record.selection),
        "bootstrap": record.bootstrap and _bootstrap_entry(record.bootstrap, structure),
    }
    for name in ("n", "rows_dropped", "rows_incomplete"):
        document[name] = int(document[name]) if document[name] % 1 == 0 else document[name]
    return document


def _entry(keys: type[Struct], *sources: object, **given: Any) -> dict[str, Any]:
    """Each key's value: the one given, or else that attribute of the first source that has it."""
    return {
        key: given[key] if key in given else plain(next(getattr(s, key) for s in sources if hasattr(s, key)))
        for key in keys.__struct_fields__
    }


def _records(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _triangle(covariance: Floats | None) -> list[list[float | None]] | None:
    if covariance is None or len(covariance) > MAX_SAVED_COVARIANCE:
        return None
    return [plain(row[: i + 1]) for i, row in enumerate(covariance)]


def _singles(matrix: Floats) -> list[list[Any]]:
    """Rows of single-precision numbers in their shortest spelling, with null for NaN and text for infinities."""
    rows = np.zeros(matrix.shape, object)
    usual, odd = np.isfinite(matrix) & (matrix != 0), np.isinf(matrix)
    rows[usual] = [float(str(value)) for value in matrix[usual].astype(np.float32)]
    rows[odd], rows[np.isnan(matrix)] = matrix[odd].astype(str), None
    return rows.tolist()


def _selection_entry(selection: Selection) -> dict[str, Any]:
    errors = [None] * len(selection.sizes) if selection.criterion_se is None else selection.criterion_se
    path = {"penalty": selection.penalties, "size": selection.sizes, "criterion": selection.criterion, "se": errors}
    return _entry(
        layout.SelectionEntry,
        selection,
        candidates=np.flatnonzero(selection.candidates).tolist(),
        path=_records(plain(path)),
        weights=None if selection.weights is None else _singles(selection.weights),
    )


def _bootstrap_entry(bootstrap: Bootstrap, structure: Structure) -> dict[str, Any]:
    return _entry(
        layout.BootstrapEntry,
        bootstrap,
        with_interval=np.flatnonzero(bootstrap.with_interval).tolist(),
        strength=_records(strength_columns(structure, bootstrap)),
        replicates=_singles(bootstrap.replicates),
    )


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
