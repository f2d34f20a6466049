"""The methods of a Fit that export, draw and display it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.errors import LpsdslError
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.pictures import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Publishing:
    _core: Fitted

    def export(
        self, to: str, path: str | os.PathLike[str] | None = None, *, coding: str | None = None, diagonal: bool = False
    ) -> str | None:
        """Write the fit as `csv`, `matrix`, `graphml`, `uai` or `dimod`; without a path, return the text.

        `coding` converts two-state variables to `spin` or `binary`. `diagonal` puts the biases in the matrix.
        """
        exported = self._core.export(to, coding, diagonal)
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
        picture = named_picture(kind, self._core.table(), self._core.record)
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
        page, warnings = self._core.report(data, read_options(counts, reading), missing, seed)
        with replacing(path) as stream:
            stream.write(page)
        issue(warnings)

    def _repr_html_(self) -> str:
        from lpsdsl.outputs.markup import fit_html

        return fit_html(self._core.compiled.structure, self._core.record)
