"""What all pictures share: colours, users' text, and figures that leave matplotlib's state alone."""

from __future__ import annotations

import io
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lpsdsl.errors import printable

# From the palette of Okabe and Ito, which stays distinct in every common kind of colour blindness.
POSITIVE, NEGATIVE, ACCENT = "#0072B2", "#D55E00", "#E69F00"
INK, MUTED, FAINT = "#222222", "#666666", "#DDDDDD"
FONT_SIZE = 9.0

# Without these, a column called `$5 or $10` would be typeset as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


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
    `draw` may be called more than once, and changes nothing but the axes' own figure.
    """

    title: str
    caption: str
    size: tuple[float, float]
    draw: Callable[[Axes], None]

    def figure(self) -> Figure:
        figure = NotebookFigure(self.size, dpi=120, facecolor="white", layout="constrained")
        self.draw(figure.add_subplot())
        return figure

    def svg(self) -> bytes:
        """The same bytes each time, whatever the user's style."""
        stream = io.BytesIO()
        settings = {"svg.fonttype": "none", "svg.hashsalt": "lpsdsl"}
        with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
            # The text stays text, so the reader's browser finds the glyphs that matplotlib's font lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            self.figure().savefig(
                stream, format="svg", dpi=200, metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
            )
        return stream.getvalue()


def shortened(text: str, most: int = 24) -> str:
    """One printable line. Long names tend to differ at an end, so the middle goes."""
    text = printable(" ".join(text.split()))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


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
