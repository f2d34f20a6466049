"""A model with the record of its fit: making one, opening one, and writing it out."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lpsdsl.api.core.compiled import Compiled
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.api.core.networks import at_level
from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset
from lpsdsl.errors import FitError, LpsdslWarning, some_of
from lpsdsl.fitting.digests import digests
from lpsdsl.fitting.driver import fit_dataset, has_tasks
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.language import build, parse
from lpsdsl.networks.strength import with_strengths
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.saved import damage_reported, model_of, read_document, record_of, save, to_document
from lpsdsl.parallel.long_patterns import LongPatterns, as_long
from lpsdsl.parallel.workers import Workers
from lpsdsl.patterns import Patterns
from lpsdsl.schema import Variable
from lpsdsl.warning_codes import Affects, affecting

if TYPE_CHECKING:
    from lpsdsl.outputs.exports import Export

_SHRUNKEN = LpsdslWarning(
    "distribution-unchecked",
    "These weights are shrunken and averaged to describe edges, so their samples, queries and likelihood may be far "
    "from the data's. For those, use --select ebic.",
)


@dataclass(frozen=True, eq=False)
class Fitted(ModelAt):
    record: FitRecord

    @classmethod
    def of(cls, compiled: Compiled, record: FitRecord) -> Fitted:
        return cls(compiled, record.theta, record)

    def at(self, given: Mapping[str, Any] | None) -> Fitted:
        """The network at these values of given variables, to export, draw or measure. It cannot be saved."""
        return Fitted.of(*at_level(self.compiled, self.record, given)) if given else self

    def was_fitted_to(self, variables: tuple[Variable, ...], patterns: Patterns) -> bool:
        return digests(variables, patterns) == (self.record.data_digest, self.record.given_digests)

    def fit_warnings(self, beyond_data: bool) -> tuple[LpsdslWarning, ...]:
        """Infinite and aliased weights are harmless on the fitted rows, but can decide an answer about others."""
        structure = self.compiled.structure
        noticed = list(affecting(Affects.DISTRIBUTION, self.record.warnings))
        if (selection := self.record.selection) and rule_class(selection.rule).shrinks:
            noticed.append(_SHRUNKEN)
        for status, code, trouble in (
            (INFINITE, "no-finite-estimate", "No finite estimate exists for"),
            (ALIASED, "not-identified", "The fitted data do not determine"),
        ):
            if beyond_data and len(weights := structure.free[self.record.status == status]):
                message = (
                    f"{trouble} {some_of((structure.weight_names[w] for w in weights), 3)}. For a combination of "
                    "values that the fitted data never held, the answer may only show where the solver stopped. "
                    "A `prior` in the model would settle that."
                )
                noticed.append(LpsdslWarning(code, message))
        return tuple(noticed)

    def weights_spent_on(self, dataset: Dataset, missing: str | None) -> int | None:
        if not self.was_fitted_to(dataset.variables, self.kept(dataset, missing).patterns):
            return None
        return None if self.record.goodness.df_resid is None else self.record.goodness.df_model

    def table(self, alpha: float = 0.05) -> ParameterTable:
        return ParameterTable.of(self.compiled.structure, self.record, alpha)

    def document(self) -> dict[str, Any]:
        return to_document(self.compiled.entry, self.compiled.structure, self.record)

    def save(self, path: str | os.PathLike[str]) -> None:
        save(path, self.compiled.entry, self.compiled.structure, self.record)

    def export(self, to: str, coding: str | None, diagonal: bool) -> Export:
        from lpsdsl.outputs.exports import export

        return export(self.compiled.structure, self.record, to, coding, diagonal)


def fit_compiled(
    compiled: Compiled, dataset: Dataset, options: FitOptions, start: Floats | None, workers: Workers, in_parts: bool
) -> Fitted:
    """`in_parts` says that the workers have already served, to count the data."""
    if (
        workers.cluster
        and isinstance(patterns := as_long(dataset.patterns), LongPatterns)
        and not dataset.variables[0].time
    ):
        dataset = replace(dataset, patterns=patterns.sent_to(workers.cluster))
    if workers.option == "--jobs" and not (in_parts or has_tasks(compiled.kernels, options, start is not None)):
        raise FitError(
            f"{workers.option} spreads replicates, folds, restarts and data files over workers, and this fit has "
            "none to spread. A single fit uses all cores by itself, so leave it out"
        )
    record = with_strengths(compiled.structure, fit_dataset(compiled.kernels, dataset, options, start, workers))
    record = replace(record, warnings=(*record.warnings, *workers.warnings))
    return Fitted.of(compiled.fitted_to(dataset), record)


def open_fitted(path: str | os.PathLike[str], content: bytes | None = None) -> Fitted:
    """A saved fit, from its file or from the `content` that was read under that name."""
    return fitted_from_document(read_document(path, content), path)


def fitted_from_document(document: Mapping[str, Any], path: str | os.PathLike[str]) -> Fitted:
    with damage_reported(path):
        model, variables = model_of(document)
        program = parse(model.source, model.file, model.constants)
        structure = build(program, variables, model.edges)
        return Fitted.of(Compiled(program, model.edges, Kernels(structure)), record_of(document, structure))
