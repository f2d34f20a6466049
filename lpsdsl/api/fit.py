"""A fitted model."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from lpsdsl.api.publishing import Publishing
from lpsdsl.arrays import Floats
from lpsdsl.data import to_frame
from lpsdsl.errors import FitError, LpsdslWarning, counted
from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.record import FitRecord
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.parameters import ParameterTable, strength_columns
from lpsdsl.outputs.saved import MAX_SAVED_COVARIANCE, dumps, to_document
from lpsdsl.outputs.summary import summary

if TYPE_CHECKING:
    from lpsdsl.api.model import Model


class Fit(Publishing):
    """Made by `Model.fit` and `load_fit`. A figure that is not known is None, or NaN in a table of weights."""

    def __init__(self, model: Model, record: FitRecord) -> None:
        super().__init__(model, record.theta)
        self._record = record
        self.method: str = record.method
        self.converged: bool = record.converged
        self.warnings: list[LpsdslWarning] = list(record.warnings)
        self.nobs: float = int(record.n) if record.n % 1 == 0 else record.n
        self.llf: float | None = record.goodness.log_likelihood
        self.aic: float | None = record.goodness.aic
        self.bic: float | None = record.goodness.bic
        self.deviance: float | None = record.goodness.deviance
        self.df_model: int = record.goodness.df_model
        self.df_resid: int | None = record.goodness.df_resid
        self.localized_log_z: float | None = record.localized_log_z

    def __repr__(self) -> str:
        doubts = "".join(f", {warning.code}" for warning in self.warnings)
        return f"<lpsdsl.Fit: {self.method}, {counted(len(self._theta), 'weight')}, n = {amount(self.nobs)}{doubts}>"

    def _table(self, alpha: float = 0.05) -> ParameterTable:
        return ParameterTable.of(self.model._structure, self._record, alpha)

    @property
    def bse(self) -> dict[str, float]:
        """Each weight's standard error."""
        return dict(zip(self.model._structure.weight_names, self._table().se.tolist(), strict=True))

    def conf_int(self, alpha: float = 0.05) -> dict[str, tuple[float, float]]:
        """Each weight's 1 - alpha interval."""
        table = self._table(alpha)
        bounds = zip(table.ci_low.tolist(), table.ci_high.tolist(), strict=True)
        return dict(zip(self.model._structure.weight_names, bounds, strict=True))

    def cov_params(self) -> Floats:
        """The covariance matrix of θ."""
        record = self._record
        if record.covariance is not None:
            return record.covariance.copy()
        if record.se_note.startswith("none: "):
            raise FitError("this fit has no covariance: " + record.se_note.removeprefix("none: "))
        raise FitError(
            f"the covariance is saved for up to {MAX_SAVED_COVARIANCE} weights; fit again with start=this fit"
        )

    @property
    def replicates(self) -> Floats | None:
        """The bootstrap's draws of θ, one per row: ±inf for a weight without a finite estimate, NaN if unidentified."""
        bootstrap = self._record.bootstrap
        return None if bootstrap is None else bootstrap.replicates.astype(float)

    def strength(self) -> Any:
        """A polars frame of the bootstrap's node strengths: variable, estimate, and the 95% ci_low and ci_high."""
        if self._record.bootstrap is None:
            raise FitError("node strengths come with a bootstrap; fit again with bootstrap=1000")
        return to_frame(strength_columns(self.model._structure, self._record.bootstrap))

    def summary(self) -> str:
        return summary(self.model._structure, self._record)

    def to_frame(self) -> Any:
        """A polars frame: name, estimate, se, ci_low, ci_high, inclusion (of a bootstrapped selection) and status."""
        return to_frame(self._table().columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, whole or not at all."""
        text = dumps(self._document())
        with replacing(path) as stream:
            stream.write(text + "\n")

    def _document(self) -> dict[str, Any]:
        return to_document(self.model._blueprint, self.model._structure, self._record)
