"""The methods of a Distribution, and so of a Fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.api.core.queries import query
from lpsdsl.api.core.row_answers import RowAnswers
from lpsdsl.api.core.samples import gibbs_options, samples
from lpsdsl.api.core.variants import variant_scores
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.api.values import NumberWithError, Tables, frame_of
from lpsdsl.arrays import Floats
from lpsdsl.data import ReadOptions, kept_columns, read_in_order
from lpsdsl.errors import FitError
from lpsdsl.inference.divergence import Side, divergence
from lpsdsl.inference.log_sums import log_sums
from lpsdsl.outputs.answers import entropy_result
from lpsdsl.parallel.workers import Workers
from lpsdsl.patterns import Rows


class Answers:
    _core: ModelAt

    @property
    def theta(self) -> Floats:
        """The free weights, in the order of `model.param_names`."""
        return self._core.theta.copy()

    @property
    def params(self) -> dict[str, float]:
        """Every weight by name, fixed ones included."""
        return self._core.params

    def score(
        self,
        data: Any,
        counts: Any = None,
        missing: str | None = None,
        seed: int = 0,
        scheduler: str | None = None,
        **reading: Any,
    ) -> NumberWithError:
        """The mean log-likelihood of the rows. Missing cells are summed out, unless `missing` says otherwise."""
        with Workers(scheduler=scheduler) as workers:
            dataset = self._core.compiled.read(data, read_options(counts=counts, **reading), workers)
            result = self._core.score(dataset, missing, seed)
        issue(result.warnings)
        return NumberWithError(result.likelihood.mean, result.likelihood.se)

    def score_rows(self, data: Any, **reading: Any) -> Any:
        """Each row's log weight ψ as a polars frame; for an alignment with a focus, also its `effect` against that."""
        dataset = read_in_order(data, self._core.compiled.variables, read_options(**reading))
        answers = RowAnswers(self._core, dataset)
        (frame,) = answers.scores()
        issue(answers.warnings)
        return frame

    def score_variants(self, variants: Any) -> Any:
        """The `effect` of each variant of the focus, such as V29A:K30D, from a file or a list, as a polars frame."""
        frame, warnings = variant_scores(self._core, variants)
        issue(warnings)
        return frame

    def log_z(self, given: Any = None, seed: int = 0) -> NumberWithError:
        """The log of the partition function, at these values of the model's given variables."""
        row = conditions.only_given(self._core.compiled, given, "log Z")
        log_z = log_sums(self._core.compiled.kernels, self._core.theta, row, conditions.generator(seed))
        issue(log_z.warnings)
        return NumberWithError(log_z.values[0], log_z.se[0])

    def log_z_bounds(
        self, data: Any, given: Any = None, steps: int = 1_000, seed: int = 0, **reading: Any
    ) -> tuple[NumberWithError, NumberWithError]:
        """log Z from below and from above, by annealing both ways. The rows of `data` show where the modes are."""
        dataset = self._core.compiled.read(data, read_options(**reading))
        bounds = self._core.log_z_bounds(dataset, given, steps, seed)
        issue(dataset.warnings + bounds.warnings)
        return NumberWithError(bounds.values[0], bounds.se[0]), NumberWithError(bounds.values[1], bounds.se[1])

    def sample(
        self,
        n: int | None = None,
        seed: int | None = None,
        given: Any = None,
        with_hidden: bool = False,
        burn_in: int | None = None,
        thin: int | None = None,
        chains: int | None = None,
        temperature: float = 1.0,
        missing: str | None = None,
    ) -> Any:
        """n rows as a polars frame, spelt as the data was. `burn_in`, `thin` or `chains` asks for Gibbs sampling.

        At a `temperature` T they follow exp(ψ/T).
        `given` maps labels to values. Or it is a table of the given variables, whose rows are
        used in order, over and over; n is then its length unless told. A dict may mix columns and values.
        `missing="drop"` leaves out its rows that lack a value.
        """
        drawn = samples(
            self._core,
            n,
            *conditions.values_and_table(given),
            reading=ReadOptions(),
            missing=missing,
            with_hidden=with_hidden,
            temperature=temperature,
            gibbs=gibbs_options(burn_in, thin, chains),
            seed=seed,
        )
        issue(drawn.warnings)
        blocks = list(drawn.blocks)
        return drawn.frame(Rows(np.concatenate([block.states for block in blocks]), blocks[0].reals))

    def query(self, *labels: str, given: Any = None, seed: int = 0, most_likely: int | None = None) -> Any:
        """The joint table of visible or hidden variables, given values of any others, as a polars frame.

        With `most_likely`, that many of the likeliest rows instead, each with its `log_weight`.
        """
        return frame_of(query(self._core, labels, given, seed, most_likely))

    def predict(self, data: Any, seed: int = 0, keep: Any = (), **reading: Any) -> Any:
        """For each row, the posterior of the hidden variables and of missing cells or columns, as a polars frame."""
        options, names = read_options(**reading), conditions.listed(keep)
        answers = RowAnswers(self._core, self._core.compiled.rows_to_complete(data, options))
        (frame,) = answers.predictions(seed)
        issue(answers.warnings)
        return kept_columns(data, self._core.compiled.variables, options, names).beside(frame)

    def residuals(
        self, data: Any, counts: Any = None, missing: str | None = None, seed: int = 0, order: int = 2, **reading: Any
    ) -> Tables:
        """Observed against fitted: the statistics, the number of active variables, and a small table's cells.

        `order=3` adds the connected correlation of every three variables.
        """
        dataset = self._core.compiled.read(data, read_options(counts=counts, **reading))
        return Tables(self._core.residual_tables(dataset, missing, seed, order))

    def entropy(self, temperatures: Any = 1.0, given: Any = None, seed: int = 0) -> Tables:
        """The entropy of the visible variables, that of independent ones, and the heat capacity at each temperature."""
        return Tables(entropy_result(self._core.entropy(temperatures, given, seed)))

    def kl(self, other: Answers, given: Any = None, seed: int = 0) -> NumberWithError:
        """KL(self ‖ other) of the visible variables, which are matched by label, in nats."""
        if not isinstance(other, Answers):
            raise FitError(f"kl takes a fit or the result of `with_params`, not {type(other).__name__}")
        value, se, warnings = divergence(self._side(other, given), other._side(self, given), conditions.generator(seed))
        issue(warnings)
        return NumberWithError(value, se)

    def _side(self, other: Answers, given: Any) -> Side:
        """Values of variables that only the `other` model is given do not concern this one."""
        compiled, foreign = self._core.compiled, other._given_labels() - self._given_labels()
        if given is not None and not conditions.is_table(given):
            given = {label: value for label, value in given.items() if label not in foreign}
        return Side(compiled.kernels, self._core.theta, conditions.only_given(compiled, given, "kl"))

    def _given_labels(self) -> set[str]:
        return {variable.label for variable in self._core.compiled.variables if variable.role == "given"}
