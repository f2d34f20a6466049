"""What a model with known weights can answer."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import Compiled
from lpsdsl.arrays import Floats
from lpsdsl.data import Dataset
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.fitting.missing import Kept, keep_rows
from lpsdsl.fitting.options import FitOptions
from lpsdsl.inference.entropy import Entropy, entropy
from lpsdsl.inference.likelihood import likelihood
from lpsdsl.inference.log_sums import LogSums, log_z_bounds
from lpsdsl.inference.markov import Occasions
from lpsdsl.inference.residuals import Residuals, residuals
from lpsdsl.outputs.answers import ScoreResult
from lpsdsl.outputs.residuals import residuals_result
from lpsdsl.outputs.result import Result
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.schema import Variable


@dataclass(frozen=True, eq=False)
class ModelAt:
    """The model at θ. It has no history, so it has no warnings and was fitted to nothing; `Fitted` adds those."""

    compiled: Compiled
    theta: Floats

    @property
    def params(self) -> dict[str, float]:
        structure = self.compiled.structure
        return dict(zip(structure.weight_names, structure.all_weights(self.theta).tolist(), strict=True))

    def was_fitted_to(self, variables: tuple[Variable, ...], patterns: Patterns) -> bool:
        return False

    def weights_spent_on(self, dataset: Dataset, missing: str | None) -> int | None:
        """The degrees of freedom that a fit took from these rows, if it maximised their likelihood."""
        return None

    def fit_warnings(self, beyond_data: bool) -> tuple[LpsdslWarning, ...]:
        """What may spoil an answer about the fitted rows or, if `beyond_data`, about others."""
        return ()

    def warnings_given(self, evidence: Rows, temperature: float = 1.0) -> tuple[LpsdslWarning, ...]:
        """Heating a model fills the cells that its data left empty."""
        return self.fit_warnings(beyond_data=bool(temperature > 1 or (evidence.states != MISSING).any()))

    def warnings_on(self, variables: tuple[Variable, ...], patterns: Patterns) -> tuple[LpsdslWarning, ...]:
        on_fitted, on_others = self.fit_warnings(beyond_data=False), self.fit_warnings(beyond_data=True)
        return on_fitted if on_fitted == on_others or self.was_fitted_to(variables, patterns) else on_others

    def kept(self, dataset: Dataset, missing: str | None) -> Kept:
        FitOptions.of(missing=missing)
        kept = keep_rows(self.compiled.kernels, dataset.patterns, missing or "marginalize")
        # That rows are in time bears on a fit's errors alone.
        reading = tuple(warning for warning in dataset.warnings if warning.code != "rows-in-time")
        return replace(kept, warnings=reading + kept.warnings)

    def score(self, dataset: Dataset, missing: str | None, seed: int, bounds: int | None = None) -> ScoreResult:
        """`bounds` is the number of steps with which to bound log Z."""
        kernels, kept = self.compiled.kernels, self.kept(dataset, missing)
        scored = likelihood(kernels, self.theta, kept.patterns, conditions.generator(seed))
        warnings = kept.warnings + scored.warnings + self.warnings_on(dataset.variables, kept.patterns)
        sides = self.log_z_bounds(dataset, None, bounds, seed) if bounds else None
        return ScoreResult(kernels, self.theta, kept, replace(scored, warnings=warnings), sides)

    def log_z_bounds(self, dataset: Dataset, given: Any, steps: int, seed: int) -> LogSums:
        row, count = conditions.only_given(self.compiled, given, "log Z"), conditions.whole_number("steps", steps, 1)
        return log_z_bounds(self.compiled.kernels, self.theta, row, dataset.patterns, count, conditions.generator(seed))

    def residuals(self, dataset: Dataset, missing: str | None, seed: int, order: int) -> Residuals:
        if order not in (2, 3):
            raise FitError(f"--order is 2, or 3 to add the correlations of triplets, not {order!r}")
        kept = self.kept(dataset, missing)
        kernels, patterns = self.compiled.kernels, kept.patterns
        if kernels.structure.hidden_lag is not None:
            patterns = Occasions(kernels, patterns.rows).at(self.theta).with_lags_drawn_out(patterns.counts)
        tables = residuals(kernels, self.theta, patterns, conditions.generator(seed), order == 3)
        return replace(tables, warnings=kept.warnings + tables.warnings)

    def residual_tables(self, dataset: Dataset, missing: str | None, seed: int, order: int) -> Result:
        tables = self.residuals(dataset, missing, seed, order)
        return residuals_result(self.compiled.structure, tables, self.weights_spent_on(dataset, missing))

    def entropy(self, temperatures: Any, given: Any, seed: int) -> Entropy:
        row, chosen = conditions.only_given(self.compiled, given, "entropy"), conditions.temperatures(temperatures)
        figures = entropy(self.compiled.kernels, self.theta, row, chosen, conditions.generator(seed))
        return replace(figures, warnings=figures.warnings + self.warnings_given(row, float(chosen.max())))
