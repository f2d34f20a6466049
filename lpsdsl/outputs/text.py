"""Plain-text layout for the terminal."""

from __future__ import annotations

import math
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from lpsdsl.errors import printable

WIDTH = 100
# Unseen characters that belong to ordinary writing: line ends, fixed and wide spaces, and the joiners of scripts.
TYPOGRAPHY = "\n\xa0\u202f\u3000\u200c\u200d"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def number(value: float | None, digits: int = 4) -> str:
    """Fixed decimals where they show the value, else an exponent; empty if it is not known."""
    if value is None or not math.isfinite(value):
        return ""
    if abs(value) >= 1e9 or 1e-12 < abs(value) < 10.0**-digits:
        return f"{value:.1e}"
    return f"{round(value, digits) + 0.0:.{digits}f}"


def with_error(value: float, se: float, digits: int = 4) -> str:
    return number(value, digits) + (f" ± {number(se, digits)}" if se else "")


def monte_carlo_error(se: float, digits: int = 4) -> str:
    """Empty for an exact figure, and otherwise at least one unit of the last decimal."""
    return number(max(se, 10.0**-digits), digits) if se else ""


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    """For a sentence: `p = 0.012` or `p < 0.001`."""
    return f"p = {p_value(p)}".replace("= <", "< ")


def bounds(low: float, high: float) -> list[str]:
    """A bound that is missing beside one that is known lies at infinity."""
    known = number(low), number(high)
    return [known[0] or "-inf", known[1] or "inf"] if any(known) else ["", ""]


@dataclass(frozen=True)
class Listing:
    """A table, under its title if it is `titled`. The note follows the `gap`. `align` has each column's `<` or `>`."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    note: str = ""
    gap: str = "\n\n"
    titled: bool = True

    @property
    def used_columns(self) -> list[int]:
        """A column that is empty in every row is left out."""
        return [i for i in range(len(self.header)) if not self.rows or any(row[i] for row in self.rows)]

    def __str__(self) -> str:
        header = [printable(cell, TYPOGRAPHY) for cell in self.header]
        body = [[printable(cell, TYPOGRAPHY).replace("\n", "\\n") for cell in row] for row in self.rows]
        widths = {i: max(_width(line[i]) for line in [header, *body]) for i in self.used_columns}

        def laid_out(line: Sequence[str]) -> str:
            padded = ((line[i], " " * (widths[i] - _width(line[i])), self.align[i]) for i in widths)
            return "  ".join(cell + pad if side == "<" else pad + cell for cell, pad, side in padded).rstrip()

        rule = "-" * (sum(widths.values()) + 2 * len(widths) - 2)
        table = "\n".join([laid_out(header), rule, *map(laid_out, body)])
        return f"{wrapped(self.title)}\n\n" * self.titled + self.gap.join(filter(None, [table, wrapped(self.note)]))


@dataclass(frozen=True)
class Facts:
    """Labels with their texts, which wrap beside them."""

    items: Sequence[tuple[str, str]]

    def __str__(self) -> str:
        indent = max(len(label) for label, _ in self.items) + 2
        return "\n".join(wrapped(text, f"{label:<{indent}}", " " * indent) for label, text in self.items)


@dataclass(frozen=True)
class Verbatim:
    """Text that is laid out already, such as a model or its formulas."""

    text: str

    def __str__(self) -> str:
        return self.text


Part = Facts | Listing | Verbatim | str


def wrapped(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text, TYPOGRAPHY),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
