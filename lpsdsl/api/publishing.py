"""The methods of a Fit that export, draw and display it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.plotting import OPTIONS, PlotOptions, picture_of, report_of
from lpsdsl.api.inputs import READING, issue, read_options, require_known
from lpsdsl.errors import LpsdslError
from lpsdsl.outputs.files import replacing
from lpsdsl.outputs.pictures import require_extra
from lpsdsl.outputs.summary import fit_result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NOTEBOOK_ROWS = 30


class Publishing:
    _core: Fitted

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
        page, warnings = report_of(self._core, data, read_options(counts, reading), missing, seed, groups, outcome)
        with replacing(path) as stream:
            stream.write(page)
        issue(warnings)

    def _repr_html_(self) -> str:
        from lpsdsl.outputs.markup import result_html

        return result_html(fit_result(self._core.compiled.structure, self._core.record, _NOTEBOOK_ROWS))


def figure_of(
    fits: Sequence[tuple[str, Fitted]], kind: str | None, ax: Axes | None, options: Mapping[str, Any]
) -> Figure:
    require_extra("plotting")
    from matplotlib.axes import Axes

    if ax is not None and not isinstance(ax, Axes):
        raise LpsdslError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    require_known(options, [*OPTIONS, "counts", *READING])
    drawing, reading = ({name: options[name] for name in names if name in options} for names in (OPTIONS, READING))
    _, picture = picture_of(fits, kind, PlotOptions(**drawing), read_options(options.get("counts"), reading))
    if ax is None:
        figure = picture.figure()
    else:
        picture.draw(ax)
        figure = ax.figure.figure
    issue(picture.warnings)
    return figure
