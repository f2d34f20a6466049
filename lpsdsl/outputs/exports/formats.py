"""The choice of a format, and what must be said beside any export."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import cast

import numpy as np

from lpsdsl.errors import LpsdslError, LpsdslWarning, did_you_mean, some_of
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.outputs.exports.bqm import bqm_json
from lpsdsl.outputs.exports.coding import Coding, recoded
from lpsdsl.outputs.exports.graphml import graphml_text
from lpsdsl.outputs.exports.tables import matrix_csv, products_csv, weights_csv
from lpsdsl.outputs.exports.uai import uai_names, uai_text
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.symbolic.structure import Structure

FORMATS = ("csv", "matrix", "graphml", "uai", "dimod")
NAMES_SUFFIX = ".names.json"


@dataclass(frozen=True)
class Export:
    """`names` is a second document, for a format that has no place for them."""

    text: str
    warnings: tuple[LpsdslWarning, ...]
    names: str | None = None

    def names_path(self, path: str | os.PathLike[str]) -> str | None:
        """Nothing can lie beside a pipe or a device."""
        is_stream = os.path.exists(path) and not os.path.isfile(path)
        return None if self.names is None or is_stream else os.fspath(path) + NAMES_SUFFIX

    def write(self, path: str | os.PathLike[str]) -> None:
        with ExitStack() as files:
            files.enter_context(replacing(path)).write(self.text)
            if beside := self.names_path(path):
                files.enter_context(replacing(beside)).write(self.names or "")


def export(
    structure: Structure, record: FitRecord, to: str, coding: str | None = None, diagonal: bool = False
) -> Export:
    _check_options(to, coding, diagonal)
    table, wanted = ParameterTable.of(structure, record), cast(Coding | None, coding)
    warnings = tuple(_doubts(table, record))
    if to == "uai":
        text, more = uai_text(structure, table.estimate)
        return Export(text, (*warnings, *more), uai_names(structure))
    if to == "dimod":
        return Export(bqm_json(structure, table.estimate, wanted), warnings)
    coded = recoded(structure, wanted) if wanted else structure
    if to == "graphml":
        return Export(graphml_text(coded, table.estimate), warnings)
    if to == "matrix":
        return Export(matrix_csv(coded, table.estimate, diagonal), warnings)
    return Export(products_csv(coded, record, table) if wanted else weights_csv(table), warnings)


def _check_options(to: str, coding: str | None, diagonal: bool) -> None:
    _require_among("format", to, FORMATS)
    if coding is not None:
        _require_among("coding", coding, ("spin", "binary"))
        if to == "uai":
            raise LpsdslError("uai takes no coding: its tables list the states, and are the same in either")
    if diagonal and to != "matrix":
        raise LpsdslError(f"only the matrix has a diagonal; {to} holds the biases anyway")


def _require_among(noun: str, word: object, choices: Sequence[str]) -> None:
    if word not in choices:
        mend = did_you_mean(str(word), choices) or f"there are {', '.join(choices)}"
        raise LpsdslError(f"unknown {noun} `{word}`; {mend}")


def _doubts(table: ParameterTable, record: FitRecord) -> Iterator[LpsdslWarning]:
    """The other tool will show these numbers without their status."""
    for status, code, trouble in (
        (INFINITE, "no-finite-estimate", "no finite estimate exists for {}: the export holds where the solver stopped"),
        (ALIASED, "not-identified", "the data do not determine {}: the export holds one of many equally good values"),
    ):
        if len(weights := np.flatnonzero(table.status == status)):
            names = some_of(table.structure.weight_names[weight] for weight in weights)
            yield LpsdslWarning(code, trouble.format(names) + ". A `prior` in the model would settle that")
    yield from (warning for warning in record.warnings if warning.code not in ("no-finite-estimate", "not-identified"))
