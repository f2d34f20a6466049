"""A model with the record of its fit: making one, opening one, and writing it out."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import Compiled
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset, ReadOptions
from lpsdsl.errors import DataError, FitError, LpsdslWarning, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.digests import digests
from lpsdsl.fitting.driver import fit_dataset, has_tasks
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.fitting.uncertainty.probabilities import has_errors, why_no_errors
from lpsdsl.fitting.uncertainty.reassessing import can_reassess, reassessed
from lpsdsl.networks.moderation import at_given, rows_at
from lpsdsl.networks.strength import with_strengths
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.saved.opening import open_saved
from lpsdsl.outputs.saved.writing import save
from lpsdsl.outputs.summary import FitResult
from lpsdsl.parallel.long_patterns import LongPatterns, as_long
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.parallel.workers import Workers
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.schema import Variable
from lpsdsl.warning_codes import Affects, affecting

if TYPE_CHECKING:
    from lpsdsl.outputs.exports.formats import Export

_SHRUNKEN = LpsdslWarning(
    "distribution-unchecked",
    "These weights are shrunken and averaged to describe edges, so their samples, queries and likelihood may be far "
    "from the data's. For those, use --select ebic.",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class _AtLevel(Compiled):
    """The model `whole` without the variables that `row` holds. It reads only the rows that have those values."""

    whole: Compiled
    row: Rows
    named: str

    def read(self, data: Any, options: ReadOptions, mapper: Mapper = map) -> Dataset:
        dataset = self.whole.read(data, options, mapper)
        patterns = rows_at(dataset.patterns, self.row)
        if not len(patterns):
            raise DataError(f"no row of the data has {self.named}. Leave the data out to get the network alone")
        return replace(
            dataset, variables=tuple(compress(dataset.variables, self.row.states[0] == MISSING)), patterns=patterns
        )


@dataclass(frozen=True, eq=False)
class Fitted(ModelAt):
    record: FitRecord

    @classmethod
    def of(cls, compiled: Compiled, record: FitRecord) -> Fitted:
        return cls(compiled, record.theta, record)

    def at(self, given: Mapping[str, Any] | None) -> Fitted:
        """The network at these values of given variables, to export, draw or measure. It cannot be saved."""
        if not given:
            return self
        if not isinstance(given, Mapping):
            raise FitError('`given` maps each label to one value, as in {"group": 1}')
        whole, row = self.compiled, conditions.held(self.compiled, given)
        for v in np.flatnonzero(row.states[0] != MISSING).tolist():
            if (variable := whole.variables[v]).role != "given":
                raise FitError(
                    f"--given chooses a network by a variable declared `given`, and {variable.label} is {variable.role}"
                )
        structure, record = at_given(whole.structure, self.record, row)
        named = " and ".join(f"{label} = {value}" for label, value in given.items())
        compiled = _AtLevel(whole.program, whole.edges, Kernels(structure), whole=whole, row=row, named=named)
        return Fitted.of(compiled, record)

    def was_fitted_to(self, variables: tuple[Variable, ...], patterns: Patterns) -> bool:
        return digests(variables, patterns) == (self.record.data_digest, self.record.given_digests)

    def fitted_rows(self, dataset: Dataset | None) -> Patterns | None:
        """The rows of the data that the fit used, or None if it was fitted to others."""
        if dataset is None:
            return None
        sums_out = self.record.rows_incomplete or self.compiled.structure.hidden_lag is not None
        try:
            kept = keep_rows(self.compiled.kernels, dataset.patterns, "marginalize" if sums_out else "drop")
        except DataError:
            return None
        return kept.patterns if self.was_fitted_to(dataset.variables, kept.patterns) else None

    def with_errors(self, rows: Patterns | None) -> Fitted:
        """A fit that was saved without a covariance gets one from its rows."""
        if rows is None or has_errors(self.record) or not can_reassess(self.record):
            return self
        # Clusters and strata leave the counts alone, so the fitted rows can be read without them.
        survey, design = self.record.survey, rows.design
        if survey and not (
            design and design.df == survey.df and (design.population is not None) == survey.finite_population
        ):
            raise DataError(
                "the errors depend on the fit's design; read the data with the same --cluster, --strata or --fpc"
            )
        record = reassessed(Sample(self.compiled.kernels, rows), self.record)
        return replace(self, record=replace(record, classes=None))

    def why_no_errors(self, rows: Patterns | None) -> str:
        if rows is None and can_reassess(self.record):
            design = ", with the options of its design" * bool(self.record.survey)
            return f"the fit holds no covariance; name the fitted data too{design}, and it is computed"
        return why_no_errors(self.record)

    def fit_warnings(self, beyond_data: bool) -> tuple[LpsdslWarning, ...]:
        """Infinite and aliased weights are harmless on the fitted rows, but can decide an answer about others."""
        structure = self.compiled.structure
        warnings = list(affecting(Affects.DISTRIBUTION, self.record.warnings))
        if (selection := self.record.selection) and rule_class(selection.rule).shrinks:
            warnings.append(_SHRUNKEN)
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
                warnings.append(LpsdslWarning(code, message))
        return tuple(warnings)

    def weights_spent_on(self, dataset: Dataset, missing: str | None) -> int | None:
        if not self.was_fitted_to(dataset.variables, self.kept(dataset, missing).patterns):
            return None
        return None if self.record.goodness.df_resid is None else self.record.goodness.df_model

    def table(self, alpha: float = 0.05) -> ParameterTable:
        return ParameterTable.of(self.compiled.structure, self.record, alpha)

    def result(self, most: int = 300) -> FitResult:
        return FitResult(self.compiled.entry, self.compiled.structure, self.record, most)

    def save(self, path: str | os.PathLike[str]) -> None:
        save(path, self.compiled.entry, self.compiled.structure, self.record)

    def export(self, to: str, coding: str | None, diagonal: bool) -> Export:
        from lpsdsl.outputs.exports.formats import export

        return export(self.compiled.structure, self.record, to, coding, diagonal)


def fit_compiled(
    compiled: Compiled, dataset: Dataset, options: FitOptions, start: Any, workers: Workers, in_parts: bool
) -> Fitted:
    """`in_parts` says that the workers have already served, to count the data."""
    start = _starting_theta(compiled, start)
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


def _starting_theta(compiled: Compiled, start: Any) -> Floats | None:
    """Weights are matched by name, so a smaller model's fit can start a larger one."""
    if isinstance(start, Fitted):
        known = start.params
        start = {name: known[name] for name in compiled.param_names if name in known}
        if not start:
            raise FitError(f"the starting fit has none of this model's weights ({some_of(compiled.param_names, 3)})")
    if isinstance(start, Mapping):
        # Hidden units that all began at zero would sit on a saddle point.
        rest = np.random.default_rng(0).normal(0, 0 if compiled.kernels.linear else 0.1, compiled.kernels.size)
        start = dict(zip(compiled.param_names, rest, strict=True)) | dict(start)
    return None if start is None else conditions.as_theta(compiled.structure, start)


def open_fitted(path: str | os.PathLike[str], content: bytes | None = None) -> Fitted:
    """A saved fit, from its file or from the `content` that was read under that name."""
    program, edges, structure, record = open_saved(path, content)
    return Fitted.of(Compiled(program, edges, Kernels(structure)), record)
