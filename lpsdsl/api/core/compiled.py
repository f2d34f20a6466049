"""A compiled model, and the data that it reads."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset, ReadOptions, read_data, read_in_order, reread_data
from lpsdsl.data.reading import Lagging
from lpsdsl.errors import DataError, FitError, ModelError, printable, some_of
from lpsdsl.language import Program, build, declared_variables, parse, parse_file, read_edges
from lpsdsl.outputs.saved.layout import ModelEntry
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.parallel.workers import Workers
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.schema import Variable, with_role
from lpsdsl.symbolic.basis import Basis
from lpsdsl.symbolic.possible import broken_rules
from lpsdsl.symbolic.structure import Structure


@dataclass(frozen=True, eq=False)
class Compiled:
    """`dataset` is the data that the model was compiled with, which a fit does not keep."""

    program: Program
    edges: Mapping[str, list[tuple[str, str]]]
    kernels: Kernels
    dataset: Dataset | None = None

    @property
    def structure(self) -> Structure:
        return self.kernels.structure

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.structure.variables

    @property
    def param_names(self) -> list[str]:
        names = self.structure.weight_names
        return [names[weight] for weight in self.structure.free.tolist()]

    @property
    def entry(self) -> ModelEntry:
        return ModelEntry(self.program.text, self.program.file, dict(self.program.constants), dict(self.edges))

    def fitted_to(self, dataset: Dataset) -> Compiled:
        """The model of a fit, which has the columns and spellings of its data."""
        if (variables := dataset.variables) not in self._kernels_for:
            basis = Basis(variables, self.structure.basis.real_columns)
            self._kernels_for[variables] = Kernels(replace(self.structure, basis=basis))
        return Compiled(self.program, self.edges, self._kernels_for[variables])

    @cached_property
    def _kernels_for(self) -> dict[tuple[Variable, ...], Kernels]:
        """Fits to data that is spelt alike share what their kernels have planned."""
        return {self.variables: self.kernels}

    def read(self, data: Any, options: ReadOptions, mapper: Mapper = map) -> Dataset:
        if data is None:
            if self.dataset is None:
                raise DataError("no data is given, and the model was compiled without any")
            if options.any_given:
                raise DataError("options for reading go with the data: pass both, or pass them to compile_model")
            return self.dataset
        if any(v.column is None and v.role != "hidden" and not v.lag for v in self.variables):
            lagging = lags_of(self.program, self.edges)
            dataset = read_data(data, self.program.declarations, options, mapper=mapper, lagging=lagging)
            return require_possible(dataset, self.structure)
        return require_possible(reread_data(data, self.variables, options, mapper=mapper), self.structure)

    def read_if_given(self, data: Any, options: ReadOptions) -> Dataset | None:
        require_data_for(options, data)
        return None if data is None else self.read(data, options)

    def rows_to_complete(self, data: Any, options: ReadOptions, may_stream: bool = False) -> Dataset:
        """Every row in its order. Visible variables may lack their columns."""
        dataset = read_in_order(data, self.variables, options, absent=["visible"], may_stream=may_stream)
        return dataset if dataset.stream else require_possible(dataset, self.structure)

    def complete_rows(self, data: Any, options: ReadOptions) -> Rows:
        rows = read_in_order(data, self.variables, options).patterns.rows
        observed = with_role(self.variables, "visible", "given")
        if len(missing := np.argwhere(rows.states[:, observed] == MISSING)):
            row, column = missing[0]
            raise DataError(f"row {row + 1} has no value for {self.variables[observed[column]].label}")
        return rows


def require_data_for(reading: ReadOptions, data: Any, *others: Any) -> None:
    """`others` are further options that only data can use."""
    if data is None and (reading.any_given or any(others)):
        raise FitError("options for reading go with the data, and none is given")


def compile_program(program: Program, data: Any, options: ReadOptions, mapper: Mapper = map) -> Compiled:
    edges = read_edges(program)
    built = cache(lambda variables: build(program, variables, edges))
    dataset = None
    if data is not None:
        dataset = read_data(
            data, program.declarations, options, mapper=mapper, vet=built, lagging=lags_of(program, edges)
        )
    structure = built(dataset.variables if dataset else tuple(declared_variables(program)))
    return Compiled(program, edges, Kernels(structure), dataset and require_possible(dataset, structure))


def lags_of(program: Program, edges: Mapping[str, list[tuple[str, str]]]) -> Lagging:
    """Tells the reader which lags to fill in, once it knows the columns. It may read more than the model declares."""

    def lagging(read: Sequence[Variable]) -> Sequence[Variable]:
        declared = [variable for variable in read if variable.span]
        return [*build(program, declared, edges).variables, *(variable for variable in read if not variable.span)]

    return lagging if program.time else tuple


def require_possible(dataset: Dataset, structure: Structure) -> Dataset:
    """Refuse a row that breaks a `require`. The dataset lets go of its origin, which may hold the caller's frame."""
    rules, patterns, origin = structure.rules, dataset.patterns, dataset.origin
    broken = patterns.summed(_rows_breaking, rules) if rules else 0
    if broken and origin and (breach := origin.first_where(lambda rows: broken_rules(rules, rows) >= 0)):
        place, row = breach
        rule = rules[broken_rules(rules, row)[0]]
        cells = ((dataset.variables[v], row.states[0, v]) for v in rule.total.variables)
        values = some_of(f"{v.label}={'?' if state == MISSING else v.state_names[state]}" for v, state in cells)
        share = f"{broken:,.6g} of {patterns.total:,.10g} rows"
        raise DataError(
            f"{place}: this row ({printable(values)}) is impossible under the rule at {rule.span}\n"
            f"{rule.span.excerpt()}\n"
            f"  the rules exclude {share}; loosen them, or remove those rows. In a table, a count of 0 is allowed"
        )
    return replace(dataset, origin=None)


def _rows_breaking(patterns: Patterns, rules: Any) -> float:
    return float(patterns.counts @ (broken_rules(rules, patterns.rows) >= 0))


def parsed(source: str | os.PathLike[str], constants: Mapping[str, float] | None) -> Program:
    if isinstance(source, os.PathLike):
        return parse_file(source, constants)
    if not isinstance(source, str):
        raise ModelError(f"a model is text or a path, not {type(source).__name__}")
    if source.endswith(".bm") and "\n" not in source:
        return parse_file(source, constants)
    return parse(source, constants=constants)


def is_in_parts(data: Any, workers: Workers) -> bool:
    """Whether these workers can share the counting: of several files or, on a cluster, of anything."""
    if isinstance(data, list | tuple):
        return len(data) > 1 and isinstance(data[0], str | os.PathLike)
    return workers.option == "--scheduler"
