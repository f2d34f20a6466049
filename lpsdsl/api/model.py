"""A compiled model."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lpsdsl.api.distribution import Distribution
from lpsdsl.api.fit import Fit
from lpsdsl.api.inputs import READING, as_theta, issue, read_options, require_known
from lpsdsl.api.objective import Risk
from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset, ReadOptions, read_data, read_in_order, reread_data
from lpsdsl.data.memory import library_of
from lpsdsl.errors import DataError, FitError, ModelError, some_of
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.driver import fit_dataset, has_tasks
from lpsdsl.fitting.estimation import Mapper, make_objective
from lpsdsl.fitting.options import FitOptions
from lpsdsl.language import Program
from lpsdsl.outputs.saved import Blueprint
from lpsdsl.outputs.summary import describe_model
from lpsdsl.parallel.workers import Workers
from lpsdsl.schema import MISSING, Rows, Variable, with_role
from lpsdsl.symbolic.structure import Structure

if TYPE_CHECKING:
    import sympy

_FITTING = tuple(field.name for field in fields(FitOptions))


def is_in_parts(data: Any, workers: Workers) -> bool:
    """Whether these workers can share the counting: of several files or, on a cluster, of a Dask frame."""
    if isinstance(data, list | tuple):
        return len(data) > 1 and isinstance(data[0], str | os.PathLike)
    return workers.option == "--scheduler" and library_of(data) == "dask"


class Model:
    """Made by `compile_model`. Nothing changes it: fitting returns a new object."""

    def __init__(
        self,
        program: Program,
        edges: Mapping[str, list[tuple[str, str]]],
        structure: Structure,
        dataset: Dataset | None = None,
    ) -> None:
        self._program, self._edges, self._dataset = program, edges, dataset
        self._structure, self._kernels = structure, Kernels(structure)
        # Unlike the Structure's, these carry the columns and spellings of the data last fitted.
        self._variables: tuple[Variable, ...] = structure.variables

    def __repr__(self) -> str:
        return f"<lpsdsl.Model: {describe_model(self._structure)}>"

    def _repr_html_(self) -> str:
        from lpsdsl.outputs.markup import model_html

        return model_html(self._structure)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.startswith("_")}

    @property
    def param_names(self) -> list[str]:
        """The free weights, in the order of θ."""
        names = self._structure.weight_names
        return [names[weight] for weight in self._structure.free.tolist()]

    @cached_property
    def statistics(self) -> list[sympy.Expr]:
        """ϕ in sympy, one expression per entry of θ."""
        from lpsdsl.symbolic.formulas import statistics

        return statistics(self._structure)

    @cached_property
    def log_weight(self) -> sympy.Expr:
        """ψ in sympy, with the hidden variables summed out."""
        from lpsdsl.symbolic.formulas import log_weight

        return log_weight(self._structure)

    def phi(self, rows: Any, **reading: Any) -> Floats:
        """The statistics of each row, as (rows, weights)."""
        if not self._kernels.linear:
            raise ModelError("ϕ depends on the hidden variables, so rows of data do not determine it; use psi()")
        return self._kernels.psi.on(self._complete_rows(rows, reading)).features(slice(None)).T

    def psi(self, theta: Any, rows: Any, **reading: Any) -> Floats:
        """The log of each row's unnormalised probability."""
        return self._kernels.psi.on(self._complete_rows(rows, reading)).at(as_theta(self._structure, theta)).values

    def objective(
        self,
        data: Any = None,
        method: str = "lps",
        alpha: float | None = None,
        alpha_prime: float | None = None,
        gamma: float | None = None,
        counts: Any = None,
        missing: str | None = None,
        **reading: Any,
    ) -> Risk:
        """A method's risk, gradient and Hessian on the data. For `lps`, α is 1.01 and α′ 0.01 unless told."""
        options = FitOptions(method, alpha, alpha_prime, gamma, missing=missing).checked()
        dataset = self._read(data, read_options(counts, reading))
        kept, sample = Runner(self._kernels, dataset.patterns, options).rows_for(options.method)
        risk = Risk(make_objective(sample, options))
        issue(dataset.warnings + kept.warnings)
        return risk

    def fit(
        self,
        data: Any = None,
        method: str = "auto",
        counts: Any = None,
        se: bool = True,
        start: Any = None,
        seed: int = 0,
        jobs: int | None = None,
        scheduler: str | None = None,
        **options: Any,
    ) -> Fit:
        """Fit the data, or else the data that the model was compiled with. Keywords mirror `lpsdsl fit`.

        `start` is a fit, a saved fit's path, a mapping from names to values, or θ.
        """
        require_known(options, (*_FITTING, "jobs", "scheduler", *READING))
        reading = {name: options.pop(name) for name in READING if name in options}
        settings = FitOptions(method=method, se=bool(se), seed=seed, **options).checked()
        with Workers(jobs, scheduler) as workers:
            dataset = self._read(data, read_options(counts, reading), workers)
            fitted = self._fit(dataset, settings, start, workers, is_in_parts(data, workers))
        issue(fitted.warnings)
        return fitted

    def _fit(self, dataset: Dataset, options: FitOptions, start: Any, workers: Workers, in_parts: bool) -> Fit:
        if workers.option and not (in_parts or has_tasks(self._kernels, options, start is not None)):
            raise FitError(
                f"{workers.option} spreads replicates, folds, restarts and data files over workers, and this fit has "
                "none to spread. Add --bootstrap or --select cv, or leave it out"
            )
        record = fit_dataset(self._kernels, dataset, options, self._start(start), workers)
        record = replace(record, warnings=(*record.warnings, *workers.warnings))
        fitted = copy.copy(self)
        fitted._variables, fitted._dataset = dataset.variables, None
        return Fit(fitted, record)

    def with_params(self, theta: Any) -> Distribution:
        """The distribution at θ, which may also be a mapping from names to values."""
        return Distribution(self, as_theta(self._structure, theta))

    @property
    def _blueprint(self) -> Blueprint:
        program = self._program
        return Blueprint(program.text, program.file, program.constants, self._variables, self._edges)

    def _read(self, data: Any, options: ReadOptions, mapper: Mapper = map) -> Dataset:
        if data is None:
            if self._dataset is None:
                raise DataError("no data is given, and the model was compiled without any")
            if options.any_given:
                raise DataError("options for reading go with the data: pass both, or pass them to compile_model")
            return self._dataset
        if any(variable.column is None and variable.role != "hidden" for variable in self._variables):
            return read_data(data, self._program.declarations, options, mapper=mapper)
        return reread_data(data, self._variables, options, mapper=mapper)

    def _complete_rows(self, data: Any, reading: Mapping[str, Any]) -> Rows:
        rows = read_in_order(data, self._variables, read_options(None, reading)).patterns.rows
        observed = with_role(self._variables, "visible", "given")
        if len(missing := np.argwhere(rows.states[:, observed] == MISSING)):
            row, column = missing[0]
            raise DataError(f"row {row + 1} has no value for {self._variables[observed[column]].label}")
        return rows

    def _start(self, start: Any) -> Floats | None:
        """Weights are matched by name, so a smaller model's fit can start a larger one."""
        if isinstance(start, str | os.PathLike):
            from lpsdsl.api.compiling import load_fit

            start = load_fit(start)
        if isinstance(start, Fit):
            known = start.params
            start = {name: known[name] for name in self.param_names if name in known}
            if not start:
                raise FitError(f"the starting fit has none of this model's weights ({some_of(self.param_names, 3)})")
        if isinstance(start, Mapping):
            # Hidden units that all began at zero would sit on a saddle point.
            rest = np.random.default_rng(0).normal(0, 0 if self._kernels.linear else 0.1, self._kernels.size)
            start = dict(zip(self.param_names, rest, strict=True)) | dict(start)
        return None if start is None else as_theta(self._structure, start)
