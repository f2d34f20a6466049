"""A model with known weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lpsdsl.api import conditions
from lpsdsl.api.estimate import Estimate
from lpsdsl.api.frames import ResidualTables, prediction_frame, query_frame
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.arrays import Floats, Ints
from lpsdsl.data import Dataset, ReadOptions, read_in_order, rows_to_frame
from lpsdsl.errors import DataError, FitError, LpsdslWarning, some_of
from lpsdsl.fitting.digests import digests
from lpsdsl.fitting.missing import Kept, keep_rows
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.inference import queries
from lpsdsl.inference.annealing import log_sums
from lpsdsl.inference.divergence import Side, divergence
from lpsdsl.inference.likelihood import Likelihood, likelihood
from lpsdsl.inference.residuals import Residuals, residuals
from lpsdsl.inference.sampling import GibbsOptions, Sampler
from lpsdsl.outputs.summary import describe_model
from lpsdsl.schema import MISSING, Patterns, Rows, Variable, with_role

if TYPE_CHECKING:
    from lpsdsl.api.model import Model

# To `predict`, an empty column is a question, and every row gets one answer whatever its count.
_USUAL_IN_PREDICTION = ("empty-column", "unread-counts")
# These warnings of a fit spoil every answer, and whoever opens the saved file may never have seen them.
_SPOILING = ("not-converged", "misplaced-mass", "sparse-patterns", "poor-approximation")


class Distribution:
    """Made by `Model.with_params`; a Fit is one too.

    Answers are exact where that is affordable, and otherwise sampled, with their error.
    `reading` takes `where`, `na`, `sep`, `encoding` and `header`.
    """

    _record: FitRecord

    def __init__(self, model: Model, theta: Floats) -> None:
        self.model, self._theta = model, theta

    def __repr__(self) -> str:
        return f"<lpsdsl.Distribution: {describe_model(self.model._structure)}>"

    @property
    def theta(self) -> Floats:
        """The free weights, in the order of `model.param_names`."""
        return self._theta.copy()

    @property
    def params(self) -> dict[str, float]:
        """Every weight by name, fixed ones included."""
        structure = self.model._structure
        return dict(zip(structure.weight_names, structure.all_weights(self._theta).tolist(), strict=True))

    def score(
        self, data: Any, counts: Any = None, missing: str | None = None, seed: int = 0, **reading: Any
    ) -> Estimate:
        """The mean log-likelihood of the rows. Missing cells are summed out, unless `missing` says otherwise."""
        _, found = self._likelihood(self.model._read(data, read_options(counts, reading)), missing, seed)
        issue(found.warnings)
        return Estimate(found.mean, found.se)

    def log_z(self, given: Any = None, seed: int = 0) -> Estimate:
        """The log of the partition function, at these values of the model's given variables."""
        row = conditions.only_given(self.model, given, "log Z")
        found = log_sums(self.model._kernels, self._theta, row, conditions.generator(seed))
        issue(found.warnings)
        return Estimate(found.values[0], found.se[0])

    def sample(
        self,
        n: int | None = None,
        seed: int | None = None,
        given: Any = None,
        with_hidden: bool = False,
        burn_in: int | None = None,
        thin: int | None = None,
        chains: int | None = None,
    ) -> Any:
        """n rows as a polars frame, spelt as the data was. `burn_in`, `thin` or `chains` asks for Gibbs sampling.

        `given` maps labels to values. Or it is a table of the given variables, whose rows are
        used in order, over and over; n is then its length unless told. A dict may mix columns and values.
        """
        rng, options = conditions.generator(seed), gibbs_options(burn_in, thin, chains)
        values, table = conditions.values_and_table(given)
        if table is not None:
            row = conditions.held(self.model, values)
            evidence, order, doubts = conditions.table_of_given(self.model, row, table, ReadOptions(), False, rng)
            issue(doubts)
            n = len(order) if n is None else n
        else:
            evidence, order = conditions.one_row(self.model, given, ", or a table of them"), np.zeros(1, np.intp)
        sampler, blocks = self._draw(n, evidence, order, with_hidden, options, rng)
        issue(sampler.warnings + self._doubts_given(evidence))
        return self._sample_frame(Rows(np.concatenate([b.states for b in blocks]), evidence.reals), with_hidden)

    def query(self, *labels: str, given: Any = None, seed: int = 0) -> Any:
        """The joint table of visible or hidden variables, given values of any others, as a polars frame."""
        found = self._query(labels, given, seed)
        issue(found.warnings)
        return query_frame(self.model._variables, found)

    def predict(self, data: Any, seed: int = 0, **reading: Any) -> Any:
        """For each row, the posterior of the hidden variables and of missing cells or columns, as a polars frame."""
        frame, _, warnings = self._predict(self._rows_to_predict(data, read_options(None, reading)), seed)
        issue(warnings)
        return frame

    def residuals(
        self, data: Any, counts: Any = None, missing: str | None = None, seed: int = 0, **reading: Any
    ) -> ResidualTables:
        """Observed against fitted: the statistics, the number of active variables, and a small table's cells."""
        dataset = self.model._read(data, read_options(counts, reading))
        found = self._residuals(dataset, missing, seed)
        issue(found.warnings)
        return ResidualTables(self.model, found, self._weights_spent_on(dataset, missing))

    def kl(self, other: Distribution, given: Any = None, seed: int = 0) -> Estimate:
        """KL(self ‖ other) of the visible variables, which are matched by label, in nats."""
        if not isinstance(other, Distribution):
            raise FitError(f"kl takes a fit or the result of `with_params`, not {type(other).__name__}")
        sides = []
        for own, rest in ((self, other), (other, self)):
            foreign, values = rest._given_labels() - own._given_labels(), given
            if given is not None and not conditions.is_table(given):
                values = {label: value for label, value in given.items() if label not in foreign}
            sides.append(Side(own.model._kernels, own._theta, conditions.only_given(own.model, values, "kl")))
        value, se, warnings = divergence(sides[0], sides[1], conditions.generator(seed))
        issue(warnings)
        return Estimate(value, se)

    def _given_labels(self) -> set[str]:
        return {variable.label for variable in self.model._variables if variable.role == "given"}

    def _kept(self, dataset: Dataset, missing: str | None) -> Kept:
        FitOptions(missing=missing).checked()
        kept = keep_rows(self.model._kernels, dataset.patterns, missing or "marginalize")
        return replace(kept, warnings=dataset.warnings + kept.warnings)

    def _likelihood(self, dataset: Dataset, missing: str | None, seed: int) -> tuple[Kept, Likelihood]:
        kept = self._kept(dataset, missing)
        found = likelihood(self.model._kernels, self._theta, kept.patterns, conditions.generator(seed))
        doubts = self._doubts_on(dataset.variables, kept.patterns)
        return kept, replace(found, warnings=kept.warnings + found.warnings + doubts)

    def _residuals(self, dataset: Dataset, missing: str | None = None, seed: int = 0) -> Residuals:
        kept = self._kept(dataset, missing)
        found = residuals(self.model._kernels, self._theta, kept.patterns, conditions.generator(seed))
        return replace(found, warnings=kept.warnings + found.warnings)

    def _was_fitted_to(self, variables: tuple[Variable, ...], patterns: Patterns) -> bool:
        if not hasattr(self, "_record"):
            return False
        return digests(variables, patterns) == (self._record.data_digest, self._record.given_digests)

    def _doubts_given(self, evidence: Rows) -> tuple[LpsdslWarning, ...]:
        return self._doubts(beyond_data=bool((evidence.states != MISSING).any()))

    def _doubts_on(self, variables: tuple[Variable, ...], patterns: Patterns) -> tuple[LpsdslWarning, ...]:
        on_fitted, on_others = self._doubts(beyond_data=False), self._doubts(beyond_data=True)
        return on_fitted if on_fitted == on_others or self._was_fitted_to(variables, patterns) else on_others

    def _doubts(self, beyond_data: bool) -> tuple[LpsdslWarning, ...]:
        """Infinite and aliased weights are harmless on the fitted rows, but can decide an answer about others."""
        if not hasattr(self, "_record"):
            return ()
        structure = self.model._structure
        doubts = [warning for warning in self._record.warnings if warning.code in _SPOILING]
        for status, code, trouble in (
            (INFINITE, "no-finite-estimate", "No finite estimate exists for"),
            (ALIASED, "not-identified", "The fitted data do not determine"),
        ):
            if beyond_data and len(weights := structure.free[self._record.status == status]):
                message = (
                    f"{trouble} {some_of((structure.weight_names[w] for w in weights), 3)}. For a combination of "
                    "values that the fitted data never held, the answer may only show where the solver stopped. "
                    "A `prior` in the model would settle that."
                )
                doubts.append(LpsdslWarning(code, message))
        return tuple(doubts)

    def _weights_spent_on(self, dataset: Dataset, missing: str | None) -> int | None:
        """The degrees of freedom that the fit took from these rows, if it maximised their likelihood."""
        if not self._was_fitted_to(dataset.variables, self._kept(dataset, missing).patterns):
            return None
        return None if self._record.goodness.df_resid is None else self._record.goodness.df_model

    def _draw(
        self, n: Any, evidence: Rows, order: Ints, with_hidden: bool, options: GibbsOptions, rng: np.random.Generator
    ) -> tuple[Sampler, Iterator[Rows]]:
        count, kernels = conditions.whole_number("the number of rows", n, 1), self.model._kernels
        if with_hidden and not len(kernels.hidden):
            raise FitError("--with-hidden adds the hidden variables, and the model has none")
        sampler = Sampler(kernels, self._theta, evidence, rng, options, None if with_hidden else kernels.visible)
        return sampler, sampler.draw(count, order)

    def _sample_frame(self, rows: Rows, with_hidden: bool) -> Any:
        variables = self.model._variables
        which = [*with_role(variables, "visible", "given"), *(with_role(variables, "hidden") if with_hidden else ())]
        return rows_to_frame(rows, variables, which)

    def _query(self, labels: Sequence[str], given: Any, seed: int) -> queries.Table:
        variables = self.model._variables
        if not labels:
            raise FitError(f"name one or more variables to query, out of {some_of(v.label for v in variables)}")
        asked = [conditions.variable_named(variables, label) for label in labels]
        row = conditions.held(self.model, given)
        for v in asked:
            label = variables[v].label
            if variables[v].role == "given":
                raise FitError(f"`{label}` is declared `given`, so the model says nothing of its distribution")
            if asked.count(v) > 1 or row.states[0, v] != MISSING:
                raise FitError(
                    f"`{label}` is named twice" if asked.count(v) > 1 else f"`{label}` is both asked for and given"
                )
        row, rng = conditions.one_row(self.model, given), conditions.generator(seed)
        found = queries.query(self.model._kernels, self._theta, np.array(asked), row, rng)
        return replace(found, warnings=found.warnings + self._doubts_given(row))

    def _rows_to_predict(self, data: Any, options: ReadOptions) -> Dataset:
        return read_in_order(data, self.model._variables, options, absent=["visible"])

    def _predict(self, dataset: Dataset, seed: int) -> tuple[Any, bool, tuple[LpsdslWarning, ...]]:
        """The frame, whether it is exact, and any doubts."""
        kernels, variables, rows = self.model._kernels, self.model._variables, dataset.patterns.rows
        warnings = [warning for warning in dataset.warnings if warning.code not in _USUAL_IN_PREDICTION]
        warnings += self._doubts_on(variables, dataset.patterns)
        gaps = rows.states[:, kernels.given] == MISSING
        answered = ~gaps.any(axis=1)
        if not answered.all():
            labels = some_of(variables[v].label for v in kernels.given[gaps.any(axis=0)])
            lack = f"{(~answered).sum():,} of {len(rows):,} rows lack a given variable ({labels})"
            if not answered.any():
                raise DataError(f"{lack}, so nothing can be predicted")
            warnings.append(LpsdslWarning("rows-unanswered", f"{lack}; their predictions are empty."))
        if (rows.states[answered] != MISSING).all():
            raise DataError(
                "there is nothing to predict: the model has no hidden variable, and no cell is missing. "
                "To predict a column, leave it out of the data or leave its cells empty"
            )
        found = queries.posteriors(kernels, self._theta, rows.take(answered), conditions.generator(seed))
        return prediction_frame(variables, found, answered), not found.se.any(), (*warnings, *found.warnings)


def gibbs_options(burn_in: Any, thin: Any, chains: Any) -> GibbsOptions:
    given = (("--burn-in", burn_in, 0), ("--thin", thin, 1), ("--chains", chains, 1))
    return GibbsOptions(*(None if v is None else conditions.whole_number(name, v, least) for name, v, least in given))
