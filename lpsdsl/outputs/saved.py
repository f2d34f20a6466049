"""The saved fit: one JSON document that stands without the model file or the data. See docs/saved-fit.md."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import DataError, LpsdslError, LpsdslWarning
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import STATUSES, FitRecord
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.schema import Domain, Variable
from lpsdsl.symbolic.structure import Structure

FORMAT = "lpsdsl-fit"
VERSION = 1
MAX_SAVED_COVARIANCE = 500

_PLAIN_FIELDS = (
    "method",
    "converged",
    "n",
    "patterns",
    "rows_dropped",
    "rows_incomplete",
    "reason",
    "iterations",
)
_MORE_PLAIN_FIELDS = ("starts", "risk", "localized_log_z", "se_note", "data_digest")


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to build a model's Structure again."""

    source: str
    file: str
    constants: Mapping[str, float]
    variables: tuple[Variable, ...]
    edges: Mapping[str, list[tuple[str, str]]]


def plain(value: Any) -> Any:
    """A figure as JSON holds it: a Python number, and None rather than NaN."""
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_document(blueprint: Blueprint, structure: Structure, record: FitRecord) -> dict[str, Any]:
    columns = ParameterTable.of(structure, record).columns()
    document = {
        "format": FORMAT,
        "version": VERSION,
        **{name: plain(getattr(record, name)) for name in _PLAIN_FIELDS + _MORE_PLAIN_FIELDS},
        **{name: plain(value) for name, value in asdict(record.goodness).items()},
        "warnings": [{"code": warning.code, "message": warning.message} for warning in record.warnings],
        "notes": list(record.notes),
        "options": {name: plain(value) for name, value in asdict(record.options).items()},
        "model": {
            "source": blueprint.source,
            "file": os.path.basename(blueprint.file),
            "constants": dict(blueprint.constants),
            "edges": dict(blueprint.edges),
        },
        "variables": [_variable_entry(variable) for variable in blueprint.variables],
        "parameters": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        "covariance": _triangle(record.covariance),
    }
    for name in ("n", "rows_dropped", "rows_incomplete"):
        document[name] = int(document[name]) if document[name] % 1 == 0 else document[name]
    return document


def _variable_entry(variable: Variable) -> dict[str, Any]:
    return {
        "label": variable.label,
        "group": variable.group,
        "role": variable.role,
        "kind": variable.domain.kind,
        "levels": list(variable.domain.levels),
        "column": variable.column,
        "spelling": list(variable.spelling),
    }


def _triangle(covariance: Floats | None) -> list[list[float | None]] | None:
    if covariance is None or len(covariance) > MAX_SAVED_COVARIANCE:
        return None
    return [[plain(value) for value in row[: i + 1]] for i, row in enumerate(covariance.tolist())]


def dumps(document: Mapping[str, Any]) -> str:
    """JSON with one line per key, and per entry of a list of records, so that people can read it too."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def value(content: Any) -> str:
        if isinstance(content, list) and content and isinstance(content[0], dict | list):
            return "[\n  " + ",\n  ".join(map(encode, content)) + "\n ]"
        return encode(content)

    return (
        "{\n" + ",\n".join(f" {encode(key)}: {value(content)}" for key, content in document.items()) + "\n}"
    )


def read_document(path: str | os.PathLike[str], text: bytes | None = None) -> dict[str, Any]:
    """The document in a file, or in `text` if that is given, once its format and version are known to be ours."""
    name = os.fspath(path)
    try:
        if text is None:
            with open(name, "rb") as stream:
                text = stream.read()
        document = json.loads(text)
    except OSError as error:
        raise DataError(f"cannot read the fit {name}: {error.strerror or error}") from None
    except (ValueError, RecursionError) as error:
        if text and FORMAT.encode() in text[:200]:
            raise DataError(f"the fit {name} is damaged or cut off: {error}") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{name} is not a saved fit; `lpsdsl fit MODEL DATA -o fit.json` writes one")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise DataError(f"the fit {name} is damaged: it has no valid format version")
    if version > VERSION:
        raise DataError(
            f"{name} has format version {version}, and this lpsdsl reads up to {VERSION}. Upgrade lpsdsl"
        )
    return document


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a malformed document raises into one clear error."""
    try:
        yield
    except KeyError as error:
        raise DataError(f"the fit {os.fspath(path)} is damaged: it lacks {error}") from None
    except (LpsdslError, TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise DataError(f"the fit {os.fspath(path)} is damaged: {error}") from None


def blueprint_of(document: Mapping[str, Any]) -> Blueprint:
    model = document["model"]
    variables = tuple(
        Variable(
            v["label"],
            v["group"],
            v["role"],
            Domain(v["kind"], tuple(v["levels"])),
            v["column"],
            tuple(v["spelling"]),
        )
        for v in document["variables"]
    )
    edges = {file: [(first, second) for first, second in pairs] for file, pairs in model["edges"].items()}
    return Blueprint(model["source"], model["file"], model["constants"], variables, edges)


def record_of(document: Mapping[str, Any], structure: Structure) -> FitRecord:
    if [entry["name"] for entry in document["parameters"]] != structure.weight_names:
        raise ValueError("its parameters are not those of its model")
    entries = [document["parameters"][weight] for weight in structure.free]
    theta, se = (np.array([entry[key] for entry in entries], float) for key in ("estimate", "se"))
    if not np.isfinite(theta).all():
        raise ValueError("an estimate is not a finite number")
    covariance = None
    if document["covariance"] is not None:
        covariance = np.zeros((len(theta), len(theta)))
        lower = np.array([value for row in document["covariance"] for value in row], float)
        covariance[np.tril_indices(len(theta))] = covariance.T[np.tril_indices(len(theta))] = lower
    return FitRecord(
        **{name: document[name] for name in _PLAIN_FIELDS + _MORE_PLAIN_FIELDS},
        options=FitOptions(**document["options"]),
        theta=theta,
        status=np.array([STATUSES.index(entry["status"]) for entry in entries], np.int8),
        se=se,
        covariance=covariance,
        goodness=Goodness(**{field.name: document[field.name] for field in fields(Goodness)}),
        warnings=tuple(
            LpsdslWarning(warning["code"], warning["message"]) for warning in document["warnings"]
        ),
        notes=tuple(document["notes"]),
    )
