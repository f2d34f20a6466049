"""What all pictures share: colours, users' text, panels, and figures that leave matplotlib's state alone."""

from __future__ import annotations

import io
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

from lpsdsl.errors import LpsdslError, LpsdslWarning, printable, some_of
from lpsdsl.outputs.pictures import FORMATS

# From the palette of Okabe and Ito, which stays distinct in every common kind of colour blindness.
POSITIVE, NEGATIVE, ACCENT = "#0072B2", "#D55E00", "#E69F00"
INK, MUTED, FAINT = "#222222", "#666666", "#DDDDDD"
FONT_SIZE = 9.0

# Without these, a column called `$5 or $10` would be typeset as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


# Where each variable of a network stands, by its label.
Places = Mapping[str, tuple[float, float]]

_SERIES = (POSITIVE, NEGATIVE, "#009E73", INK, "#CC79A7", ACCENT, "#56B4E9")
_MARKERS = "os^DvPX<>*"


class Undrawable(LpsdslError):
    """The fit lacks what this picture shows. The report leaves the picture out, and `plot` says why."""


class NotebookFigure(Figure):
    """Notebooks display a plain Figure only after pyplot has been used."""

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()


@dataclass(frozen=True)
class Picture:
    """What this package hands to the report and to `plot`: a drawing that waits for its axes.

    `title` and `caption` are plain text. `size` is the (width, height) that suits it, in inches.
    `draw` may be called more than once, and changes nothing but the axes' own figure. A network has `places`.
    """

    title: str
    caption: str
    size: tuple[float, float]
    draw: Callable[[Axes], None]
    places: Places | None = None
    warnings: tuple[LpsdslWarning, ...] = ()

    def figure(self) -> Figure:
        figure = NotebookFigure(self.size, dpi=120, facecolor="white", layout="constrained")
        self.draw(figure.add_subplot())
        return figure

    def saved_as(self, form: str, dpi: int = 200) -> tuple[bytes, tuple[LpsdslWarning, ...]]:
        """A file in one of FORMATS, and any warning about it: the same bytes each time, whatever the user's style."""
        stream = io.BytesIO()
        # Text stays text. Journals refuse the Type 3 fonts that matplotlib would put in a PDF.
        settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "lpsdsl", "pdf.fonttype": 42}
        with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
            # matplotlib would say this once for every letter.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = self.figure()
            figure.savefig(stream, format=form, dpi=dpi, metadata=FORMATS[form])
        texts = [] if form == "svg" else [text.get_text().replace("\n", " ") for text in figure.findobj(Text)]
        if lacking := some_of(dict.fromkeys(filter(_lacks_glyphs, texts)), 3):
            message = f"The font lacks letters of {lacking}, which show as boxes. An .svg file uses the viewer's fonts."
            return stream.getvalue(), (LpsdslWarning("missing-letters", message),)
        return stream.getvalue(), ()


def series(place: int) -> tuple[str, str]:
    """The colour and marker of one of several fits, classes or measures. Either tells them apart."""
    return _SERIES[place % len(_SERIES)], _MARKERS[place % len(_MARKERS)]


def shortened(text: str, most: int = 24) -> str:
    """One printable line. Long names tend to differ at an end, so the middle goes."""
    text = printable(" ".join(text.split()))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def text_width(text: str) -> float:
    """In units of the font's size. A glyph that the font lacks counts as a square, as most such are."""
    return sum(map(_advance, text))


@cache
def _advance(character: str) -> float:
    font = get_font(findfont("DejaVu Sans"))
    font.set_size(100, 72)
    return 1.0 if _lacks_glyphs(character) else font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def _lacks_glyphs(text: str) -> bool:
    font = get_font(findfont("DejaVu Sans"))
    return not all(font.get_char_index(ord(character)) for character in text)


def short_labels(texts: Iterable[str], most: int = 24) -> list[str]:
    """Names that shortening makes alike are numbered in their order."""
    labels = [shortened(text, most) for text in texts]
    counts, seen = Counter(labels), Counter[str]()
    for place, label in enumerate(labels):
        if counts[label] > 1:
            seen[label] += 1
            labels[place] = f"{label} #{seen[label]}"
    return labels


def tidy(ax: Axes, x_label: str = "", y_label: str = "") -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(labelsize=FONT_SIZE, color=MUTED, labelcolor=INK, length=3)
    ax.set_xlabel(x_label, fontsize=FONT_SIZE, color=INK, **LITERAL)
    ax.set_ylabel(y_label, fontsize=FONT_SIZE, color=INK, **LITERAL)
    ax.set_axisbelow(True)


def note(ax: Axes, text: str) -> None:
    """Say above the axes what is left out, so that the picture is honest without its caption."""
    if text:
        ax.set_title(text, loc="right", fontsize=FONT_SIZE - 1, color=MUTED, **LITERAL)


def named_rows(ax: Axes, names: Sequence[str], shown: bool = True) -> None:
    """A row for each name, from the top, at y = 0, 1, …"""
    labels = short_labels(names, 36) if shown else [""] * len(names)
    ax.set_yticks(range(len(labels)), labels, fontsize=min(FONT_SIZE - 1, 500 / max(len(labels), 1)), **LITERAL)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=FAINT, linewidth=0.4)


def legend(ax: Axes, above: int = 0, **options: Any) -> None:
    """Inside the axes or, for so many entries, `above` them. Labels are users' text, and may begin with `_`."""
    if above:
        options |= {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": min(above, 3), "columnspacing": 1.2}
    handles = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    box = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize=FONT_SIZE - 1, handletextpad=0.4, **options)
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set(text=shortened(str(handle.get_label()), 48), color=INK, **LITERAL)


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


def beside(pictures: Sequence[Picture], names: Sequence[str], share: str = "") -> Picture:
    """Each under its name. The axes named in `share`, of `x` and `y`, get one range."""
    columns = in_a_row(len(pictures))

    def draw(ax: Axes) -> None:
        panels = split(ax, len(pictures), columns)
        for panel, picture, name in zip(panels, pictures, names, strict=True):
            picture.draw(panel)
            if name:
                heading = shortened(name, 40)
                panel.set_title(heading, loc="left", fontsize=FONT_SIZE + 1, fontweight="bold", color=INK, **LITERAL)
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
