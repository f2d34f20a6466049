"""The methods of a Fit: its figures and tables, and the ways to export, draw and display it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lpsdsl.api.answers import Answers
from lpsdsl.api.core.derived import centralities_of, classes_of
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.plotting import OPTIONS, PlotOptions, picture_of, report_of
from lpsdsl.api.core.queries import query_fit
from lpsdsl.api.inputs import issue, read_options, split_options
from lpsdsl.api.values import Tables, frame_of
from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError, LpsdslError, LpsdslWarning, counted
from lpsdsl.fitting.missing import amount
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.parameters import strength_columns
from lpsdsl.outputs.pictures import require_extra
from lpsdsl.outputs.result import whole_if_possible
from lpsdsl.outputs.saved.layout import MAX_SAVED_COVARIANCE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NOTEBOOK_ROWS = 30


class Results(Answers):
    _core: Fitted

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
        return strength_columns(self._core.compiled.structure, self._core.record.bootstrap).frame()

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
        return Tables(centralities_of(self._core.at(given), data, read_options(counts=counts, **reading), groups))

    def classes(self, data: Any = None, counts: Any = None, outcome: Any = None, **reading: Any) -> Tables:
        """Class shares, profiles and covariate effects, with errors. Other `data` than the fitted is classified.

        `outcome` names one or more other columns of the data, to be compared between the classes.
        """
        return Tables(classes_of(self._core, data, read_options(counts=counts, **reading), outcome))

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
        if most_likely is not None and (intervals or data is not None or reading):
            raise FitError("most_likely reads no data, and has no intervals")
        options = read_options(**reading)
        return frame_of(query_fit(self._core, labels, given, seed, most_likely, intervals, data, options))

    def summary(self) -> str:
        return self._core.result().text_with_warnings()

    def to_frame(self) -> Any:
        """A polars frame: name, estimate, se, ci_low, ci_high, inclusion (of a bootstrapped selection) and status."""
        return self._core.table().columns().frame()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, or as arrays if the name ends in `.npz`; whole or not at all."""
        self._core.save(path)

    def export(
        self,
        to: str,
        path: str | os.PathLike[str] | None = None,
        *,
        coding: str | None = None,
        diagonal: bool = False,
        given: Mapping[str, Any] | None = None,
    ) -> str | None:
        """Write the fit as `csv`, `matrix`, `graphml`, `uai` or `dimod`; without a path, return the text.

        `coding` converts two-state variables to `spin` or `binary`. `diagonal` puts the biases in the matrix.
        `given` takes the network at these values of moderators.
        """
        exported = self._core.at(given).export(to, coding, diagonal)
        issue(exported.warnings)
        if path is None:
            return exported.text
        exported.write(path)
        return None

    def plot(self, kind: str | None = None, *, ax: Axes | None = None, **options: Any) -> Figure:
        """Draw the network or another `kind` of picture, on `ax` or on a new matplotlib Figure, which is returned.

        The options are those of `lpsdsl plot`: `groups`, `layout`, `save_layout`, `minimum`, `maximum`, `given`,
        `title`, `by`, `measure`, `temperatures`, `seed`, and `data` with the options for reading it.
        """
        return figure_of([("", self._core)], kind, ax, options)

    def report(
        self,
        data: Any,
        path: str | os.PathLike[str],
        *,
        counts: Any = None,
        missing: str | None = None,
        seed: int = 0,
        groups: Any = None,
        outcome: Any = None,
        **reading: Any,
    ) -> None:
        """Write one offline HTML page. With `data` None, it leaves out observed against fitted."""
        page, warnings = report_of(
            self._core, data, read_options(counts=counts, **reading), missing, seed, groups, outcome
        )
        with replacing(path) as stream:
            stream.write(page)
        issue(warnings)

    def _repr_html_(self) -> str:
        from lpsdsl.outputs.markup import result_html

        return result_html(self._core.result(_NOTEBOOK_ROWS))


def figure_of(
    fits: Sequence[tuple[str, Fitted]], kind: str | None, ax: Axes | None, options: Mapping[str, Any]
) -> Figure:
    require_extra("plotting")
    from matplotlib.axes import Axes

    if ax is not None and not isinstance(ax, Axes):
        raise LpsdslError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    drawing, reading = split_options(OPTIONS, **options)
    _, picture = picture_of(fits, kind, PlotOptions(**drawing), reading)
    if ax is None:
        figure = picture.figure()
    else:
        picture.draw(ax)
        figure = ax.figure.figure
    issue(picture.warnings)
    return figure
