"""A fit as a document of plain values, and such a document as JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct, structs

from lpsdsl.arrays import Floats
from lpsdsl.fitting.record import Bootstrap, FitRecord, Selection, Stability
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.parameters import ParameterTable, strength_columns
from lpsdsl.outputs.result import plain, warning_entries, whole_if_possible
from lpsdsl.outputs.saved import layout
from lpsdsl.outputs.saved.archive import named_weights, write_archive
from lpsdsl.schema import Variable
from lpsdsl.symbolic.structure import Structure

MAX_SAVED_COVARIANCE = 500
_VARIABLE_KEYS = structs.fields(layout.VariableEntry)


def save(path: str | os.PathLike[str], model: layout.ModelEntry, structure: Structure, record: FitRecord) -> None:
    """Whole or not at all: as arrays if the name ends in `.npz`, and otherwise as JSON."""
    compact = isinstance(path, str | os.PathLike) and os.fsdecode(path).lower().endswith(".npz")
    text = dumps(to_document(model, structure, record, long_lists=not compact)) + "\n"
    with replacing(path, binary=compact) as stream:
        if compact:
            write_archive(stream, text, _arrays(structure, record))
        else:
            stream.write(text)


def to_document(
    model: layout.ModelEntry, structure: Structure, record: FitRecord, long_lists: bool = True
) -> dict[str, Any]:
    """Without `long_lists`, those that `_arrays` holds are left empty."""
    document = {
        "format": layout.FORMAT,
        "version": layout.VERSION,
        **_entry(
            layout.RecordPart,
            record,
            record.goodness,
            warnings=warning_entries(record.warnings),
            undetermined=plain(record.undetermined) if len(record.theta) <= MAX_SAVED_COVARIANCE else None,
        ),
        "model": _entry(layout.ModelEntry, model, file=os.path.basename(model.file)),
        "variables": list(map(_variable_entry, structure.variables)),
        "parameters": _records(ParameterTable.of(structure, record).columns()) if long_lists else [],
        "covariance": _triangle(record.covariance) if long_lists else None,
        "selection": record.selection and _selection_entry(record.selection, long_lists),
        "bootstrap": record.bootstrap and _bootstrap_entry(record.bootstrap, structure, long_lists),
        "stability": record.stability and _stability_entry(record.stability, long_lists),
    }
    for name in ("n", "rows_dropped", "rows_incomplete"):
        document[name] = whole_if_possible(document[name])
    return document


def _entry(keys: type[Struct], *sources: object, **given: Any) -> dict[str, Any]:
    """Each key's value: the one given, or else that attribute of the first source that has it."""
    return {
        key: given[key] if key in given else plain(next(getattr(s, key) for s in sources if hasattr(s, key)))
        for key in keys.__struct_fields__
    }


def _variable_entry(variable: Variable) -> dict[str, Any]:
    """A key that few variables need is left out where it has its default."""
    entry = _entry(layout.VariableEntry, variable, variable.domain)
    usual = {field.name: plain(field.default) for field in _VARIABLE_KEYS if not field.required}
    return {key: value for key, value in entry.items() if key not in usual or plain(value) != usual[key]}


def _arrays(structure: Structure, record: FitRecord) -> dict[str, np.ndarray]:
    """Those of the parameters follow θ. One that would hold nothing is left out."""
    with np.errstate(over="ignore"):
        single = record.theta.astype(np.float32)
    selection, bootstrap, covariance = record.selection, record.bootstrap, record.covariance
    names = [structure.weight_name(weight) for weight in structure.free[named_weights(len(single))].tolist()]
    arrays = {
        "parameters.name": np.array(names, str),
        "parameters.estimate": single if np.array_equal(single, record.theta) else record.theta,
        "parameters.se": None if np.isnan(record.se).all() else record.se,
        "parameters.inclusion": bootstrap.inclusion if bootstrap else None,
        "parameters.status": record.status.astype(np.int8),
        "covariance": None if covariance is None or len(covariance) > MAX_SAVED_COVARIANCE else covariance,
        "selection.weights": selection.weights if selection else None,
        "bootstrap.replicates": bootstrap.replicates if bootstrap else None,
        "stability.refits": record.stability.refits if record.stability else None,
    }
    return {name: array for name, array in arrays.items() if array is not None}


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


def _selection_entry(selection: Selection, long_lists: bool) -> dict[str, Any]:
    errors = [None] * len(selection.sizes) if selection.criterion_se is None else selection.criterion_se
    path = {"penalty": selection.penalties, "size": selection.sizes, "criterion": selection.criterion, "se": errors}
    return _entry(
        layout.SelectionEntry,
        selection,
        candidates=np.flatnonzero(selection.candidates).tolist(),
        path=_records(plain(path)),
        weights=None if selection.weights is None or not long_lists else _singles(selection.weights),
    )


def _bootstrap_entry(bootstrap: Bootstrap, structure: Structure, long_lists: bool) -> dict[str, Any]:
    return _entry(
        layout.BootstrapEntry,
        bootstrap,
        with_interval=np.flatnonzero(bootstrap.with_interval).tolist(),
        strength=_records(strength_columns(structure, bootstrap)),
        replicates=_singles(bootstrap.replicates) if long_lists else [],
    )


def _stability_entry(stability: Stability, long_lists: bool) -> dict[str, Any]:
    return _entry(layout.StabilityEntry, stability, refits=_singles(stability.refits) if long_lists else [])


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
