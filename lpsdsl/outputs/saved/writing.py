"""A fit as a document of plain values, and as a file."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from msgspec import Struct, structs

from lpsdsl.arrays import Floats
from lpsdsl.fitting.record import FitRecord
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.parameters import ParameterTable, strength_columns
from lpsdsl.outputs.result import Columns, dumps, plain, whole_if_possible
from lpsdsl.outputs.saved import layout
from lpsdsl.outputs.saved.layout import MAX_SAVED_COVARIANCE
from lpsdsl.schema import Variable
from lpsdsl.symbolic.structure import Structure

_VARIABLE_KEYS = structs.fields(layout.VariableEntry)


def save(path: str | os.PathLike[str], model: layout.ModelEntry, structure: Structure, record: FitRecord) -> None:
    """Whole or not at all: as arrays if the name ends in `.npz`, and otherwise as JSON."""
    compact = isinstance(path, str | os.PathLike) and os.fsdecode(path).lower().endswith(".npz")
    text = (dumps(to_document(model, structure, record, long_lists=not compact)) + "\n").encode()
    with replacing(path, binary=True) as stream:
        if compact:
            _write_archive(stream, {"document": np.frombuffer(text, np.uint8), **_arrays(structure, record)})
        else:
            stream.write(text)


def _write_archive(stream: IO[bytes], arrays: Mapping[str, np.ndarray]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            # A member without a date makes equal fits equal files. Estimates hardly shrink, and are slow to deflate.
            member = zipfile.ZipInfo(f"{name}.npy")
            member.compress_type = zipfile.ZIP_STORED if array.dtype.kind == "f" else zipfile.ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=True) as out:
                np.lib.format.write_array(out, array, allow_pickle=False)


def to_document(
    model: layout.ModelEntry, structure: Structure, record: FitRecord, long_lists: bool = True
) -> dict[str, Any]:
    """Without `long_lists`, those that `_arrays` holds are left empty."""
    small, covariance = len(record.theta) <= MAX_SAVED_COVARIANCE, None
    if small and long_lists and record.covariance is not None:
        covariance = [plain(row[: i + 1]) for i, row in enumerate(record.covariance)]
    document = _entry(
        layout.SavedFit,
        record,
        record.goodness,
        format=layout.FORMAT,
        version=layout.VERSION,
        **{name: whole_if_possible(float(getattr(record, name))) for name in ("n", "rows_dropped", "rows_incomplete")},
        undetermined=plain(record.undetermined) if small else None,
        model=_entry(layout.ModelEntry, model, file=os.path.basename(model.file)),
        variables=list(map(_variable_entry, structure.variables)),
        parameters=ParameterTable.of(structure, record).columns().records() if long_lists else [],
        covariance=covariance,
        **dict.fromkeys(["selection", "bootstrap", "stability"]),
    )
    if selection := record.selection:
        errors = [None] * len(selection.sizes) if selection.criterion_se is None else selection.criterion_se
        path = Columns(penalty=selection.penalties, size=selection.sizes, criterion=selection.criterion, se=errors)
        document["selection"] = _entry(
            layout.SelectionEntry,
            selection,
            candidates=np.flatnonzero(selection.candidates).tolist(),
            path=plain(path),
            weights=None if selection.weights is None or not long_lists else _singles(selection.weights),
        )
    if bootstrap := record.bootstrap:
        document["bootstrap"] = _entry(
            layout.BootstrapEntry,
            bootstrap,
            with_interval=np.flatnonzero(bootstrap.with_interval).tolist(),
            strength=strength_columns(structure, bootstrap).records(),
            replicates=_singles(bootstrap.replicates) if long_lists else [],
        )
    if stability := record.stability:
        refits = _singles(stability.refits) if long_lists else []
        document["stability"] = _entry(layout.StabilityEntry, stability, refits=refits)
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
    arrays = {
        "parameters.name": np.array(layout.sampled_names(structure), str),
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


def _singles(matrix: Floats) -> list[list[Any]]:
    """Rows of single-precision numbers in their shortest spelling, with null for NaN and text for infinities."""
    rows = np.zeros(matrix.shape, object)
    usual, odd = np.isfinite(matrix) & (matrix != 0), np.isinf(matrix)
    rows[usual] = [float(str(value)) for value in matrix[usual].astype(np.float32)]
    rows[odd], rows[np.isnan(matrix)] = matrix[odd].astype(str), None
    return rows.tolist()
