"""Several pictures in one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.outputs.pictures.canvas import FONT_SIZE, INK, LITERAL, Picture, shortened
from lpsdsl.outputs.pictures.subject import Look, Subject

Maker = Callable[[Sequence[Subject], Look], Picture]


def in_a_row(count: int) -> int:
    return count if count <= 3 else -(-count // 2) if count <= 6 else 4


def split(ax: Axes, count: int, columns: int) -> list[Axes]:
    """New axes that take the place of these."""
    if count == 1:
        return [ax]
    rows, place = -(-count // columns), ax.get_subplotspec()
    ax.set_axis_off()
    if place is None:
        cells = (((k % columns + 0.1) / columns, 1 - (k // columns + 0.9) / rows) for k in range(count))
        return [ax.inset_axes((x, y, 0.8 / columns, 0.8 / rows)) for x, y in cells]
    grid = place.subgridspec(rows, columns)
    return [ax.figure.add_subplot(grid[k]) for k in range(count)]


def heading(ax: Axes, text: str) -> None:
    ax.set_title(shortened(text, 40), loc="left", fontsize=FONT_SIZE + 1, fontweight="bold", color=INK, **LITERAL)


def beside(pictures: Sequence[Picture], names: Sequence[str], share: str = "") -> Picture:
    """Each under its name. The axes named in `share`, of `x` and `y`, get one range."""
    columns = in_a_row(len(pictures))

    def draw(ax: Axes) -> None:
        panels = split(ax, len(pictures), columns)
        for panel, picture, name in zip(panels, pictures, names, strict=True):
            picture.draw(panel)
            if name:
                heading(panel, name)
        for side in share:
            limits = np.array([getattr(panel, f"get_{side}lim")() for panel in panels])
            widest = (limits.min(), limits.max()) if limits[0, 0] < limits[0, 1] else (limits.max(), limits.min())
            for panel in panels:
                panel.set(**{f"{side}lim": widest})

    width, height = np.max([picture.size for picture in pictures], axis=0)
    size = width * columns, (height + 0.2 * any(names)) * -(-len(pictures) // columns)
    return Picture(
        pictures[0].title, pictures[0].caption, size, draw, warnings=sum((picture.warnings for picture in pictures), ())
    )


def for_each(picture: Callable[[Subject, Look], Picture], share: str = "x") -> Maker:
    """A kind that knows one fit draws several as panels."""
    return lambda subjects, look: beside(
        [picture(one, look) for one in subjects], [one.name for one in subjects], share
    )
