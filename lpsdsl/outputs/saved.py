"""The saved fit: one JSON document that stands without the model file or the data. See docs/saved-fit.md."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from typing import Any, get_args

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import DataError, LpsdslError, LpsdslWarning
from lpsdsl.estimators.lps import Exponents
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.options import METHOD_NAMES, FitOptions
from lpsdsl.fitting.record import FIXED, STATUSES, Bootstrap, FitRecord, Selection
from lpsdsl.outputs.entries import Entry
from lpsdsl.outputs.parameters import ParameterTable, strength_columns
from lpsdsl.schema import MAX_LEVELS, Domain, Kind, Role, Variable
from lpsdsl.symbolic.structure import Structure

FORMAT = "lpsdsl-fit"
VERSION = 1
MAX_SAVED_COVARIANCE = 500

# Each plain key, with the kind of its value; `?` allows null.
_RECORD = {
    "method": "text", "converged": "flag", "n": "amount", "patterns": "count", "rows_dropped": "amount",
    "rows_incomplete": "amount", "reason": "text?", "iterations": "count", "starts": "count", "risk": "number?",
    "localized_log_z": "number?", "se_note": "text", "data_digest": "text",
}  # fmt: skip
_GOODNESS = {
    "df_model": "count", "log_likelihood": "number?", "log_z": "number?", "deviance": "amount?",
    "df_resid": "whole?", "aic": "number?", "bic": "number?",
}  # fmt: skip
_SELECTION = {
    "rule": "text", "kind": "text", "loss": "text", "gamma": "amount?", "folds": "count?", "chosen": "count",
    "final_criterion": "number", "groups": "count", "groups_kept": "count",
}  # fmt: skip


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


def warning_entries(found: Iterable[LpsdslWarning]) -> list[dict[str, str]]:
    return [{"code": warning.code, "message": warning.message} for warning in found]


def to_document(blueprint: Blueprint, structure: Structure, record: FitRecord) -> dict[str, Any]:
    document = {
        "format": FORMAT,
        "version": VERSION,
        **{name: plain(getattr(record, name)) for name in _RECORD},
        "given_digests": dict(record.given_digests),
        **{name: plain(value) for name, value in asdict(record.goodness).items()},
        "warnings": warning_entries(record.warnings),
        "notes": list(record.notes),
        "options": {name: plain(value) for name, value in asdict(record.options).items()},
        "model": {
            "source": blueprint.source,
            "file": os.path.basename(blueprint.file),
            "constants": dict(blueprint.constants),
            "edges": dict(blueprint.edges),
        },
        "variables": [_variable_entry(variable) for variable in blueprint.variables],
        "parameters": _records(ParameterTable.of(structure, record).columns()),
        "covariance": _triangle(record.covariance),
        "selection": record.selection and _selection_entry(record.selection),
        "bootstrap": record.bootstrap and _bootstrap_entry(record.bootstrap, structure),
    }
    for name in ("n", "rows_dropped", "rows_incomplete"):
        document[name] = int(document[name]) if document[name] % 1 == 0 else document[name]
    return document


def _records(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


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


def _singles(matrix: Floats) -> list[list[Any]]:
    """Rows of single-precision numbers in their shortest spelling, with null for NaN and text for infinities."""
    rows = np.zeros(matrix.shape, object)
    usual, odd = np.isfinite(matrix) & (matrix != 0), np.isinf(matrix)
    rows[usual] = [float(str(value)) for value in matrix[usual].astype(np.float32)]
    rows[odd], rows[np.isnan(matrix)] = matrix[odd].astype(str), None
    return rows.tolist()


def _selection_entry(selection: Selection) -> dict[str, Any]:
    errors = [None] * len(selection.sizes) if selection.criterion_se is None else selection.criterion_se
    points = zip(selection.penalties, selection.sizes, selection.criterion, errors, strict=True)
    return {
        **{name: plain(getattr(selection, name)) for name in _SELECTION},
        "candidates": np.flatnonzero(selection.candidates).tolist(),
        "path": [dict(zip(("penalty", "size", "criterion", "se"), map(plain, p), strict=True)) for p in points],
        "weights": None if selection.weights is None else _singles(selection.weights),
    }


def _bootstrap_entry(bootstrap: Bootstrap, structure: Structure) -> dict[str, Any]:
    return {
        "requested": plain(bootstrap.requested),
        "failed": bootstrap.failed,
        "failures": dict(bootstrap.failures),
        "with_interval": np.flatnonzero(bootstrap.with_interval).tolist(),
        "strength": _records(strength_columns(structure, bootstrap)),
        "replicates": _singles(bootstrap.replicates),
    }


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
        raise DataError(f"{name} has format version {version}, and this lpsdsl reads up to {VERSION}. Upgrade lpsdsl")
    return document


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a malformed document raises into one clear error."""
    try:
        yield
    except (LpsdslError, ValueError, TypeError, LookupError, OverflowError) as error:
        raise DataError(f"the fit {os.fspath(path)} is damaged: {error}") from None


def blueprint_of(document: Mapping[str, Any]) -> Blueprint:
    top = Entry(document)
    model = top["model"]
    edges = {
        file: [(pair[0].of("text"), pair[1].of("text")) for pair in (each.items(2) for each in pairs.items())]
        for file, pairs in model["edges"].members().items()
    }
    constants = {name: value.of("number") for name, value in model["constants"].members().items()}
    variables = tuple(map(_variable_of, top["variables"].items()))
    return Blueprint(model["source"].of("text"), model["file"].of("text"), constants, variables, edges)


