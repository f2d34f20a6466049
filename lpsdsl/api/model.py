"""Model, Distribution and Fit. They share a file because each hands out the others."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lpsdsl.api.answers import Answers
from lpsdsl.api.core.compiled import Compiled, is_in_parts
from lpsdsl.api.core.conditions import as_theta
from lpsdsl.api.core.fitted import Fitted, fit_compiled, open_fitted
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.api.inputs import issue, read_options, split_options
from lpsdsl.api.objective import Risk, sparsity_warnings, unpacked
from lpsdsl.api.results import Results
from lpsdsl.arrays import Floats
from lpsdsl.errors import ModelError
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.methods.minimising import minimising
from lpsdsl.fitting.options import DECLARED, FitOptions
from lpsdsl.outputs.facts import describe_model
from lpsdsl.parallel.workers import Workers

if TYPE_CHECKING:
    import sympy


class Model:
    """Made by `compile_model`. Nothing changes it: fitting returns a new object."""

    def __init__(self, compiled: Compiled) -> None:
        self._compiled, self._structure, self._kernels = compiled, compiled.structure, compiled.kernels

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
        return self._compiled.param_names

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
        rows = self._compiled.complete_rows(rows, read_options(**reading))
        return self._kernels.psi.on(rows).features(slice(None)).T

    def psi(self, theta: Any, rows: Any, **reading: Any) -> Floats:
        """The log of each row's unnormalised probability."""
        rows = self._compiled.complete_rows(rows, read_options(**reading))
        return self._kernels.psi.on(rows).at(as_theta(self._structure, theta)).values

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
        options = FitOptions.of(method=method, alpha=alpha, alpha_prime=alpha_prime, gamma=gamma, missing=missing)
        dataset = self._compiled.read(data, read_options(counts=counts, **reading))
        kept, sample = Runner(self._kernels, dataset.patterns, options).rows_for(options.method)
        estimator = minimising(options.method, options)
        risk = Risk(estimator.objective(unpacked(sample)))
        issue((*sparsity_warnings(estimator, sample), *dataset.warnings, *kept.warnings))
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
        options, reading = split_options((*DECLARED, "jobs", "scheduler"), counts=counts, **options)
        settings = FitOptions.of(method=method, se=bool(se), seed=seed, **options)
        with Workers(jobs, scheduler) as workers:
            dataset = self._compiled.read(data, reading, workers)
            fitted = fit_compiled(
                self._compiled, dataset, settings, _opened(start), workers, is_in_parts(data, workers)
            )
        issue(fitted.record.warnings)
        return Fit(fitted)

    def with_params(self, theta: Any) -> Distribution:
        """The distribution at θ, which may also be a mapping from names to values."""
        return Distribution(self, as_theta(self._structure, theta))


class Distribution(Answers):
    """Made by `Model.with_params`; a Fit is one too.

    Answers are exact where that is affordable, and otherwise sampled, with their error.
    `reading` takes the options for reading data, such as `where` and `na`.
    """

    def __init__(self, model: Model, theta: Floats) -> None:
        self.model, self._core = model, ModelAt(model._compiled, theta)

    def __repr__(self) -> str:
        return f"<lpsdsl.Distribution: {describe_model(self.model._structure)}>"


class Fit(Results, Distribution):
    """Made by `Model.fit` and `load_fit`. A figure that is not known is None, or NaN in a table of weights."""

    def __init__(self, core: Fitted) -> None:
        super().__init__(core)
        self.model, self._record = Model(core.compiled), core.record


def _opened(start: Any) -> Any:
    if isinstance(start, str | os.PathLike):
        return open_fitted(start)
    return start._core if isinstance(start, Fit) else start
