"""The self-loops and arrowheads of a lagged network. Lengths are in points."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.outputs.pictures.geometry import LOOP, Geometry


def loop(geometry: Geometry, place: int) -> Floats:
    """From a node's centre back to it, on the side that is furthest from the other nodes."""
    centre, offsets = geometry.points[place], np.delete(geometry.points, place, axis=0) - geometry.points[place]
    angles = np.linspace(np.pi / 2, 5 * np.pi / 2, 36, endpoint=False)
    crowding = np.exp(2 * np.cos(angles[:, None] - np.arctan2(*offsets.T[::-1]))) @ (1 / np.hypot(*offsets.T))
    facing = angles[crowding.argmin()]
    radius, turn = (1 + LOOP) * geometry.radii[place] / 3.2, np.linspace(-np.pi, np.pi, 60)
    middle = ((1 + LOOP) * geometry.radii[place] - radius) * np.exp(1j * facing)
    circle = middle + radius * np.exp(1j * (facing + turn))
    return centre + np.column_stack([circle.real, circle.imag])


def tipped(curve: Floats, centre: Floats, radius: float, width: float) -> tuple[Floats, Floats]:
    """The curve up to its arrowhead, and the head's three corners, whose tip touches the node that it ends in."""
    along = np.append(0, np.cumsum(np.hypot(*np.diff(curve, axis=0).T)))

    def at(distance: float | Floats) -> Floats:
        return np.stack([np.interp(distance, along, axis) for axis in curve.T], axis=-1)

    fine = np.linspace(0, along[-1], 400)
    end = fine[np.flatnonzero(np.hypot(*(at(fine) - centre).T) > radius)[-1]]
    start = max(end - 4.5 - 1.3 * width, 0.0)
    tip, base = at(end), at(start)
    side = (tip - base)[::-1] * [-1, 1] / np.hypot(*(tip - base)) * (1.8 + 0.8 * width)
    return np.vstack([curve[along < start], base]), np.array([tip, base + side, base - side])
