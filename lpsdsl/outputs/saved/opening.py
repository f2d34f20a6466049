"""From a file to a model and a FitRecord. `layout` checks each value; here they must agree with one another."""

from __future__ import annotations

import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from msgspec import UNSET, Struct, convert

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.decoding import decode
from lpsdsl.errors import DataError, LpsdslError, LpsdslWarning
from lpsdsl.estimators.lps import Exponents
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.options import NAMES, FitOptions
from lpsdsl.fitting.record import ALIASED, FIXED, INFINITE, STATUSES, Bootstrap, FitRecord, Selection, Stability
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.language import Program, build, parse
from lpsdsl.outputs.saved import layout
from lpsdsl.outputs.saved.layout import FORMAT, VERSION
from lpsdsl.schema import MAX_LEVELS, Domain, Variable
from lpsdsl.symbolic.structure import Structure

# What a malformed document, or archive, may raise.
_MALFORMED = (LpsdslError, ValueError, TypeError, LookupError, OverflowError)
_BROKEN_ARCHIVE = (*_MALFORMED, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError)
# θ, its standard errors, its statuses and its shares of inclusion.
_Parameters = tuple[Floats, Floats, Ints, Floats | None]


def open_saved(
    path: str | os.PathLike[str], content: bytes | None = None
) -> tuple[Program, dict[str, list[tuple[str, str]]], Structure, FitRecord]:
    """The model with its edge lists, and its fit: from a file, or from the `content` that was read under that name."""
    name = os.fspath(path)
    document, arrays = _read(name, content)
    try:
        saved = convert(document, layout.SavedFit, dec_hook=lambda _, numbers: np.array(numbers, float))
        variables = tuple(_variable_of(entry, f"variables[{i}]") for i, entry in enumerate(saved.variables))
        program = parse(saved.model.source, saved.model.file, saved.model.constants)
        structure = build(program, variables, saved.model.edges)
        return program, saved.model.edges, structure, _record_of(saved, arrays, structure)
    except _MALFORMED as error:
        raise _damaged(name, error) from None


def _damaged(name: str, cause: object) -> DataError:
    return DataError(f"the fit {name} is damaged: {cause}")


