"""How a network's lines and nodes look. The picture and its legend both take that from here."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.patches import Circle, Patch, Wedge

from lpsdsl.arrays import Floats
from lpsdsl.outputs.pictures.geometry import Geometry

UNSIGNED = "#333333"
DOTS, DASHES = (0, (1, 1.6)), (0, (4, 1.6))
UNSETTLED_WIDTH = 1.4
OUTLINE: dict[str, Any] = {"edgecolor": "#444444", "linewidth": 0.7}
ROLE_FILLS = {"visible": "white", "hidden": "#CFCFCF", "given": "#F7EFA0"}
# Light enough to write on. The first four are tints of Okabe and Ito's colours.
GROUP_FILLS = ("#A8CCEE", "#F6C98A", "#8FD9BE", "#FFBFCC", "#D4DD77", "#C9B8E8", "#BDEBFF", "#F2A98F", "#D9C7A5")
_THINNEST, _FAINTEST = 0.45, 0.15


def width(geometry: Geometry, sizes: Floats) -> Floats:
    widest = min(5.5, max(0.45 * geometry.lettering.radius, 2.2))
    return _THINNEST + (widest - _THINNEST) * sizes


def opacity(geometry: Geometry, sizes: Floats) -> Floats:
    return _FAINTEST + (1 - _FAINTEST) * np.minimum(sizes / geometry.vivid, 1.0) ** 1.7


def fill(geometry: Geometry, place: int) -> str:
    group = int(geometry.group[place])
    return GROUP_FILLS[group] if group < len(geometry.groups) else ROLE_FILLS[geometry.variables[place].role]


def ring(centre: Any, radius: float, share: float) -> list[Patch]:
    """Filled clockwise from the top. The node is drawn over its middle."""
    whole = Circle(centre, radius, facecolor="white", edgecolor="#999999", linewidth=0.5)
    part = Wedge(centre, radius, 90 - 360 * min(share, 1.0), 90, facecolor="#4D4D4D", linewidth=0)
    return [whole, part] if share > 0 else [whole]
