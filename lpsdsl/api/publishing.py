"""The methods of a Fit that export, draw and display it."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lpsdsl.api.distribution import Distribution
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.data import ReadOptions
from lpsdsl.errors import LpsdslError, LpsdslWarning
from lpsdsl.fitting.record import FitRecord
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.pictures import require_extra
from lpsdsl.symbolic.basis import Basis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lpsdsl.outputs.exports import Export


class Publishing(Distribution):
    """The base class of Fit."""

    _record: FitRecord

    def export(
        self, to: str, path: str | os.PathLike[str] | None = None, *, coding: str | None = None, diagonal: bool = False
    ) -> str | None:
        """Write the fit as `csv`, `matrix`, `graphml`, `uai` or `dimod`; without a path, return the text.

        `coding` converts two-state variables to `spin` or `binary`. `diagonal` puts the biases in the matrix.
        """
        exported = self._export(to, coding, diagonal)
        issue(exported.warnings)
        if path is None:
            return exported.text
        exported.write(path)
        return None

    def plot(self, kind: str | None = None, *, ax: Axes | None = None) -> Figure:
        """Draw the `network`, `heatmap`, `weights`, `strength`, `path`, `criterion` or `inclusion`.

        The default is the network. The picture goes on `ax`, or on a new matplotlib Figure; either way
        the figure is returned.
        """
        require_extra("plot()")
        from matplotlib.axes import Axes

        from lpsdsl.outputs.pictures.kinds import named_picture

        if ax is not None and not isinstance(ax, Axes):
            raise LpsdslError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
        picture = named_picture(kind, ParameterTable.of(self.model._structure, self._record), self._record)
        if ax is None:
            return picture.figure()
        picture.draw(ax)
        return ax.figure.figure

    def report(
        self,
        data: Any,
        path: str | os.PathLike[str],
        *,
        counts: Any = None,
        missing: str | None = None,
        seed: int = 0,
        **reading: Any,
    ) -> None:
        """Write one offline HTML page. With `data` None, it leaves out observed against fitted."""
        page, warnings = self._report(data, read_options(counts, reading), missing, seed)
        with replacing(path) as stream:
            stream.write(page)
        issue(warnings)

    def _repr_html_(self) -> str:
        from lpsdsl.outputs.markup import fit_html

        return fit_html(self.model._structure, self._record)

    def _export(self, to: str, coding: str | None, diagonal: bool) -> Export:
        from lpsdsl.outputs.exports import export

        # States are named as the fitted data spelt them, which the Structure may not know.
        structure = self.model._structure
        basis = Basis(self.model._variables, structure.basis.real_columns)
        return export(replace(structure, basis=basis), self._record, to, coding, diagonal)

    def _report(
        self, data: Any, options: ReadOptions, missing: str | None, seed: int
    ) -> tuple[str, tuple[LpsdslWarning, ...]]:
        """The page, and the warnings that comparing with the data gave."""
        require_extra("the report", "jinja2")
        from lpsdsl.outputs.report.page import Comparison, report_html

        model, record, comparison = self.model, self._record, None
        if data is None and (missing or options.any_given):
            raise LpsdslError("options for reading go with the data, and none is given")
        if data is not None:
            dataset = model._read(data, options)
            same_data = self._was_fitted_to(dataset.variables, self._kept(dataset, missing).patterns)
            comparison = Comparison(self._residuals(dataset, missing, seed), same_data)
        page = report_html(model._blueprint, model._kernels, record, comparison)
        return page, comparison.warnings if comparison else ()
