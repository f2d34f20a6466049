"""What is written in the nodes of a network, and how large that makes them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from lpsdsl.outputs.pictures.canvas import short_labels, text_width

MOST_LABELS = 130
_FONTS = (9.0, 8.5, 8.0, 7.5, 7.0, 6.5)
_SMALLEST_RADIUS, _DOT_RADIUS = 7.0, 3.5
_MARGIN = 2.0
LINE_SPACING = 1.05


@dataclass(frozen=True)
class Lettering:
    """Sizes are in points. Where names do not fit, `texts` are numbers and `key` holds the names."""

    texts: Sequence[str]
    font: float
    radius: float
    key: Sequence[str] = ()

    @classmethod
    def of(cls, names: Sequence[str], largest_radius: float) -> Lettering:
        if len(names) > MOST_LABELS:
            return cls([""] * len(names), _FONTS[-1], min(_DOT_RADIUS, largest_radius))
        labels = short_labels(names, 60)
        folded = [min(_foldings(label), key=_reach) for label in labels]
        numbers = [str(place + 1) for place in range(len(names))]
        least = min(max(_SMALLEST_RADIUS, min(0.55 * largest_radius, 13.0)), largest_radius)
        for texts, key in ((folded, []), (numbers, labels)):
            reach = max(map(_reach, texts))
            for font in _FONTS:
                # A larger font is worth having only while the nodes stay well within their limit.
                if (radius := font * reach + _MARGIN) <= largest_radius * (1.0 if font <= 7 else 0.8):
                    return cls(texts, font, max(radius, least), key)
        return cls(numbers, largest_radius / (reach + 0.2), largest_radius, labels)


def radius_for_names(names: Sequence[str]) -> float:
    """The least with which the names stand in the nodes, in the smallest font but one."""
    return _FONTS[-2] * max(min(map(_reach, _foldings(label))) for label in short_labels(names, 60)) + _MARGIN


def _foldings(label: str) -> list[str]:
    """The label on up to three lines, broken after a space, a hyphen or an underscore."""
    breaks = [gap.end() for gap in re.finditer(r"(?<=\w\w)[ _-](?=\w)", label)]
    cuts = [(0, *chosen, len(label)) for lines in range(3) for chosen in combinations(breaks, lines)]
    return ["\n".join(label[a:b].strip() for a, b in pairwise(cut)) for cut in cuts]


def _reach(text: str) -> float:
    """The radius of the circle that holds this text, in units of the font's size."""
    lines = text.split("\n")
    rises = [abs(place - (len(lines) - 1) / 2) * LINE_SPACING + 0.4 for place in range(len(lines))]
    return max(math.hypot(text_width(line) / 2, rise) for line, rise in zip(lines, rises, strict=True))
