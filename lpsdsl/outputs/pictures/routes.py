"""The path of each line of a network, clear of other nodes and of the lines above it; loops and arrowheads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from lpsdsl.arrays import Floats, Ints

# All lengths are in points.
# The space between a line and a node that it passes: where there is room, and at the least.
_AMPLE, CLEARANCE = 4.0, 2.0
_SAMPLE_STEP = 3.0
_CELL = 0.5
# Two lines read as one where they are this close and their directions differ by less than this, in radians.
_BESIDE, _PARALLEL = 1.2, 0.2
# The shares of a line that may be hidden: with no attempt to do better, and at all.
_LITTLE_HIDDEN, _MOST_HIDDEN = 0.2, 0.5

# A path is the straight line plus sideways waves of one, two and three arches. The least bent come first.
_WAVES = np.array(list(product(range(-16, 17), range(-7, 8), range(-3, 4))), float)
_BENDING = np.sqrt(((_WAVES * [1, 3, 7]) ** 2).sum(axis=1))
_WAVES, _BENDING = _WAVES[np.argsort(_BENDING, kind="stable")], np.sort(_BENDING)
_ROUNDS = (slice(0, 1), slice(0, 40), slice(40, 400), slice(400, 1_500), slice(1_500, None))
_ATTEMPTS = ((_AMPLE, _ROUNDS[:2]), (CLEARANCE, _ROUNDS))
# How far a self-loop stands out from its node, as a share of the node's radius.
LOOP = 1.0


class _Occupancy:
    """A fine grid that remembers where lines were drawn, and in which direction."""

    def __init__(self, room: Floats) -> None:
        self._corner = room / 2 + 8
        shape = tuple((2 * self._corner / _CELL).astype(int) + 1)
        self._covered = np.zeros(shape, bool)
        self._direction = np.full(shape, np.nan, np.float32)

    def _cells(self, points: Floats) -> tuple[Ints, Ints]:
        cells = ((points + self._corner) / _CELL).round().astype(int)
        return cells[..., 0], cells[..., 1]

    def hides(self, curves: Floats) -> np.ndarray:
        cells, steps = self._cells(curves), np.gradient(curves, axis=-2)
        turn = np.sin(np.arctan2(steps[..., 1], steps[..., 0]) - self._direction[cells])
        return self._covered[cells] | (np.abs(turn) < _PARALLEL)

    def add(self, curve: Floats, width: float) -> None:
        fine = np.linspace(0, len(curve) - 1, int(len(curve) * 1.5 * _SAMPLE_STEP / _CELL))
        points = np.column_stack([np.interp(fine, np.arange(len(curve)), axis) for axis in curve.T])
        angles = np.arctan2(*np.gradient(points, axis=0).T[::-1])
        across = np.arange(0, width / 2 + _BESIDE, 0.7 * _CELL)
        across = np.append(across, -across)
        band = points + across[:, None, None] * np.column_stack([-np.sin(angles), np.cos(angles)])
        self._direction[self._cells(band)] = angles
        self._covered[self._cells(band[np.abs(across) <= width / 2])] = True


def routes(points: Floats, radii: Floats, ends: Ints, widths: Floats, room: Floats) -> list[Floats | None]:
    """A path of shape (steps, 2) for each pair of `ends`, from centre to centre, within `room` about the origin.

    Earlier lines have the first choice, and must be drawn on top. A line that has no acceptable path gets None.
    """
    occupied, curves = _Occupancy(room), []
    for pair, width in zip(ends, widths, strict=True):
        tries = (_route(points, radii, pair, width / 2 + gap, room, occupied, rounds) for gap, rounds in _ATTEMPTS)
        if (curve := next((curve for curve in tries if curve is not None), None)) is not None:
            occupied.add(curve, width)
        curves.append(curve)
    return curves


def _route(
    points: Floats,
    radii: Floats,
    pair: Ints,
    margin: float,
    room: Floats,
    occupied: _Occupancy,
    rounds: Sequence[slice],
) -> Floats | None:
    start, stop = points[pair]
    length = float(np.hypot(*(stop - start)))
    along = (stop - start) / length
    across = np.array([-along[1], along[0]])
    x = np.linspace(0, length, max(int(length / _SAMPLE_STEP), 24))
    arches = np.sin(np.pi * np.outer([1, 2, 3], x / length)) * min(max(radii.max() / 5, length / 70), length / 30)
    exposed = (x >= radii[pair[0]] - 1) & (x <= length - radii[pair[1]] + 1)
    others = np.delete(np.arange(len(points)), pair)
    node_x, node_y = (points[others] - start) @ along, (points[others] - start) @ across
    # At each step along the line, a node nearby bars an interval of sideways offsets.
    barred = (radii[others] + margin) ** 2 - (x[:, None] - node_x) ** 2
    step, node = np.nonzero(barred > 0)
    best, least = None, np.inf
    for tried in rounds:
        offsets = _WAVES[tried] @ arches
        clear = np.flatnonzero(((offsets[:, step] - node_y[node]) ** 2 >= barred[step, node]).all(axis=1))
        curves = start + x[:, None] * along + offsets[clear, :, None] * across
        inside = (np.abs(curves) <= room / 2).all(axis=(1, 2))
        if not inside.any():
            continue
        curves, hidden = curves[inside], occupied.hides(curves[inside])[:, exposed].mean(axis=1)
        costs = _BENDING[tried][clear[inside]] + 40 * np.maximum(hidden - _LITTLE_HIDDEN, 0)
        costs[hidden > _MOST_HIDDEN] = np.inf
        if costs.min() < least:
            best, least = curves[costs.argmin()], costs.min()
        if least <= _BENDING[tried][-1]:
            break
    return best


def loop(points: Floats, radii: Floats, place: int) -> Floats:
    """From a node's centre back to it, on the side that is furthest from the other nodes."""
    centre, offsets = points[place], np.delete(points, place, axis=0) - points[place]
    angles = np.linspace(np.pi / 2, 5 * np.pi / 2, 36, endpoint=False)
    crowding = np.exp(2 * np.cos(angles[:, None] - np.arctan2(*offsets.T[::-1]))) @ (1 / np.hypot(*offsets.T))
    facing = angles[crowding.argmin()]
    radius, turn = (1 + LOOP) * radii[place] / 3.2, np.linspace(-np.pi, np.pi, 60)
    middle = ((1 + LOOP) * radii[place] - radius) * np.exp(1j * facing)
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
