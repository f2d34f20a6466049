"""Weights that keep a crowd of near-identical sequences from counting as many."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.parallel.threads import side_by_side

# A block of pairs stays in the cache while all sites pass over it.
_HEIGHT, _WIDTH = 128, 4096


def sequence_weights(states: Ints, identity: float) -> Floats:
    """1 / the number of rows that agree with each row in at least this share of the columns, itself included."""
    first, rank = distinct_rows(states)
    copies, by_site = np.bincount(rank), np.ascontiguousarray(states[first].T)
    needed = math.ceil(identity * len(by_site) - 1e-9)
    neighbours, bands = np.zeros(len(first)), list(chunks(len(first), 1, _HEIGHT))
    with side_by_side() as mapper, progress.task("Reweighting", sum(band.stop for band in bands)) as advance:
        for band, in_band in zip(bands, mapper(partial(_band_neighbours, by_site, copies, needed), bands), strict=True):
            neighbours[: band.stop] += in_band
            advance(band.stop)
    return 1 / neighbours[rank]


def _band_neighbours(by_site: Ints, copies: Ints, needed: int, band: slice) -> Floats:
    """The neighbours that each row up to the band's end has by the pairs whose later row is in the band."""
    neighbours = np.zeros(band.stop)
    for part in chunks(band.stop, 1, budget().at_once(_WIDTH)):
        later, earlier = np.nonzero(_agreements(by_site[:, band], by_site[:, part]) >= needed)
        later, earlier = later + band.start, earlier + part.start
        neighbours += np.bincount(later, copies[earlier] * (earlier <= later), band.stop)
        neighbours += np.bincount(earlier, copies[later] * (earlier < later), band.stop)
    return neighbours


def _agreements(left: Ints, right: Ints) -> Ints:
    equal = np.empty((left.shape[1], right.shape[1]), bool)
    total = np.zeros(equal.shape, np.min_scalar_type(len(left)))
    # Bytes add fastest, and hold the count of 255 sites.
    for sites in chunks(len(left), 1, 255):
        count = np.zeros(equal.shape, np.uint8)
        for one, other in zip(left[sites], right[sites], strict=True):
            count += np.equal(one[:, None], other, out=equal).view(np.uint8)
        total += count
    return total
