"""The figures and tables of a Fit."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from lpsdsl.api.core.derived import classes_of, queried
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.frames import query_frame
from lpsdsl.api.core.networks import centralities_of
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.api.tables import Tables, likeliest_frame
from lpsdsl.arrays import Floats
from lpsdsl.data import to_frame
from lpsdsl.errors import FitError, LpsdslWarning, counted
from lpsdsl.fitting.missing import amount
from lpsdsl.outputs.parameters import strength_columns
from lpsdsl.outputs.result import whole_if_possible
from lpsdsl.outputs.saved import MAX_SAVED_COVARIANCE
from lpsdsl.outputs.summary import summary


class Results:
    def __init__(self, core: Fitted) -> None:
        self._core, record = core, core.record
        self.method: str = record.method
        self.converged: bool = record.converged
        self.warnings: list[LpsdslWarning] = list(record.warnings)
        self.nobs: float = whole_if_possible(record.n)
        self.llf: float | None = record.goodness.log_likelihood
        self.aic: float | None = record.goodness.aic
        self.bic: float | None = record.goodness.bic
        self.deviance: float | None = record.goodness.deviance
        self.df_model: int = record.goodness.df_model
        self.df_resid: int | None = record.goodness.df_resid
        self.df_resid_adjusted: int | None = record.goodness.df_resid_adjusted
        self.localized_log_z: float | None = record.localized_log_z

    def __repr__(self) -> str:
        codes = "".join(f", {warning.code}" for warning in self.warnings)
        return (
            f"<lpsdsl.Fit: {self.method}, {counted(len(self._core.theta), 'weight')}, n = {amount(self.nobs)}{codes}>"
        )

    @property
    def bse(self) -> dict[str, float]:
        """Each weight's standard error."""
        return dict(zip(self._core.compiled.structure.weight_names, self._core.table().se.tolist(), strict=True))

    def conf_int(self, alpha: float = 0.05) -> dict[str, tuple[float, float]]:
        """Each weight's 1 - alpha interval."""
        table = self._core.table(alpha)
        bounds = zip(table.ci_low.tolist(), table.ci_high.tolist(), strict=True)
        return dict(zip(self._core.compiled.structure.weight_names, bounds, strict=True))

    def cov_params(self) -> Floats:
        """The covariance matrix of θ."""
        record = self._core.record
        if record.covariance is not None:
            return record.covariance.copy()
        if not record.has_errors:
            raise FitError(f"this fit has no covariance. Standard errors: {record.se_note}")
        raise FitError(
            f"the covariance is saved for up to {MAX_SAVED_COVARIANCE} weights; fit again with start=this fit"
        )

    @property
    def replicates(self) -> Floats | None:
        """The bootstrap's draws of θ, one per row: ±inf for a weight without a finite estimate, NaN if unidentified."""
        bootstrap = self._core.record.bootstrap
        return None if bootstrap is None else bootstrap.replicates.astype(float)

    def strength(self) -> Any:
        """A polars frame of the bootstrap's node strengths: variable, estimate, and the 95% ci_low and ci_high."""
        if self._core.record.bootstrap is None:
            raise FitError("node strengths come with a bootstrap; fit again with bootstrap=1000")
        return to_frame(strength_columns(self._core.compiled.structure, self._core.record.bootstrap))

    def centrality(
        self,
        data: Any = None,
        *,
        given: Mapping[str, Any] | None = None,
        groups: Any = None,
        counts: Any = None,
        **reading: Any,
    ) -> Tables:
        """Each node's centralities; predictability needs `data`. `given` chooses one network of a moderated model.

        `groups`, as for `plot`, adds the bridges between them.
        """
        fitted = self._core.at(given)
        return Tables(centralities_of(fitted, fitted.record, data, read_options(counts, reading), groups))

    def classes(self, data: Any = None, counts: Any = None, outcome: Any = None, **reading: Any) -> Tables:
        """Class shares, profiles and covariate effects, with errors. Other `data` than the fitted is classified.

        `outcome` names one or more other columns of the data, to be compared between the classes.
        """
        return Tables(classes_of(self._core, data, read_options(counts, reading), outcome))

    def query(
        self,
        *labels: str,
        given: Any = None,
        seed: int = 0,
        intervals: bool = False,
        data: Any = None,
        most_likely: int | None = None,
        **reading: Any,
    ) -> Any:
        """The joint table of some variables, given values of others. `intervals` adds std_err, ci_low and ci_high.

        They take the fitted `data` only if the fit was saved without its covariance.
        """
        if most_likely is not None:
            if intervals or data is not None or reading:
                raise FitError("most_likely reads no data, and has no intervals")
            return likeliest_frame(self._core, most_likely, labels, given, seed)
        options = read_options(reading.pop("counts", None), reading)
        answer, errors = queried(self._core, labels, given, seed, intervals, data, options)
        issue(answer.warnings)
        return query_frame(self._core.compiled.variables, answer, errors)

    def summary(self) -> str:
        return summary(self._core.compiled.structure, self._core.record)

    def to_frame(self) -> Any:
        """A polars frame: name, estimate, se, ci_low, ci_high, inclusion (of a bootstrapped selection) and status."""
        return to_frame(self._core.table().columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, or as arrays if the name ends in `.npz`; whole or not at all."""
        self._core.save(path)