def _variable_of(entry: Entry) -> Variable:
    levels, spelling = (tuple(item.of("text") for item in entry[key].items()) for key in ("levels", "spelling"))
    domain, role = Domain(entry["kind"].among(get_args(Kind)), levels), entry["role"].among(get_args(Role))
    counts = {"spin": (0, 2), "binary": (0, 2), "real": (0,)}.get(domain.kind, range(1, MAX_LEVELS + 1))
    if len(levels) not in counts or len(set(levels)) < len(levels):
        raise entry["levels"].fault(f"the levels of a {domain.kind} variable")
    if len(spelling) not in (0, domain.size) or len(set(spelling)) < len(spelling):
        raise entry["spelling"].fault("one spelling for each state")
    column = entry["column"].of("text?")
    return Variable(entry["label"].of("text"), entry["group"].of("text"), role, domain, column, spelling)


def record_of(document: Mapping[str, Any], structure: Structure) -> FitRecord:
    top, free = Entry(document), structure.free
    parameters = top["parameters"]
    if parameters.column("name", "text") != structure.weight_names:
        raise ValueError("its parameters are not those of its model")
    top["method"].among((*METHOD_NAMES, "truth"))
    if top["n"].of("amount") == 0 and top["log_likelihood"].of("number?") is not None:
        raise top["n"].fault("a positive number")
    estimates = np.array(parameters.column("estimate", "number"), float)
    status = np.array([STATUSES.index(each["status"].among(STATUSES)) for each in parameters.items()], np.int8)
    if ((status == FIXED) == np.isnan(structure.fixed)).any() or not np.array_equal(
        estimates, structure.all_weights(estimates[free])
    ):
        raise ValueError("its fixed weights are not those of its model")
    if (top["aic"].value is None) != (top["bic"].value is None):
        raise ValueError("it has only one of `aic` and `bic`")
    return FitRecord(
        **top.plain(_RECORD),
        given_digests={column: digest.of("text") for column, digest in top["given_digests"].members().items()},
        options=_options_of(top["options"]),
        theta=estimates[free],
        status=status[free],
        se=np.array(parameters.column("se", "amount?"), float)[free],
        covariance=None if top["covariance"].value is None else _covariance_of(top["covariance"], len(free)),
        goodness=Goodness(**top.plain(_GOODNESS)),
        warnings=tuple(LpsdslWarning(w["code"].of("text"), w["message"].of("text")) for w in top["warnings"].items()),
        notes=tuple(note.of("text") for note in top["notes"].items()),
        selection=None if top["selection"].value is None else _selection_of(top["selection"], len(free)),
        bootstrap=None if top["bootstrap"].value is None else _bootstrap_of(top, structure),
    )


def _options_of(entry: Entry) -> FitOptions:
    """An option that the file lacks has its default, and one that a later release added is passed over."""
    given = entry.members()
    known = {field.name: given[field.name].value for field in fields(FitOptions) if field.name in given}
    for name in known.keys() & {"se", "persistent", "ridge"}:
        given[name].of("flag" if name == "se" else "flag?")
    options = FitOptions(**known).checked()
    Exponents.of(options.alpha, options.alpha_prime, options.gamma)
    return options


def _covariance_of(entry: Entry, size: int) -> Floats:
    covariance = np.zeros((size, size))
    for i, row in enumerate(entry.items(size)):
        covariance[i, : i + 1] = covariance[: i + 1, i] = row.numbers(i + 1, "number?")
    return covariance


def _selection_of(entry: Entry, size: int) -> Selection:
    path, weights = entry["path"], entry["weights"]
    by_folds = entry["rule"].among(("ebic", "cv")) == "cv"
    entry["kind"].among(("lasso", "ridge") if by_folds else ("lasso",))
    entry["folds"].of("count") if by_folds else entry["gamma"].of("amount")
    if entry["chosen"].of("count") >= len(path.items()):
        raise entry["chosen"].fault("a position in the path")
    return Selection(
        **entry.plain(_SELECTION),
        penalties=np.array(path.column("penalty", "positive"), float),
        sizes=np.array(path.column("size", "count"), np.intp),
        criterion=np.array(path.column("criterion", "number"), float),
        criterion_se=np.array(path.column("se", "amount"), float) if by_folds else None,
        candidates=entry["candidates"].flags(size),
        weights=None if weights.value is None else weights.singles(len(path.items()), size, "number"),
    )


def _bootstrap_of(top: Entry, structure: Structure) -> Bootstrap:
    entry, parameters, size = top["bootstrap"], top["parameters"], len(structure.free)
    failures = {cause: count.of("count") for cause, count in entry["failures"].members().items()}
    if entry["failed"].of("count") != sum(failures.values()) or entry["requested"].of("count") < sum(failures.values()):
        raise entry["failed"].fault("the sum of the failures, and at most the number requested")
    nodes = entry["strength"]
    if nodes.column("variable", "text") != [variable.label for variable in structure.variables]:
        raise ValueError("its strengths are not those of its variables")
    strength, low, high = (np.array(nodes.column(key, "amount?"), float) for key in ("estimate", "ci_low", "ci_high"))
    selects = any("inclusion" in each for each in parameters.value)
    return Bootstrap(
        requested=entry["requested"].value,
        failures=failures,
        replicates=entry["replicates"].singles(entry["requested"].value - entry["failed"].value, size, "draw?"),
        with_interval=entry["with_interval"].flags(size),
        inclusion=np.array(parameters.column("inclusion", "share?"), float)[structure.free] if selects else None,
        strength=strength,
        strength_low=low,
        strength_high=high,
    )
