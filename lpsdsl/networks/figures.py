"""Values of a fit's edges or nodes, with what its bootstrap and its subsamples say of them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.fitting.refitting import marked
from lpsdsl.fitting.uncertainty.intervals import normal_alpha_of, quantile

CORRELATION, CERTAINTY = 0.7, 0.95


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

    def take(self, which: Ints) -> Figures:
        low, high, draws = (None if each is None else each[..., which] for each in (self.low, self.high, self.draws))
        return Figures([self.labels[item] for item in which], self.values[which], low, high, draws, self.tail)

    def largest(self, among: Flags, most: int) -> Figures:
        """The `most` of those `among` that are largest in size, in that order."""
        items = np.flatnonzero(among)
        return self.take(items[np.argsort(-np.abs(self.values[items]), kind="stable")[:most]])

    def descending(self) -> Figures:
        return self.take(np.argsort(-self.values, kind="stable"))

    def exceeds(self) -> Flags:
        """[i, j] tells whether the 95% percentile interval of i's value less j's lies above 0."""
        draws, count = self.draws, len(self.labels)
        assert draws is not None
        against = np.array([(~(drawn[:, None] > draws)).sum(axis=0) for drawn in draws.T]).reshape(count, count)
        return against < max(1, math.floor(round(self.tail * (len(draws) + 1), 9)))

    def differs(self) -> Flags:
        """The bootstrapped difference test of every two."""
        above = self.exceeds()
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


@dataclass(frozen=True, eq=False)
class Correlations:
    """Between a measure on all rows and in the refits: for each share `dropped`, their mean and middle 95%.

    `cs` is the largest share at which 95% of the refits correlate above 0.7: 0 if there is none, and NaN if the
    measure does not tell the nodes apart in the first place (Epskamp, Borsboom and Fried 2018).
    """

    dropped: Floats
    mean: Floats
    low: Floats
    high: Floats
    cs: float

    @classmethod
    def of(cls, values: Floats, refits: Floats, dropped: Floats) -> Correlations:
        """`refits` is (refits, nodes). One that failed, or tells no nodes apart, counts as uncorrelated."""
        shares, usable = np.unique(dropped), np.isfinite(values)
        if usable.sum() < 2 or not np.ptp(values[usable]) > 1e-12 * np.abs(values[usable]).max():
            return cls(shares, shares * np.nan, shares * np.nan, shares * np.nan, np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = np.nan_to_num(_standardised(refits[:, usable]) @ _standardised(values[None, usable])[0])
        steps = [correlations[dropped == share] for share in shares]
        low, high = np.array([np.quantile(step, [0.025, 0.975]) for step in steps]).T
        stable = np.array([(step > CORRELATION).mean() >= CERTAINTY for step in steps])
        return cls(shares, np.array([step.mean() for step in steps]), low, high, float(shares[stable].max(initial=0.0)))


def _standardised(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)
