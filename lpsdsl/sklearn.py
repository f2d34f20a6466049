"""Any model as a scikit-learn estimator. It needs the `sklearn` extra."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from lpsdsl.api.core.compiled import parsed
from lpsdsl.api.core.conditions import generator
from lpsdsl.api.functions import compile_model
from lpsdsl.api.inputs import issue
from lpsdsl.arrays import Floats
from lpsdsl.data import Dataset, ReadOptions, library_of
from lpsdsl.errors import DataError, FitError
from lpsdsl.inference.queries import posteriors
from lpsdsl.patterns import MISSING
from lpsdsl.schema import Variable

try:
    from sklearn.base import BaseEstimator, DensityMixin, TransformerMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data
except ImportError as error:
    mend = 'In the lpsdsl folder, run: pip install ".[sklearn]"'
    raise ImportError(f"lpsdsl.sklearn needs scikit-learn 1.6 or later. {mend}") from error

__all__ = ["BoltzmannMachine"]


class _InvalidInput(DataError, ValueError):
    """scikit-learn's tools expect a ValueError."""


class BoltzmannMachine(TransformerMixin, DensityMixin, BaseEstimator):
    """A density estimator, whose `transform` gives the posteriors of the hidden variables.

    `model` is model text or a path, and `constants` overrides its `const` statements. `options` are further
    keywords of `Model.fit`; standard errors are left out unless it has `se=True`. After `fit`, `fit_` is the `Fit`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        method: str = "auto",
        *,
        constants: Mapping[str, float] | None = None,
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.method = method
        self.constants = constants
        self.options = options
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes = tags.input_tags
        takes.sparse = takes.allow_nan = takes.categorical = takes.string = True
        return tags

    def fit(self, X: Any, y: Any = None) -> BoltzmannMachine:
        table = self._table(X, reset=True)
        options = {"se": False, "seed": self._seed(), **(self.options or {})}
        with self._reading(table):
            self.fit_ = compile_model(self.model, table, self.constants).fit(method=self.method, **options)
        return self

    def transform(self, X: Any) -> Floats:
        """A column for the second state of each two-state hidden variable, and for every state of the others."""
        dataset, core = self._rows(X), self.fit_._core
        kernels = core.compiled.kernels
        if kernels.linear:
            raise FitError("transform gives the posteriors of the hidden variables, and the model has none")
        posterior = posteriors(kernels, core.theta, dataset.patterns.rows, generator(self._seed()))
        issue(posterior.warnings)
        tables = np.split(posterior.chances, np.cumsum(kernels.sizes[posterior.variables])[:-1])
        of = dict(zip(posterior.variables.tolist(), tables, strict=True))
        return np.vstack([of[v][_first_state(kernels.variables[v]) :] for v in kernels.hidden.tolist()]).T

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        hidden = (variable for variable in self.fit_._core.compiled.variables if variable.role == "hidden")
        return np.array([f"{v.label}={name}" for v in hidden for name in v.state_names[_first_state(v) :]], object)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood, with hidden variables and missing cells summed out."""
        dataset, core = self._rows(X), self.fit_._core
        answered = (dataset.patterns.rows.states[:, core.compiled.kernels.visible] != MISSING).any(axis=1)
        scores = np.zeros(len(answered))
        if answered.any():
            likelihood = core.score(dataset, None, self._seed()).likelihood
            issue(warning for warning in likelihood.warnings if warning.code not in ("rows-dropped", "empty-column"))
            scores[answered] = likelihood.by_pattern
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, given: Any = None) -> Any:
        """Rows of the model as an array, laid out like the fitted ones. `given` is as for `Fit.sample`."""
        check_is_fitted(self)
        frame = self.fit_.sample(n_samples, self._seed(), given)
        order = [name for name in getattr(self, "feature_names_in_", ()) if name in frame.columns]
        return (frame.select(order) if len(order) == frame.width else frame).to_numpy()

    def _seed(self) -> int:
        state = self.random_state
        return int(state if isinstance(state, numbers.Integral) else check_random_state(state).randint(1 << 31))

    def _table(self, X: Any, reset: bool) -> Any:
        """A frame stays one, since a model may name its columns and their levels."""
        if library_of(X) in ("pandas", "polars") and hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        table = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan")
        table = table.toarray() if hasattr(table, "toarray") else table
        # After a fit to a frame, an array has that frame's columns.
        return dict(zip(self.feature_names_in_, table.T, strict=True)) if hasattr(self, "feature_names_in_") else table

    def _rows(self, X: Any) -> Dataset:
        check_is_fitted(self)
        table, compiled = self._table(X, reset=False), self.fit_._core.compiled
        with self._reading(table):
            dataset = compiled.rows_to_complete(table, ReadOptions())
            if len(lacking := np.argwhere(dataset.patterns.rows.states[:, compiled.kernels.given] == MISSING)):
                row, label = lacking[0, 0] + 1, compiled.variables[compiled.kernels.given[lacking[0, 1]]].label
                raise DataError(f"row {row} has no value for {label}, a given variable; impute it, or drop the row")
        return dataset

    @contextmanager
    def _reading(self, table: Any) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            visible = (
                declaration
                for declaration in parsed(self.model, self.constants).declarations
                if declaration.role == "visible"
            )
            if all(declaration.domain.is_two_state for declaration in visible) and _is_grey(table):
                raise _InvalidInput(
                    f"{str(error).splitlines()[0]}\n  The model's variables have two states. For grey values or "
                    "counts, put sklearn.preprocessing.Binarizer(threshold=...) before it in a Pipeline"
                ) from None
            raise _InvalidInput(str(error)) from None


def _first_state(variable: Variable) -> int:
    return int(variable.domain.is_two_state)


def _is_grey(table: Any) -> bool:
    values = np.asarray(list(table.values()) if isinstance(table, dict) else table)
    return values.dtype.kind in "iuf" and not np.isin(values[~np.isnan(values)], (-1, 0, 1)).all()
