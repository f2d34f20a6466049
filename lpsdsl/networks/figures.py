"""Values of a fit's edges or nodes, with what its bootstrap says of them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.fitting.refitting import marked
from lpsdsl.fitting.uncertainty.intervals import normal_alpha_of, quantile


@dataclass(frozen=True, eq=False)
class Figures:
    """One value per label, NaN where it is unknown. The rest is None without a bootstrap that can be trusted.

    `low` and `high` are 95% bounds, NaN on a side that is open. `draws` is (replicates, labels), and
    `tail` the share of them that such an interval leaves out on each side.
    """

    labels: list[str]
    values: Floats
    low: Floats | None = None
    high: Floats | None = None
    draws: Floats | None = None
    tail: float = 0.025

    def exceeds(self, which: Ints | Flags | None = None) -> Flags:
        """[i, j] tells whether the 95% percentile interval of i's value less j's lies above 0."""
        assert self.draws is not None
        draws = self.draws if which is None else self.draws[:, which]
        against = np.array([(~(drawn[:, None] > draws)).sum(axis=0) for drawn in draws.T]).reshape(
            (draws.shape[1],) * 2
        )
        return against < max(1, math.floor(round(self.tail * (len(draws) + 1), 9)))

    def differs(self, which: Ints | Flags | None = None) -> Flags:
        """The bootstrapped difference test of every two, or of every two of `which`."""
        above = self.exceeds(which)
        return above | above.T


def estimate_of(record: FitRecord) -> Floats:
    """θ as (1, θ), marked like a replicate."""
    return marked(record.theta, record.status == INFINITE, record.status == ALIASED)[None]


def trusted_draws(record: FitRecord) -> Floats | None:
    """The replicates, unless the fit gives no intervals from them."""
    bootstrap = record.bootstrap
    return bootstrap.replicates if bootstrap and bootstrap.with_interval.any() else None


def known(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def tail_of(record: FitRecord) -> float:
    """2.5%, or less where a survey has few clusters."""
    return normal_alpha_of(record, 0.05) / 2


def percentiles(draws: Floats, tail: float) -> tuple[Floats, Floats]:
    return quantile(draws, tail), quantile(draws, 1 - tail)
