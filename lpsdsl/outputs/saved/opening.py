"""From a file to a Blueprint and a FitRecord. `layout` checks each value; here they must agree with one another."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
from msgspec import UNSET, Struct, convert

from lpsdsl.arrays import Flags, Floats
from lpsdsl.decoding import decode
from lpsdsl.errors import DataError, LpsdslError, LpsdslWarning
from lpsdsl.estimators.lps import Exponents
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.methods import NAMES
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import FIXED, STATUSES, Bootstrap, FitRecord, Selection
from lpsdsl.outputs.saved import layout
from lpsdsl.outputs.saved.layout import FORMAT, VERSION, Blueprint
from lpsdsl.schema import MAX_LEVELS, Domain, Variable
from lpsdsl.symbolic.structure import Structure


def read_document(path: str | os.PathLike[str], text: bytes | None = None) -> dict[str, Any]:
    """The document in a file, or in `text` if that is given, once its format and version are known to be ours."""
    name = os.fspath(path)
    try:
        if text is None:
            with open(name, "rb") as stream:
                text = stream.read()
        document = json.loads(decode(text))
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
    saved = convert(document, layout.ModelPart)
    variables = tuple(_variable_of(entry, f"variables[{i}]") for i, entry in enumerate(saved.variables))
    return _built(Blueprint, saved.model, variables=variables)


def _variable_of(entry: layout.VariableEntry, place: str) -> Variable:
    domain, levels, spelling = _built(Domain, entry), entry.levels, entry.spelling
    counts = {"spin": (0, 2), "binary": (0, 2), "real": (0,)}.get(domain.kind, range(1, MAX_LEVELS + 1))
    _expect(len(set(levels)) == len(levels) in counts, f"the levels of a {domain.kind} variable", f"{place}.levels")
    _expect(len(set(spelling)) == len(spelling) in (0, domain.size), "a spelling for each state", f"{place}.spelling")
    return _built(Variable, entry, domain=domain)


def record_of(document: Mapping[str, Any], structure: Structure) -> FitRecord:
    saved = convert(document, layout.RecordPart, dec_hook=lambda _, numbers: np.array(numbers, float))
    _expect(saved.method in (*NAMES, "truth"), "the name of a method", "method")
    _expect(saved.n > 0 or saved.log_likelihood is None, "a positive number", "n")
    _expect((saved.aic is None) == (saved.bic is None), "both `aic` and `bic`, or neither", "aic")
    tables, free = convert(document, layout.TablesPart), structure.free
    parameters = tables.parameters
    _expect([entry.name for entry in parameters] == structure.weight_names, "the weights of its model", "parameters")
    estimates = _column(parameters, "estimate")
    status = np.array([STATUSES.index(entry.status) for entry in parameters], np.int8)
    agree = ((status == FIXED) != np.isnan(structure.fixed)) & (estimates == structure.all_weights(estimates[free]))
    _expect(agree.all(), "the fixed weights of its model", "parameters")
    selects = any(entry.inclusion is not UNSET for entry in parameters)
    inclusion = _column(parameters, "inclusion")[free] if selects else None
    return _built(
        FitRecord,
        saved,
        options=_options_of(saved.options),
        theta=estimates[free],
        status=status[free],
        se=_column(parameters, "se")[free],
        covariance=None if tables.covariance is None else _covariance_of(tables.covariance, len(free)),
        goodness=_built(Goodness, saved),
        warnings=tuple(LpsdslWarning(entry.code, entry.message) for entry in saved.warnings),
        selection=tables.selection and _selection_of(tables.selection, len(free)),
        bootstrap=tables.bootstrap and _bootstrap_of(tables.bootstrap, structure, inclusion),
    )


def _options_of(saved: Mapping[str, Any]) -> FitOptions:
    """An option that the file lacks has its default, and one that a later release added is passed over."""
    options = FitOptions.of(**{field.name: saved[field.name] for field in fields(FitOptions) if field.name in saved})
    Exponents.of(options.alpha, options.alpha_prime, options.gamma)
    return options


def _covariance_of(rows: Sequence[Sequence[Any]], size: int) -> Floats:
    _expect(list(map(len, rows)) == list(range(1, size + 1)), f"a triangle of {size:,} rows", "covariance")
    covariance = np.zeros((size, size))
    for i, row in enumerate(rows):
        covariance[i, : i + 1] = covariance[: i + 1, i] = np.array(row, float)
    return covariance


def _selection_of(entry: layout.SelectionEntry, size: int) -> Selection:
    path, weights, by_folds = entry.path, entry.weights, entry.rule == "cv"
    if by_folds:
        _expect(entry.folds and all(point.se is not None for point in path), "`folds`, and each `se`", "selection")
    else:
        _expect(entry.gamma is not None and entry.kind == "lasso", "a lasso with its `gamma`", "selection")
    _expect(entry.chosen < len(path), "a position in the path", "selection.chosen")
    return _built(
        Selection,
        entry,
        penalties=_column(path, "penalty"),
        sizes=_column(path, "size").astype(np.intp),
        criterion=_column(path, "criterion"),
        criterion_se=_column(path, "se") if by_folds else None,
        candidates=_flags(entry.candidates, size, "selection.candidates"),
        weights=None if weights is None else _singles(weights, len(path), size, "selection.weights"),
    )


def _bootstrap_of(entry: layout.BootstrapEntry, structure: Structure, inclusion: Floats | None) -> Bootstrap:
    size, labels = len(structure.free), [variable.label for variable in structure.variables]
    _expect(entry.failed == sum(entry.failures.values()), "the sum of the failures", "bootstrap.failed")
    _expect([node.variable for node in entry.strength] == labels, "the variables of its model", "bootstrap.strength")
    return _built(
        Bootstrap,
        entry,
        replicates=_singles(entry.replicates, entry.requested - entry.failed, size, "bootstrap.replicates"),
        with_interval=_flags(entry.with_interval, size, "bootstrap.with_interval"),
        inclusion=inclusion,
        strength=_column(entry.strength, "estimate"),
        strength_low=_column(entry.strength, "ci_low"),
        strength_high=_column(entry.strength, "ci_high"),
    )


def _expect(holds: object, expected: str, place: str) -> None:
    """Refuse in the words that msgspec uses."""
    if not holds:
        raise ValueError(f"Expected {expected} - at `$.{place}`")


def _built(kind: Any, entry: Struct, **given: Any) -> Any:
    """A dataclass whose fields are those given, or else the entry's keys of the same name."""
    return kind(**{f.name: getattr(entry, f.name) for f in fields(kind) if hasattr(entry, f.name)} | given)


def _column(entries: Sequence[Struct], key: str) -> Floats:
    """With NaN for null."""
    return np.array([None if (value := getattr(entry, key)) is UNSET else value for entry in entries], float)


def _flags(positions: list[int], size: int, place: str) -> Flags:
    _expect(max(positions, default=-1) < size, f"positions below {size:,}", place)
    return np.isin(np.arange(size), positions)


def _singles(rows: Sequence[Sequence[Any]], count: int, size: int, place: str) -> Floats:
    _expect(len(rows) == count and all(len(row) == size for row in rows), f"{count:,} rows of {size:,}", place)
    return np.array(rows, np.float32).reshape(count, size)
