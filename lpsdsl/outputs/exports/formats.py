"""The choice of a format, and what must be said beside any export."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import cast

from lpsdsl.errors import LpsdslError, LpsdslWarning, did_you_mean, some_of
from lpsdsl.fitting.checks.distribution import MISPLACED, UNCHECKED
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.outputs.exports.bqm import bqm_json
from lpsdsl.outputs.exports.coding import Coding, recoded
from lpsdsl.outputs.exports.graphml import graphml_text
from lpsdsl.outputs.exports.refusals import left_out
from lpsdsl.outputs.exports.tables import contacts_lines, matrix_csv, mutations_csv, products_csv, weights_csv
from lpsdsl.outputs.exports.uai import uai_names, uai_text
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.symbolic.powers import multiplied_out
from lpsdsl.symbolic.structure import Structure

FORMATS = ("csv", "matrix", "graphml", "uai", "dimod", "contacts", "mutations")
_OF_ALIGNMENTS = {"contacts": contacts_lines, "mutations": mutations_csv}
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
    warnings = tuple(_warnings(structure, record))
    if to in _OF_ALIGNMENTS:
        # Both describe each site given the others, which is what `pl` gets right.
        warnings = tuple(warning for warning in warnings if warning.code not in (MISPLACED, UNCHECKED))
        return Export(_OF_ALIGNMENTS[to](structure, record.theta), warnings)
    table, wanted = ParameterTable.of(structure, record), cast(Coding | None, coding)
    if to == "csv" and not wanted:
        return Export(weights_csv(table), warnings)
    structure = multiplied_out(structure)
    warnings += left_out(to, structure, whole=to in ("uai", "dimod"))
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
    return Export(products_csv(coded, record, table), warnings)


def _check_options(to: str, coding: str | None, diagonal: bool) -> None:
    _require_among("format", to, FORMATS)
    if coding is not None:
        _require_among("coding", coding, ("spin", "binary"))
        if to == "uai":
            raise LpsdslError("uai takes no coding: its tables list the states, and are the same in either")
        if to in _OF_ALIGNMENTS:
            raise LpsdslError(f"{to} takes no coding, which is for two-state variables")
    if diagonal and to != "matrix":
        more = "" if to in _OF_ALIGNMENTS else f"; {to} holds the biases anyway"
        raise LpsdslError(f"only the matrix has a diagonal{more}")


def _require_among(noun: str, word: object, choices: Sequence[str]) -> None:
    if word not in choices:
        mend = did_you_mean(str(word), choices) or f"there are {', '.join(choices)}"
        raise LpsdslError(f"unknown {noun} `{word}`; {mend}")


def _warnings(structure: Structure, record: FitRecord) -> Iterator[LpsdslWarning]:
    """The other tool will show these numbers without their status."""
    for status, code, trouble in (
        (INFINITE, "no-finite-estimate", "no finite estimate exists for {}: the export holds where the solver stopped"),
        (ALIASED, "not-identified", "the data do not determine {}: the export holds one of many equally good values"),
    ):
        if len(weights := structure.free[record.status == status]):
            names = some_of(structure.weight_names[weight] for weight in weights)
            yield LpsdslWarning(code, trouble.format(names) + ". A `prior` in the model would settle that")
    yield from (warning for warning in record.warnings if warning.code not in ("no-finite-estimate", "not-identified"))