def _read(name: str, content: bytes | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The document, once its format and version are known to be ours, and any arrays beside it."""
    try:
        if content is None:
            with open(name, "rb") as stream:
                content = stream.read()
    except OSError as error:
        raise DataError(f"cannot read the fit {name}: {error.strerror or error}") from None
    text, arrays = _unpacked(name, content) if content.startswith(b"PK\x03\x04") else (content, {})
    try:
        document = json.loads(decode(text))
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in text[:200]:
            raise DataError(f"the fit {name} is damaged or cut off: {error}") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{name} is not a saved fit; `lpsdsl fit MODEL DATA -o fit.json` writes one")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(name, "it has no valid format version")
    if version > VERSION:
        raise DataError(f"{name} has format version {version}, and this lpsdsl reads up to {VERSION}. Upgrade lpsdsl")
    return document, arrays


def _unpacked(name: str, content: bytes) -> tuple[bytes, dict[str, Any]]:
    """The document's text, which is empty in an archive of something else, and the arrays."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            if "document" not in archive:
                return b"", {}
            arrays = {key: np.asarray(archive[key]) for key in layout.ARRAYS if key in archive}
            text = np.asarray(archive["document"]).tobytes()
    except _BROKEN_ARCHIVE as error:
        raise _damaged(name, error) from None
    for key, array in arrays.items():
        if (array.dtype.kind, array.ndim) != layout.ARRAYS[key]:
            raise _damaged(name, f"`{key}` is an array of the wrong kind or shape")
    return text, arrays


def _variable_of(entry: layout.VariableEntry, place: str) -> Variable:
    domain, levels, spelling = _built(Domain, entry), entry.levels, entry.spelling
    counts = {"spin": (0, 2), "binary": (0, 2), "real": (0,)}.get(domain.kind, range(1, MAX_LEVELS + 1))
    _expect(len(set(levels)) == len(levels) in counts, f"the levels of a {domain.kind} variable", f"{place}.levels")
    _expect(len(set(spelling)) == len(spelling) in (0, domain.size), "a spelling for each state", f"{place}.spelling")
    _expect(len(set(entry.words)) == len(entry.words) in (0, domain.size), "a word for each state", f"{place}.words")
    _expect(entry.has_reference or domain.kind == "categorical", "true", f"{place}.has_reference")
    return _built(Variable, entry, domain=domain)


def _record_of(saved: layout.SavedFit, arrays: Mapping[str, Any], structure: Structure) -> FitRecord:
    _expect(saved.method in (*NAMES, "nodewise", "truth"), "the name of a method", "method")
    _expect(saved.n > 0 or saved.log_likelihood is None, "a positive number", "n")
    _expect((saved.aic is None) == (saved.bic is None), "both `aic` and `bic`, or neither", "aic")
    size = len(structure.free)
    theta, se, status, inclusion = (
        _from_arrays(arrays, structure) if arrays else _from_entries(saved.parameters, structure)
    )
    covariance = arrays.get("covariance", saved.covariance)
    flagged = int(np.isin(status, (INFINITE, ALIASED)).sum())
    _expect(not saved.undetermined or saved.undetermined.suits(size, flagged), "rows of its weights", "undetermined")
    refits = saved.survey.replicates if saved.survey else None
    _expect(refits is None or refits.shape[1:] == (size,), "rows of its weights", "survey.replicates")
    _expect(not saved.classes or saved.classes.suits(structure), "the classes and levels of its model", "classes")
    _expect(not saved.family or saved.family.suits(len(structure.basis.owners)), "pairs of its letters", "family")
    return _built(
        FitRecord,
        saved,
        options=_options_of(saved.options),
        theta=theta,
        status=status,
        se=se,
        covariance=None if covariance is None else _covariance_of(covariance, size),
        goodness=_built(Goodness, saved),
        warnings=tuple(LpsdslWarning(entry.code, entry.message) for entry in saved.warnings),
        selection=saved.selection and _selection_of(saved.selection, arrays, size),
        bootstrap=saved.bootstrap and _bootstrap_of(saved.bootstrap, arrays, structure, inclusion),
        stability=saved.stability and _stability_of(saved.stability, arrays, size),
    )


def _from_entries(entries: Sequence[layout.ParameterEntry], structure: Structure) -> _Parameters:
    _expect([entry.name for entry in entries] == structure.weight_names, "the weights of its model", "parameters")
    estimates, free = _column(entries, "estimate"), structure.free
    status = np.array([STATUSES.index(entry.status) for entry in entries], np.int8)
    agree = ((status == FIXED) != np.isnan(structure.fixed)) & (estimates == structure.all_weights(estimates[free]))
    _expect(agree.all(), "the fixed weights of its model", "parameters")
    selects = any(entry.inclusion is not UNSET for entry in entries)
    inclusion = _column(entries, "inclusion")[free] if selects else None
    return estimates[free], _column(entries, "se")[free], status[free], inclusion


def _from_arrays(arrays: Mapping[str, Any], structure: Structure) -> _Parameters:
    size, names = len(structure.free), layout.sampled_names(structure)
    _expect(list(arrays.get("parameters.name", [])) == names, "the weights of its model", "parameters.name")
    theta, status = (arrays.get(f"parameters.{key}", np.zeros(0)) for key in ("estimate", "status"))
    se, inclusion = arrays.get("parameters.se"), arrays.get("parameters.inclusion")
    _expect(len(theta) == size and np.isfinite(theta).all(), f"{size:,} finite numbers", "parameters.estimate")
    known = len(status) == size and ((status >= 0) & (status < len(STATUSES)) & (status != FIXED)).all()
    _expect(known, f"{size:,} statuses", "parameters.status")
    for key, values, most in (("se", se, 1e300), ("inclusion", inclusion, 1.0)):
        valid = values is None or (len(values) == size and not ((values < 0) | (values > np.float64(most))).any())
        _expect(valid, f"{size:,} numbers from 0 to {most:g}", f"parameters.{key}")
    return theta.astype(float), np.full(size, np.nan) if se is None else se, status, inclusion


def _options_of(saved: Mapping[str, Any]) -> FitOptions:
    """An option that the file lacks has its default, and one that a later release added is passed over."""
    options = FitOptions.of(**{field.name: saved[field.name] for field in fields(FitOptions) if field.name in saved})
    Exponents.of(options.alpha, options.alpha_prime, options.gamma)
    return options


def _covariance_of(rows: Any, size: int) -> Floats:
    """From its lower triangle, or from an array."""
    if isinstance(rows, np.ndarray):
        _expect(rows.shape == (size, size), f"{size:,} rows of {size:,}", "covariance")
        return rows
    _expect(list(map(len, rows)) == list(range(1, size + 1)), f"a triangle of {size:,} rows", "covariance")
    covariance = np.zeros((size, size))
    for i, row in enumerate(rows):
        covariance[i, : i + 1] = covariance[: i + 1, i] = np.array(row, float)
    return covariance


def _selection_of(entry: layout.SelectionEntry, arrays: Mapping[str, Any], size: int) -> Selection:
    path, weights, by_folds = entry.path, arrays.get("selection.weights", entry.weights), entry.rule == "cv"
    if by_folds:
        _expect(entry.folds and all(point.se is not None for point in path), "`folds`, and each `se`", "selection")
    else:
        _expect(entry.gamma is not None and entry.kind == "lasso", "a lasso with its `gamma`", "selection")
    _expect(entry.unshrunken is None or len(entry.unshrunken) == size, f"{size:,} numbers", "selection.unshrunken")
    _expect(entry.chosen < len(path) or rule_class(entry.rule).shrinks, "a position in the path", "selection.chosen")
    return _built(
        Selection,
        entry,
        penalties=_column(path, "penalty"),
        sizes=_column(path, "size").astype(np.intp),
        criterion=_column(path, "criterion"),
        criterion_se=_column(path, "se") if by_folds else None,
        candidates=_flags(entry.candidates, size, "selection.candidates"),
        weights=None if weights is None else _singles(weights, len(path), size, "selection.weights"),
        unshrunken=None if entry.unshrunken is None else np.array(entry.unshrunken),
    )


def _bootstrap_of(
    entry: layout.BootstrapEntry, arrays: Mapping[str, Any], structure: Structure, inclusion: Floats | None
) -> Bootstrap:
    size, labels = len(structure.free), [variable.label for variable in structure.variables]
    replicates = arrays.get("bootstrap.replicates", entry.replicates)
    _expect(entry.failed == sum(entry.failures.values()), "the sum of the failures", "bootstrap.failed")
    _expect([node.variable for node in entry.strength] == labels, "the variables of its model", "bootstrap.strength")
    replicates = _singles(replicates, entry.requested - entry.failed, size, "bootstrap.replicates")
    whole = entry.stopped_at is None or len(entry.stopped_at) == np.count_nonzero(~np.isfinite(replicates))
    _expect(whole, "a number for each replicate's weight that is not finite", "bootstrap.stopped_at")
    # A file without that key has not aligned its hidden states either, so only plain, finite replicates serve.
    visible = all(variable.role != "hidden" for variable in structure.variables)
    serves = visible and bool(entry.with_interval) and np.isfinite(replicates).all()
    return _built(
        Bootstrap,
        entry,
        stopped_at=[] if serves else entry.stopped_at,
        replicates=replicates,
        with_interval=_flags(entry.with_interval, size, "bootstrap.with_interval"),
        inclusion=inclusion,
        strength=_column(entry.strength, "estimate"),
        strength_low=_column(entry.strength, "ci_low"),
        strength_high=_column(entry.strength, "ci_high"),
    )


def _stability_of(entry: layout.StabilityEntry, arrays: Mapping[str, Any], size: int) -> Stability:
    _expect(entry.dropped, "a share for each refit", "stability.dropped")
    refits = _singles(arrays.get("stability.refits", entry.refits), len(entry.dropped), size, "stability.refits")
    return Stability(np.array(entry.dropped), refits, entry.failures)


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
